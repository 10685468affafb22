"""From objects to descriptions: the numbers among which the features of a run are later chosen.

Each name in `settings.features.FEATURES` is a module beside this one, with `describe(objects, parameters)` and
`NOTICEABLE`: for each part that it returns, the smallest difference that is worth a class.
"""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from types import ModuleType

import numpy as np

from cso_ray.features.crops import Cutter, Objects
from cso_ray.features.depth import depth_of, depth_rows
from cso_ray.features.parameters import Description, FeatureParameters
from cso_ray.features.shape import ImageMoments
from cso_ray.io.pictures import Picture
from cso_ray.parallel.pool import LocalPool
from cso_ray.settings.features import FEATURES

_CHUNK = 256  # objects whose crops fit the processor's cache
_NETWORK_CHUNK = 16  # so few that the threads share even a small picture


def feature(name: str) -> ModuleType:
    return import_module(f"cso_ray.features.{name}")


def noticeable() -> dict[str, float]:
    return {part: unit for name in FEATURES for part, unit in feature(name).NOTICEABLE.items()}


def fetch_network(parameters: FeatureParameters) -> FeatureParameters:
    """Call this before workers describe, so that missing weights are fetched once, or else end the run."""
    if "deep" in parameters.names:
        from cso_ray.networks.weights import DINO, weights_file

        weights_file(DINO)
    return parameters


def compared_view(picture: Picture, parameters: FeatureParameters) -> Picture:
    """The picture with the channels that count. A model of format 1 knew none by name, and saw them at one contrast."""
    picture = picture.only(parameters.channels)
    return replace(picture, channels=()) if parameters.by_channel is False else picture


def describe(
    picture: Picture,
    labels: np.ndarray,
    ids: np.ndarray,
    boxes: np.ndarray,
    parameters: FeatureParameters,
    threads: int = 1,
) -> Description:
    """Describe one or more objects, given their boxes: top, left, bottom and right."""
    picture = compared_view(picture, parameters)
    cutter, uses_network = Cutter(picture, labels), "deep" in parameters.names
    size = _NETWORK_CHUNK if parameters.by == "deep" else _CHUNK

    def describe_chunk(first: int) -> Description:
        objects = Objects(cutter, ids[first : first + size], boxes[first : first + size])
        parts = [feature(name).describe(objects, parameters) for name in parameters.names]
        sides = (objects.boxes[:, 2:] - objects.boxes[:, :2]).max(axis=1).astype(np.float32)
        return {"fullness": ImageMoments.of(objects.crops.own).fullness, "side": sides} | dict(ChainMap(*parts))

    # Without a network, the many small calls to numpy would only block each other.
    pool, firsts = LocalPool(threads if uses_network else 1), range(0, len(ids), size)
    for first, piece in zip(firsts, pool.map(describe_chunk, firsts), strict=True):
        if not first:  # filled as the pieces come, since joining them afterwards would hold all rows twice
            whole = {name: np.empty((len(ids), *rows.shape[1:]), rows.dtype) for name, rows in piece.items()}
        whole = {name: rows for name, rows in whole.items() if name in piece}
        for name, rows in whole.items():
            rows[first : first + size] = piece[name]
    return whole | {"depth": depth_rows([depth_of(picture)]).repeat(len(ids))}


def joined(descriptions: Sequence[Description]) -> Description:
    """The descriptions end to end, without what they lack or do not agree on, such as colour in unlike channels.

    Each is left with views of the whole, so that only one part is ever held twice.
    """
    whole = {}
    for name in descriptions[0]:
        parts = [description[name] for description in descriptions if name in description]
        if len(parts) == len(descriptions) and len({part.shape[1:] for part in parts}) == 1:
            whole[name], first = parts[0] if len(parts) == 1 else np.concatenate(parts), 0
            for description, part in zip(descriptions, parts, strict=True):
                if part.dtype == whole[name].dtype:
                    description[name] = whole[name][first : first + len(part)]
                first += len(part)
    return whole
