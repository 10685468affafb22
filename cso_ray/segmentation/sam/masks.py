"""Masks kept as the network's logits, which can be drawn at any resolution."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage, sparse

LOGIT_STEPS = 8  # to one logit, when stored in a byte
_PINHOLE = 0.02  # of the object's area


class LogitMask(NamedTuple):
    logits: np.ndarray
    """int8, positive inside, with a margin around the object."""
    extent: np.ndarray
    """Top, left, bottom and right of the logits, as shares of the picture's sides."""

    def draw(self, shape: tuple[int, ...]) -> tuple[tuple[slice, slice], np.ndarray]:
        """The part of a picture of this shape that the mask lies in, and the logits there."""
        edges = self.extent.reshape(2, 2) * shape[:2]
        first = np.minimum(np.ceil(edges[0] - 1e-6).astype(int), np.array(shape[:2]) - 1)
        last = np.maximum(np.floor(edges[1] + 1e-6).astype(int), first + 1)
        source = (np.array([first, last]) - edges[0]) / (edges[1] - edges[0])
        source = source.clip(0, 1) * self.logits.shape
        image = Image.fromarray(self.logits.astype(np.float32) / LOGIT_STEPS)
        image = image.resize(tuple((last - first)[::-1]), Image.Resampling.BILINEAR, tuple(source[:, ::-1].ravel()))
        return (slice(first[0], last[0]), slice(first[1], last[1])), np.asarray(image)

    def contains(self, point: np.ndarray) -> bool:
        """Whether a point, in shares of the picture's sides, is inside."""
        cell = np.floor((point - self.extent[:2]) / (self.extent[2:] - self.extent[:2]) * self.logits.shape).astype(int)
        return bool(((cell >= 0) & (cell < self.logits.shape)).all() and self.logits[tuple(cell)] > 0)


def largest_part(inside: np.ndarray) -> np.ndarray:
    parts, count = ndimage.label(inside, np.ones((3, 3)))
    return inside if count < 2 else parts == np.bincount(parts[inside]).argmax()


def without_pinholes(inside: np.ndarray) -> np.ndarray:
    """Fill the small holes that an unsure network leaves, which lengthen the perimeter. A washer keeps its own."""
    gaps = ndimage.label(np.pad(~inside, 1, constant_values=True))[0]
    is_small = np.bincount(gaps.ravel()) < _PINHOLE * np.count_nonzero(inside)
    is_small[gaps[0, 0]] = False  # the outside
    return inside | is_small[gaps[1:-1, 1:-1]]


def pixel_matrix(masks: list[LogitMask], shape: tuple[int, ...]) -> sparse.csr_array:
    """A row per mask and a column per pixel, 1 inside."""
    index = np.arange(shape[0] * shape[1], dtype=np.int32).reshape(shape[:2])
    pixels = [index[place][logits >= min(logits.max(), 0)] for place, logits in (mask.draw(shape) for mask in masks)]
    starts = np.cumsum([0, *map(len, pixels)])
    columns = np.concatenate([index[0, :0], *pixels])
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), (len(masks), index.size))
