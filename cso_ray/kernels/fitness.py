"""The paper's fitness, for a whole population of candidates, each being k centres in the samples' coordinates."""

from typing import Any, NamedTuple

import numpy as np

from cso_ray.kernels.compile import inline, inner, kernel
from cso_ray.kernels.random import draw, uniform
from cso_ray.kernels.rows import Frame, enter_frame
from cso_ray.kernels.simd import (
    LANES,
    filled,
    lanes,
    multiply_add,
    quad,
    root,
    smaller,
    store,
    store_tags,
    tagged,
    total,
)
from cso_ray.kernels.tiles import TILE, aligned, far_centres, four_distances, tag_mask


class TiledSamples(NamedTuple):
    """The samples, laid out for thousands of passes, and scratch. Rows of no weight fill up the last tile."""

    n: int
    tiles: np.ndarray  # [tile][feature][lane], in the frame: for finding the nearest centre
    rows: np.ndarray  # padded float64, as given: for means and costs
    weights: np.ndarray
    origin: np.ndarray
    scale: float
    box: np.ndarray  # [lowest, highest][feature]
    rough: np.ndarray  # a candidate, in the frame
    labels: np.ndarray
    # Four rows in turn add to four sets of sums, so that neighbours of one class do not wait for each other.
    sums: np.ndarray
    masses: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray, weights: np.ndarray, k: int, frame: Frame, dtype: Any) -> "TiledSamples":
        (n, d), width = samples.shape, len(frame.origin)
        room = -(-n // TILE) * TILE
        rows, tiles = aligned((room, width), np.float64), aligned((room // TILE, width, TILE), dtype)
        rows[:n, :d] = samples
        rows[n:] = rows[0]
        tiles[:] = frame.enter(rows).reshape(-1, TILE, width).transpose(0, 2, 1)
        all_weights = np.zeros(room)
        all_weights[:n] = weights if len(weights) else 1
        box = np.stack([rows.min(axis=0), rows.max(axis=0)])[:, :d].copy()
        scratch = np.zeros(room, np.uint16), aligned((4, k, width), np.float64), np.zeros((4, k)), np.zeros(room)
        return cls(n, tiles, rows, all_weights, *frame, box, far_centres(k, width, dtype), *scratch)


@kernel
def evaluate(tiled: TiledSamples, squared: bool, candidates: np.ndarray, labels: np.ndarray, costs: np.ndarray) -> None:
    """Partition by each candidate (eq. 4), move its centres to the means, and write the cost (eq. 3).

    `labels` takes the partitions, unless it has no rows.
    """
    for index in range(len(candidates)):
        _partition(tiled, candidates[index])
        _move_to_means(tiled, candidates[index])
        costs[index] = _cost(tiled, squared)
        if len(labels):
            for i in range(tiled.n):
                labels[index, i] = tiled.labels[i]


@kernel
def draw_means(
    tiled: TiledSamples,
    favourites: np.ndarray,
    greed: float,
    odds: np.ndarray,
    rng_state: np.ndarray,
    candidates: np.ndarray,
) -> None:
    """For each candidate, give every sample a class by chance and move the centres to the means of those classes.

    With the chance `greed`, a sample takes its class from `favourites`, which has a row per candidate or one for all.
    Otherwise it draws one by its row of `odds`, or evenly if there are no odds.
    """
    for index in range(len(candidates)):
        row = min(index, len(favourites) - 1)
        for i in range(tiled.n):
            if greed > 0 and uniform(rng_state) < greed:
                label = np.intp(favourites[row, i])
            elif len(odds):
                label = np.intp(draw(odds[i], rng_state))
            else:
                label = np.intp(uniform(rng_state) * candidates.shape[1])
            tiled.labels[i] = label
        _move_to_means(tiled, candidates[index])


@inline
def _partition(tiled: TiledSamples, centres: np.ndarray) -> None:
    """As `tiles.rank`, but on tiles that are already filled, and without the second nearest."""
    tiles, rough = tiled.tiles, tiled.rough
    enter_frame(centres, tiled.origin, tiled.scale, rough)
    mask = tag_mask(len(rough))
    for first in range(0, len(tiled.labels), TILE):
        low = high = filled(lanes(tiles, 0), np.inf)
        for j in range(0, len(rough), 4):
            lows, highs = four_distances(tiles, first * rough.shape[1], centres.shape[1], rough, j)
            for step in range(4):
                low = smaller(low, tagged(lows[step], mask, j + step))
                high = smaller(high, tagged(highs[step], mask, j + step))
        store_tags(tiled.labels, first, low, mask)
        store_tags(tiled.labels, first + LANES, high, mask)


@inner
def _move_to_means(tiled: TiledSamples, centres: np.ndarray) -> None:
    """Write the means to `centres` and `tiled.sums[0]`. An empty class keeps its centre, held to the samples' box."""
    rows, weights, sums, masses = tiled.rows, tiled.weights, tiled.sums, tiled.masses
    k, width = sums.shape[1:]
    zeros = filled(quad(rows, 0), 0.0)
    for at in range(0, sums.size, 4):
        store(sums, at, zeros)
    for at in range(0, masses.size, 4):
        store(masses, at, zeros)
    for i in range(0, tiled.n, 4):
        own, shares = _four(tiled.labels, i), _four(weights, i)
        for step in range(4):
            masses[step, own[step]] += shares[step]
        for f in range(0, width, 4):
            for step in range(4):
                at, row = (step * k + own[step]) * width + f, quad(rows, (i + step) * width + f)
                store(sums, at, multiply_add(row, filled(row, shares[step]), quad(sums, at)))
    for j in range(k):
        mass = masses[0, j] + masses[1, j] + masses[2, j] + masses[3, j]
        for f in range(centres.shape[1]):
            if mass > 0:
                sums[0, j, f] = (sums[0, j, f] + sums[1, j, f] + sums[2, j, f] + sums[3, j, f]) / mass
                centres[j, f] = sums[0, j, f]
            else:
                centres[j, f] = min(max(centres[j, f], tiled.box[0, f]), tiled.box[1, f])


@inline
def _cost(tiled: TiledSamples, squared: bool) -> float:
    rows, means, squares = tiled.rows, tiled.sums, tiled.squares
    width = rows.shape[1]
    cost = zeros = filled(quad(rows, 0), 0.0)
    for i in range(0, tiled.n, 4):
        own = _four(tiled.labels, i)
        first = second = third = fourth = zeros
        for f in range(0, width, 4):
            at = i * width + f
            first = _add_square(quad(rows, at) - quad(means, own[0] * width + f), first)
            second = _add_square(quad(rows, at + width) - quad(means, own[1] * width + f), second)
            third = _add_square(quad(rows, at + 2 * width) - quad(means, own[2] * width + f), third)
            fourth = _add_square(quad(rows, at + 3 * width) - quad(means, own[3] * width + f), fourth)
        four = (first, second, third, fourth)
        for step in range(4):
            squares[np.uintp(i + step)] = total(four[step])
    for i in range(0, tiled.n, 4):
        cost = multiply_add(quad(squares, i) if squared else root(quad(squares, i)), quad(tiled.weights, i), cost)
    return total(cost)


@inline
def _four(values: np.ndarray, i: int) -> Any:
    return values[np.uintp(i)], values[np.uintp(i + 1)], values[np.uintp(i + 2)], values[np.uintp(i + 3)]


@inline
def _add_square(gap: Any, so_far: Any) -> Any:
    return multiply_add(gap, gap, so_far)
