"""Cutting rows into compact cells: a weighted summary of them, or an order in which neighbours lie together."""

from typing import NamedTuple

import numpy as np

from cso_ray.kernels.compile import inner, kernel
from cso_ray.kernels.simd import multiply_add, row_quad, store


class Cells(NamedTuple):
    """Cell c holds the rows order[bounds[c, 0]:bounds[c, 1]]."""

    order: np.ndarray
    bounds: np.ndarray
    means: np.ndarray
    masses: np.ndarray
    errors: np.ndarray  # the weighted squared distances to the mean
    axes: np.ndarray  # along which each cell is widest


def cut_cells(points: np.ndarray, weights: np.ndarray, most: int, smallest: int, steps: int = 0) -> Cells:
    """Halve the cells of most error until there are `most`, sparing those of `smallest` rows or fewer.

    A cut runs through the mean, or where so many `steps` of 2-means take it from there, which sets outliers apart.
    The cells come back in the order of their rows.
    """
    n, width = points.shape
    bounds, axes = np.zeros((most, 2), np.intp), np.zeros(most, np.intp)
    cells = Cells(np.arange(n, dtype=np.uint32), bounds, np.zeros((most, width)), np.zeros(most), np.zeros(most), axes)
    count = _cut(points, weights, cells, smallest, steps, np.zeros(4))
    ranked = np.argsort(bounds[:count, 0])
    return Cells(cells.order, *(column[ranked] for column in cells[1:]))


@kernel
def _cut(points: np.ndarray, weights: np.ndarray, cells: Cells, smallest: int, steps: int, scratch: np.ndarray) -> int:
    order, bounds, errors = cells.order, cells.bounds, cells.errors
    bounds[0, 1], count = len(points), 1
    _describe(points, weights, cells, count - 1, scratch)
    # Rounds with a falling bar do the work of a priority queue. Without a binding limit, no bar is needed.
    bar = errors[0] if len(bounds) < len(points) else 0.0
    while count < len(bounds):
        largest, cell = 0.0, 0
        while cell < count < len(bounds):
            start, end = bounds[cell, 0], bounds[cell, 1]
            if end - start <= smallest or errors[cell] <= bar:
                largest = max(largest, errors[cell] if end - start > smallest else 0.0)
                cell += 1
                continue
            axis, middle = np.uintp(cells.axes[cell]), np.uintp(start)
            divide = cells.means[cell, axis]
            for _ in range(steps):
                divide = _between_halves(points, weights, cells, cell, divide)
            for place in range(np.uintp(start), np.uintp(end)):
                row = order[place]
                order[place], order[middle] = order[middle], row
                middle += np.uintp(points[row, axis] <= divide)
            if start < np.intp(middle) < end:
                bounds[cell, 1], bounds[count, 0], bounds[count, 1] = middle, middle, end
                _describe(points, weights, cells, cell, scratch)
                _describe(points, weights, cells, count, scratch)
                count += 1
            else:
                errors[cell] = 0.0
        if largest == 0:
            break
        bar = largest / 1.5
    return count


@inner
def _between_halves(points: np.ndarray, weights: np.ndarray, cells: Cells, cell: int, divide: float) -> float:
    """Midway between the means of the rows on either side of `divide`."""
    axis = np.uintp(cells.axes[cell])
    mean, mass, moment = cells.means[cell, axis], 0.0, 0.0
    for row in cells.order[cells.bounds[cell, 0] : cells.bounds[cell, 1]]:
        weight = weights[row] * (points[row, axis] > divide)
        mass, moment = mass + weight, moment + weight * (points[row, axis] - mean)
    return (
        mean + (moment / mass - moment / (cells.masses[cell] - mass)) / 2 if 0 < mass < cells.masses[cell] else divide
    )


@inner
def _describe(points: np.ndarray, weights: np.ndarray, cells: Cells, cell: int, scratch: np.ndarray) -> None:
    width = points.shape[1]
    rows = cells.order[cells.bounds[cell, 0] : cells.bounds[cell, 1]]
    error = widest = mass = 0.0
    for f in range(0, width, 4):
        # Offsets from the first row: equal rows then have an error of exactly 0.
        base = row_quad(points, rows[0] * width + f, 4)
        sums = squares = base - base
        mass = 0.0
        for row in rows:
            gap = row_quad(points, row * width + f, 4) - base
            weighted = gap * weights[row]
            sums, squares, mass = sums + weighted, multiply_add(weighted, gap, squares), mass + weights[row]
        shift = sums * (1 / mass)
        store(cells.means, cell * width + f, base + shift)
        store(scratch, 0, squares - sums * shift)
        for step in range(4):
            error += scratch[step]
            if scratch[step] > widest:
                widest, cells.axes[cell] = scratch[step], f + step
    cells.masses[cell], cells.errors[cell] = mass, max(error, 0.0)
