"""The threshold's stages in order: background, contrast, foreground, clutter, then marks or solids."""

from dataclasses import dataclass

import numpy as np

from cso_ray.errors import InputError
from cso_ray.segmentation.morphology import components, upscale_labels
from cso_ray.segmentation.postprocess import postprocess, reading_order, region_window
from cso_ray.segmentation.segmenter import Candidates, Segmentation
from cso_ray.segmentation.threshold.background import Background, fit_background, normalised
from cso_ray.segmentation.threshold.border_clutter import border_clutter
from cso_ray.segmentation.threshold.contrast import THRESHOLD, ContrastMap, hides_detail, measure_contrast
from cso_ray.segmentation.threshold.foreground import find_foreground
from cso_ray.segmentation.threshold.marks import are_marks, join_parts
from cso_ray.segmentation.threshold.outliers import debris, smears, typical
from cso_ray.segmentation.threshold.ruled_lines import drop_ruled_lines, long_and_thin
from cso_ray.segmentation.threshold.solids import form_solids
from cso_ray.settings.segmentation import MAX_OBJECTS, SegmentationSettings

WORKING_PIXELS = 800_000  # a larger picture is downscaled to this, unless its objects prove too thin
THINNEST_MARK, THINNEST_SOLID = 3, 8  # the mean chord, in pixels, that objects keep when downscaled
GIANT = 12  # times the typical area; a larger region on the border is not an object


@dataclass(frozen=True)
class ThresholdSegmenter:
    """Finds the objects that differ from a plain background."""

    settings: SegmentationSettings

    def __call__(self, pixels: np.ndarray) -> Segmentation:
        settings, notes = self.settings, []
        view = normalised(pixels[region_window(pixels.shape, settings)])
        contrast, found, marks = _coarsest_scale(view, fit_background(view, settings.foreground), settings)
        if len(found.regions):
            _form_objects(found, contrast, settings, marks=marks)
            notes.append(f"The objects were segmented as {'written marks' if marks else 'solid bodies'}.")
        # Numbering costs less before upscaling.
        numbered = found.regions.to_image(reading_order(found.regions))
        labels = upscale_labels(numbered, contrast.image, contrast.factor, view.shape)
        dropped = {reason: boxes * contrast.factor for reason, boxes in found.dropped.items()}
        return postprocess(Segmentation(labels, dropped, notes), pixels.shape, settings, "ascending")


def _coarsest_scale(
    pixels: np.ndarray, background: Background, settings: SegmentationSettings
) -> tuple[ContrastMap, Candidates, bool]:
    """Find candidates at the coarsest scale that still shows their shape, and say whether they are marks."""
    factor = int(np.ceil(np.sqrt(pixels.shape[0] * pixels.shape[1] / WORKING_PIXELS)))
    if settings.min_area is not None:  # the smallest object that is asked for must stay a few pixels wide
        factor = max(1, min(factor, int(np.sqrt(settings.min_area) / THINNEST_MARK)))
    while True:
        contrast = measure_contrast(pixels, background, factor, settings)
        found = _candidates(contrast, settings)
        regions = found.regions
        marks = len(regions) > 0 and are_marks(regions)
        if factor == 1:
            return contrast, found, marks
        chord = typical(regions, regions.area / np.bincount(regions.run_owner)) if len(regions) else 0
        spare = chord / (THINNEST_MARK if marks else THINNEST_SOLID)
        if spare >= 1 and not hides_detail(pixels, background, contrast, regions.pixels):
            return contrast, found, marks
        factor = max(1, int(factor * spare) if spare < 1 else factor // 2)


def _candidates(contrast: ContrastMap, settings: SegmentationSettings) -> Candidates:
    found = Candidates(components(contrast.image >= THRESHOLD)) if settings.threshold else find_foreground(contrast)
    regions = found.regions
    if len(regions) > MAX_OBJECTS:
        raise InputError(f"The picture holds {len(regions):,} separate blobs; the limit is {MAX_OBJECTS:,}.")
    clutter = border_clutter(regions, contrast) & ~long_and_thin(regions)
    if (regions.area[clutter] * contrast.factor**2 > (settings.max_area or 0)).any():
        found.drop(clutter, "in the surroundings")
    drop_ruled_lines(found, contrast)
    if len(found.regions) and not settings.threshold:
        found.drop(smears(found.regions, contrast.image), "faint and shapeless")
    return found


def _form_objects(found: Candidates, contrast: ContrastMap, settings: SegmentationSettings, *, marks: bool) -> None:
    if not marks or settings.split == "always":
        found.regions = form_solids(found.regions, contrast, settings)
    elif settings.join == "auto":
        found.regions = join_parts(found.regions, contrast.image)
    regions = found.regions
    if settings.max_area is None and settings.split != "never":
        found.drop(regions.on_border & (regions.area > GIANT * typical(regions, regions.area)), "in the surroundings")
    if settings.min_area is None:
        found.drop(debris(found.regions, contrast.image, marks=marks), "too small")
