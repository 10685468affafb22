"""The colours of objects or pictures of any bit depths, put on one scale before they are sorted."""

from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from cso_ray.files.model import Model
from cso_ray.files.pictures import Picture
from cso_ray.files.storage import blaming
from cso_ray.vision.depth import Depth, Whites
from cso_ray.vision.describe import Description

_ROW = np.dtype([("dtype", "S7"), ("declared", "f4"), ("peak", "f4"), ("is_deep_pgm", "?")])
_STRETCHED = 65535 / np.iinfo(np.int32).max  # the white of a deep PGM in models of format 1


class Levelled(NamedTuple):
    description: Description
    facts: dict[str, Any]  # for the model
    notes: list[str]


def depth_rows(picture: Picture, count: int) -> np.ndarray:
    """The part "depth" of the description of `count` things in a picture."""
    return np.full(count, np.array((*picture.depth(), picture.is_deep_pgm), _ROW))


def levelled(description: Description, model: Model | None = None) -> Levelled:
    """Colours as shares of each picture's white. They come as shares of the greatest value of its type."""
    if "colour" not in description or "depth" not in description:
        return Levelled(description, {}, [])
    rows = description["depth"]
    firsts = np.flatnonzero(np.append(True, rows[1:] != rows[:-1]))
    depths = [Depth(dtype.decode(), declared, peak) for dtype, declared, peak, _ in rows[firsts].tolist()]
    facts, notes = {}, []
    if model and "whites" not in model.facts:  # it was made from shares of the type
        stretch = _STRETCHED * 65535 / np.array([depth.declared or 65535 for depth in depths])
        factors = np.where(rows["is_deep_pgm"][firsts], stretch, 1).tolist()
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
