"""Pictures without objects, in which a threshold still finds the strongest haze or JPEG artefacts."""

import numpy as np

from cso_ray.segmentation.morphology import downscale, erode
from cso_ray.segmentation.regions import Regions
from cso_ray.segmentation.threshold.colour import rms
from cso_ray.segmentation.threshold.contrast import ContrastMap
from cso_ray.segmentation.threshold.outliers import typical

HAZE = "only haze or noise"  # the reason for which all candidates of such a picture are dropped
FAINT_SHARE = 0.5  # of the background's brightness; anything stronger is neither
ARTEFACT_LEVELS, ARTEFACT_PIXELS = 8, 256  # JPEG artefacts reach so many grey levels, within a block of this area
HAZE_NOISE = 0.08  # haze is like the background around it, so noise reaches at least this share of its peaks
HAZE_EDGES, FLAT_QUANTILE = 3.2, 0.2  # its outlines are at most so much steeper than this quantile of all slopes
STEPS_PER_CHORD, WIDEST_STEP = 6, 3  # slopes are taken over blocks, to quieten the noise


def is_blank(pixels: np.ndarray, contrast: ContrastMap, regions: Regions) -> bool:
    peaks = regions.peak(contrast.image)
    peak = typical(regions, peaks)
    if peak * contrast.unit > FAINT_SHARE * rms(contrast.background.colours).mean():
        return False
    small = typical(regions, regions.area) * contrast.factor**2 <= ARTEFACT_PIXELS
    if pixels.dtype == np.uint8 and small and max(peak, peaks.max() / 2) * contrast.unit < ARTEFACT_LEVELS:
        return True
    if contrast.noise < HAZE_NOISE * peak:
        return False
    from scipy import ndimage  # slow to import, and seldom needed

    step = int(np.clip(typical(regions, regions.chord) / STEPS_PER_CHORD, 1, WIDEST_STEP))
    slope = rms(ndimage.gaussian_gradient_magnitude(downscale(pixels, step * contrast.factor), 1, axes=(1, 2)))
    inside = downscale(regions.labels[..., None] > 0, step)[0] >= 0.5
    outline = slope[inside & ~erode(inside, 1)]
    return bool(len(outline) and outline.mean() < HAZE_EDGES * np.quantile(slope, FLAT_QUANTILE))
