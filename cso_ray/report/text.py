"""Text on a picture: a few names, and many small numbers at once, from glyphs that are drawn once."""

from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageDraw, ImageFont

SHADES = 8  # a glyph's pixels run from 0, the background, to SHADES - 1, the ink


@lru_cache(16)
def glyphs(size: int) -> np.ndarray:
    """The digits 0 to 9 at a font size, as equal tiles of shades."""
    font = ImageFont.load_default(size)
    _, top, width, bottom = (int(edge) for edge in font.getbbox("0"))
    margin = 1 + size // 12
    tiles = np.empty((10, bottom - top + 2 * margin, width), np.uint8)
    for digit in range(10):
        tile = Image.new("L", (width, tiles.shape[1]))
        ImageDraw.Draw(tile).text((0, margin - top), str(digit), 255, font)
        tiles[digit] = np.asarray(tile) // (256 // SHADES)
    return tiles


@lru_cache(256)
def typeset(text: str, size: int) -> np.ndarray:
    """A line of text with a margin, as a tile of shades."""
    # Pillow's own font has few letters beyond English. matplotlib's has Greek and Cyrillic too, and needs no import.
    matplotlib = find_spec("matplotlib")
    assert matplotlib and matplotlib.origin
    font = ImageFont.truetype(Path(matplotlib.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
    line = " ".join(text.splitlines())
    tile = Image.new("L", (round(font.getlength(line)) + size, size * 8 // 5))
    ImageDraw.Draw(tile).text((size // 2, tile.height // 2), line, 255, font, anchor="lm")
    return np.asarray(tile) // (256 // SHADES)


def stamp(canvas: np.ndarray, tops: np.ndarray, lefts: np.ndarray, shape: tuple[int, ...], tiles: np.ndarray) -> None:
    """Put a block of one shape at each place; a block that would overhang the canvas moves inside."""
    if shape[0] <= canvas.shape[0] and shape[1] <= canvas.shape[1]:
        places = sliding_window_view(canvas, shape, writeable=True)
        places[tops.clip(0, places.shape[0] - 1), lefts.clip(0, places.shape[1] - 1)] = tiles


def write_numbers(
    canvas: np.ndarray, numbers: np.ndarray, ramps: np.ndarray, tops: np.ndarray, lefts: np.ndarray, size: int
) -> None:
    """Write each number on a filled box. `ramps` holds the canvas value of each one's first shade."""
    digits = glyphs(size)
    _, height, width = digits.shape
    margin = 1 + size // 10
    lengths = digit_counts(numbers)
    for length in np.unique(lengths).tolist():
        chosen = lengths == length
        tiles = np.zeros((chosen.sum(), height, length * width + 2 * margin), np.uint8)
        for place in range(length):
            start = margin + place * width
            tiles[:, :, start : start + width] = digits[numbers[chosen] // 10 ** (length - 1 - place) % 10]
        tiles += ramps[chosen, None, None]
        stamp(canvas, tops[chosen], lefts[chosen] - margin, tiles.shape[1:], tiles)


def digit_counts(numbers: np.ndarray) -> np.ndarray:
    return np.searchsorted(10 ** np.arange(1, 19), numbers, "right") + 1
