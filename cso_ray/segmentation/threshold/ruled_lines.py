"""Ruled lines and grids: taken out from under the marks that cross them."""

import numpy as np

from cso_ray.segmentation.morphology import components, dilate, erode, find_holes
from cso_ray.segmentation.regions import Regions
from cso_ray.segmentation.segmenter import Candidates
from cso_ray.segmentation.threshold.contrast import ContrastMap
from cso_ray.segmentation.threshold.outliers import typical

TILT = 0.07  # the steepest slope of a ruled line
LINE_SPAN, LINE_LENGTH, LINE_WIDTH = 0.6, 0.25, 0.02  # the least of its own and the longer side; width over length
# Shares of the picture's longer side. The short span hugs a line; the long is longer than a stroke, a wall than a word.
SHORT_SPAN, LONG_SPAN, WALL_SPAN, WIDEST_LINE = 1 / 12, 1 / 5, 1 / 4, 1 / 24
LINE_QUANTILE = 0.9  # of the lines' widths; a line that is wider there is crossed by a mark
STUB_ON_COURSE, STUB_REACH = 0.8, 3  # a stub lies this much on a line's course, and mostly so near to erased pixels
REMNANT_WIDTH, REMNANT_SPAN, SIZEABLE = 0.2, 0.1, 0.2  # shares of its length, of the picture, and of the typical area
REMNANT_LONGER, REMNANT_THINNER = 3, 0.45  # times the median length and thickness of sizeable regions
GRID_AREA, CELL_AREA, OUTSIDE_SHARE = 0.45, 1.5, 0.75  # of the picture; of a typical cell; of a region in the margin


def long_and_thin(regions: Regions) -> np.ndarray:
    """Which regions are thin, yet run across most of the picture."""
    height, width = regions.shape
    long = (regions.bottom - regions.top > LINE_SPAN * height) | (regions.right - regions.left > LINE_SPAN * width)
    long &= regions.extent > LINE_LENGTH * max(height, width)
    return long & (2 * regions.area < LINE_WIDTH * regions.extent * regions.perimeter) if long.any() else long


def drop_ruled_lines(found: Candidates, contrast: ContrastMap) -> None:
    mask = found.regions.mask()
    # Faint lines break up at the objects' threshold, so they are traced at a lower one.
    faint = contrast.visible()
    traces = components(mask | faint) if (faint & ~dilate(mask, 1)).any() else found.regions
    thin = long_and_thin(traces)
    if traces is not found.regions:
        thin |= traces.peak(found.regions.to_image(long_and_thin(found.regions))) > 0
    if not thin.any():
        return
    found.record(traces.boxes[thin], "ruled")
    ruled = traces.to_image(thin)
    level, upright = (_long_rows(way, SHORT_SPAN) & _long_rows(dilate(way, 2), LONG_SPAN) for way in (ruled, ruled.T))
    upright = upright.T
    lines = level & upright | _uncrossed(upright, ruled) | _uncrossed(level.T, ruled.T).T
    pieces = components(mask & ~lines)
    # Erasing a line leaves stubs where it was thick.
    on_course = pieces.mean(dilate(level | upright, 1)) > STUB_ON_COURSE
    stubs = on_course & (pieces.on_border | (pieces.mean(dilate(lines, STUB_REACH)) > 0.5))
    found.regions = pieces.subset(~stubs)
    if len(found.regions):
        found.drop(_remnants(found.regions) & (found.regions.mean(ruled) > 0), "ruled")
    found.drop(found.regions.mean(_margin(ruled, ruled & mask)) > OUTSIDE_SHARE, "outside the grid")


def _remnants(pieces: Regions) -> np.ndarray:
    """What is left of curved lines, such as the rim of a dish: slim, and far longer or thinner than the rest."""
    thickness = 2 * pieces.area / np.maximum(pieces.perimeter, 1)
    sizeable = pieces.area >= SIZEABLE * typical(pieces, pieces.area)
    long = pieces.extent > max(REMNANT_SPAN * max(pieces.shape), REMNANT_LONGER * np.median(pieces.extent[sizeable]))
    thin = thickness < REMNANT_THINNER * np.median(thickness[sizeable])
    return (thickness < REMNANT_WIDTH * pieces.extent) & (long | thin)


def _long_rows(mask: np.ndarray, share: float) -> np.ndarray:
    """The pixels that lie on a nearly level line, at least this share of the picture long."""
    half = int(max(mask.shape) * share / 2)
    slack = max(1, round(half * TILT))
    return dilate(erode(dilate(mask, slack, 0), 0, half), 0, half) & mask


def _uncrossed(upright: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The pixels of upright lines where no mark makes them wider than usual."""
    runs = Regions(mask)
    width = np.zeros(mask.shape, np.int32)
    width.ravel()[runs.pixels] = np.repeat(runs.run_length, runs.run_length)
    plain = runs.run_length[upright.ravel()[runs.run_start] & (runs.run_length < WIDEST_LINE * max(mask.shape))]
    return upright & (width <= (np.quantile(plain, LINE_QUANTILE) + 1 if len(plain) else 0))


def _margin(ruled: np.ndarray, bold: np.ndarray) -> np.ndarray:
    """The pixels around a closed grid that fills most of the picture; none if there is no such grid."""
    spaces = components(~ruled, corners=False)
    closed = spaces.subset(~spaces.on_border)
    if closed.area.sum() < GRID_AREA * ruled.size:
        return np.zeros_like(ruled)
    lines = _long_rows(bold, WALL_SPAN) | _long_rows(bold.T, WALL_SPAN).T
    walled = [np.rot90(np.logical_or.accumulate(np.rot90(lines, turns)), -turns) for turns in range(4)]
    # Cells that the picture's edge cuts lack a wall.
    width = typical(closed, closed.axes[1])
    cells = spaces.to_image((spaces.area < CELL_AREA * typical(closed, closed.area)) & (spaces.axes[1] > width / 2))
    inside = np.all(walled, axis=0) | erode(dilate(cells, int(width / 4)), int(width / 4))
    return ~inside & (find_holes(inside).labels == 0)
