"""Square thumbnails of objects and pictures, and sheets of them."""

import numpy as np
from PIL import Image

_CONTEXT = 1.2  # a thumbnail's side over the object's longer side
_FADE = 0.5  # how far the background is faded towards its median


def object_thumbnail(display: np.ndarray, labels: np.ndarray, number: int, box: np.ndarray, side: int) -> np.ndarray:
    """One object of an 8-bit RGB picture. Its neighbours are painted over, so that it is plain which one is meant."""
    centre, half = (box[:2] + box[2:]) / 2, _CONTEXT / 2 * (box[2:] - box[:2]).max() + 1
    (top, left), (bottom, right) = np.maximum(centre - half, 0).astype(int), np.ceil(centre + half).astype(int)
    step = max(1, int(half / side))  # of a large object, read only what the thumbnail can show
    window = np.s_[top:bottom:step, left:right:step]
    pixels, ids = display[window], labels[window]
    around = pixels[::2, ::2][ids[::2, ::2] == 0]
    background = np.sort(around, axis=0)[len(around) // 2] if len(around) else np.full(3, 128, np.uint8)
    opacity = np.where(_dilated(ids > 0), 0, np.float32(1 - _FADE))
    opacity[_dilated(ids == number) & (ids == 0) | (ids == number)] = 1
    masked = background + (pixels - background.astype(np.float32)) * opacity[..., None]
    return squared(masked.astype(np.uint8), side, background)


def _dilated(mask: np.ndarray) -> np.ndarray:
    """One pixel wider, which takes in an object's soft edge."""
    wider = mask.copy()
    wider[1:] |= mask[:-1]
    wider[:-1] |= mask[1:]
    wider[:, 1:] |= mask[:, :-1]
    wider[:, :-1] |= mask[:, 1:]
    return wider


def squared(pixels: np.ndarray, side: int, background: np.ndarray | None = None) -> np.ndarray:
    """A picture fitted into a square, which is filled up with the background or the colour of its first pixel."""
    height, width = (max(1, length * side // max(pixels.shape[:2])) for length in pixels.shape[:2])
    square = Image.new("RGB", (side, side), tuple((pixels[0, 0] if background is None else background).tolist()))
    fitted = Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR)
    square.paste(fitted, ((side - width) // 2, (side - height) // 2))
    return np.asarray(square)


def sheet(thumbnails: list[np.ndarray], across: int) -> np.ndarray:
    """Thumbnails of one size as one picture, in reading order."""
    tiles = np.stack(thumbnails + [np.zeros_like(thumbnails[0])] * (-len(thumbnails) % across))
    side = tiles.shape[1]
    return tiles.reshape(-1, across, side, side, 3).swapaxes(1, 2).reshape(-1, across * side, 3)
