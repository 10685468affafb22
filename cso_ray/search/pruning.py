"""The assignment of wide rows to many centres, pruned by distances along the centres' principal axes."""

import math
from typing import NamedTuple

import numpy as np

from cso_ray.kernels.bisection import cut_cells
from cso_ray.kernels.pruning import STAGE, ProjectedCentres, ProjectedRows, assign_pruned
from cso_ray.kernels.rows import Frame, padded, read_only
from cso_ray.kernels.tiles import Ranking, far_centres
from cso_ray.parallel.blas import one_blas_thread
from cso_ray.search.pca import leading_axes

_FEWEST_CENTRES, _FEWEST_ROWS, _FEWEST_COLUMNS = 512, 4096, 96  # with fewer, finding the axes does not pay
_MOST_AXES = 128
_CENTRES_PER_PIVOT = 32
_PROBE_ROWS = 32
_ROWS_IN_CACHE = 256
_MOST_SURVIVORS = 0.03  # one costs as much as about 30 centres of the plain assignment
_FARTHEST = 1e15  # in the frame: the square of a longer row may overflow float32


class Pruner(NamedTuple):
    frame: Frame
    axes: np.ndarray
    centres: ProjectedCentres

    @classmethod
    def of(cls, samples: np.ndarray, centres: np.ndarray) -> "Pruner | None":
        """None if pruning would not pay."""
        k, d = centres.shape
        if k < _FEWEST_CENTRES or len(samples) < _FEWEST_ROWS or d < _FEWEST_COLUMNS:
            return None
        frame, width = Frame.around(centres), min(d // 2, _MOST_AXES, k // 12) // STAGE * STAGE
        points, probe = frame.enter_rough(centres), frame.enter_rough(samples[:: len(samples) // _PROBE_ROWS])
        with one_blas_thread(), np.errstate(all="ignore"):
            axes = leading_axes(points, width)
            projected = points @ axes
            survivors = _squares(probe @ axes, projected) < _squares(probe, points).min(axis=1, keepdims=True)
        if survivors.mean() > _MOST_SURVIVORS:
            return None
        order = cut_cells(np.ascontiguousarray(projected[:, : 2 * STAGE]), np.ones(k), k, 1).order.astype(np.intp)
        ordered = far_centres(k, width, np.float32)
        ordered[:k] = projected[order]
        stages = np.concatenate(np.hsplit(ordered, width // STAGE))
        error = d * math.sqrt(width) * float(np.finfo(np.float32).eps)
        return cls(frame, axes, ProjectedCentres(padded(centres), order, stages, frame.scale, error))

    @property
    def row_work(self) -> float:
        d, width = self.axes.shape
        return float(len(self.centres.order) * 45 + d * (width + 350))

    @property
    def pivots(self) -> np.ndarray:
        """A few centres, spread among the others. The nearest of them is a hint for a row that has none."""
        return self.centres.order[_CENTRES_PER_PIVOT // 2 :: _CENTRES_PER_PIVOT]

    def in_order(self, hints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows, neighbours together, and their homes. `hints` name a centre near each row."""
        homes = self.centres.order.argsort().astype(np.uint16).take(hints)
        rows = homes.argsort(kind="stable")
        return rows, homes[rows].astype(np.intp)

    @one_blas_thread()
    def assign(self, samples: np.ndarray, rows: np.ndarray, homes: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
        """The labels of these rows, and the `count` least squared distances of each."""
        labels, squares = np.zeros(len(rows), np.int32), np.full((len(rows), count), np.inf)
        ranking = Ranking.empty(self.axes.shape[1], np.float32)
        for first in range(0, len(rows), _ROWS_IN_CACHE):
            part = slice(first, first + _ROWS_IN_CACHE)
            own = read_only(samples.take(rows[part], axis=0))
            points = self.frame.enter_rough(own)
            with np.errstate(all="ignore"):
                blur = np.sqrt(np.vecdot(points, points)) * self.centres.error + 1 / _FARTHEST
                far = ~(blur < _FARTHEST * self.centres.error)
                points[far], blur[far] = 0, np.inf  # no centre is ruled out for such a row
            projected = ProjectedRows(points @ self.axes, blur, homes[part])
            assign_pruned(own, projected, self.centres, ranking, labels[part], squares[part])
        return labels, squares


def _squares(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.vecdot(rows, rows)[:, None] + np.vecdot(centres, centres) - 2 * rows @ centres.T
