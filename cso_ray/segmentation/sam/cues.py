"""What tells an object from a part, a group or a patch of background, whatever kind of object it is."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.color import rgb2lab

from cso_ray.networks import sam
from cso_ray.segmentation.morphology import dilate, erode
from cso_ray.segmentation.sam.prompting import Candidate, View


class Cues(NamedTuple):
    """Measurements of one outline, or their weights. Those without bounds are logarithms."""

    quality: float
    """How near to 1 the network expects the IoU to be."""
    stability: float
    """How little the mask changes with its threshold."""
    edge_strength: float
    """The gradient along the outline, against the picture's."""
    edge_evenness: float
    """The weakest quarter of that gradient, against its mean."""
    irregularity: float
    """How far the shape is from an ellipse."""
    elongation: float
    salience: float
    """The distance of its colour from the picture's usual one."""
    distinctness: float
    """The distance of its embedding from that of its surroundings."""
    flat_contrast: float
    """Its contrast in colour over the variation on both sides: high for printed patches, lower for solid things."""
    too_large: float
    too_small: float


# Fitted together with the constants in prototypes.py, without and with examples of objects.
WEIGHTS = Cues(1.41, 1.17, 0.82, 1.43, -0.69, -0.6, 0.71, 1.54, -0.65, -1.11, -0.81)
WEIGHTS_WITH_EXAMPLES = Cues(0.82, 1.0, 0.3, 0.45, 0.07, -0.04, 0.23, 1.16, -0.67, -0.57, -0.47)

_SMALL, _LARGE = -8.0, -4.0  # logarithms of shares of the picture
_REDUCTION = 2  # colours are measured at half the view's resolution
_RING_SHARE, _RING_LIMITS = 0.2, (2, 12)  # the width of the surroundings: a share of the mask's side, and in pixels
_GRADIENT_SIGMA, _GRADIENT_NOISE, _COLOUR_NOISE = 0.8, 0.2, 2.0


def measure(view: View, candidates: list[Candidate]) -> tuple[np.ndarray, np.ndarray]:
    """The cues of each candidate, and its descriptor: its mean embedding less that of its surroundings."""
    lab = rgb2lab(np.asarray(Image.fromarray(view.rgb).reduce(_REDUCTION), np.float32) / 255)
    slopes = np.gradient(ndimage.gaussian_filter(lab, _GRADIENT_SIGMA, axes=(0, 1)), axis=(0, 1))
    gradient = np.sqrt(sum((slope**2).sum(2) for slope in slopes)) + _GRADIENT_NOISE
    usual_gradient, usual_colour, spread = gradient.mean(), np.median(lab, (0, 1)), np.sqrt(lab.var((0, 1)).sum())
    tokens = np.ravel_multi_index(tuple(np.indices(gradient.shape) * _REDUCTION // sam.TOKEN), view.encoding.shape)

    def mean_embedding(under: np.ndarray) -> np.ndarray:
        distinct, counts = np.unique(under, return_counts=True)
        return np.average(view.encoding.embedding[distinct], 0, counts.astype(np.float32))

    cues = np.empty((len(candidates), len(Cues._fields)), np.float32)
    descriptors = np.empty((len(candidates), view.encoding.embedding.shape[1]), np.float16)
    for index, one in enumerate(candidates):
        place, inside, rim, ring = _zones(one, gradient.shape)
        within, around, edge = lab[place][inside], lab[place][ring], gradient[place][rim]
        contrast = np.linalg.norm(within.mean(0) - around.mean(0))
        # A pixel is a square, which adds 1/12 to each variance.
        minor, major = np.sqrt(np.linalg.eigvalsh(np.cov(np.nonzero(inside), bias=True) + np.eye(2) / 12))
        descriptors[index] = difference = mean_embedding(tokens[place][inside]) - mean_embedding(tokens[place][ring])
        size = view.size(one)
        cues[index] = Cues(
            quality=-np.log(1.02 - one.quality),
            stability=one.stability,
            edge_strength=np.log(edge.mean() / usual_gradient),
            edge_evenness=np.log(np.percentile(edge, 25) / edge.mean()),
            irregularity=np.log(1.01 - min(len(within) / (4 * np.pi * minor * major), 1)),
            elongation=np.log(major / minor),
            salience=np.log((np.linalg.norm(within.mean(0) - usual_colour) + _COLOUR_NOISE) / (spread + _COLOUR_NOISE)),
            distinctness=np.log(np.linalg.norm(difference) + 0.1),
            flat_contrast=np.log((contrast + 0.5) / np.sqrt(within.var(0).sum() + around.var(0).sum() + 1)),
            too_large=max(size - _LARGE, 0),
            too_small=max(_SMALL - size, 0),
        )
    return cues, descriptors


def _zones(
    candidate: Candidate, shape: tuple[int, ...]
) -> tuple[tuple[slice, ...], np.ndarray, np.ndarray, np.ndarray]:
    """A part of the view and, in it, the mask, the pixels on both sides of its outline, and its surroundings."""
    place, logits = candidate.mask.draw(shape)
    width = int(np.clip(np.sqrt(candidate.area) * sam.STRIDE / _REDUCTION * _RING_SHARE, *_RING_LIMITS))
    margins = [(min(span.start, width), min(side - span.stop, width)) for span, side in zip(place, shape, strict=True)]
    wider = tuple(
        slice(span.start - before, span.stop + after) for span, (before, after) in zip(place, margins, strict=True)
    )
    inside = np.pad(logits >= min(logits.max(), 0), margins)
    if inside.all():
        return wider, inside, inside, inside
    rim = dilate(inside, 1) & ~erode(inside, 1)
    return wider, inside, rim, dilate(inside, width) & ~inside
