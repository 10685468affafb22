"""The colours of objects or pictures of any bit depths, put on one scale before they are sorted."""

from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from cso_ray.files.model import Model
from cso_ray.files.pictures import Picture
from cso_ray.files.storage import blaming
from cso_ray.vision.depth import Depth, Whites
from cso_ray.vision.describe import Description

_ROW = np.dtype([("dtype", "S7"), ("declared", "f4"), ("peak", "f4")])
_STRETCHED = 65535 / np.iinfo(np.int32).max  # the white of a deep PGM in models without "whites"


class Levelled(NamedTuple):
    description: Description
    facts: dict[str, Any]  # for the model
    notes: list[str]


def depth_rows(picture: Picture, count: int) -> np.ndarray:
    """The part "depth" of the description of `count` things in a picture."""
    return np.full(count, np.array(picture.depth(), _ROW))


def levelled(description: Description, model: Model | None = None) -> Levelled:
    """Colours as shares of each picture's white. They come as shares of the greatest value of its type."""
    if "colour" not in description or "depth" not in description:
        return Levelled(description, {}, [])
    rows = description["depth"]
    firsts = np.flatnonzero(np.append(True, rows[1:] != rows[:-1]))
    depths = [Depth(dtype.decode(), declared, peak) for dtype, declared, peak in rows[firsts].tolist()]
    facts, notes = {}, []
    if model and "whites" not in model.facts:
        factors = _first_release_factors(description, depths, model)
    else:
        with blaming("The model is damaged"):
            earlier = Whites(**model.facts["whites"]) if model else None
        whites = (earlier or Whites()).including(depths)
        factors = [_type_white(dtype) / whites.of(dtype, declared) for dtype, declared, _ in depths]
        facts, notes = {"whites": asdict(whites)}, whites.notes(depths, earlier)
    factor = np.repeat(np.array(factors, np.float32), np.diff(firsts, append=len(rows)))
    scaled = {"colour": description["colour"] * factor[:, None], "brightness": description["brightness"] * factor}
    return Levelled(description | scaled, facts, notes)


def _type_white(dtype: str) -> int:
    return np.iinfo(dtype).max if np.dtype(dtype).kind in "iu" else 1


def _first_release_factors(description: Description, depths: list[Depth], model: Model) -> list[float]:
    """Such a model holds shares of the type. If all are tiny, it is of deep PGMs, which were stretched into int32."""
    parts = model.facts.get("parts")
    if isinstance(parts, list) and "colour" in parts:
        start = sum(description[part].shape[1] for part in description if part in parts[: parts.index("colour")])
        mean = model.array("origin", None)[start : start + description["colour"].shape[1]]
        if 0 < np.abs(mean).max(initial=0) < _STRETCHED:
            return [_STRETCHED * 65535 / (white or 65535) if dtype == "uint16" else 1 for dtype, white, _ in depths]
    return [1] * len(depths)
