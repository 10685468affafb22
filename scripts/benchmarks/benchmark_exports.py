"""What every export together adds to a whole `objects` job, in CPU seconds. Needs Linux or macOS.

Exits with 1 if they more than double the plain run, or if ten times the objects take over twelve times as long.
"""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from draw_inputs import sheet

from cso_ray.settings.results import EXPORTS

MOST_OVER_PLAIN, MOST_FOR_TENFOLD = 2, 12


def cpu_seconds(picture, *options):
    output = picture.with_name("result")
    command = [sys.executable, "-m", "cso_ray", "objects", picture, "-k", "10", "-o", output, *options]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    shutil.rmtree(output)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--each", action="store_true", help="also run each export alone")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        small, large, every = Path(scratch, "small.png"), Path(scratch, "large.png"), ("--export", ",".join(EXPORTS))
        sheet(arguments.objects, small)
        sheet(10 * arguments.objects, large)
        cases = {"plain": [small], "every export": [small, *every], "ten times the objects": [large, *every]}
        cases |= {name: [small, "--export", name] for name in EXPORTS if arguments.each}
        cpu_seconds(small, *every)  # fills the caches
        rounds = [{name: cpu_seconds(*case) for name, case in cases.items()} for _ in range(arguments.repeats)]
    seconds = {name: median(times[name] for times in rounds) for name in cases}
    for name, value in seconds.items():
        print(f"{name:24}{value:6.2f} s")
    over_plain = seconds["every export"] / seconds["plain"]
    tenfold = seconds["ten times the objects"] / seconds["every export"]
    print(f"Every export: {over_plain:.2f} times the plain run (at most {MOST_OVER_PLAIN}).")
    print(f"Ten times the objects: {tenfold:.1f} times as long (at most {MOST_FOR_TENFOLD}).")
    return int(over_plain > MOST_OVER_PLAIN or tenfold > MOST_FOR_TENFOLD)


if __name__ == "__main__":
    sys.exit(main())
