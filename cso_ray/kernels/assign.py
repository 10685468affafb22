"""Exact nearest-centre assignment of the user's own rows: ranked in float32, near ties and costs in float64."""

from typing import NamedTuple

import numpy as np

from cso_ray.kernels.compile import kernel
from cso_ray.kernels.rows import Frame, enter_frame, padded, read_only, squared_distance
from cso_ray.kernels.tiles import BATCH, Ranking, far_centres, rank, tag_mask

UNWEIGHTED = read_only(np.empty(0))
_ULP = float(np.finfo(np.float32).eps)


class Targets(NamedTuple):
    """Centres, ready for `assign_rows`."""

    exact: np.ndarray
    origin: np.ndarray
    scale: float
    rough: np.ndarray  # float32, in the frame
    blur: np.ndarray  # how far rounding to float32 can move each centre, and rows near it

    @classmethod
    def of(cls, centres: np.ndarray) -> "Targets":
        frame = Frame.around(centres)
        inside = frame.enter(centres)
        rough = far_centres(len(inside), inside.shape[1], np.float32)
        rough[: len(inside)] = inside
        blur = 4 * _ULP * np.sqrt((inside * inside).sum(axis=1)) + 1e-17
        return cls(padded(centres), frame.origin, frame.scale, rough, blur)


class Buffers(NamedTuple):
    batch: np.ndarray
    factors: np.ndarray
    ranking: Ranking

    @classmethod
    def beside(cls, targets: Targets) -> "Buffers":
        room, width = targets.rough.shape
        ranking = Ranking.empty(width, np.float32)
        ranking.starts[:] = np.arange(0, BATCH * width, width)
        return cls(np.zeros((BATCH, width), np.float32), np.ones(room, np.float32), ranking)


@kernel
def assign_rows(
    rows: np.ndarray, weights: np.ndarray, targets: Targets, buffers: Buffers, labels: np.ndarray, gaps: np.ndarray
) -> tuple[float, float]:
    """Write each row's nearest centre (the first of equals); return the sums of squared and of plain distances.

    `gaps` has a row per row or none. It takes the distances to the two nearest centres, times `targets.scale`.
    """
    n, d = rows.shape
    ranked, distances = buffers.ranking.labels, buffers.ranking.distances
    sure = 1 - _ULP * (tag_mask(len(targets.rough)) + d + 16)
    inertia = jc = 0.0
    for start in range(0, n, BATCH):
        count = min(BATCH, n - start)
        enter_frame(rows[start : start + count], targets.origin, targets.scale, buffers.batch)
        rank(buffers.batch, count, d, targets.rough, buffers.factors, buffers.ranking)
        # Sums per batch keep the rounding error of 30 million terms near that of a few thousand.
        batch_inertia = batch_jc = 0.0
        for lane in range(count):
            i = np.uintp(start + lane)
            label = int(np.intp(ranked[0, lane]))
            near, next_near = np.float64(distances[0, lane]), np.float64(distances[1, lane])
            if near < 1e18 and near + targets.blur[np.uintp(label)] < next_near * sure:
                square = squared_distance(rows, start + lane, targets.exact, label)
            else:
                label, square, runner_up = 0, np.inf, np.inf
                for j in range(len(targets.exact)):
                    other = squared_distance(rows, start + lane, targets.exact, j)
                    if other < square:
                        label, square, runner_up = j, other, square
                    elif other < runner_up:
                        runner_up = other
                near, next_near = np.sqrt(square) * targets.scale, np.sqrt(runner_up) * targets.scale
            labels[i] = label
            if len(gaps):
                gaps[i, 0], gaps[i, 1] = near, next_near
            weight = weights[i] if len(weights) else 1.0
            batch_inertia += weight * square
            batch_jc += weight * np.sqrt(square)
        inertia += batch_inertia
        jc += batch_jc
    return inertia, jc
