"""From objects to descriptions: the numbers among which the features of a run are later chosen.

Each name in `settings.features.FEATURES` is a module beside this one, with `describe(objects, parameters)` and
`NOTICEABLE`: for each part that it returns, the smallest difference that is worth a class.
"""

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

import numpy as np

from cso_ray.features.crops import Cutter, Objects
from cso_ray.features.depth import depth_rows
from cso_ray.features.parameters import Description, FeatureParameters
from cso_ray.features.shape import ImageMoments
from cso_ray.io.pictures import Picture
from cso_ray.settings.features import FEATURES

_CHUNK = 256  # objects whose crops fit the processor's cache


def feature(name: str) -> ModuleType:
    return import_module(f"cso_ray.features.{name}")


def noticeable() -> dict[str, float]:
    return {part: unit for name in FEATURES for part, unit in feature(name).NOTICEABLE.items()}


def describe(
    picture: Picture,
    labels: np.ndarray,
    ids: np.ndarray,
    boxes: np.ndarray,
    parameters: FeatureParameters,
    pixel_size: float = 1,
) -> Description:
    """Describe one or more objects, given their boxes: top, left, bottom and right."""
    cutter, pieces = Cutter(picture, labels), []
    for first in range(0, len(ids), _CHUNK):
        objects = Objects(cutter, ids[first : first + _CHUNK], boxes[first : first + _CHUNK], pixel_size)
        pieces.append({"fullness": ImageMoments.of(objects.crops.own).fullness})
        for name in parameters.names:
            pieces[-1] |= feature(name).describe(objects, parameters)
    return joined(pieces) | {"depth": depth_rows(picture, len(ids))}


def joined(descriptions: Sequence[Description]) -> Description:
    """The descriptions end to end, without what they lack or do not agree on, such as colour in unlike channels.

    They are emptied on the way, so that only one part is ever held twice.
    """
    whole = {}
    for name in list(descriptions[0]):
        parts = [description.pop(name) for description in descriptions if name in description]
        if len(parts) == len(descriptions) and len({part.shape[1:] for part in parts}) == 1:
            whole[name] = np.concatenate(parts)
    return whole
