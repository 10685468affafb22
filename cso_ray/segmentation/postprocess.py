"""What follows every segmenter: filling holes, the user's limits, numbering, and the region's place in the picture."""

from typing import Literal

import numpy as np

from cso_ray.errors import InputError
from cso_ray.segmentation.morphology import find_holes
from cso_ray.segmentation.regions import Regions
from cso_ray.segmentation.segmenter import Candidates, Segmentation
from cso_ray.settings.segmentation import SegmentationSettings

LINE_GAP, DEEPEST_LINE = 0.6, 1.5  # in median heights of an object


def region_window(shape: tuple[int, ...], settings: SegmentationSettings) -> tuple[slice, slice]:
    """The part of a picture that a segmenter may look at."""
    top, left, bottom, right = settings.region_box or (0, 0, *shape[:2])
    if top >= shape[0] or left >= shape[1]:
        raise InputError(
            f"The region {settings.region} lies outside the picture, which has {shape[0]} rows and {shape[1]} columns."
        )
    return slice(top, bottom), slice(left, right)


def postprocess(
    found: Segmentation,
    shape: tuple[int, ...],
    settings: SegmentationSettings,
    numbering: Literal["reading", "ascending", "keep"] = "reading",
) -> Segmentation:
    """Turn a segmentation of `region_window` into the final one of the whole picture, which has this shape.

    Objects are numbered from 1 in reading order, or from 1 in the ascending order of their ids, or keep their ids.
    """
    labels = fill_holes(found.labels) if settings.holes == "fill" else found.labels
    kept = Candidates(Regions(labels), found.dropped)
    if settings.border == "drop":
        kept.drop(kept.regions.on_border, "on the border")
    kept.drop(kept.regions.area < (settings.min_area or 0), "too small")
    kept.drop(kept.regions.area > (settings.max_area or np.inf), "too large")
    regions, labels = kept.regions, kept.regions.labels
    if numbering != "keep":
        numbers = reading_order(regions) if numbering == "reading" else np.arange(1, len(regions) + 1, dtype=np.int32)
        if labels.dtype != numbers.dtype or (numbers != regions.ids).any():
            labels = regions.to_image(numbers)
    rows, cols = region_window(shape, settings)
    corner, size = (rows.start, cols.start) * 2, labels.shape * 2
    dropped = {reason: np.minimum(boxes, size) + corner for reason, boxes in kept.dropped.items()}
    if settings.region:
        labels, part = np.zeros(shape[:2], labels.dtype), labels
        labels[rows, cols] = part
    return found._replace(labels=labels, dropped=dropped)


def fill_holes(labels: np.ndarray) -> np.ndarray:
    """Give each object the background that it encloses alone. An object inside another stays itself."""
    regions = Regions(labels.copy())
    # Only a region with two runs in one row can have a hole. Small ones go first, so that they keep their own holes.
    gapped = np.unique(regions.run_owner[1:][(np.diff(regions.run_row) == 0) & (np.diff(regions.run_owner) == 0)])
    for index in gapped[np.argsort(regions.extent[gapped])]:
        top, left, bottom, right = regions.boxes[index]
        box = regions.labels[top:bottom, left:right]
        box[(find_holes(box == regions.ids[index]).mask()) & (box == 0)] = regions.ids[index]
    return regions.labels


def reading_order(regions: Regions) -> np.ndarray:
    """Each region's number, from 1: line by line, and from left to right within a line."""
    if not len(regions):
        return np.zeros(0, np.int32)
    middle = (regions.top + regions.bottom) / 2
    rising = np.sort(middle)
    height = np.median(regions.bottom - regions.top)
    # A line ends at a clear gap. Scattered objects leave none, so a deep band ends at its widest gap instead.
    gaps = np.diff(rising, append=np.inf)
    ends, start = [], 0
    while start < len(rising):
        within = gaps[start : np.searchsorted(rising, rising[start] + DEEPEST_LINE * height, "right")]
        start += int(np.minimum(within, LINE_GAP * height).argmax()) + 1
        ends.append(rising[start - 1])
    numbers = np.empty(len(regions), np.int32)
    numbers[np.lexsort((regions.col, np.searchsorted(ends, middle)))] = np.arange(1, len(regions) + 1)
    return numbers
