"""A picture's pixels as samples: equal colours merged, in the space that is clustered."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cso_ray.features.colour_space import ColourSpace
from cso_ray.io.pictures import Origin, Picture, pages_of
from cso_ray.kernels.compile import kernel
from cso_ray.kernels.rows import read_only
from cso_ray.search.shards import Block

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


@dataclass(frozen=True, eq=False)
class Colours:
    """A picture's visible pixels. Equal ones are merged, unless their places count."""

    picture: Picture
    space: ColourSpace
    values: np.ndarray
    counts: np.ndarray | None = None
    index: np.ndarray | None = None  # each visible pixel's row of `values`

    @property
    def name(self) -> str:
        return self.picture.name

    @classmethod
    def of(cls, picture: Picture, space: ColourSpace) -> "Colours":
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

    def to_image(self, per_sample: np.ndarray) -> np.ndarray:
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


def blocks_of(space: ColourSpace, part: Origin | Colours) -> Iterator[Block]:
    for colours in [part] if isinstance(part, Colours) else (Colours.of(page, space) for page in pages_of(part)):
        yield from colours.blocks()
