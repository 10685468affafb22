"""Make a seeded input for benchmark_jobs.py.

    python scripts/benchmarks/draw_inputs.py sheet|photo|folder|rows|shapes|specks SIZE PATH

SIZE counts letters, pixels, pictures, rows, shapes or pixels.
"""

import sys
from math import isqrt
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFilter

from cso_ray.comparison.lettering import Variation, draw_sheet

SEED = 2718
LETTERS = "EGHKMPRSTW"
DARK, LIGHT = 40, 235
SHAPE_CELL, SHAPE_SIDES, SHAPES_ACROSS = 14, (6, 7, 8, 9), 500
SPECK_SHARE = 0.1  # of the pixels


def letters(count, cell, columns):
    kinds = LETTERS[: 4 if count < 100 else None]
    text = "".join(np.random.default_rng(SEED).permutation(np.resize(list(kinds), count)))
    return draw_sheet(text, seed=SEED, columns=columns, cell=cell, variation=Variation(turn=6, stretch=0.1)).pixels


def sheet(count, path):
    Image.fromarray(letters(count, 120 if count < 100 else 28, isqrt(count) + 1)).save(path)


def folder(count, path):
    path.mkdir()
    for index, cell in enumerate(np.split(letters(count, 32, 1), count)):
        Image.fromarray(cell).save(path / f"{index}.png")


def photo(pixels, path):
    """48 discs of 5 colours on an unevenly lit ground, with sensor noise."""
    random = np.random.default_rng(SEED)
    cell = isqrt(pixels // 48)
    light = np.linspace(0.8, 1, 8)[None, :, None] * np.linspace(1, 0.9, 6)[:, None, None] * (235, 228, 215)
    picture = Image.fromarray(light.astype(np.uint8)).resize((8 * cell, 6 * cell), Image.Resampling.BICUBIC)
    colours = np.array([(170, 40, 40), (40, 120, 60), (40, 70, 160), (190, 120, 20), (70, 50, 40)])
    for index in range(48):
        centre = (np.array(divmod(index, 6)) + random.uniform(0.4, 0.6, 2)) * cell
        colour = colours[index % 5] + random.integers(-12, 13, 3)
        ImageDraw.Draw(picture).circle(centre.tolist(), random.uniform(0.2, 0.3) * cell, tuple(colour.tolist()))
    values = np.array(picture.filter(ImageFilter.BoxBlur(cell / 150)))
    for line in values:
        line[:] = (line + random.normal(0, 5, line.shape)).clip(0, 255)
    Image.fromarray(values).save(path, quality=92)


def rows(count, path):
    """20 overlapping clusters in 8 columns."""
    random = np.random.default_rng(SEED)
    values = random.normal(0, 1.5, (20, 8))[random.integers(20, size=count)] + random.normal(size=(count, 8))
    pd.DataFrame(values.round(4), columns=[f"x{column}" for column in range(8)]).to_csv(path, index=False)


def shapes(count, path):
    """Whole rows of tiny discs, squares and triangles."""
    cells = []
    for side in SHAPE_SIDES:
        disc, square, triangle = own = [Image.new("L", (SHAPE_CELL, SHAPE_CELL), LIGHT) for _ in range(3)]
        near, far = 2, 2 + side
        ImageDraw.Draw(disc).ellipse((near, near, far, far), DARK)
        ImageDraw.Draw(square).rectangle((near, near, far, far), DARK)
        ImageDraw.Draw(triangle).polygon([(near, far), (far, far), (near + side // 2, near)], DARK)
        cells += own
    grid = np.random.default_rng(SEED).choice(np.array(cells), (count // SHAPES_ACROSS, SHAPES_ACROSS))
    Image.fromarray(grid.swapaxes(1, 2).reshape(-1, SHAPES_ACROSS * SHAPE_CELL)).save(path)


def specks(pixels, path):
    """Dark pixels at random, which make about one object for each 16 pixels of the picture."""
    is_dark = np.random.default_rng(SEED).random((isqrt(pixels),) * 2) < SPECK_SHARE
    Image.fromarray(np.where(is_dark, DARK, LIGHT).astype(np.uint8)).save(path)


if __name__ == "__main__":
    kinds = {kind.__name__: kind for kind in (sheet, photo, folder, rows, shapes, specks)}
    if len(sys.argv) != 4 or sys.argv[1] not in kinds:
        sys.exit(__doc__)
    kinds[sys.argv[1]](int(sys.argv[2]), Path(sys.argv[3]))
