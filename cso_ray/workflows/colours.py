"""A picture's pixels as samples: equal colours merged, in the space that is clustered."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cso_ray.errors import InputError
from cso_ray.files.page import MAX_CHANNELS
from cso_ray.files.pictures import Picture, read_pictures
from cso_ray.files.sources import Source
from cso_ray.kernels.compile import kernel
from cso_ray.kernels.rows import read_only
from cso_ray.vision.depth import Whites
from cso_ray.vision.lab import to_lab
from cso_ray.workflows.shards import Block

CAMERA_TYPES = ("uint8", "uint16")  # these mix, each picture by its own white

_FIRST_SLOTS = 1 << 21
_BLOCK_CELLS = 1 << 20


@kernel
def _merge(rows: np.ndarray, slots: np.ndarray, distinct: np.ndarray, counts: np.ndarray, index: np.ndarray) -> int:
    """Number the distinct rows of bytes in order of appearance, by a hash table. -1 if `distinct` is too short."""
    width, found, mask = rows.shape[1], 0, np.uint64(len(slots) - 1)
    for i in range(len(rows)):
        code = np.uint64(0)
        for b in range(width):
            code = (code + np.uint64(rows[i, b])) * np.uint64(0x9E3779B97F4A7C15)
        slot = (code >> np.uint64(32)) & mask
        while True:
            at = slots[slot] - 1
            if at < 0:
                if found == len(distinct):
                    return -1
                at, found = found, found + 1
                slots[slot] = found
                for b in range(width):
                    distinct[at, b] = rows[i, b]
                break
            differ = 0
            for b in range(width):
                differ |= distinct[at, b] ^ rows[i, b]
            if not differ:
                break
            slot = (slot + np.uint64(1)) & mask
        counts[at] += 1
        index[i] = at
    return found


def merge_equal(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows in order of appearance, their counts, and each row's index among them; in linear time."""
    rows, index = read_only(values).view(np.uint8), np.empty(len(values), np.int32)
    enough = 1 << (2 * len(values)).bit_length()
    size = min(_FIRST_SLOTS, enough)
    while True:
        distinct, counts = np.empty((size // 2, rows.shape[1]), np.uint8), np.zeros(size // 2, np.int32)
        found = _merge(rows, np.zeros(size, np.int32), distinct, counts, index)
        if found >= 0:
            return distinct[:found].view(values.dtype), counts[:found], index
        size = min(8 * size, enough)


@dataclass(frozen=True)
class Space:
    """The common form of a job's pictures, and the coordinates in which their pixels are compared."""

    channels: int
    dtype: str
    black: float
    white: float
    lab: bool
    position: float
    full_scale: float = 0  # the white of CAMERA_TYPES in the common form
    whites: Whites | None = None  # a model without them takes each type's greatest value as white

    def __post_init__(self) -> None:  # it may come from a model file
        is_number = np.dtype(self.dtype).kind in "iuf" and np.dtype(self.dtype).name == self.dtype
        fits = self.channels in ((1, 3) if self.lab else range(1, MAX_CHANNELS + 1))
        if not (is_number and fits and self.black < self.white and 0 <= self.position <= 100 and self.full_scale >= 0):
            raise ValueError("its colour space is malformed")

    @property
    def channel_names(self) -> list[str]:
        known = {1: ["grey"], 3: ["red", "green", "blue"]}
        return known.get(self.channels) or [f"channel_{n}" for n in range(1, self.channels + 1)]

    @property
    def names(self) -> list[str]:
        return (["L*", "a*", "b*"] if self.lab else self.channel_names) + ["row", "col"] * bool(self.position)

    @property
    def span(self) -> float:
        """The distance from black to white along one axis."""
        return 100 if self.lab else self.white - self.black

    @property
    def full(self) -> float:
        """The value of sRGB's white."""
        return (self.full_scale or np.iinfo(self.dtype).max) if self.dtype in CAMERA_TYPES else max(self.white, 1)

    def _rescaled(self, values: np.ndarray, picture: Picture) -> np.ndarray:
        """8- or 16-bit values at the common depth."""
        if self.dtype in CAMERA_TYPES:
            white = self.whites.of(values.dtype.name, picture.white) if self.whites else np.iinfo(values.dtype).max
            factor = self.full / white
        elif self.dtype == "int32" and picture.is_deep_pgm and not self.whites:
            factor = 65535 / (picture.white or 65535)
        else:
            return values
        if factor == 1 and values.dtype == self.dtype:
            return values
        return (values * factor).round().clip(0, np.iinfo(self.dtype).max).astype(self.dtype)

    def conformed(self, values: np.ndarray, picture: Picture) -> np.ndarray:
        """Rows of a picture's values in the common form: grey becomes RGB, and all bit depths become one."""
        if values.dtype.name in CAMERA_TYPES:
            values = self._rescaled(values, picture)
        if values.shape[1] == 1 and self.channels == 3:
            values = values.repeat(3, axis=1)
        elif self.channels == 1 and values.shape[1] == 3 and (values == values[:, :1]).all():
            values = values[:, :1]
        if values.shape[1] != self.channels or not (
            values.dtype == self.dtype or values.dtype.kind == "f" == np.dtype(self.dtype).kind
        ):
            raise InputError(
                f"{picture.name} has {values.shape[1]} channels of {values.dtype}, "
                f"where the palette has {self.channels} of {self.dtype}."
            )
        return values

    def coordinates(self, values: np.ndarray) -> np.ndarray:
        if not self.lab:
            return values.astype(np.result_type(values.dtype, np.float32), copy=False)
        return to_lab(np.broadcast_to(values, (len(values), 3)) / self.full)

    def palette(self, centres: np.ndarray) -> np.ndarray:
        """The colours that are written for these centres."""
        values = centres[:, : 3 if self.lab else self.channels]
        if self.lab:
            from skimage.color import lab2rgb

            with warnings.catch_warnings(action="ignore"):  # a mean may lie just outside sRGB
                values = lab2rgb(values)[:, : self.channels] * self.full
        if np.dtype(self.dtype).kind != "f":
            values = values.round().clip(np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)
        return values.astype(self.dtype)

    def snapped(self, centres: np.ndarray) -> np.ndarray:
        """The centres moved to the colours that can be written, so that the cost is the written picture's."""
        colours = self.coordinates(self.palette(centres))
        return np.hstack([colours, centres[:, colours.shape[1] :]], dtype=float)

    def step(self, shape: tuple[int, ...]) -> float:
        """How far apart two neighbouring pixels of one colour are."""
        return self.position * self.span / max(shape[:2])


@dataclass(frozen=True, eq=False)
class Colours:
    """A picture's visible pixels. Equal ones are merged, unless their places count."""

    picture: Picture
    space: Space
    values: np.ndarray
    counts: np.ndarray | None = None
    index: np.ndarray | None = None  # each visible pixel's row of `values`

    @property
    def name(self) -> str:
        return self.picture.name

    @classmethod
    def of(cls, picture: Picture, space: Space) -> "Colours":
        values = picture.pixels.reshape(-1, picture.pixels.shape[2])
        if picture.alpha is not None:
            values = values[picture.alpha.ravel() > 0]
        counts = index = None
        if not space.position and len(values):
            values, counts, index = merge_equal(values)
        return cls(picture, space, space.conformed(values, picture), counts, index)

    def blocks(self) -> Iterator[Block]:
        shape, alpha = self.picture.pixels.shape, self.picture.alpha
        places = np.flatnonzero(alpha) if self.space.position and alpha is not None else None
        step = _BLOCK_CELLS // max(len(self.space.names), 4)
        for start in range(0, len(self.values), step):
            rows = slice(start, start + step)
            samples = self.space.coordinates(self.values[rows])
            if self.space.position:
                flat = np.arange(start, start + len(samples)) if places is None else places[rows]
                where = np.column_stack(np.divmod(flat, shape[1])) * self.space.step(shape)
                samples = np.hstack([samples, where], dtype=samples.dtype)
            yield Block(samples, np.ones(len(samples)) if self.counts is None else self.counts[rows].astype(float))

    def painted(self, per_sample: np.ndarray) -> np.ndarray:
        """A picture of each pixel's sample's value, with 0 where it is transparent."""
        flat = per_sample
        if self.index is not None:
            flat = np.empty(len(self.index), per_sample.dtype)
            for start in range(0, len(flat), 1 << 16):  # take widens its indices: a little at a time stays in cache
                per_sample.take(self.index[start : start + (1 << 16)], out=flat[start : start + (1 << 16)], mode="clip")
        if self.picture.alpha is None:
            return flat.reshape(self.picture.pixels.shape[:2])
        whole = np.zeros(self.picture.alpha.shape, flat.dtype)
        whole[self.picture.alpha > 0] = flat
        return whole


Part = Source | Picture | Colours


def pictures_of(part: Part) -> Iterator[Picture]:
    if isinstance(part, Source):
        return read_pictures(part)
    return iter([part.picture if isinstance(part, Colours) else part])


def blocks_of(space: Space, part: Part) -> Iterator[Block]:
    for colours in [part] if isinstance(part, Colours) else (Colours.of(page, space) for page in pictures_of(part)):
        yield from colours.blocks()
