"""Size: the log of the root of the area, in pixels."""

import numpy as np

from cso_ray.features.crops import Objects
from cso_ray.features.parameters import Description, FeatureParameters

NOTICEABLE = {"size": 0.06}


def describe(objects: Objects, parameters: FeatureParameters) -> Description:
    return {"size": np.log(np.maximum(objects.areas, 1), dtype=np.float32)[:, None] / 2}
