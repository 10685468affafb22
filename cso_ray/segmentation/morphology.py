"""Morphology and rescaling of whole masks and images."""

from functools import lru_cache

import numpy as np

from cso_ray.kernels.masks import distance_transform, number_runs
from cso_ray.segmentation.regions import Regions

BROAD_SHARE = 0.55  # of a broad mask is left after eroding one pixel
BODY_DEPTH = 0.6  # a round body is at least this share as thick as the thickest
# Upscaling: shares of the contrast nearby that a block counts as, at least inside and at most outside; the outline's.
INSIDE_SHARE, OUTSIDE_SHARE, OUTLINE_SHARE = 0.5, 0.35, 0.45


def components(mask: np.ndarray, *, corners: bool = True) -> Regions:
    stride = mask.shape[1] + 1  # an empty column ends each row's runs
    flat = np.zeros(len(mask) * stride + 1, bool)
    flat[1:].reshape(-1, stride)[:, :-1] = mask
    starts, ends = np.flatnonzero(flat[1:] != flat[:-1]).reshape(-1, 2).T.copy()
    number_runs(starts, ends, stride, int(corners), numbers := np.empty(len(starts), np.int32))
    return Regions.of_runs(mask.shape, starts - starts // stride, ends - starts, numbers)


def distances(mask: np.ndarray) -> np.ndarray:
    """Each pixel's Euclidean distance from the nearest outside the mask. The image's border is no such place."""
    found = np.empty(mask.shape, np.float64)
    distance_transform(np.array(mask, bool, order="C"), found, np.empty((3, mask.shape[1]), np.int64))
    return found


def blur(grids: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian filter along the last two axes, mirrored at the edges. As matrix products, it suits small grids."""
    down, across = (_gaussian(side, sigma).astype(grids.dtype) for side in grids.shape[-2:])
    return down @ grids @ across.T


@lru_cache(16)
def _gaussian(length: int, sigma: float) -> np.ndarray:
    reach = int(4 * sigma + 0.5)
    weights = np.exp(-((np.arange(-reach, reach + 1) / sigma) ** 2) / 2)
    mirrored = np.pad(np.eye(length), ((reach, reach), (0, 0)), "symmetric")
    return np.lib.stride_tricks.sliding_window_view(mirrored, len(weights), 0) @ (weights / weights.sum())


def find_holes(mask: np.ndarray) -> Regions:
    spaces = components(~mask, corners=False)
    return spaces.subset(~spaces.on_border)


def _box_filter(operation: np.ufunc, image: np.ndarray, radii: tuple[int, int]) -> np.ndarray:
    """Combine shifted copies, doubling the shift each time. This vectorises, and SciPy's filters do not."""
    image = image.copy()
    for view, radius in zip((image, image.T), radii, strict=True):
        reach = 0
        while reach < radius:
            step = min(reach + 1, radius - reach)
            operation(view[step:], view[:-step], out=view[step:])
            operation(view[:-step], view[step:], out=view[:-step])
            reach += step
    return image


def dilate(image: np.ndarray, down: int, across: int | None = None) -> np.ndarray:
    """The maximum within so many pixels of each pixel; a mask grows."""
    return _box_filter(np.maximum, image, (down, down if across is None else across))


def erode(image: np.ndarray, down: int, across: int | None = None) -> np.ndarray:
    """The minimum within so many pixels of each pixel; a mask shrinks."""
    return _box_filter(np.minimum, image, (down, down if across is None else across))


def are_broad(mask: np.ndarray) -> bool:
    """Whether most of a mask lies deeper than its outline."""
    return bool(np.count_nonzero(erode(mask, 1)) > BROAD_SHARE * np.count_nonzero(mask))


def round_bodies(mask: np.ndarray) -> tuple[int, float]:
    """How many places of a mask are nearly as thick as its thickest, and the share that a disc there covers."""
    depth = distances(np.pad(mask, 1))
    count = len(components(depth > BODY_DEPTH * depth.max()))
    return count, np.pi * (depth.max() - 0.5) ** 2 / np.count_nonzero(mask)


def downscale(pixels: np.ndarray, factor: int) -> np.ndarray:
    """The mean of each square block, channels first. Blocks at the far edges may be smaller."""
    if factor == 1:
        return np.moveaxis(pixels, 2, 0).astype(np.float32, order="C")
    rows = _row_means(pixels, factor)
    return np.ascontiguousarray(_row_means(rows.transpose(1, 2, 0), factor).transpose(1, 2, 0))


def _row_means(values: np.ndarray, factor: int) -> np.ndarray:
    total = values[::factor].astype(np.float32, order="C")
    for offset in range(1, factor):
        part = values[offset::factor]
        total[: len(part)] += part
    total[:-1] /= factor
    total[-1] /= (len(values) - 1) % factor + 1
    return total


def upscale_labels(labels: np.ndarray, contrast: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    """Undo `downscale`. Outlines follow the interpolated contrast, so they show no steps."""
    if factor == 1:
        return labels
    inside = labels > 0
    share = contrast / np.maximum(dilate(contrast, 2), np.float32(1))
    share = np.pad(np.where(inside, share.clip(min=INSIDE_SHARE), share.clip(max=OUTSIDE_SHARE)), 1, "edge")
    rows, cols = np.nonzero(dilate(inside, 1) & ~erode(inside, 1))
    around = np.lib.stride_tricks.sliding_window_view(share, (3, 3))[rows, cols].reshape(-1, 9)
    blend = np.maximum(1 - abs((np.arange(factor) + 0.5) / factor - 0.5 - np.c_[[-1, 0, 1]]), 0)
    covered = (around @ np.kron(blend, blend).astype(np.float32) > OUTLINE_SHARE).reshape(-1, factor, factor)
    owner = np.where(inside, labels, dilate(labels, 1))[rows, cols]
    large = labels.repeat(factor, 1).repeat(factor, 0)
    large.reshape(len(labels), factor, -1, factor)[rows, :, cols, :] = covered * owner[:, None, None]
    return large[: shape[0], : shape[1]]


class DisjointSets:
    """Union-find on the numbers below a count. Importing SciPy's would add a seventh to a small job."""

    def __init__(self, count: int) -> None:
        self._next = list(range(count))

    def root(self, member: int) -> int:
        while self._next[member] != member:
            self._next[member] = self._next[self._next[member]]
            member = self._next[member]
        return member

    def join(self, child: int, root: int) -> None:
        self._next[child] = root

    def roots(self) -> np.ndarray:
        roots = np.array(self._next, np.int32)
        while (roots != roots[roots]).any():
            roots = roots[roots]
        return roots
