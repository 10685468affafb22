"""The threshold's stages in order: background, contrast, foreground, clutter, then marks or solids."""

from dataclasses import dataclass

import numpy as np

from cso_ray.errors import InputError
from cso_ray.segmentation.morphology import components, upscale_labels
from cso_ray.segmentation.postprocess import postprocess, reading_order, region_window
from cso_ray.segmentation.segmenter import Candidates, Segmentation
from cso_ray.segmentation.threshold.background import fit_background, normalised
from cso_ray.segmentation.threshold.blank import HAZE, is_blank
from cso_ray.segmentation.threshold.border_clutter import border_clutter
from cso_ray.segmentation.threshold.contrast import (
    THRESHOLD,
    ContrastMap,
    hides_detail,
    measure_contrast,
    without_highlights,
)
from cso_ray.segmentation.threshold.foreground import find_foreground
from cso_ray.segmentation.threshold.marks import join_parts, kind_of
from cso_ray.segmentation.threshold.outliers import debris, typical
from cso_ray.segmentation.threshold.quality import assess, doubt_of
from cso_ray.segmentation.threshold.ruled_lines import drop_ruled_lines, long_and_thin
from cso_ray.segmentation.threshold.solids import form_solids
from cso_ray.settings.segmentation import MAX_OBJECTS, SegmentationSettings

WORKING_PIXELS = 800_000  # a larger picture is downscaled to this, unless its objects prove too thin
THINNEST = {"written marks": 3, "running text": 6, "solid bodies": 8}  # the mean chord, in pixels, that objects keep
HIDDEN, HOT_PIXELS = 2, 9  # dim objects count if so many times larger in all, and more, than highlights above this area


@dataclass(frozen=True)
class ThresholdSegmenter:
    """Finds the objects that differ from a plain background."""

    settings: SegmentationSettings

    def __call__(self, pixels: np.ndarray) -> Segmentation:
        view = normalised(pixels[region_window(pixels.shape, self.settings)])
        contrast, found, kind = find_objects(view, self.settings)
        notes = [f"The objects were segmented as {kind}."] if len(found.regions) else []
        # Numbering costs less before upscaling.
        numbered = found.regions.to_image(reading_order(found.regions))
        labels = upscale_labels(numbered, contrast.image, contrast.factor, view.shape)
        dropped = {reason: boxes * contrast.factor for reason, boxes in found.dropped.items()}
        quality = assess(found, contrast, kind)
        result = Segmentation(labels, dropped, notes, doubt_of(quality), quality)
        return postprocess(result, pixels.shape, self.settings, "ascending")


def find_objects(pixels: np.ndarray, settings: SegmentationSettings) -> tuple[ContrastMap, Candidates, str]:
    """The contrast and the objects at the working scale, and their kind."""
    first = _find_once(pixels, settings)
    if settings.threshold or (clipped := without_highlights(pixels, first[0])) is None:
        return first
    second = _find_once(clipped, settings)
    bright, dim = (found.regions.area * contrast.factor**2 for contrast, found, _ in (first, second))
    many = len(dim) > HIDDEN * np.count_nonzero(bright > HOT_PIXELS)
    return second if many and dim.sum() > HIDDEN * bright.sum() else first


def _find_once(pixels: np.ndarray, settings: SegmentationSettings) -> tuple[ContrastMap, Candidates, str]:
    """Work at the coarsest scale that still shows the objects' shape."""
    background = fit_background(pixels, settings)
    factor = int(np.ceil(np.sqrt(pixels.shape[0] * pixels.shape[1] / WORKING_PIXELS)))
    if settings.min_area is not None:  # the smallest object that is asked for must stay a few pixels wide
        factor = max(1, min(factor, int(np.sqrt(settings.min_area) / min(THINNEST.values()))))
    while True:
        contrast = measure_contrast(pixels, background, factor, settings)
        found = _candidates(contrast, settings)
        regions, kind = found.regions, kind_of(found.regions)
        spare = typical(regions, regions.chord) / THINNEST[kind] if len(regions) else 0
        if factor == 1 or (spare >= 1 and not hides_detail(pixels, contrast, regions.pixels)):
            break
        factor = max(1, int(factor * spare) if spare < 1 else factor // 2)
    if len(regions) and not settings.threshold and is_blank(pixels, contrast, regions):
        found.drop(np.ones(len(regions), bool), HAZE)
    elif len(regions):
        _form_objects(found, contrast, settings, kind)
    return contrast, found, kind


def _candidates(contrast: ContrastMap, settings: SegmentationSettings) -> Candidates:
    found = Candidates(components(contrast.image >= THRESHOLD)) if settings.threshold else find_foreground(contrast)
    regions = found.regions
    if len(regions) > MAX_OBJECTS:
        raise InputError(f"The picture holds {len(regions):,} separate blobs; the limit is {MAX_OBJECTS:,}.")
    clutter = border_clutter(regions, contrast) & ~long_and_thin(regions)
    if (regions.area[clutter] * contrast.factor**2 > (settings.max_area or 0)).any():
        found.drop(clutter, "in the surroundings")
    drop_ruled_lines(found, contrast)
    return found


def _form_objects(found: Candidates, contrast: ContrastMap, settings: SegmentationSettings, kind: str) -> None:
    if kind == "solid bodies" or settings.split == "always":
        found.regions = form_solids(found.regions, contrast, settings)
    elif settings.join == "auto":
        found.regions = join_parts(found.regions, contrast.image, text=kind == "running text")
    if settings.min_area is None:
        found.drop(debris(found.regions, contrast.image, kind), "too small")
