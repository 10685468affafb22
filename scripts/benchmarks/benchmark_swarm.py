"""Do tracing and shared C_gd save work? Counted work to come within 0.05% of the lowest cost seen, paired by seed.

Each control runs in several settings and is judged by its best. A run that uses up the cap counts as the cap.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import stats
from solver_sets import Case, reference_cases

from cso_ray import CatSwarmClustering
from cso_ray.parallel.pool import usable_cores
from cso_ray.search.algorithms.cso import CatSwarm

GAP = 0.0005
CONTROLS = {
    "one seeking cat": [{"mr": 0, "islands": 1}],
    "islands apart": [{}, {"population": 2}],
}


def work_needed(
    cases: list[Case], seeds: int, cap: float, options: dict[str, float], apart: bool = False
) -> np.ndarray:
    """A row per case, a column per seed."""
    islands = options.get("islands", CatSwarm().islands)

    def run(pair: tuple[Case, int]) -> float:
        case, seed = pair
        target = case.lowest_seen * (1 + GAP)
        model = CatSwarmClustering(case.k, target_cost=target, random_state=seed, n_jobs=1, **options).fit(case.load())
        return min(model.work_, cap) if model.cost_ <= target else cap

    deaf = patch.object(CatSwarm, "receive", lambda *_: None) if apart else nullcontext()
    with (
        deaf,
        patch.object(CatSwarm, "budget", lambda *_: (cap / islands, np.inf)),
        ThreadPoolExecutor(usable_cores()) as threads,
    ):
        return np.reshape(list(threads.map(run, product(cases, range(seeds)))), (len(cases), seeds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with points/; see docs/performance.md")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--cap", type=float, default=6e10, help="the most work that a run may do")
    options = parser.parse_args()
    cases = reference_cases(options.data, "squared")
    swarm = work_needed(cases, options.seeds, options.cap, {})
    print(f"swarm: {np.sum(swarm == options.cap)} of {swarm.size} runs capped")
    for control, settings in CONTROLS.items():
        for setting in settings:
            work = work_needed(cases, options.seeds, options.cap, setting, apart=control == "islands apart")
            # Runs on one set are not independent, so the interval is over the sets' means.
            logs = np.log(work / swarm).mean(axis=1)
            low, high = np.exp(stats.ttest_1samp(logs, 0).confidence_interval())
            held_out = np.exp(np.mean([log for log, case in zip(logs, cases, strict=True) if "*" in case.title]))
            print(
                f"{control} {setting}: {np.exp(logs.mean()):.2f}x the swarm's work (95%: {low:.2f} to {high:.2f}), "
                f"held out {held_out:.2f}x, {np.sum(work == options.cap)} capped",
                flush=True,
            )


if __name__ == "__main__":
    main()
