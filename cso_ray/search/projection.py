"""A level that holds wide rows along their principal axes only.

k centres span k - 1 directions, and the best ones lie close to the rows' leading principal axes. A search there costs
a fraction of one in all columns, and ranks partitions nearly alike.
"""

from dataclasses import dataclass, replace

import numpy as np

from cso_ray.parallel.blas import one_blas_thread
from cso_ray.parallel.pool import Pool
from cso_ray.search.labelling import label_rows, recentred
from cso_ray.search.levels import Level
from cso_ray.search.pca import in_parts, leading_axes, principal_axes
from cso_ray.search.problem import Problem

_ROWS_FOR_AXES = 1280
_PLENTY_PER_AXIS = 128  # rows: with so many, half of them give axes as good


def _width(k: int) -> int:
    return -(-(2 * k + 12) // 16) * 16


def is_worth_projecting(problem: Problem) -> bool:
    n, d = problem.samples.shape
    return problem.squared and not problem.precise and problem.k > 1 and min(d, n // 4) >= 4 * _width(problem.k)


@one_blas_thread()
def roughly_projected(problem: Problem, width: int, threads: Pool) -> Problem:
    """The rows along a few axes that are quick to find. Only partitions carry over from it, not centres or costs."""
    enter, samples = problem.frame.enter_rough, problem.samples
    axes = leading_axes(enter(samples[:: len(samples) // _ROWS_FOR_AXES + 1]), width)
    parts = threads.map(lambda part: enter(part) @ axes, in_parts(samples))
    return replace(problem, samples=np.concatenate(list(parts)), excess=0)


@dataclass(frozen=True, kw_only=True)
class Projection(Level):
    """The excess of its problem is the cost along the axes that were left out."""

    source: Problem
    axes: np.ndarray
    largest_loss: float  # the most that one row adds to that excess

    @classmethod
    @one_blas_thread()
    def of(cls, level: Level, centres: np.ndarray | None, rng: np.random.Generator, threads: Pool) -> "Projection":
        """Find the axes by one step of subspace iteration, from good centres and some rows."""
        source = level.problem
        (points, weights), unit = source.packed[:2], source.cost_unit
        guess = points[rng.choice(len(points), _width(source.k), replace=False)].T
        if centres is not None:
            guess[:, : len(centres)] = source.frame.enter(centres).T
        weighted = points * np.sqrt(weights, dtype=np.float32)[:, None] if len(source.weights) else points
        step = 2 if len(points) >= _PLENTY_PER_AXIS * guess.shape[1] else 1
        axes = principal_axes(weighted[::step], guess=guess, steps=1, threads=threads)[1]
        projected = np.concatenate(list(threads.map(lambda part: part @ axes, in_parts(points))))
        losses = (np.vecdot(points, points) - np.vecdot(projected, projected)) * weights * unit
        problem = replace(source, samples=projected.astype(float) / source.frame.scale, excess=max(losses.sum(), 0))
        top = level.top or level.size
        return cls(problem, level.size, top, level.sensitivities, source=source, axes=axes, largest_loss=losses.max())

    @one_blas_thread()
    def enter(self, centres: np.ndarray) -> np.ndarray:
        return self.source.frame.enter(centres) @ self.axes / self.source.frame.scale

    @one_blas_thread()
    def leave(self, centres: np.ndarray, threads: Pool) -> np.ndarray:
        """The means, in all columns, of the classes that these centres make."""
        frame, d = self.source.frame, self.source.samples.shape[1]
        labelling = label_rows(self.problem, centres, threads)
        return recentred(self.source, labelling._replace(centres=frame.leave(centres @ self.axes.T * frame.scale, d)))
