"""The solver benchmark's means for this checkout against another, in a few minutes. Needs the `bench` extra.

Each peer runs once, and both checkouts are timed to its cost. Peers that take minutes on 12 million rows skip those.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scipy.stats import gmean
from solver_sets import Case, large_cases, reference_cases
from threadpoolctl import threadpool_limits

from cso_ray import CatSwarmClustering

SEEDS = 3


def races(data: Path, only: str) -> list[tuple[Case, int | None, list[str]]]:
    """Each set, with its cores and its peers."""
    small = [(case, 1, ["KMeans10", "breathing", "KMeans"]) for case in reference_cases(data, "squared")]
    peers = ["faiss", "KMeans", "MiniBatch", "intelex"]
    large = [(case, None, peers[:1] if case.name in ("beans", "beads") else peers) for case in large_cases(data)]
    return [race for race in small + large if only in race[0].title]


def run_peers(data: Path, only: str) -> dict[str, dict[str, tuple[float, float]]]:
    from benchmark_solver import run_peer

    found, warm_up = {}, np.random.default_rng(0).random((2000, 3), np.float32)
    for name in {name for _, _, peers in races(data, only) for name in peers}:
        run_peer(name, warm_up, 5, 0)
    for case, cores, peers in races(data, only):
        rows = case.load()
        with threadpool_limits(cores):
            found[case.title] = {name: run_peer(name, rows, case.k, 0) for name in peers}
    return found


def time_this_checkout(data: Path, only: str) -> None:
    """Read the peers' times and costs, and print the seconds to each cost. One that is not reached takes infinity."""
    peers, seconds = json.load(sys.stdin), {}
    for case, cores, _ in races(data, only):
        rows, seconds[case.title] = case.load(), {}
        CatSwarmClustering(case.k, effort="quick").fit(rows[: max(5000, 5 * case.k)])  # loads the kernels
        for name, (peer_seconds, cost) in peers[case.title].items():
            runs, options = [], {"target_cost": cost * (1 + 1e-9), "max_time": peer_seconds + 2, "n_jobs": cores}
            for seed in range(SEEDS if peer_seconds < 10 else 1):
                began, model = time.perf_counter(), CatSwarmClustering(case.k, random_state=seed, **options).fit(rows)
                runs.append(time.perf_counter() - began if model.cost_ <= options["target_cost"] else np.inf)
            seconds[case.title][name] = np.median(runs)
    print(json.dumps(seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with points/ and images/; see docs/performance.md")
    parser.add_argument("other", type=Path, nargs="?", help="the other checkout; without it, time the one on the path")
    parser.add_argument("--only", default="", help="only sets whose title holds this text")
    options = parser.parse_args()
    if options.other is None:
        time_this_checkout(options.data, options.only)
        return
    peers = run_peers(options.data, options.only)

    def seconds_of(checkout: Path) -> dict[str, dict[str, float]]:
        command = [sys.executable, __file__, str(options.data), "--only", options.only]
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
        return json.loads(subprocess.check_output(command, input=json.dumps(peers), text=True, env=environment))

    old, new = seconds_of(options.other), seconds_of(Path(__file__).parents[2])
    groups: dict[str, list[tuple[float, float, str]]] = {}
    for case, cores, names in races(options.data, options.only):
        for name in names:
            sooner = [peers[case.title][name][0] / seconds[case.title][name] for seconds in (new, old)]
            groups.setdefault(f"{'reference' if cores else 'large'} sets, {name}", []).append((*sooner, case.title))
    for group, rows in groups.items():
        now, before, (least, _, title) = gmean([row[0] for row in rows]), gmean([row[1] for row in rows]), min(rows)
        print(f"{group}: {now:.1f}x sooner, against {before:.1f}x ({now / before:.2f}); least {least:.1f}x on {title}")


if __name__ == "__main__":
    main()
