"""Masks as other tools save them: files of ids, of colours, or of black and white with soft edges."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cso_ray.io.decoders import decode
from cso_ray.io.sources import Source
from cso_ray.io.storage import as_input_error

_SHORT_RUN = 3  # pixels of one value in a row; shades change this often, and ids rarely do
_PATCHES_PER_SHADE = 4
_LEAST_SHADE_RANGE = 32
_BLACK_OR_WHITE_SHARE = 0.75
_TOLERANCE = 0.06  # of the range: how far compression moves black and white


class Mask(NamedTuple):
    name: str
    values: np.ndarray  # (H, W) whole numbers
    is_exact: bool = False  # we wrote it or a program passed it, so its ids and its orientation are certain


def read_masks(source: Source) -> Iterator[Mask]:
    """A mask for each page. A palette's indices are ids; colours are numbered, with black as 0."""
    is_ours = source.name.endswith(".objects.tif")
    with as_input_error(f"{source.name} cannot be read as a mask"):
        for page in decode(source, indexed=True):
            pixels = page.pixels if page.alpha is None else page.pixels * (page.alpha[..., None] > 0)
            yield Mask(source.name, mask_values(pixels, may_be_shaded=not is_ours), is_ours)


def label_image_of(array: Any, name: str) -> np.ndarray:
    """An array that a program passed as a label image. Each piece of a boolean one is an object."""
    with as_input_error(f"The {name} cannot be used"):
        if (values := np.asarray(array)).ndim != 2:
            raise ValueError(f"a label image has the shape (height, width), not {values.shape}")
        if values.dtype == bool:
            from scipy.ndimage import label

            values = label(values, np.ones((3, 3)))[0]
        return mask_values(values[..., None], may_be_shaded=False)


def mask_values(pixels: np.ndarray, *, may_be_shaded: bool = True) -> np.ndarray:
    """An array of shape (H, W, C) as one whole number a pixel. Raises ValueError if it is no mask."""
    values = pixels[..., 0]
    is_coloured = pixels.shape[2] > 1 and (pixels != pixels[..., :1]).any()
    if is_coloured:
        colours = np.ascontiguousarray(pixels).view(f"V{pixels.shape[2] * pixels.itemsize}")[..., 0]
        values = np.unique(colours, return_inverse=True)[1].reshape(values.shape) + pixels.any(axis=2).all()
    if values.dtype.kind not in "bu" and not ((values >= 0) & (values < 2**63) & (values == values.round())).all():
        raise ValueError("its ids must be whole numbers, 0 or above")
    values = values.astype(np.min_scalar_type(int(values.max())))
    if may_be_shaded and _is_shaded(values):
        return _black_and_white(pixels.sum(axis=2) if is_coloured else values)
    return values


def _is_shaded(values: np.ndarray) -> bool:
    """Whether each value lies in many tiny patches, as the shades of a JPEG or a photograph do, and ids do not."""
    if np.ptp(values) < _LEAST_SHADE_RANGE:
        return False
    flat = values.ravel()
    starts = np.flatnonzero(flat[1:] != flat[:-1]) + 1
    if len(starts) < 2 or np.median(np.diff(starts)) > _SHORT_RUN:
        return False
    from skimage import measure

    sizes = np.bincount(measure.label(values, connectivity=2).ravel())[1:]
    return len(sizes) > _PATCHES_PER_SHADE * len(np.unique(flat[starts])) and bool(np.median(sizes) <= _SHORT_RUN)


def _black_and_white(shades: np.ndarray) -> np.ndarray:
    light = shades > (float(shades.min()) + float(shades.max())) / 2
    black, white = np.median(shades[~light]), np.median(shades[light])
    is_pure = np.abs(shades - np.where(light, white, black)) <= _TOLERANCE * (white - black)
    if is_pure.mean() < _BLACK_OR_WHITE_SHARE:
        raise ValueError("it holds shades, as a picture does, and not ids; save ids as PNG or TIFF")
    return (shades > (black + white) / 2).astype(np.uint8)
