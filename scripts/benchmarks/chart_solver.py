"""Draws cost against time, for CatSwarmClustering under growing time limits and for its peers, on one core."""

import argparse
from pathlib import Path

import numpy as np
from benchmark_solver import run_ours, run_peer
from matplotlib.figure import Figure
from solver_sets import reference_cases
from threadpoolctl import threadpool_limits

SETS = ["pcb3038 k=100", "page_blocks* k=50", "letter* k=26", "birch1 k=100"]
PEERS = {"KMeans": "KMeans", "KMeans10": "KMeans(n_init=10)", "breathing": "Breathing k-means"}
FLOOR = 0.001  # per cent; the axis is logarithmic


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with points/; see docs/performance.md")
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()
    cases = {case.title: case for case in reference_cases(options.data, "squared")}
    figure = Figure(figsize=(9, 6), layout="constrained")
    with threadpool_limits(1):
        for title, axes in zip(SETS, figure.subplots(2, 2).flat, strict=True):
            rows, k, lowest = cases[title].load(), cases[title].k, cases[title].lowest_seen
            limits = np.geomspace(0.001, 0.5, 7)
            runs = {"cso-ray": [[run_ours(rows, k, seed, max_time=at, n_jobs=1) for seed in range(3)] for at in limits]}
            runs |= {label: [[run_peer(name, rows, k, seed) for seed in range(3)]] for name, label in PEERS.items()}
            for (label, points), style in zip(runs.items(), ("o-", "s", "^", "D"), strict=True):
                seconds, costs = np.median(points, axis=1).T
                axes.loglog(seconds, np.maximum(100 * (costs / lowest - 1), FLOOR), style, label=label)
            axes.set(title=title, xlabel="seconds", ylabel="% above the lowest cost seen")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(options.picture, dpi=90)


if __name__ == "__main__":
    main()
