"""Clutter around the background: the table beside a tray or page, and the rim of a dish."""

import numpy as np

from cso_ray.segmentation.morphology import components, dilate, find_holes, round_bodies
from cso_ray.segmentation.regions import Regions
from cso_ray.segmentation.threshold.contrast import THRESHOLD, ContrastMap
from cso_ray.segmentation.threshold.outliers import LARGE_AREA, typical

TABLE_SIDE, TRAY_SOLIDITY, EDGE_INSET = 0.85, 0.88, 100  # the table's share of a side, a hundredth inside the picture
RIM_AREA, RIM_OBJECTS = 0.2, 2  # a rim encloses this share of the picture, and so many regions
HEAP_BODIES, HEAP_SHARE = 8, 0.4  # so many round bodies that cover this share are a heap of objects, not a table
FRINGE_PARTS = 30  # clutter lies within one such part of the picture's side from the table
BOLD, BOLD_SHARE = 1.5 * THRESHOLD, 0.05  # faint clutter has less than this share of bold pixels
ROUND_OVALITY, OVAL_ASPECT = 0.97, 1.5  # a small region that is this round is a colony, not a piece of the rim


def border_clutter(regions: Regions, contrast: ContrastMap) -> np.ndarray:
    """Which regions are the table or a rim, or the small, faint or outer clutter beside them."""
    large = regions.area > LARGE_AREA * regions.size
    outer = _table(regions, large) | _rims(regions, large)
    if outer.all() or not outer.any():
        return np.zeros(len(regions), bool)
    frame = regions.to_image(outer)
    visible = contrast.visible() | (regions.mask())
    zones = components(visible | dilate(frame, max(frame.shape) // FRINGE_PARTS))
    fringe = regions.peak(zones.to_image(zones.peak(frame) > 0)) > 0
    inner = regions.subset(~(outer if fringe.all() else fringe))
    faint = regions.mean(contrast.image > min(BOLD, typical(inner, inner.mean(contrast.image)) / 2)) < BOLD_SHARE
    major, minor = regions.axes
    is_round = (regions.ovality > ROUND_OVALITY) & (major < OVAL_ASPECT * minor)
    small = regions.area < typical(inner, inner.area) / 2
    return outer | fringe & (regions.on_border | faint | small & ~is_round)


def _table(regions: Regions, large: np.ndarray) -> np.ndarray:
    """Where large regions hold nearly a whole side of the picture, all large regions on its border."""
    labels = regions.labels
    inset = min(labels.shape) // EDGE_INSET  # inside any thin line along the edge
    sides = labels[inset], labels[-1 - inset], labels[:, inset], labels[:, -1 - inset]
    if not any(np.isin(side, regions.ids[large]).mean() > TABLE_SIDE for side in sides):
        return np.zeros_like(large)
    outer = large & regions.on_border
    # A tray or page is convex. The space that a crowd of objects leaves is not.
    spaces = components(~regions.to_image(outer), corners=False)
    convex = len(spaces) > 0 and spaces.solidity[spaces.area.argmax()] > TRAY_SOLIDITY
    return outer & (convex and not _is_heap(regions.to_image(outer)))


def _rims(regions: Regions, large: np.ndarray) -> np.ndarray:
    """Regions whose convex holes, such as dishes or wells, cover much of the picture and hold other regions."""
    rims = large & (regions.extent**2 > RIM_AREA * regions.size)
    for index in np.flatnonzero(rims):
        holes = find_holes(regions.labels == regions.ids[index])
        inside = holes.to_image(holes.solidity > TRAY_SOLIDITY)
        rims[index] = inside.mean() > RIM_AREA and np.count_nonzero(regions.peak(inside)) >= RIM_OBJECTS
    return rims


def _is_heap(mask: np.ndarray) -> bool:
    count, share = round_bodies(mask)
    return count >= HEAP_BODIES and count * share > HEAP_SHARE
