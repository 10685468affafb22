"""Greedy k-means++: each centre is the best of four rows drawn by their cost so far."""

import numpy as np

from cso_ray.kernels.compile import inline, kernel
from cso_ray.kernels.random import draw
from cso_ray.kernels.simd import LANES, filled, lanes, multiply_add, quad, root, smaller, store, total
from cso_ray.kernels.tiles import BATCH, TILE, aligned, fill_tile, four_distances


def seed_centres(
    points: np.ndarray, weights: np.ndarray, d: int, given: np.ndarray, k: int, squared: bool, rng_state: np.ndarray
) -> np.ndarray:
    """Complete the `given` centres, which may be none, to k. Points and centres are padded rows in one frame."""
    n, width = points.shape
    room = -(-n // BATCH) * BATCH
    centres = np.zeros((k, width))
    centres[: len(given)] = given
    columns = aligned((width + 6, room), points.dtype)
    columns[0, :n] = weights
    starts = np.minimum(np.arange(room), n - 1) * width
    trial = np.zeros((4, width), points.dtype)
    _seed(
        points, d, squared, starts, columns, trial, np.zeros((6, room // BATCH + BATCH)), rng_state, centres, len(given)
    )
    return centres


@kernel
def _seed(
    points: np.ndarray,
    d: int,
    squared: bool,
    starts: np.ndarray,
    columns: np.ndarray,
    trial: np.ndarray,
    sums: np.ndarray,
    rng_state: np.ndarray,
    centres: np.ndarray,
    given: int,
) -> None:
    """`columns` holds the weights, five sets of costs per row (the best and four trials), then the tiles."""
    width, room = points.shape[1], columns.shape[1]
    batches, tiles = room // BATCH, 6 * room
    for first in range(0, room, TILE):
        fill_tile(columns, tiles + first * width, points, starts, first)
    best = 0
    for i in range(room):
        columns[1, i] = 1e9  # beyond any distance in the frame
        sums[0, i // BATCH] += columns[0, i]
    for j in range(len(centres)):
        for step in range(4):
            batch = draw(sums[best, :batches], rng_state)
            for lane in range(BATCH):
                sums[5, lane] = columns[0, batch * BATCH + lane] * columns[1 + best, batch * BATCH + lane]
            row = batch * BATCH + draw(sums[5, :BATCH], rng_state)
            for f in range(width):
                trial[step, f] = centres[j, f] if j < given else points[row, f]
        for batch in range(batches):
            for first in range(batch * BATCH, (batch + 1) * BATCH, TILE):
                halves = four_distances(columns, tiles + first * width, d, trial, 0)
                for half in range(2):
                    at = first + half * LANES
                    so_far = lanes(columns, (1 + best) * room + at)
                    for step in range(4):
                        cost = halves[half][step] if squared else root(halves[half][step])
                        store(columns, (1 + step + (step >= best)) * room + at, smaller(so_far, cost))
            for step in range(4):
                sums[step + (step >= best), batch] = _batch_cost(columns, step + (step >= best), batch)
        winner, least = 0, np.inf
        for step in range(4):
            cost_sum = 0.0
            for batch in range(batches):
                cost_sum += sums[step + (step >= best), batch]
            if cost_sum < least:
                winner, least = step, cost_sum
        best = winner + (winner >= best)
        for f in range(width):
            centres[j, f] = trial[winner, f]


@inline
def _batch_cost(columns: np.ndarray, which: int, batch: int) -> float:
    # Summed in quads, so that the order of the additions is the same on every CPU.
    even = odd = filled(quad(columns, 0), 0.0)
    costs = (1 + which) * columns.shape[1]
    for at in range(batch * BATCH, (batch + 1) * BATCH, 8):
        even = multiply_add(quad(columns, at), quad(columns, costs + at), even)
        odd = multiply_add(quad(columns, at + 4), quad(columns, costs + at + 4), odd)
    return total(even + odd)
