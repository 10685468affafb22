"""The paper's features: the share of each cell of a grid over the bounding box that the object covers."""

import numpy as np

from cso_ray.features.crops import MARGIN, SIDE, Objects
from cso_ray.features.parameters import Description, FeatureParameters

NOTICEABLE = {"grid": 0.1}  # in each cell


def describe(objects: Objects, parameters: FeatureParameters) -> Description:
    sides, cells = objects.boxes[:, 2:] - objects.boxes[:, :2], parameters.grid
    sides = sides / sides.max(axis=1, keepdims=True) * (SIDE - 2 * MARGIN)
    lines = SIDE / 2 + sides[..., None] * np.linspace(-0.5, 0.5, cells + 1)
    shares = np.diff(np.clip(lines[..., None] - np.arange(SIDE), 0, 1), axis=2) * (cells / sides)[..., None, None]
    return {"grid": (shares[:, 0] @ objects.crops.own @ shares[:, 1].mT).reshape(len(sides), -1)}
