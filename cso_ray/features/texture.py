"""Texture: the roughness of each object's pattern as a whole, and of its grain at the picture's own scale."""

import numpy as np

from cso_ray.features.crops import Objects, inside
from cso_ray.features.parameters import Description, FeatureParameters
from cso_ray.features.shape import ImageMoments

NOTICEABLE = {"texture": 0.15}
LAGS = (1, 2, 4)

_LEAST_AREA, _LEAST_FULLNESS = 300, 0.6  # smaller or thinner objects show no texture that auto should choose
_RIM = (0, 0), (1, 1), (1, 1)
_NOISE = 0.03  # as a share of the brightest value


def describe(objects: Objects, parameters: FeatureParameters) -> Description:
    if not shows_surface(objects, parameters):
        return {}
    whole = objects.crops
    middle = objects.cutter.cut(objects.ids, objects.boxes, most_step=1)
    peak = np.maximum(np.abs(whole.channels).mean(axis=1).max(axis=(1, 2), keepdims=True), 1e-30)
    views = [_roughness(crops.channels.mean(axis=1) / peak, interior(inside(crops.own))) for crops in (whole, middle)]
    columns = np.hstack(views)
    return {"texture": columns / columns.shape[1] ** 0.5}


def shows_surface(objects: Objects, parameters: FeatureParameters) -> bool:
    """Whether the objects are large and solid enough for what lies on them to count, or the user says so."""
    if parameters.by != "auto":
        return True
    if np.median(objects.areas) < _LEAST_AREA:
        return False
    return bool(np.median(ImageMoments.of(objects.crops.own).fullness) > _LEAST_FULLNESS)


def interior(own: np.ndarray) -> np.ndarray:
    """Each mask less two pixels all round, since the outline's own edge is no part of the surface."""
    for _ in range(2):
        own = np.pad(own[:, :-2, 1:-1] & own[:, 2:, 1:-1] & own[:, 1:-1, :-2] & own[:, 1:-1, 2:], _RIM)
    return own


def _roughness(grey: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The log of the change over each of a few distances; how much it runs one way; and the skew of the values."""

    def mean(values: np.ndarray, where: np.ndarray) -> np.ndarray:
        return (values * where).sum(axis=(1, 2)) / np.maximum(where.sum(axis=(1, 2)), 1)

    def changes(lag: int) -> tuple[np.ndarray, np.ndarray]:
        """The changes along both diagonals of a square, as one complex number, and where the square is inside."""
        near, far = slice(None, -lag), slice(lag, None)
        change = grey[:, far, far] - grey[:, near, near] + 1j * (grey[:, far, near] - grey[:, near, far])
        return change, own[:, far, far] & own[:, near, near] & own[:, far, near] & own[:, near, far]

    steps = [changes(lag) for lag in LAGS]
    energies = [mean(np.abs(change) ** 2, where) + _NOISE**2 for change, where in steps]
    change, where = steps[0]
    columns = [*(np.log(energies) / 2), 2 * np.abs(mean(change * change, where)) / energies[0]]
    offsets = grey - mean(grey, own)[:, None, None].astype(np.float32)
    squares = offsets * offsets
    skew = mean(squares * offsets, own) / (mean(squares, own) + _NOISE**2) ** 1.5
    return np.column_stack([*columns, np.tanh(skew / 2)]).astype(np.float32)
