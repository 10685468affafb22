"""Rows as the kernels hold them: padded with zeros to whole quads, near the origin and scaled to about 1."""

from typing import NamedTuple

import numpy as np

from cso_ray.kernels.compile import inline, inner, kernel
from cso_ray.kernels.simd import SPAN, filled, multiply_add, quad, row_quad, span, store, total


def whole_quads(count: int) -> int:
    return -(-count // 4) * 4


def padded(rows: np.ndarray) -> np.ndarray:
    """A float64 copy whose rows are whole quads."""
    wide = np.zeros((len(rows), whole_quads(rows.shape[1])))
    wide[:, : rows.shape[1]] = rows
    return wide


def read_only(array: np.ndarray) -> np.ndarray:
    """Ray hands out read-only arrays, and numba compiles once per kind, so every input is made that kind."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


class Frame(NamedTuple):
    """Coordinates in which float32 loses least: (x - origin) * scale, the scale being a power of two."""

    origin: np.ndarray
    scale: float

    @classmethod
    def around(cls, rows: np.ndarray) -> "Frame":
        # The median, so that one outlier costs only its own precision.
        some = np.sort(rows[:: len(rows) // 32 + 1], axis=0)
        origin = some[len(some) // 2 : len(some) // 2 + 1]
        reach = max(float(rows.max()) - float(origin.min()), float(origin.max()) - float(rows.min()))
        return cls(padded(origin)[0], 2.0 ** -max(int(np.frexp(reach)[1]), -1000))

    def enter(self, rows: np.ndarray) -> np.ndarray:
        return (padded(rows) - self.origin) * self.scale

    def enter_rough(self, rows: np.ndarray) -> np.ndarray:
        """As `enter`, in float32 and without a copy in float64."""
        points = np.empty((len(rows), len(self.origin)), np.float32)
        enter_frame(read_only(rows), *self, points)
        return points

    def leave(self, rows: np.ndarray, width: int) -> np.ndarray:
        return np.ascontiguousarray((rows / self.scale + self.origin)[:, :width])


@inline
def _spanned(d: int) -> int:
    """The columns that are taken a span at a time. Sums over quads alone would each wait for the one before."""
    return d & -SPAN


@kernel
def enter_frame(rows: np.ndarray, origin: np.ndarray, scale: float, out: np.ndarray) -> None:
    """Write rows to `out` in a frame's coordinates."""
    d, width = rows.shape[1], out.shape[1]
    for i in range(len(rows)):
        for f in range(0, _spanned(d), SPAN):
            store(out, i * width + f, (span(rows, i * d + f) - span(origin, f)) * scale)
        for f in range(_spanned(d), width, 4):
            store(out, i * width + f, (row_quad(rows, i * d + f, d - f) - quad(origin, f)) * scale)


@inline
def squared_distance(rows: np.ndarray, i: int, centres: np.ndarray, j: int) -> float:
    """In float64, from a row of any width to a padded centre."""
    d, width = rows.shape[1], centres.shape[1]
    sums = filled(quad(centres, 0), 0.0)
    for f in range(_spanned(d), width, 4):
        gap = row_quad(rows, i * d + f, d - f) - quad(centres, j * width + f)
        sums = multiply_add(gap, gap, sums)
    return total(sums) if d < SPAN else total(sums) + _squared_spans(rows, i, centres, j)


@inner
def _squared_spans(rows: np.ndarray, i: int, centres: np.ndarray, j: int) -> float:
    d, width = rows.shape[1], centres.shape[1]
    sums = filled(span(centres, 0), 0.0)
    for f in range(0, _spanned(d), SPAN):
        gap = span(rows, i * d + f) - span(centres, j * width + f)
        sums = multiply_add(gap, gap, sums)
    return total(sums)


@inline
def add_offset(rows: np.ndarray, i: int, centres: np.ndarray, j: int, share: float, out: np.ndarray) -> None:
    """out[j] += share * (rows[i] - centres[j]). With `centres` as `out`, the centre steps towards the row."""
    d, width = rows.shape[1], centres.shape[1]
    for f in range(0, _spanned(d), SPAN):
        at = j * width + f
        gaps = span(rows, i * d + f) - span(centres, at)
        store(out, at, multiply_add(gaps, filled(gaps, share), span(out, at)))
    for f in range(_spanned(d), width, 4):
        at = j * width + f
        gap = row_quad(rows, i * d + f, d - f) - quad(centres, at)
        store(out, at, multiply_add(gap, filled(gap, share), quad(out, at)))
