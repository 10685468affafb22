"""Wide rows seen along their main axes only.

k centres span k - 1 directions, and the best ones lie close to the rows' leading principal axes. A search there costs
a fraction of one in all columns, and ranks partitions nearly alike.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cso_ray.parallel.blas import one_blas_thread
from cso_ray.parallel.pool import Pool
from cso_ray.search.labelling import label_rows, recentred
from cso_ray.search.problem import Problem

_ROWS_PER_PART = 1280


def shadow_width(k: int) -> int:
    return -(-(2 * k + 12) // 16) * 16


def casts_shadow(problem: Problem) -> bool:
    """Whether a shadow would be much narrower than the rows, and worth its making."""
    n, d = problem.samples.shape
    return problem.squared and not problem.precise and problem.k > 1 and min(d, n // 4) >= 4 * shadow_width(problem.k)


class Shadow(NamedTuple):
    source: Problem
    problem: Problem  # its excess is the cost along the axes that were left out
    axes: np.ndarray
    largest_loss: float  # the most that one row adds to that excess

    @classmethod
    @one_blas_thread()
    def of(cls, source: Problem, centres: np.ndarray | None, rng: np.random.Generator, threads: Pool) -> "Shadow":
        """Find the axes by one step of subspace iteration, from good centres and some rows."""
        points, weights = source.terrain[:2]
        parts = [slice(first, first + _ROWS_PER_PART) for first in range(0, len(points), _ROWS_PER_PART)]
        axes = points[rng.choice(len(points), shadow_width(source.k), replace=False)].T
        if centres is not None:
            axes[:, : len(centres)] = source.frame.enter(centres).T

        def scatter(part: slice) -> np.ndarray:
            return points[part].T @ (points[part] @ axes * weights[part, None].astype(np.float32))

        axes = np.linalg.qr(sum(threads.map(scatter, parts), np.zeros_like(axes))).Q
        cast = np.concatenate(list(threads.map(lambda part: points[part] @ axes, parts)))
        lost = np.vecdot(points, points) - np.vecdot(cast, cast)
        excess = max(float(lost @ weights), 0) * source.cost_unit
        samples = cast.astype(np.float64) / source.frame.scale
        return cls(
            source,
            replace(source, samples=samples, excess=excess),
            axes,
            float((lost * weights).max()) * source.cost_unit,
        )

    @one_blas_thread()
    def lower(self, centres: np.ndarray) -> np.ndarray:
        return self.source.frame.enter(centres) @ self.axes / self.source.frame.scale

    @one_blas_thread()
    def lift(self, centres: np.ndarray, threads: Pool) -> np.ndarray:
        """The means, in all columns, of the classes that these centres make."""
        frame, d = self.source.frame, self.source.samples.shape[1]
        labelling = label_rows(self.problem, centres, threads)
        return recentred(self.source, labelling._replace(centres=frame.leave(centres @ self.axes.T * frame.scale, d)))
