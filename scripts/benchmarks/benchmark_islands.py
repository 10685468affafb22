"""What islands add: their span, CPU time and clock time to the cost that one island reaches.

Spans are counted work, so they repeat exactly. `--parts clock` needs two idle cores.
"""

import argparse
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.stats import gmean
from solver_sets import Case, divided_cases

from cso_ray.parallel.backend import open_runtime
from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.level_search import LevelSearch
from cso_ray.search.solution import Solution
from cso_ray.search.solve import solve
from cso_ray.settings.search import PlaceSettings, SearchSettings

MOST_WORK = 2  # times one island's: islands that have not arrived by then count as they stand


def run(case: Case, runtime: Runtime, work: float, **options: float) -> tuple[Solution, float, float]:
    """The solution, its CPU seconds and its seconds by the clock, with `work` shared among the islands."""
    rows, settings = case.load(), SearchSettings.checked(**options)
    with patch.object(LevelSearch, "budget", lambda *_: work / options["islands"]):
        cpu, clock = time.process_time(), time.perf_counter()
        solution = solve(rows, case.k, settings, runtime)
    return solution, time.process_time() - cpu, time.perf_counter() - clock


def span_part(cases: list[Case], work: float, counts: list[int]) -> None:
    table, alone = {}, Runtime(LocalPool(1))
    for case in cases:
        one, one_cpu, _ = run(case, alone, work, islands=1)
        line = f"{case.title:20} one island: {one_cpu:.1f} s"
        for islands in counts:
            many, cpu, _ = run(case, alone, MOST_WORK * work, islands=islands, target_cost=one.cost, seed=1)
            table[case, islands] = one.span / many.span, cpu / one_cpu
            line += f" | {islands}: span 1/{one.span / many.span:.1f}, CPU {cpu / one_cpu:.2f}x"
            line += f" (ends {many.cost / one.cost - 1:.2%} above)" * (many.cost > one.cost)
        print(line, flush=True)
    narrow = [case for case in cases if case.load().shape[1] <= 4]
    groups = {"2 to 4 columns": narrow, "held out": [case for case in narrow if "*" in case.title]}
    for name, group in (groups | {"16 columns": [case for case in cases if case not in narrow]}).items():
        for islands in counts if group else []:
            span, cpu = gmean([table[case, islands] for case in group])
            print(f"{name}, {islands} islands: span 1/{span:.1f}, CPU {cpu:.2f}x")


def clock_part(cases: list[Case], work: float) -> None:
    for backend in ("local", "ray"):
        with open_runtime(PlaceSettings.checked(backend=backend, workers=2)) as runtime:
            run(cases[0], runtime, 1e9, islands=2)  # starts the workers
            ratios = []
            for case in cases:
                one, _, alone = run(case, runtime, work, islands=1)
                two, _, seconds = run(case, runtime, MOST_WORK * work, islands=2, target_cost=one.cost, seed=1)
                ratios.append(alone / seconds if two.cost <= one.cost else 0)
                print(f"{backend} {case.title:20} one island {alone:.1f} s, two {ratios[-1]:.1f}x sooner", flush=True)
            print(f"{backend}: geometric mean {np.prod(ratios) ** (1 / len(ratios)):.1f}x, least {min(ratios):.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with points/ and images/; see docs/performance.md")
    parser.add_argument("--parts", nargs="+", choices=["span", "clock"], default=["span", "clock"])
    parser.add_argument("--work", type=float, default=3e11, help="one island's budget; the default takes about 3 s")
    parser.add_argument("--islands", type=int, nargs="+", default=[4, 16, 64])
    parser.add_argument("--only", default="", help="only sets whose title holds this text")
    options = parser.parse_args()
    cases = [case for case in divided_cases(options.data) if options.only in case.title]
    run(cases[0], Runtime(LocalPool(1)), 1e9, islands=2)  # loads the kernels
    if "span" in options.parts:
        span_part(cases, options.work, options.islands)
    if "clock" in options.parts:
        clock_part(cases[:4], options.work)


if __name__ == "__main__":
    main()
