"""How much sooner CatSwarmClustering reaches the cost that each peer ends with. Needs the `bench` extra.

A peer is timed and its cost taken on all rows. Then `fit` is timed with that cost as its target. A target that is
not reached gives a ratio of 0. Figures are medians over seeds; * marks sets that no default was tuned on.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans, MiniBatchKMeans
from solver_sets import Case, deep_cases, large_cases, reference_cases, tail_cases
from threadpoolctl import threadpool_limits

from cso_ray import CatSwarmClustering
from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.solve import assign


def breathing(rows: np.ndarray, k: int, seed: int) -> np.ndarray:
    from bkmeans import BKMeans

    return BKMeans(n_clusters=k, random_state=seed).fit(rows).cluster_centers_


def faiss_kmeans(rows: np.ndarray, k: int, seed: int) -> np.ndarray:
    import faiss

    model = faiss.Kmeans(rows.shape[1], k, seed=seed + 1, min_points_per_centroid=1)
    model.train(rows)
    model.assign(rows)
    return model.centroids


def intelex(rows: np.ndarray, k: int, seed: int) -> np.ndarray:
    from sklearnex.cluster import KMeans as IntelKMeans

    return IntelKMeans(k, random_state=seed).fit(rows).cluster_centers_


def super_kmeans(rows: np.ndarray, k: int, seed: int) -> np.ndarray:
    from superkmeans import SuperKMeans

    model = SuperKMeans(k, rows.shape[1], seed=seed)
    centres = model.train(rows)
    model.assign_training_points(rows, centres)  # the faster of its two assignments
    return centres


PEERS = {
    "KMeans10": lambda rows, k, seed: KMeans(k, n_init=10, random_state=seed).fit(rows).cluster_centers_,
    "breathing": breathing,
    "KMeans": lambda rows, k, seed: KMeans(k, random_state=seed).fit(rows).cluster_centers_,
    "MiniBatch": lambda rows, k, seed: MiniBatchKMeans(k, random_state=seed).fit(rows).cluster_centers_,
    "faiss": faiss_kmeans,
    "intelex": intelex,
    "SuperKMeans": super_kmeans,
}


def timed(function: Callable, *arguments: object) -> tuple[float, object]:
    began = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - began, result


def run_peer(name: str, rows: np.ndarray, k: int, seed: int) -> tuple[float, float]:
    seconds, centres = timed(PEERS[name], rows, k, seed)
    return seconds, assign(rows, centres, Runtime(LocalPool(1))).cost


def run_ours(rows: np.ndarray, k: int, seed: int, **options: object) -> tuple[float, float]:
    seconds, model = timed(CatSwarmClustering(k, random_state=seed, **options).fit, rows)
    return seconds, model.cost_


def race(name: str, rows: np.ndarray, k: int, seeds: range, cores: int | None) -> dict[str, float]:
    runs = []
    for seed in seeds:
        seconds, cost = run_peer(name, rows, k, seed)
        if cores != 1:
            time.sleep(0.3)  # a peer's idle threads spin for a while, on the cores that are next to be timed
        target = cost * (1 + 1e-9)
        ours, reached = run_ours(rows, k, seed, target_cost=target, max_time=3 * seconds + 2, n_jobs=cores)
        runs.append((seconds, cost, seconds / ours if reached <= target else 0))
        if seconds > 30:  # once is enough
            break
    seconds, cost, sooner = np.median(runs, axis=0)
    return {f"{name} s": seconds, f"{name} cost": cost, f"{name} sooner": sooner}


def effort(name: str, rows: np.ndarray, k: int, seeds: range, cores: int | None) -> dict[str, float]:
    seconds, cost = np.median([run_ours(rows, k, seed, effort=name, n_jobs=cores) for seed in seeds], axis=0)
    return {f"{name} s": seconds, f"{name} cost": cost}


def show(title: str, row: dict[str, float], base: float) -> dict[str, float]:
    """Print a row with its costs as percentages above `base`, and return it so."""
    row = {
        name.replace("cost", "%"): 100 * (value / base - 1) if "cost" in name else value for name, value in row.items()
    }
    print(f"{title:24}", "  ".join(f"{name} {value:.3g}" for name, value in row.items()), flush=True)
    return row


def summarise(table: dict[str, dict[str, float]], claims: dict[str, Callable[[dict[str, float]], bool]]) -> None:
    groups = {"all": list(table.values()), "held out": [row for title, row in table.items() if "*" in title]}
    for group, rows in groups.items():
        for name in dict.fromkeys(name for row in rows for name in row):
            values = np.array([row[name] for row in rows if name in row])
            if name.endswith("sooner"):
                mean = values.prod() ** (1 / len(values))
                print(f"{group}: {name}: geometric mean {mean:.1f}, least {values.min():.1f}")
            elif name.endswith("%"):
                print(f"{group}: {name}: mean {values.mean():.4f}")
    for claim, holds in claims.items():
        print(f"{claim}: fails on {[title for title, row in table.items() if not holds(row)] or 'none'}")


QUICK_CLAIMS = {
    "quick takes no longer than KMeans": lambda row: row["quick s"] <= row["KMeans s"],
    "quick ends no higher than KMeans": lambda row: row["quick %"] <= row["KMeans %"] + 1e-7,
}


def rows_part(cases: list[Case], seeds: range) -> None:
    table = {}
    with threadpool_limits(1):
        for case in cases:
            row = {}
            for name in ("KMeans10", "breathing", "KMeans"):
                row |= race(name, case.load(), case.k, seeds, 1)
            for name in ("quick", "normal"):
                row |= effort(name, case.load(), case.k, seeds, 1)
            table[case.title] = show(case.title, row, case.lowest_seen)
    claims = {
        "normal ends no higher than KMeans10": lambda row: row["normal %"] <= row["KMeans10 %"] + 1e-7,
        "normal takes no longer than breathing": lambda row: row["normal s"] <= row["breathing s"],
    }
    summarise(table, claims | QUICK_CLAIMS)


def tails_part(cases: list[Case], seeds: range) -> None:
    table = {}
    with threadpool_limits(1):
        for case in cases:
            row = race("KMeans10", case.load(), case.k, seeds, 1)
            for name in ("quick", "normal"):
                row |= effort(name, case.load(), case.k, seeds, 1)
            table[case.title] = show(case.title, row, row["KMeans10 cost"])
    summarise(table, {"normal ends within 1% of KMeans10": lambda row: row["normal %"] <= 1})


def thorough_part(cases: list[Case], seeds: range) -> None:
    table = {}
    for case in cases:
        rows = case.load()
        runs = [timed(CatSwarmClustering(case.k, effort="thorough", random_state=seed).fit, rows) for seed in seeds]
        # Recomputed by SciPy in float64, since a cost below the lowest seen needs a second witness.
        costs = [cdist(rows, model.cluster_centers_, "sqeuclidean").min(axis=1).sum() for _, model in runs]
        row = {"thorough s": np.median([run[0] for run in runs]), "thorough cost": np.median(costs)}
        table[case.title] = show(case.title, row, case.lowest_seen) | {"over": np.median(costs) / case.hgmeans}
        if min(costs) < case.lowest_seen * (1 - 1e-6):
            print(f"  below the lowest seen: {min(costs):.10g} < {case.lowest_seen:.10g}")
    claims = {
        "at most 20 s": lambda row: row["thorough s"] <= 20,
        "at or below HG-means": lambda row: row["over"] <= 1 + 1e-9,
    }
    summarise(table, claims)


def distance_part(cases: list[Case], seeds: range) -> None:
    for case in cases:
        worst = max(run_ours(case.load(), case.k, seed, objective="distance")[1] for seed in seeds)
        print(f"{case.title:24} worst relative gap {worst / case.lowest_seen - 1:.1e}")


def large_part(cases: list[Case], seeds: range, peers: list[str]) -> None:
    table = {}
    for case in cases:
        rows, row = case.load(), {}
        # MiniBatchKMeans visits every weight at every step, and does not finish 12 million rows in ten minutes.
        for name in [name for name in peers if name != "MiniBatch" or len(rows) < 10**7]:
            row |= race(name, rows, case.k, seeds, None)
        for name in ("quick", "normal"):
            row |= effort(name, rows, case.k, seeds, None)
        table[case.title] = show(case.title, row, row["normal cost"])
    summarise(table, QUICK_CLAIMS if "KMeans" in peers else {})


def deep_part(cases: list[Case], seeds: range) -> None:
    table, some = {}, cases[0].load()[:5000]
    run_ours(some, 512, 0, effort="quick")  # loads the kernels
    run_peer("SuperKMeans", some, 512, 0)
    for case in cases:
        row = race("SuperKMeans", case.load(), case.k, seeds, None)
        table[case.title] = show(case.title, {name: value for name, value in row.items() if "cost" not in name}, 1)
    summarise(table, {})


def cores_part(case: Case) -> None:
    rows = case.load()
    one, two = (run_ours(rows, case.k, 0, generations=320, n_jobs=cores)[0] for cores in (1, 2))
    print(f"{case.title}: {one:.1f} s on one thread, {one / two:.2f}x as fast on two")


def kernel_part() -> None:
    rng = np.random.default_rng(0)
    with threadpool_limits(1):
        square = rng.random((2048, 2048), np.float32)
        peak = 2048**3 / min(timed(np.matmul, square, square)[0] for _ in range(3))
        for n, d, k in (4_000_000, 3, 16), (1_000_000, 3, 256), (500_000, 16, 100), (50_000, 128, 1000):
            rows = rng.random((n, d), np.float32)
            rate = n * d * k / min(timed(assign, rows, rows[:k], Runtime(LocalPool(1)))[0] for _ in range(3))
            print(f"d={d} k={k}: {rate / 1e9:.0f} G terms a second, {rate / peak:.0%} of matmul's {peak / 1e9:.0f}")


def main() -> None:
    parts, large_peers = (
        ["rows", "tails", "thorough", "distance", "large", "deep", "cores", "kernel"],
        list(PEERS)[2:-1],
    )
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with points/ and images/; see docs/performance.md")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--peers", nargs="+", choices=large_peers, default=large_peers, help="for the large sets")
    parser.add_argument("--features", type=Path, default=Path("deep_patches.npy"), help="where deep features are kept")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", default="", help="only sets whose title holds this text")
    options = parser.parse_args()

    def chosen(cases: list[Case]) -> list[Case]:
        return [case for case in cases if options.only in case.title]

    warm_up = np.random.default_rng(0).random((20_000, 3))
    for rows in (warm_up, warm_up.astype(np.float32)):
        run_ours(rows, 5, 0)
        for name in options.peers * ("large" in options.parts) + ["KMeans10", "breathing"] * ("rows" in options.parts):
            run_peer(name, rows, 5, 0)
    seeds, squared = range(options.seeds), reference_cases(options.data, "squared")
    run = {
        "rows": lambda: rows_part(chosen(squared), seeds),
        "tails": lambda: tails_part(chosen(tail_cases()), seeds),
        "thorough": lambda: thorough_part(chosen(squared), seeds),
        "distance": lambda: distance_part(chosen(reference_cases(options.data, "distance")), seeds),
        "large": lambda: large_part(chosen(large_cases(options.data)), seeds, options.peers),
        "deep": lambda: deep_part(chosen(deep_cases(options.data, options.features)), seeds),
        "cores": lambda: cores_part(next(case for case in squared if case.title == "pcb3038 k=100")),
        "kernel": kernel_part,
    }
    for part in options.parts:
        print(f"\n== {part}")
        run[part]()


if __name__ == "__main__":
    main()
