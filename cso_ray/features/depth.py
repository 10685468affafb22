"""Which value is white, so that pictures of different bit depths are compared on one scale."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from cso_ray.features.parameters import Description
from cso_ray.io.pictures import Picture

# Files of 16 bits or of floats seldom say how much of their type the camera used.
_USUAL_WHITES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))
_FLOAT_OVERSHOOT = 2  # noise and filters carry floats from 0 to 1 somewhat past 1
_ROW = np.dtype([("dtype", "S7"), ("declared", "f4"), ("peak", "f4"), ("is_deep_pgm", "?")])
_STRETCHED = 65535 / np.iinfo(np.int32).max  # the white of a deep PGM in models of format 1


class Depth(NamedTuple):
    """What one picture tells of its depth."""

    dtype: str
    declared: float  # its white; 0 if it does not say
    peak: float  # its greatest value


@dataclass(frozen=True)
class Whites:
    """The whites of a run. All pictures of one type that declare none share one, so a dim picture stays dim."""

    assumed: dict[str, float] = field(default_factory=dict)  # by type
    exposure: float = 0  # the brightest value of the run, as a share of its white

    def __post_init__(self) -> None:  # it may come from a model file
        if not (0 <= self.exposure < math.inf and all(0 < white < math.inf for white in self.assumed.values())):
            raise ValueError("its bit depths are malformed")

    def of(self, dtype: str, declared: float) -> float:
        return declared or self.assumed[dtype]

    def including(self, depths: Iterable[Depth]) -> "Whites":
        """A white for each new type: the usual one that holds its values and exposes them most like the others."""
        peaks: dict[str, float] = {}
        known = 0.0
        for dtype, declared, peak in depths:
            if declared:
                known = max(known, peak / declared)
            elif dtype not in self.assumed:
                peaks[dtype] = max(peaks.get(dtype, 0), peak)
        assumed, exposure = dict(self.assumed), self.exposure or known
        for dtype, peak in sorted(peaks.items(), reverse=True):  # unsigned integers first: their depth is the surest
            usual: tuple[float, ...] = (1, *_USUAL_WHITES) if dtype.startswith("float") else _USUAL_WHITES
            whites = [white for white in usual if peak <= white * (_FLOAT_OVERSHOOT if white == 1 else 1)] or [peak]
            if exposure and peak > 0:
                whites = [min((abs(math.log(white * exposure / peak)), white) for white in whites)[1]]
            assumed[dtype] = whites[0]
            exposure = exposure or peak / whites[0]
        return Whites(assumed, exposure)

    def notes(self, depths: Iterable[Depth], earlier: "Whites | None" = None) -> list[str]:
        """What had to be assumed, if pictures of different kinds met."""
        kinds = {(depth.dtype, depth.declared) for depth in depths}
        guessed = sorted(dtype for dtype, declared in kinds if not declared)
        if len(kinds) == 1 and (earlier is None or set(guessed) <= set(earlier.assumed)):
            return []
        return [
            f"The {dtype} pictures do not declare their bit depth. "
            f"To compare them with the others, {self.assumed[dtype]:,.0f} was taken as white."
            for dtype in guessed
        ]


def depth_of(picture: Picture) -> tuple[Any, ...]:
    return *picture.depth(), picture.is_deep_pgm


def depth_rows(depths: Sequence[tuple[Any, ...]]) -> np.ndarray:
    """The part "depth" of a description."""
    return np.array(list(depths), _ROW)


def on_one_scale(description: Description, known: Whites | None) -> tuple[Description, Whites, list[str]]:
    """Colours as shares of each picture's white, the whites, and notes on those that were assumed.

    Colours come as shares of their type's greatest value. A model of format 1 knows no whites, and keeps them so.
    """
    if "colour" not in description:
        return description, Whites(), []
    rows = description["depth"]
    firsts = np.flatnonzero(np.append(True, rows[1:] != rows[:-1]))
    depths = [Depth(dtype.decode(), declared, peak) for dtype, declared, peak, _ in rows[firsts].tolist()]
    if known is None:
        stretch = _STRETCHED * 65535 / np.array([depth.declared or 65535 for depth in depths])
        factors, whites, notes = np.where(rows["is_deep_pgm"][firsts], stretch, 1).tolist(), Whites(), []
    else:
        whites = known.including(depths)
        factors = [type_white(dtype) / whites.of(dtype, declared) for dtype, declared, _ in depths]
        notes = whites.notes(depths, None if known == Whites() else known)
    factor = np.repeat(np.array(factors, np.float32), np.diff(firsts, append=len(rows)))
    scaled = {"colour": description["colour"] * factor[:, None], "brightness": description["brightness"] * factor}
    scaled |= {"background": description["background"] * factor[:, None]} if "background" in description else {}
    return description | scaled, whites, notes


def type_white(dtype: str) -> int:
    return np.iinfo(dtype).max if np.dtype(dtype).kind in "iu" else 1
