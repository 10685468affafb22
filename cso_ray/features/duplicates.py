"""Pictures that are copies of earlier ones, perhaps resized, recompressed or a little lighter."""

from functools import cache

import numpy as np
from PIL import Image

from cso_ray.kernels.neighbours import nearest_rows

_SIDE = 16
_NEAR = 0.04  # the root mean square difference, as a share of the pictures' own contrast
_SAME_LEVEL, _SAME_ASPECT = 0.2, 0.03  # the greatest differences in log brightness and log aspect ratio
_LEAST_CONTRAST = 4  # of 255
_WINDOW = 2048
_CANDIDATES = 4
_TILT = np.repeat(np.indices((_SIDE, _SIDE), np.float32).sum(axis=0) ** 2, 3)


def signatures_of(stack: np.ndarray) -> np.ndarray:
    """A row for each of some RGB pictures of one shape: the picture at a small size."""
    small = _shrinking(stack.shape[1]) @ np.moveaxis(stack, 3, 1).astype(np.float32) @ _shrinking(stack.shape[2]).T
    return np.moveaxis(small, 1, 3).round().astype(np.uint8).reshape(len(stack), -1)


@cache
def _shrinking(side: int) -> np.ndarray:
    """Bilinear resizing along one axis, as a matrix."""
    return np.asarray(Image.fromarray(np.eye(side, dtype=np.float32)).resize((side, _SIDE), Image.Resampling.BILINEAR))


def originals(signatures: np.ndarray, aspects: np.ndarray) -> np.ndarray:
    """For each picture, the first one that it is a copy of, or -1."""
    found = np.arange(len(signatures))
    # Copies agree in where their light lies, so that only pictures that are close in this order need be compared.
    order = np.argsort(np.concatenate([_patterns(part)[0] @ _TILT for part in _windows(signatures, 1)]))
    for rows in _windows(order, 2):
        patterns, levels = _patterns(signatures[rows])
        halved = patterns.reshape(len(rows), _SIDE // 2, 2, -1).sum(axis=2)
        coarse = (halved.reshape(-1, 6) @ np.ones(6, np.float32)).reshape(len(rows), -1)
        near, squares = nearest_rows(coarse, coarse, _CANDIDATES + 1)
        # A sum of 12 values multiplies a squared distance by 12 at most, so farther pairs are no copies.
        own, rank = np.nonzero((squares < 12 * _NEAR**2) & (near != np.arange(len(rows))[:, None]))
        other = near[own, rank]
        is_copy = np.linalg.norm(patterns[own] - patterns[other], axis=1) < _NEAR
        is_copy &= np.abs(levels[own] - levels[other]).max(axis=1) < _SAME_LEVEL
        is_copy &= np.abs(np.log(aspects[rows[own]] / aspects[rows[other]])) < _SAME_ASPECT
        pairs = np.sort([rows[own[is_copy]], rows[other[is_copy]]], axis=0)
        np.minimum.at(found, pairs[1], pairs[0])
    while (found != found[found]).any():
        found = found[found]
    return np.where(found == np.arange(len(found)), -1, found)


def _windows(rows: np.ndarray, overlap: int) -> list[np.ndarray]:
    last = max(len(rows) - (overlap - 1) * _WINDOW, 1)
    return [rows[first : first + overlap * _WINDOW] for first in range(0, last, _WINDOW)]


def _patterns(signatures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each signature without its mean colour and at about unit length, and the log of that colour."""
    patterns, channels = signatures.astype(np.float32), np.tile(np.eye(3, dtype=np.float32), _SIDE**2)
    means = patterns @ channels.T / _SIDE**2
    patterns -= means @ channels
    patterns /= np.sqrt(np.vecdot(patterns, patterns)).clip(_LEAST_CONTRAST * patterns.shape[1] ** 0.5)[:, None]
    return patterns, np.log(means + _LEAST_CONTRAST)
