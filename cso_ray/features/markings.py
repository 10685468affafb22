"""Markings: where spots and imprints lie on each object, at any angle, and be they lighter or darker than it."""

import numpy as np

from cso_ray.features.crops import Objects
from cso_ray.features.parameters import Description, FeatureParameters
from cso_ray.features.shape import ring_magnitudes
from cso_ray.features.texture import interior, shows_surface
from cso_ray.segmentation.morphology import blur

NOTICEABLE = {"markings": 0.2}

_SPAN = 2.4  # root mean square radii across the rings, which so end inside the outline
_FADE, _SHADING = 1, 5  # in pixels of a crop: the blur of the interior's edge, and of the shading that is taken off
_NOISE = 0.02  # as a share of the brightest value


def describe(objects: Objects, parameters: FeatureParameters) -> Description:
    if not shows_surface(objects, parameters):
        return {}
    grey, own = objects.crops.channels.mean(axis=1), objects.crops.own
    grey = grey / np.maximum(np.abs(grey).max(axis=(1, 2), keepdims=True), 1e-30)
    weights = blur(interior(own > 0.5).astype(np.float32), _FADE)
    detail = (grey - blur(grey * weights, _SHADING) / (blur(weights, _SHADING) + 1e-9)) * weights
    # Markings cover less than the surface around them, so they lie on the side to which the values are skewed.
    marks = np.maximum(detail * np.sign((detail * detail * detail).sum(axis=(1, 2), keepdims=True)), 0)
    magnitudes = ring_magnitudes(marks, own, _SPAN)
    return {"markings": magnitudes / np.hypot(np.linalg.norm(magnitudes, axis=1, keepdims=True), np.float32(_NOISE))}
