"""Checks a real cluster of three nodes against a local run. Needs Linux, root, unshare, nsenter and ip.

The head and two workers each get a network namespace, joined by a bridge with no route out. The folder of inputs is
hidden from all three, the head's files from the workers, and the submitter sits on a fourth machine.

    python scripts/benchmarks/check_cluster.py [--sheets 200]
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from namespaces import DASHBOARD_PORT, Machine, wait_for
from sheets import answers, draw_sheets, finished

from cso_ray import run_batch

HEAD, FIRST, SECOND, LAPTOP = (f"10.77.0.{number}" for number in range(1, 5))
SHEETS = "jobs: [{name: sheets, task: objects, inputs: [sheets], each: true, k: 4}]"
SEARCH = "jobs: [{name: search, task: table, inputs: [points.npy], k: 50, islands: 4, generations: 400}]"


def build(stack: ExitStack, scratch: Path, hidden: Path) -> dict[str, Machine]:
    head = stack.enter_context(closing(Machine(scratch / "1")))
    machines = {HEAD: head}
    shell(head, f"ip link add hub type bridge && ip addr add {HEAD}/24 dev hub && ip link set hub up")
    for number, ip in enumerate((FIRST, SECOND, LAPTOP), 2):
        machine = machines[ip] = stack.enter_context(closing(Machine(scratch / str(number), head.token)))
        cable = f"ip link add port{number} netns {head.pid} type veth peer name eth0 netns {machine.pid}"
        subprocess.run(cable.split(), check=True)
        shell(head, f"ip link set port{number} master hub up")
        shell(machine, f"ip addr add {ip}/24 dev eth0 && ip link set eth0 up")
    for ip in (HEAD, FIRST, SECOND):
        machine = machines[ip]
        machine.run("mount", "-t", "tmpfs", "none", hidden, check=True)
        if ip != HEAD:
            machine.run("mount", "-t", "tmpfs", "none", head.home, check=True)
        assert not shell(machine, f"ls -A {hidden}; ip route show default")
        machine.start_ray(ip, int(ip != HEAD), machine.home / "ray", head=None if ip == HEAD else HEAD)
    return machines


def shell(machine: Machine, line: str) -> str:
    return machine.run("sh", "-ec", line, check=True).stdout


def submit(laptop: Machine, batch: Path, output: Path, meanwhile=lambda job: None) -> dict[str, int]:
    """Run a batch on the cluster, and return the calls that each node answered."""
    process = laptop.start("cso-ray", "submit", batch, "--address", f"http://{HEAD}:{DASHBOARD_PORT}", "-o", output)
    for line in process.stdout:
        if line.startswith("Submitted as"):
            meanwhile(line.split()[-1])
            break
    out, err = process.stdout.read(), process.stderr.read()
    if process.wait():
        sys.exit(f"submit ended with {process.returncode}:\n{out}{err}")
    return {node: int(calls.replace(",", "")) for node, calls in re.findall(r"(10\.77\.0\.\d) ([\d,]*\d)", out)}


def verdict(what: str, calls: dict[str, int], passed: bool) -> bool:
    passed = passed and set(calls) == {FIRST, SECOND}
    print(f"{'ok    ' if passed else 'FAILED'} {what}; calls by node: {calls}", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sheets", type=int, default=200)
    count = parser.parse_args().sheets
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cso", dir="/tmp")))
        work = draw_sheets(scratch / "work" / "sheets", count).parent
        np.save(work / "points.npy", np.random.default_rng(0).random((2000, 2)))
        expected = {}
        for name, text in {"sheets": SHEETS, "search": SEARCH}.items():
            (work / f"{name}.yaml").write_text(text)
            assert not run_batch(work / f"{name}.yaml", output=work / f"local-{name}", backend="local").failures
            expected[name] = answers(work / f"local-{name}")
        machines = build(stack, scratch, work)
        laptop = machines[LAPTOP]

        calls = submit(laptop, work / "sheets.yaml", work / "a")
        passed = verdict(f"{count} sheets as locally", calls, answers(work / "a") == expected["sheets"])

        calls = submit(laptop, work / "search.yaml", work / "b")
        taken = json.loads((work / "b/search/result.json").read_bytes())["moves"]["migration"]["accepted"]
        same = answers(work / "b") == expected["search"]
        passed &= verdict(f"one search as locally, with C_gd taken up {taken} times", calls, same and taken > 0)

        def pull_the_plug(job: str) -> None:
            results = machines[HEAD].home / "ray" / "session_latest" / "cso-ray" / job / "results"
            wait_for(lambda: finished(results) >= count // 2, "half of the batch", 900)
            machines[SECOND].close()

        calls = submit(laptop, work / "sheets.yaml", work / "c", pull_the_plug)
        passed &= verdict(
            f"{count} sheets with {SECOND} killed midway", calls, answers(work / "c") == expected["sheets"]
        )
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
