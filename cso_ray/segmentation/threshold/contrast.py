"""The contrast of every pixel, at a working scale and in bytes."""

from typing import NamedTuple

import numpy as np

from cso_ray.segmentation.morphology import are_broad, dilate, downscale
from cso_ray.segmentation.threshold.background import RANGE_QUANTILES, Background
from cso_ray.segmentation.threshold.colour import colour_distance, departure, may_be_shadow, rms
from cso_ray.settings.segmentation import SegmentationSettings

THRESHOLD, FAINT = 48, 12  # contrast is scaled so that the first is the main threshold; below the second it is ignored
OTSU_SHARE, OTSU_PLATEAU = 0.75, 0.999  # the threshold over Otsu's; the share of the best score that counts as a tie
CLIPPED_SHARE, CLIPPED_NOISE = 0.2, 0.03  # when this share of a background is clipped, noise may hide this much white
NOISY = 0.15  # noise over the threshold, from which the contrast is smoothed
BROAD_LEVELS = 1, 1.5  # times the threshold, at which objects are tried for breadth
FLOAT_ROUNDING, INTEGER_ROUNDING, ROUNDING_STEPS = 1e-5, 0.1, 2  # the least noise: of the brightness; in grey levels
QUARTILE_REACH, TAIL_REACH = 6, 1.7  # four deviations of noise, in steps from the median to the 75th and 99th centile
SMALL_VALUE = 0.1  # of the largest; noise has many more values above this than above half
HIGHLIGHT_NOISE, HIGHLIGHT_AREA = (
    4,
    0.02,
)  # highlights press the noise below this contrast, and cover this share at most
HIGHLIGHT_BLUR, HIDDEN_CONTRAST = 4, 4  # their reach in pixels; the least range of the rest, in multiples of the noise
DETAIL_SAMPLES, BLEND_CONTRAST, BLEND_SHARE = 2000, 0.3, 0.25  # blocks hide detail if this share of pixels is so faint
STRIP = 1 << 17  # pixels converted at a time, so that the work stays in the cache


class ContrastMap(NamedTuple):
    image: np.ndarray  # uint8
    shade: np.ndarray  # where the colour could be that of a shadow
    noise: float  # the contrast that noise reaches
    unit: float  # a contrast of 1 in the picture's own values
    factor: int  # how many times the picture was downscaled
    background: Background

    def visible(self) -> np.ndarray:
        """The pixels that differ from the background at all."""
        return self.image > max(FAINT, self.noise)


def measure_contrast(
    pixels: np.ndarray, background: Background, factor: int, settings: SegmentationSettings
) -> ContrastMap:
    image, shade = _contrasts(pixels, background, factor, settings.foreground)
    values = pixels[background.bare_rows, background.bare_cols]
    white = 255 if pixels.dtype == np.uint8 else float(values.max())
    # A background clipped at white or black shows only the tail of its noise.
    clipped = np.isin(values, (0, white)).mean() > CLIPPED_SHARE
    hidden = CLIPPED_NOISE * white if clipped else 0
    bare = background.bare_rows // factor, background.bare_cols // factor
    level, (base, floor) = _otsu(image), _noise(image[bare], hidden)
    # Smoothing would blot out thin strokes, so only broad objects get it.
    if base + floor > NOISY * level and any(are_broad(image > times * level) for times in BROAD_LEVELS):
        from scipy import ndimage  # slow to import, and seldom needed

        image = ndimage.gaussian_filter(image, 1, truncate=2)
        level, (base, floor) = _otsu(image), _noise(image[bare], hidden)
    image -= base
    image.clip(0, out=image)
    brightness = float(np.abs(background.colours).max())
    rounding = min(ROUNDING_STEPS, brightness * (FLOAT_ROUNDING if pixels.dtype.kind == "f" else INTEGER_ROUNDING))
    level, floor = level - base, max(floor, rounding, 1e-9)
    level = settings.threshold * float(image.max()) if settings.threshold else max(OTSU_SHARE * level, floor)
    unit = max(level, 1e-9) / THRESHOLD
    image /= unit
    return ContrastMap(image.clip(max=255, out=image).astype(np.uint8), shade, floor / unit, unit, factor, background)


