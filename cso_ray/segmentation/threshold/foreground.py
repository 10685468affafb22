"""Which pixels belong to objects: strong contrast, or faint contrast behind a sharp edge."""

from functools import cached_property

import numpy as np

from cso_ray.segmentation.morphology import are_broad, components, dilate, erode
from cso_ray.segmentation.regions import Regions
from cso_ray.segmentation.segmenter import Candidates
from cso_ray.segmentation.threshold.contrast import THRESHOLD, ContrastMap
from cso_ray.segmentation.threshold.marks import is_running_text
from cso_ray.segmentation.threshold.outliers import NOTABLE_AREA, typical

SHARP_REACH, SOFT_REACH = 2, 8  # the half width of an edge, in pixels
SHARP, SOFT = 0.6, 0.48  # the edge of a faint object and of a shadow, as shares of the strong objects' sharpness
FAINT_LEVELS = THRESHOLD // 2, THRESHOLD // 4, THRESHOLD // 8
REACH_PER_BLUR, LEAST_SHARPNESS, SHARPNESS_QUANTILE = 2.6, 0.1, 0.75  # the reach is the first over typical sharpness
FOOT_SHARE = 0.75  # of a level; where all contrast nearby exceeds it, a pixel is not in the blur of an edge
NOISE_MARGIN = 1.8  # a faint level is tried while the noise is below so many times it
LEAST_PEAK, SMALL_PEAK = 1.7, 3  # a region peaks above the noise times: the first, plus the second over its width
SHADOW_EXPOSED, FAINT_EXPOSED = 0.25, 0.5  # the least share of an outline that must lie on the background
SKIRT_CONTRAST, FAINT_CONTRAST = 3, 1.2  # in levels: the most for an object that grows, the least for a new one
FAINT_AREA = 0.05  # a faint object's least share of the typical area


def find_foreground(contrast: ContrastMap) -> Candidates:
    """The regions that stand out, less their shadows."""
    edges = Edges(contrast.image, SHARP_REACH)
    if are_broad(edges.strong):
        reach = round(min(REACH_PER_BLUR / max(edges.typical_sharpness, LEAST_SHARPNESS), SOFT_REACH))
        edges = Edges(contrast.image, reach) if reach > SHARP_REACH else edges
    # In print, lower thresholds only merge letters and add what shows through from the back of the page.
    if not edges.strong.any() or is_running_text(edges.regions):
        return Candidates(edges.regions)
    mask, shadows = _without_shadows(edges, contrast.shade)
    for level in FAINT_LEVELS:
        if contrast.noise < NOISE_MARGIN * level:
            mask = _with_faint_pieces(mask, edges, max(level, int(contrast.noise)))
    regions = edges.regions if mask is edges.strong else components(mask)
    # Noise makes small regions, so the smaller a region, the more contrast it needs.
    least = (LEAST_PEAK + SMALL_PEAK / np.sqrt(regions.area)) * contrast.noise
    found = Candidates(regions.subset(regions.peak(contrast.image) > least))
    found.record(shadows, "only shadow")
    return found


class Edges:
    """The contrast around each pixel, as far as an edge reaches."""

    def __init__(self, image: np.ndarray, reach: int) -> None:
        self.image, self.reach = image, reach
        self._foot = erode(image, reach)
        self._upper = image >= dilate(image, reach) // 5 * 2  # an outline runs at two fifths of the contrast beside it
        self.strong = self.above(THRESHOLD)

    def above(self, level: int) -> np.ndarray:
        """The pixels that reach a level, less the blur at the foot of much stronger edges."""
        return (self.image >= level) & (self._upper | (self._foot >= int(FOOT_SHARE * level)))

    @cached_property
    def regions(self) -> Regions:
        return components(self.strong)

    @cached_property
    def typical_sharpness(self) -> float:
        rim = ~erode(self.strong, 1).ravel()[self.regions.pixels]
        return float(np.quantile(self._sharpness(self.regions, rim), SHARPNESS_QUANTILE)) if rim.any() else 1

    def outlines(self, pieces: Regions, covered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The relative sharpness of each piece's outline where it is not covered, and the share that is not."""
        rim = ~erode(pieces.mask(), 1).ravel()[pieces.pixels]
        free = rim & ~covered.ravel()[pieces.pixels]
        sharpness = np.zeros(len(free), np.float32)
        sharpness[free] = self._sharpness(pieces, free)
        length = pieces.reduce(np.add, free)
        relative = pieces.reduce(np.add, sharpness) / np.maximum(self.typical_sharpness * length, 1e-9)
        return relative, length / np.maximum(pieces.reduce(np.add, rim), 1)

    def _sharpness(self, pieces: Regions, chosen: np.ndarray) -> np.ndarray:
        """At some of the pieces' pixels, the rise across the edge as a share of the piece's contrast."""
        at, sides = pieces.pixels[chosen], np.c_[[-self.reach, 0, self.reach]]
        across, down = (np.ptp(self.image.take(at + sides * n, mode="clip"), 0) for n in (1, self.image.shape[1]))
        level = (pieces.mean(self.image) + pieces.peak(self.image)) / 2
        return np.hypot(across, down, dtype=np.float32) / np.repeat(level, pieces.area)[chosen]


def _without_shadows(edges: Edges, shade: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mask less its shadows, and their boxes. A grey object has a shadow's colour, but not its soft edge."""
    cores = erode(edges.strong & shade, 1)
    if not cores.any():
        return edges.strong, np.zeros((0, 4), int)
    patches = components(dilate(cores, 1))
    sharpness, exposed = edges.outlines(patches, erode(edges.strong, 1))
    shadows = (sharpness < SOFT) & (exposed > SHADOW_EXPOSED)
    return edges.strong & ~patches.to_image(shadows), patches.boxes[shadows]


def _with_faint_pieces(mask: np.ndarray, edges: Edges, level: int) -> np.ndarray:
    """Add what a lower threshold shows: faint objects, and the outer parts of dim ones already found."""
    above = edges.above(level) | mask
    if np.array_equal(above, mask):
        return mask
    pieces, wholes, image = components(above & ~mask), components(above), edges.image
    attached = pieces.peak(dilate(mask, 1)) > 0
    skirt = attached & (pieces.peak(wholes.to_image(wholes.mean(image) < SKIRT_CONTRAST * level)) > 0)
    least = min(FAINT_AREA * typical(edges.regions, edges.regions.area), NOTABLE_AREA * mask.size)
    sharpness, exposed = edges.outlines(pieces, erode(above, 1) | dilate(mask, edges.reach))
    edged = (sharpness > SHARP) & (exposed > FAINT_EXPOSED)
    faint_object = edged & (pieces.area > least) & (pieces.mean(image) > FAINT_CONTRAST * level)
    return mask | pieces.to_image(skirt | faint_object)
