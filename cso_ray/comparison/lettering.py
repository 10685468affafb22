"""Sheets of letters with known classes, for samples, tests and experiments."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

PAPER_TEXT = "ABCDBCDACDAB"

# These come with matplotlib, so a sheet is the same on every machine.
UPRIGHT_FONTS = ("DejaVuSans", "DejaVuSansMono", "DejaVuSerif", "STIXGeneral")
BOLD_FONTS = ("DejaVuSans-Bold", "DejaVuSansMono-Bold", "DejaVuSerif-Bold", "STIXGeneralBol")

_GLYPH = 128  # letters are drawn at this size, then scaled to their cells


class Variation(NamedTuple):
    """How far letters differ. Each number is the largest departure to either side."""

    fonts: tuple[str, ...] = UPRIGHT_FONTS
    size: float = 0.2  # as a share of the usual size
    slant: float = 0.15  # sideways shift per unit of height
    turn: float = 0  # degrees
    stretch: float = 0  # as a share of the usual width
    shift: float = 0.04  # as a share of the cell


class Sheet(NamedTuple):
    pixels: np.ndarray  # 8-bit grey, dark on white
    truth: dict[str, np.ndarray]  # row, col and class: a point on each letter's ink, in reading order


def draw_sheet(
    text: str = PAPER_TEXT, *, seed: int = 0, columns: int = 4, cell: int = 160, variation: Variation | None = None
) -> Sheet:
    """Set the letters in rows, one to a square cell of `cell` pixels."""
    random = np.random.default_rng(seed)
    pixels = np.full((-(-len(text) // columns) * cell, columns * cell), 255, np.uint8)
    points = np.empty((len(text), 2), int)
    for index, letter in enumerate(text):
        ink = _draw_letter(letter, cell, variation or Variation(), random)
        top, left = (cell * place for place in divmod(index, columns))
        pixels[top : top + cell, left : left + cell] -= ink
        inked = np.argwhere(ink > ink.max() // 2)
        points[index] = inked[((inked - inked.mean(0)) ** 2).sum(1).argmin()] + (top, left)
    return Sheet(pixels, {"row": points[:, 0], "col": points[:, 1], "class": np.array(list(text))})


def _draw_letter(letter: str, cell: int, variation: Variation, random: np.random.Generator) -> np.ndarray:
    side = min(2 * _GLYPH, 3 * cell)  # larger than the cell, so that edges are smooth once it is reduced
    glyph = _glyph(letter, variation.fonts[random.integers(len(variation.fonts))])
    size, slant, turn, stretch, across, down = random.uniform(-1, 1, 6) * (*variation[1:], variation.shift)
    cosine, sine = np.cos(np.radians(turn)), np.sin(np.radians(turn))
    scale = 0.55 * side / _GLYPH * (1 + size)
    forward = scale * np.array([[cosine, -sine], [sine, cosine]]) @ np.array([[1 + stretch, -slant], [0, 1]])
    backward = np.linalg.inv(forward)
    offset = _GLYPH - backward @ (side * (0.5 + np.array([across, down])))
    matrix = np.column_stack([backward, offset]).ravel().tolist()
    large = glyph.transform((side, side), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
    return np.asarray(large.resize((cell, cell), Image.Resampling.BOX))


@cache
def _glyph(letter: str, font_name: str) -> Image.Image:
    font = ImageFont.truetype(str(files("matplotlib") / f"mpl-data/fonts/ttf/{font_name}.ttf"), _GLYPH)
    left, top, right, bottom = font.getbbox(letter)
    glyph = Image.new("L", (2 * _GLYPH, 2 * _GLYPH))
    ImageDraw.Draw(glyph).text((_GLYPH - (left + right) / 2, _GLYPH - (top + bottom) / 2), letter, 255, font)
    return glyph
