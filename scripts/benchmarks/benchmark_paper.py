"""Fitness evaluations a second, on one core: the `paper` algorithm beside mealpy's cat swarm.

    python scripts/benchmarks/benchmark_paper.py MEALPY_PYTHON DATA_FOLDER

mealpy pins an old numpy, so it has an interpreter of its own, which runs this file again. DATA_FOLDER holds
iris_uci.csv and pendigits.csv: numbers only, with no header.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

# name: k, and the generations of paper and of mealpy, which is slower
SETS = {"iris_uci": (3, 1000, 30), "pendigits": (10, 30, 5)}
POPULATION, MR, SMP, SRD = 50, 0.02, 5, 0.2
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def numpy_fitness(samples, k):
    """The paper's Jc by matrix products: nearest centres, their means, and the distances to those."""
    n, d = samples.shape
    with_ones = np.ascontiguousarray(np.vstack([samples.T, np.ones(n)]))
    norms = (samples**2).sum(axis=1)
    factors, scores, members = np.empty((k, d + 1)), np.empty((k, n)), np.empty((k, n))

    def score(centres):
        """Squared distances, less the samples' own squared lengths."""
        factors[:, :d], factors[:, d] = -2 * centres, (centres * centres).sum(axis=1)
        return np.matmul(factors, with_ones, out=scores)

    def fitness(position):
        score(position.reshape(k, d))
        np.equal(scores, scores.min(axis=0), out=members)
        sums = members @ with_ones.T
        means = sums[:, :d] / np.maximum(sums[:, d:], 1)
        return np.sqrt(np.abs(np.einsum("ij,ij->j", score(means), members) + norms)).sum()

    return fitness


def mealpy_rate(samples, k, generations):
    from mealpy import CSO, FloatVar

    fitness, calls = numpy_fitness(samples, k), 0

    def counted(position):
        nonlocal calls
        calls += 1
        return fitness(position)

    bounds = FloatVar(lb=np.tile(samples.min(axis=0), k), ub=np.tile(samples.max(axis=0), k))
    model = CSO.OriginalCSO(epoch=generations, pop_size=POPULATION, mixture_ratio=MR, smp=SMP, srd=SRD)
    began = time.perf_counter()
    model.solve({"bounds": bounds, "minmax": "min", "obj_func": counted, "log_to": None}, seed=0)
    return calls / (time.perf_counter() - began)


def paper_rate(samples, k, generations):
    from cso_ray import CatSwarmClustering

    options = {"algorithm": "paper", "population": POPULATION, "mr": MR, "smp": SMP, "srd": SRD, "n_jobs": 1}
    CatSwarmClustering(k, generations=1, **options).fit(samples)  # loads the kernels
    check_same_fitness(samples, k)
    began = time.perf_counter()
    moves = CatSwarmClustering(k, generations=generations, **options).fit(samples).moves_
    seconds = time.perf_counter() - began
    return (POPULATION + moves["tracing"]["tried"] + (SMP + 1) * moves["seeking"]["tried"]) / seconds


def check_same_fitness(samples, k):
    from cso_ray.search.algorithms.population import fitness
    from cso_ray.search.algorithms.protocol import Epoch
    from cso_ray.search.problem import Problem

    random = np.random.default_rng(0)
    centres = random.uniform(samples.min(axis=0), samples.max(axis=0), (k, samples.shape[1]))
    theirs = numpy_fitness(samples, k)(centres.ravel())
    ours = fitness(Epoch(Problem(samples, np.empty(0), k, squared=False), random), centres[None])[0]
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)


def measure(python, side, folder, name):
    command = [python, __file__, python, folder, "--side", side, name]
    return json.loads(subprocess.run(command, env=os.environ | ONE_THREAD, stdout=subprocess.PIPE, check=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mealpy_python")
    parser.add_argument("data_folder")
    parser.add_argument("--repeats", type=int, default=5, help="the medians are over this many processes a side")
    parser.add_argument("--side", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.side:
        side, name = given.side
        samples = np.loadtxt(Path(given.data_folder) / f"{name}.csv", delimiter=",")
        k, ours, theirs = SETS[name]
        print(paper_rate(samples, k, ours) if side == "paper" else mealpy_rate(samples, k, theirs))
        return
    print("| Data | k | `paper`, evaluations a second | mealpy | Ratio |\n|---|---|---|---|---|")
    sides = {"paper": sys.executable, "mealpy": given.mealpy_python}
    for name, (k, *_) in SETS.items():
        rates = [
            [measure(python, side, given.data_folder, name) for side, python in sides.items()]
            for _ in range(given.repeats)
        ]
        ours, theirs = np.median(rates, axis=0)
        print(f"| {name} | {k} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
