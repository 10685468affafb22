"""Time whole jobs as processes, all outputs written, beside the usual script (usual_jobs.py). Needs Linux or macOS.

Every command runs through the command line, a batch and Python, on generated inputs. With --scale, each runs
instead on a large input and on one ten times that, to show how time and peak memory grow. With --crowded,
`objects` runs with default settings on pictures of very many objects, to show its peak memory.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

SCRIPTS = Path(__file__).resolve().parent
ROUTES = ("cli", "batch", "python")
SUFFIXES = {"sheet": ".png", "photo": ".jpg", "folder": "", "rows": ".csv", "shapes": ".png", "specks": ".png"}


class Case(NamedTuple):
    task: str
    kind: str
    size: int
    k: int | str

    @property
    def name(self):
        return f"{self.task}-{self.kind}-{self.size}"


CASES = [
    Case("objects", "sheet", 12, 4),
    Case("objects", "sheet", 5000, 10),
    Case("objects", "photo", 12_000_000, 5),
    Case("pixels", "photo", 250_000, 16),
    Case("pixels", "photo", 6_000_000, 16),
    Case("images", "folder", 60, 4),
    Case("images", "folder", 5000, 10),
    Case("table", "rows", 1000, 20),
    Case("table", "rows", 300_000, 20),
    Case("apply", "sheet", 12, 4),
    Case("apply", "sheet", 5000, 10),
]
SCALE_CASES = [
    Case("objects", "sheet", 5000, 10),
    Case("objects", "photo", 12_000_000, 5),
    Case("pixels", "photo", 12_000_000, 16),
    Case("images", "folder", 5000, 10),
    Case("table", "rows", 1_000_000, 20),
]
CROWDED_CASES = [Case("objects", "shapes", 200_000, "auto"), Case("objects", "specks", 5_000_000, "auto")]


def measure(*arguments):
    """Run Python with these arguments; return its seconds and its peak megabytes."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, env=environment) as child:
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"Failed: python {' '.join(map(str, arguments))}")
    return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def input_of(case, folder):
    path = folder / f"{case.kind}-{case.size}{SUFFIXES[case.kind]}"
    if not path.exists():
        # In a process of its own, since a child's peak memory starts from its parent's.
        draft = path.with_name(f"draft-{os.getpid()}-{path.name}")
        measure(SCRIPTS / "draw_inputs.py", case.kind, case.size, draft)
        draft.rename(path)
    return path


def model_of(case, route, folder):
    """For `apply`: the model of the same sheet, ours or the usual script's."""
    maker, name = ("usual", "model.pickle") if route == "usual" else ("cli", "model.npz")
    output = folder / "benchmark-outputs" / f"{case.name}-{maker}-model"
    if not (output / name).exists():
        measure(*command(case._replace(task="objects"), maker, folder, output))
    return output / name


def command(case, route, folder, output):
    source = input_of(case, folder)
    model = model_of(case, route, folder) if case.task == "apply" else None
    if route == "usual":
        return SCRIPTS / "usual_jobs.py", case.task, source, output, model or case.k
    if route == "cli":
        return "-m", "cso_ray", case.task, *((model, source) if model else (source, "-k", case.k)), "-o", output
    if route == "batch":
        job = {"name": "job", "task": case.task, "inputs": [source]} | ({"model": model} if model else {"k": case.k})
        batch = folder / "benchmark.yaml"
        batch.write_text(json.dumps({"output": output, "jobs": [job]}, default=str))
        return "-m", "cso_ray", "run", batch
    call = "apply_model(sys.argv[3], sys.argv[1])" if model else f"cluster_{case.task}(sys.argv[1], k={case.k})"
    return "-c", f"import sys, cso_ray; cso_ray.{call}.save(sys.argv[2])", source, output, model


def timed(case, route, folder, repeats):
    """The median seconds and megabytes. Each run has an empty output folder, so that a batch cannot skip its job."""
    output = folder / "benchmark-outputs" / "timed"
    runs = []
    for _ in range(repeats):
        shutil.rmtree(output, ignore_errors=True)
        runs.append(measure(*command(case, route, folder, output)))
    return tuple(map(median, zip(*runs, strict=True)))


def compare(cases, routes, folder, repeats):
    print(f"| Case | Usual script | {' | '.join(routes)} |\n|---|---|{'---|' * len(routes)}")
    ratios = []
    for case in cases:
        # Untimed: fills the caches of the disk, of bytecode and of compiled kernels.
        for route in ("usual", *routes) if case is cases[0] else ("cli",):
            timed(case, route, folder, 1)
        usual, *ours = (timed(case, route, folder, repeats)[0] for route in ("usual", *routes))
        ratios += [usual / seconds for seconds in ours]
        cells = " | ".join(f"{seconds:.2f} s, {usual / seconds:.1f}x" for seconds in ours)
        print(f"| {case.name} | {usual:.2f} s | {cells} |", flush=True)
    print(f"\nGeometric mean {geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x; median of {repeats}.")


def scale(cases, folder, repeats):
    print("| Case | As named | Ten times | Time grows | Memory grows |\n|---|---|---|---|---|")
    for case in cases:
        timed(case, "cli", folder, 1)
        usual, large = (timed(each, "cli", folder, repeats) for each in (case, case._replace(size=10 * case.size)))
        cells = [f"{seconds:.2f} s, {megabytes:,.0f} MB" for seconds, megabytes in (usual, large)]
        cells += [f"{after / before:.1f}x" for before, after in zip(usual, large, strict=True)]
        print(f"| {case.name} | {' | '.join(cells)} |", flush=True)


def crowded(cases, folder, repeats):
    print("| Case | Objects | Peak memory |\n|---|---|---|")
    for case in cases:
        megabytes = timed(case, "cli", folder, repeats)[1]
        count = json.loads((folder / "benchmark-outputs" / "timed" / "result.json").read_bytes())["objects"]
        print(f"| {case.name} | {count:,} | {megabytes:,.0f} MB |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="PATTERN", help="cases whose name matches this regex")
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=ROUTES)
    parser.add_argument("--repeats", type=int, default=1)
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--scale", action="store_true", help="measure growth instead of comparing")
    instead.add_argument("--crowded", action="store_true", help="measure peak memory on very many objects instead")
    parser.add_argument("--folder", type=Path, help="keep the generated inputs here, for the next run")
    options = parser.parse_args()
    every = SCALE_CASES if options.scale else CROWDED_CASES if options.crowded else CASES
    cases = [case for case in every if re.search(options.only, case.name)]
    if not cases:
        parser.error(f"no case matches {options.only!r}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        try:
            if options.scale:
                scale(cases, folder, options.repeats)
            elif options.crowded:
                crowded(cases, folder, options.repeats)
            else:
                compare(cases, options.routes, folder, options.repeats)
        finally:
            shutil.rmtree(folder / "benchmark-outputs", ignore_errors=True)


if __name__ == "__main__":
    main()
