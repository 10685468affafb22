"""Solid objects: which holes are their own, and where touching ones part."""

import numpy as np

from cso_ray.segmentation.morphology import components, find_holes
from cso_ray.segmentation.regions import Regions
from cso_ray.segmentation.threshold.contrast import THRESHOLD, ContrastMap
from cso_ray.segmentation.threshold.touching import split_touching
from cso_ray.settings.segmentation import SegmentationSettings

CONVEX = 0.93  # the solidity from which a region is surely one object
OVAL_HOLE, OVAL_PIXELS, PINHOLE_PIXELS = 0.95, 12, 3  # an object's own hole is so oval and so large, or this tiny,
PALE_HOLE = 0.8 * THRESHOLD  # or has this much contrast
OPEN_CONTRAST, OPEN_AREA = THRESHOLD / 12, 0.06  # a hole stays open if it is this bare and this share of its object


def form_solids(regions: Regions, contrast: ContrastMap, settings: SegmentationSettings) -> Regions:
    mask = regions.mask()
    holes = find_holes(mask)
    own = _own_holes(mask, holes, contrast)
    if own.any():
        regions = components(mask | holes.to_image(own))
    if settings.split != "never":
        regions = split_touching(regions, always=settings.split == "always")
    if settings.holes == "auto" and own.any():  # as in a washer: wide, and showing the background
        own &= holes.mean(contrast.image <= max(OPEN_CONTRAST, contrast.noise / 2)) > 0.5
        own &= holes.area > OPEN_AREA * holes.peak(regions.to_image(regions.area.astype(np.int32)))
    return Regions(regions.labels * ~holes.to_image(own)) if settings.holes != "fill" and own.any() else regions


def _own_holes(mask: np.ndarray, holes: Regions, contrast: ContrastMap) -> np.ndarray:
    """Which holes lie in one object. The gaps between several must stay open, to show where they part."""
    if not len(holes):
        return np.zeros(0, bool)
    wholes = components(mask | (holes.mask()))
    in_one = holes.peak(wholes.to_image(wholes.solidity >= CONVEX)) > 0
    oval = (holes.ovality > OVAL_HOLE) & (holes.area > OVAL_PIXELS)
    return in_one | oval | (holes.area < PINHOLE_PIXELS) | (holes.mean(contrast.image) > PALE_HOLE)
