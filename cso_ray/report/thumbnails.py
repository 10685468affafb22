"""Square thumbnails of objects and pictures, and sheets of them."""

import numpy as np
from PIL import Image

_CONTEXT = 1.2  # a thumbnail's side over the object's longer side
_BACKGROUND_OPACITY = 128  # of 255; it is faded towards its median


def object_thumbnail(display: np.ndarray, labels: np.ndarray, number: int, box: np.ndarray, side: int) -> np.ndarray:
    """One object of an 8-bit RGB picture. Its neighbours are painted over, so that it is plain which one is meant."""
    centre, half = (box[:2] + box[2:]) / 2, _CONTEXT / 2 * (box[2:] - box[:2]).max() + 1
    (top, left), (bottom, right) = np.maximum(centre - half, 0).astype(int), np.ceil(centre + half).astype(int)
    step = max(1, int(2 * half / side))  # of a large object, read only what the thumbnail can show
    window = np.s_[top:bottom:step, left:right:step]
    pixels, ids = np.ascontiguousarray(display[window]), labels[window]
    around = pixels[::4, ::4][ids[::4, ::4] == 0]
    background = np.sort(around, axis=0)[len(around) // 2] if len(around) else np.full(3, 128, np.uint8)
    own = ids == number
    opacity = np.where(_dilated(own), np.uint8(255), np.uint8(_BACKGROUND_OPACITY))
    opacity[_dilated((ids > 0) & ~own) & ~own] = 0
    masked = Image.new("RGB", ids.shape[::-1], tuple(background.tolist()))
    masked.paste(Image.fromarray(pixels), mask=Image.fromarray(opacity))
    return _fitted(masked, side, background)


def _dilated(mask: np.ndarray) -> np.ndarray:
    """One pixel wider, which takes in an object's soft edge."""
    wider = mask.copy()
    wider[1:] |= mask[:-1]
    wider[:-1] |= mask[1:]
    wider[:, 1:] |= mask[:, :-1]
    wider[:, :-1] |= mask[:, 1:]
    return wider


def squared(pixels: np.ndarray, side: int) -> np.ndarray:
    """A picture fitted into a square, which is filled up with the colour of its first pixel."""
    return _fitted(Image.fromarray(pixels), side, pixels[0, 0])


def _fitted(image: Image.Image, side: int, background: np.ndarray) -> np.ndarray:
    width, height = (max(1, length * side // max(image.size)) for length in image.size)
    square = Image.new("RGB", (side, side), tuple(background.tolist()))
    square.paste(image.resize((width, height), Image.Resampling.BILINEAR), ((side - width) // 2, (side - height) // 2))
    return np.asarray(square)


def sheet(thumbnails: list[np.ndarray], across: int) -> np.ndarray:
    """Thumbnails of one size as one picture, in reading order."""
    tiles = np.stack(thumbnails + [np.zeros_like(thumbnails[0])] * (-len(thumbnails) % across))
    side = tiles.shape[1]
    return tiles.reshape(-1, across, side, side, 3).swapaxes(1, 2).reshape(-1, across * side, 3)
