"""Exact nearest centres among many, in many columns.

A distance along a few orthonormal axes is a lower bound of the full one. Those bounds are summed a stage of axes at a
time, for a tile of neighbouring rows, and only a centre that they cannot rule out is measured in all columns.
"""

from typing import Any, NamedTuple

import numpy as np

from cso_ray.kernels.compile import inline, kernel
from cso_ray.kernels.rows import squared_distance
from cso_ray.kernels.simd import LANES, any_smaller, lanes, smaller, store
from cso_ray.kernels.tiles import TILE, Ranking, fill_tile, four_distances

STAGE = 16  # axes


class ProjectedRows(NamedTuple):
    points: np.ndarray  # float32: along the axes, in the frame
    blur: np.ndarray  # how far rounding can have moved each
    homes: np.ndarray  # rising: for each, a place in `ProjectedCentres.order` near it


class ProjectedCentres(NamedTuple):
    exact: np.ndarray  # padded float64, as given
    order: np.ndarray  # in which neighbours lie together
    stages: np.ndarray  # float32 [stage * room + place][axis of the stage], with room for whole fours
    scale: float  # of the frame
    error: float  # the relative rounding error of a bound


@kernel
def assign_pruned(
    rows: np.ndarray,
    projected: ProjectedRows,
    centres: ProjectedCentres,
    ranking: Ranking,
    labels: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Write each row's nearest centre (the first of equals), and its least squared distances.

    `squares` has one column or two, and starts infinite.
    """
    stages = projected.points.shape[1] // STAGE
    room, tile = len(centres.stages) // stages, ranking.tile
    found, bounds = ranking.distances[0], ranking.distances[1]
    for first in range(0, len(labels), TILE):
        for lane in range(TILE):
            used = first + lane < len(labels)
            ranking.starts[lane] = (first + lane) * projected.points.shape[1] if used else 0
            bounds[lane] = np.inf if used else 0.0
        fill_tile(tile, 0, projected.points, ranking.starts, 0)
        home = projected.homes[first] // 4 * 4
        for visit in range(room // 4):
            # Outwards from the rows' home, so that the bounds are soon tight.
            j = home + (2 * visit if visit % 2 == 0 else -2 * visit - 2)
            j += room if j < 0 else -room if j >= room else 0
            low, high = four_distances(tile, 0, STAGE, centres.stages, j)
            for stage in range(1, stages):
                if not _is_near(_least(low), _least(high), bounds):
                    break
                more = four_distances(tile, stage * STAGE * TILE, STAGE, centres.stages, stage * room + j)
                low, high = _added(low, more[0]), _added(high, more[1])
            if not _is_near(_least(low), _least(high), bounds):
                continue
            for step in range(4):
                if not _is_near(low[step], high[step], bounds):
                    continue
                store(found, 0, low[step])
                store(found, LANES, high[step])
                for lane in range(TILE):
                    if found[lane] < bounds[lane]:
                        i, label = first + lane, centres.order[j + step]
                        _keep(squared_distance(rows, i, centres.exact, label), i, label, labels, squares)
                        reach = np.sqrt(squares[i, -1]) * centres.scale * (1 + centres.error) + projected.blur[i]
                        bounds[lane] = reach * reach


@inline
def _is_near(low: Any, high: Any, bounds: np.ndarray) -> bool:
    return any_smaller(low, lanes(bounds, 0)) or any_smaller(high, lanes(bounds, LANES))


@inline
def _least(four: Any) -> Any:
    return smaller(smaller(four[0], four[1]), smaller(four[2], four[3]))


@inline
def _added(four: Any, more: Any) -> Any:
    return four[0] + more[0], four[1] + more[1], four[2] + more[2], four[3] + more[3]


@inline
def _keep(square: float, i: int, label: int, labels: np.ndarray, squares: np.ndarray) -> None:
    if square < squares[i, 0] or (square == squares[i, 0] and label < labels[i]):
        squares[i, -1] = squares[i, 0]
        squares[i, 0], labels[i] = square, label
    elif square < squares[i, -1]:
        squares[i, -1] = square