def without_highlights(pixels: np.ndarray, contrast: ContrastMap) -> np.ndarray | None:
    """The picture clipped to the range of all but its few strongest pixels, if those may be hiding dim objects."""
    if contrast.noise > HIGHLIGHT_NOISE or np.mean(contrast.image >= THRESHOLD) > HIGHLIGHT_AREA:
        return None
    rest = ~dilate(contrast.image >= THRESHOLD // 2, HIGHLIGHT_BLUR)[::3, ::3]
    values = pixels[:: 3 * contrast.factor, :: 3 * contrast.factor][rest]
    if not len(values):
        return None
    low, high = np.quantile(values, RANGE_QUANTILES, axis=0, method="nearest")
    span = rms(1.0 * high - low) / contrast.unit
    return pixels.clip(low, high) if HIDDEN_CONTRAST * contrast.noise < span < THRESHOLD / 2 else None


def hides_detail(pixels: np.ndarray, contrast: ContrastMap, at: np.ndarray) -> bool:
    """Whether these pixels of a downscaled map are blends of fine marks and the background between them."""
    at = at[:: len(at) // DETAIL_SAMPLES + 1]
    offsets = np.random.default_rng(0).integers(contrast.factor, size=(2, len(at)))
    places = np.array(np.divmod(at, contrast.image.shape[1])) * contrast.factor + offsets
    rows, cols = np.minimum(places.T, np.subtract(pixels.shape[:2], 1)).T
    own = colour_distance(*departure(pixels[rows, cols].T.astype(float), contrast.background.near(rows, cols)))
    return bool(np.mean(own < BLEND_CONTRAST * contrast.unit * contrast.image.ravel()[at]) > BLEND_SHARE)


def _contrasts(
    pixels: np.ndarray, background: Background, factor: int, foreground: str
) -> tuple[np.ndarray, np.ndarray]:
    rows, cols = (np.arange(0, size, factor) + (factor - 1) / 2 for size in pixels.shape[:2])
    image, shade = np.empty((len(rows), len(cols)), np.float32), np.empty((len(rows), len(cols)), bool)
    step = max(1, STRIP // len(cols))
    strips = [slice(top, top + step) for top in range(0, len(rows), step)]
    for strip, behind in zip(strips, background.strips([rows[strip] for strip in strips], cols), strict=True):
        lighter, hue = departure(downscale(pixels[strip.start * factor : strip.stop * factor], factor), behind)
        image[strip], shade[strip] = colour_distance(lighter, hue), may_be_shadow(lighter, hue, behind)
        if foreground != "auto":
            image[strip] *= lighter > 0 if foreground == "light" else lighter < 0
    return image, shade


def _noise(bare: np.ndarray, hidden: float) -> tuple[float, float]:
    """The usual contrast of bare background, and how far above it noise reaches: about four deviations.

    Clipping flattens the quartiles, so the 99th centile counts too, up to the contrast `hidden`.
    """
    bold = bare > bare.max() / 2
    if np.count_nonzero(bare > SMALL_VALUE * bare.max()) < 2 * bold.sum() < len(bare):  # fine dots, not noise
        bare = bare[~bold]
    middle, high, tail = np.quantile(bare, [0.5, 0.75, 0.99]).tolist()
    return middle, max(QUARTILE_REACH * (high - middle), min(TAIL_REACH * (tail - middle), hidden))


def _otsu(image: np.ndarray) -> float:
    """Otsu's threshold. Two clean tones leave a plateau: this takes its middle, and scikit-image's its foot."""
    step = max(float(image.max()), 1e-9) / 255
    values = image.ravel()[:: 1 + 2 * (image.size >> 21)]
    counts = np.bincount((values / step).astype(np.uint8), minlength=256)
    below, mass = np.cumsum(counts, dtype=float), np.cumsum(counts * np.arange(256.0))
    between = (mass[-1] * below - mass * below[-1]) ** 2 / np.maximum(below * (below[-1] - below), 1)
    return float(np.flatnonzero(between >= OTSU_PLATEAU * between.max()).mean() + 1) * step
