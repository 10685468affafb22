"""The levels of a large problem: smaller, weighted problems that stand in for it."""

from dataclasses import dataclass, replace

import numpy as np

from cso_ray.kernels.bisection import cut_cells
from cso_ray.parallel.pool import Pool
from cso_ray.search.coreset import Sensitivities, uniform_sample
from cso_ray.search.labelling import check_values
from cso_ray.search.problem import Problem

_ROWS_PER_CELL = 32
_PLENTY = 1024  # rows per class that fix its centre to about 0.1% of the cost
_FIRST_DIVIDED = 128  # rows per class
_FEWEST_DRAWN = 2**15  # with fewer, chance may rank two optima wrongly that lie a per cent apart


@dataclass(frozen=True)
class Level:
    problem: Problem
    size: int  # the rows that were asked for
    top: int | None = None  # the size of the level on which its centres settle afterwards
    sensitivities: Sensitivities | None = None  # by which its rows were drawn, unless uniformly

    def enter(self, centres: np.ndarray) -> np.ndarray:
        """Centres of the whole problem, in this level's columns."""
        return centres

    def leave(self, centres: np.ndarray, threads: Pool) -> np.ndarray:
        return centres


def level_sizes(problem: Problem, divided: bool) -> list[int]:
    """Smallest first. The last is all rows, or as many as fix the centres well."""
    n, d = problem.samples.shape
    top = min(n, max(2**18, 2 * _PLENTY * problem.k))
    # Seeding is one core's work, so where a row takes much work the first level is small.
    sizes, size = [], max((32 if problem.k * d < 50_000 else 8) * problem.k, 1024)
    if divided and not in_cells(problem):  # a row costs the same at any k, so a small first level saves little
        size = _FIRST_DIVIDED * problem.k
    while size <= top // 2:
        sizes.append(size)
        size *= 4
    return [*sizes, top]


def in_cells(problem: Problem) -> bool:
    """Whether the means of compact cells stand in for the rows, instead of drawn rows.

    Cells pay less with every column, and cutting them is slow once the rows do not fit the cache.
    """
    n, d = problem.samples.shape
    return d <= 4 or (d <= 20 and n <= 2**16)


def rows_needed(problem: Problem, size: int) -> int:
    """How many rows a coreset of this size is made from."""
    return min(len(problem.samples), size * _ROWS_PER_CELL if in_cells(problem) and size < 2**17 else size)


def is_faithful(problem: Problem, size: int, coreset: Problem, cost: float) -> bool:
    """Whether the best centres of the coreset are as good as those of the problem, given its cost so far."""
    if not (in_cells(problem) and problem.squared):
        return size >= max(_PLENTY * problem.k, _FEWEST_DRAWN)
    return coreset.excess <= 0.01 * cost and rows_needed(problem, size) >= min(
        len(problem.samples), _PLENTY * problem.k
    )


def make_coreset(problem: Problem, size: int, sensitivities: Sensitivities | None, rng: np.random.Generator) -> Problem:
    """About `size` weighted rows. Without the rows' `sensitivities`, any draw is uniform."""
    whole = problem
    if (count := rows_needed(problem, size)) < len(problem.samples):
        problem = sensitivities.coreset(count, rng) if sensitivities else uniform_sample(problem, count, rng)
    if not 1e-30 < np.abs(problem.samples).max() < 1e30:
        check_values(whole.samples)  # so that the message names the user's row
    if len(problem.samples) <= size:
        return problem
    cells = cut_cells(*problem.in_frame(), size, 1)
    means = problem.frame.leave(cells.means, problem.samples.shape[1]).astype(problem.samples.dtype)
    excess = float(cells.errors.sum()) * problem.cost_unit if problem.squared else 0.0
    return replace(problem, samples=means, weights=cells.masses * problem.mean_weight, excess=excess)
