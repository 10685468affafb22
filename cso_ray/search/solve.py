"""The one way into a search."""

from dataclasses import replace

import numpy as np

from cso_ray.errors import InputError
from cso_ray.kernels.assign import UNWEIGHTED
from cso_ray.parallel.runtime import Runtime, threads
from cso_ray.search.labelling import label_rows
from cso_ray.search.level_search import Controls, LevelSearch, Starts
from cso_ray.search.multilevel import solve_by_levels
from cso_ray.search.problem import Problem
from cso_ray.search.solution import Solution
from cso_ray.settings.search import MAX_K, SearchSettings


def solve(
    samples: np.ndarray,
    k: int,
    settings: SearchSettings,
    runtime: Runtime,
    *,
    weights: np.ndarray | None = None,
    start: np.ndarray | None = None,
    controls: Controls | None = None,
) -> Solution:
    """Cluster the rows into k classes, or as many as there are distinct rows.

    `start` holds up to k good centres, or a set of them for each restart.
    """
    if k > MAX_K:
        raise InputError(f"k is {k:,}, above the limit of {MAX_K:,}.")
    if k > len(samples):
        raise InputError(f"k is {k}, but there are only {len(samples)} samples (n_samples={len(samples)}).")
    problem = as_problem(samples, weights, k, settings.squared)
    counted = problem
    if len(problem.weights) and not problem.weights.all():
        if not problem.weights.any():
            raise InputError("All weights are zero; at least one must be above zero.")
        kept = problem.weights > 0
        counted = replace(problem, samples=problem.samples[kept], weights=problem.weights[kept])
    starts: Starts = [None] * settings.restarts
    if start is not None:
        starts = list(np.broadcast_to(start, (settings.restarts, *np.shape(start)[-2:]))[:, :k].astype(float))
    solution = solve_by_levels(LevelSearch(counted, settings, runtime, controls or Controls()), starts)
    if counted is problem:
        return solution
    return replace(solution, labels=label_rows(problem, solution.centres, threads(runtime)).labels)


def assign(
    samples: np.ndarray,
    centres: np.ndarray,
    runtime: Runtime,
    *,
    weights: np.ndarray | None = None,
    squared: bool = True,
) -> Solution:
    """The labels and costs of fixed centres, some of which may get no member."""
    problem = as_problem(samples, weights, len(centres), squared)
    labelling = label_rows(problem, np.asarray(centres, np.float64), threads(runtime))
    return Solution(*labelling[:5], backend=runtime.pool.backend)


def margins(samples: np.ndarray, centres: np.ndarray, runtime: Runtime) -> np.ndarray:
    """The `Labelling.margins` of fixed centres."""
    problem = as_problem(samples, None, len(centres), True)
    return label_rows(problem, np.asarray(centres, np.float64), threads(runtime), with_gaps=True).margins


def as_problem(samples: np.ndarray, weights: np.ndarray | None, k: int, squared: bool) -> Problem:
    """The rows and their weights in the types that the kernels take."""
    samples = np.asarray(samples)
    exact_in_float32 = np.can_cast(samples.dtype, np.float32)
    samples = np.ascontiguousarray(samples, np.float32 if exact_in_float32 else np.float64)
    if weights is None:
        return Problem(samples, UNWEIGHTED, k, squared)
    weights = np.ascontiguousarray(weights, np.float64)
    if weights.shape != (len(samples),):
        raise InputError(f"There are {len(samples)} samples, but the weights have the shape {weights.shape}.")
    if len(weights) and not (weights.min() >= 0 and np.isfinite(weights.sum())):
        raise InputError("Weights must be finite and not negative.")
    return Problem(samples, weights, k, squared)
