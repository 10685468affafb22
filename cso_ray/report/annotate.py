"""The paper's result picture: each object outlined, its number at its upper right and its class below."""

from collections.abc import Sequence
from itertools import product
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np
from PIL import Image

from cso_ray.report.colours import CLASS_COLOURS, UNKNOWN, ink_on
from cso_ray.report.text import SHADES, digit_counts, glyphs, stamp, typeset, write_numbers

USUAL_PIXELS = 2_500_000  # a larger picture is reduced towards this, as far as its objects stay legible
MOST_PIXELS = 85_000_000  # Pillow, and so many viewers, object to more
SMALLEST_SIDE = 400
SMALLEST_FONT = 11

# A canvas value is a grey of the picture, or a shade of a ramp: one for numbers, one for class 0, then one per colour.
_GREYS = 64
_NUMBER_RAMP = _GREYS
_UNKNOWN_RAMP = _GREYS + SHADES
_CLASS_RAMPS = _GREYS + 2 * SHADES
_LONGEST_NAME = 40
_EDGES = 2**16  # of pixels, drawn at a time, since each takes some 70 bytes meanwhile


class Drawing(NamedTuple):
    pixels: np.ndarray  # 8-bit RGB or RGBA, or indices into the palette
    palette: np.ndarray | None = None

    def rgb(self) -> np.ndarray:
        return self.pixels if self.palette is None else self.palette.take(self.pixels, axis=0)


class Annotation(NamedTuple):
    marked: Drawing
    plain: np.ndarray  # the picture in grey or RGB, reduced as the marked one was


def annotate(
    display: np.ndarray, labels: np.ndarray, objects: dict[str, np.ndarray], names: Sequence[str] = ()
) -> Annotation:
    """Mark up an 8-bit RGB picture. `objects` has the columns object (rising), class, top, left, bottom and right.

    `names` are by class number, from 0. If any class has one, a legend is added below the picture.
    """
    sizes = np.maximum(objects["bottom"] - objects["top"], objects["right"] - objects["left"])
    usual_size = float(np.median(sizes)) if len(sizes) else max(labels.shape)
    step, zoom = _scale(labels.shape, usual_size, len(sizes))
    picture = np.asarray(Image.fromarray(display).reduce(step)) if step > 1 else display

    # A grey picture and its marks fit one palette, so the PNG has one byte a pixel to compress, not three.
    grey = all((part[..., 0] == part[..., channel]).all() for part in (picture[::16], picture) for channel in (1, 2))
    canvas = _enlarge(picture[..., 0] // (256 // _GREYS) if grey else np.zeros(picture.shape[:2], np.uint8), zoom)
    if len(sizes):
        size, side = usual_size * zoom / step, max(canvas.shape)
        font = round(np.clip(size / 3.5, SMALLEST_FONT, max(18, side / 50)))
        ramps, thickness = _ramps(objects["class"]), max(1, font // 6)
        _outline(canvas, labels[::step, ::step], objects["object"], ramps, zoom, thickness)
        _caption(canvas, labels, objects, ramps, zoom / step, font, thickness)

    palette = _palette(dark_background=bool(np.median(picture[::8, ::8]) < 128))
    legend = _legend(names, objects["class"], canvas.shape[1])
    if grey:
        return Annotation(Drawing(_above(canvas, legend), palette), picture[..., 0])
    pixels, marks = np.array(_enlarge(picture, zoom), order="C"), np.flatnonzero(canvas > 0)
    pixels.reshape(-1, 3)[marks] = palette[canvas.ravel()[marks]]
    return Annotation(Drawing(_above(pixels, palette[legend])), picture)


def _above(upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    return np.concatenate([upper, lower]) if len(lower) else upper


def _ramps(classes: np.ndarray) -> np.ndarray:
    ramps = _CLASS_RAMPS + SHADES * ((classes - 1) % len(CLASS_COLOURS))
    return np.where(classes > 0, ramps, _UNKNOWN_RAMP).astype(np.uint8)


def _legend(names: Sequence[str], classes: np.ndarray, width: int) -> np.ndarray:
    """A strip of canvas with the number and name of each class in the picture, or no rows if none has a name."""
    present = np.unique(classes)
    if not names or not any(names[number] for number in present):
        return np.empty((0, width), np.uint8)
    size = max(SMALLEST_FONT + 2, width // 70)
    gap, keys = size // 2, [typeset(f"{number}  {names[number][:_LONGEST_NAME]}".strip(), size) for number in present]
    pitch, height = max(key.shape[1] for key in keys) + gap, keys[0].shape[0] + gap
    across = max(1, (width - gap) // pitch)
    strip = np.full((gap + height * ceil(len(keys) / across), max(width, gap + pitch)), _NUMBER_RAMP, np.uint8)
    for index, (key, ramp) in enumerate(zip(keys, _ramps(present), strict=True)):
        top, left = gap + index // across * height, gap + index % across * pitch
        strip[top : top + key.shape[0], left : left + key.shape[1]] = key + ramp
    return strip[:, :width]


def _scale(shape: tuple[int, ...], usual_size: float, count: int) -> tuple[int, int]:
    """The whole factors by which to reduce and to enlarge; at least one of them is 1."""
    area = shape[0] * shape[1]
    to_show = max(32 / usual_size, SMALLEST_SIDE / max(shape))
    pitch, most_zoom = sqrt(area / max(count, 1)), int(sqrt(MOST_PIXELS / area))
    to_caption = (24 + 6 * len(str(count))) / pitch  # room for each object's number and class
    if ceil(to_caption) > most_zoom:
        to_caption = 24 / pitch  # for its class alone
    # Enlarge past USUAL_PIXELS only to make room for captions.
    zoom = min(max(min(ceil(to_show), int(sqrt(USUAL_PIXELS / area))), ceil(to_caption)), most_zoom)
    if zoom > 1:
        return 1, zoom
    wanted = min(round(sqrt(area / USUAL_PIXELS)), int(1 / max(to_show, to_caption)))
    return max(wanted, ceil(sqrt(area / MOST_PIXELS))), 1


def _enlarge(pixels: np.ndarray, zoom: int) -> np.ndarray:
    return pixels.repeat(zoom, 1).repeat(zoom, 0) if zoom > 1 else pixels


def _outline(
    canvas: np.ndarray, labels: np.ndarray, ids: np.ndarray, ramps: np.ndarray, zoom: int, thickness: int
) -> None:
    """Draw just outside each object, so that thin strokes stay visible, and just inside where two touch."""
    for down, across in ((1, 0), (0, 1)):
        before, after = labels[: labels.shape[0] - down, : labels.shape[1] - across], labels[down:, across:]
        edges = np.flatnonzero(before != after)
        blocks = np.array_split(edges, 1 + len(edges) // _EDGES)
        overhang = thickness // 2  # closes the corners
        shape = (thickness, zoom + 2 * overhang) if down else (zoom + 2 * overhang, thickness)
        for (near, far, offset), block in product(((before, after, -thickness), (after, before, 0)), blocks):
            rows, cols = np.divmod(block, max(before.shape[1], 1))
            here, there = near[rows, cols], far[rows, cols]
            drawn = np.flatnonzero(there)
            owners = np.where(here[drawn] > 0, here[drawn], there[drawn])
            tops = (rows[drawn] + down) * zoom + (offset if down else -overhang)
            lefts = (cols[drawn] + across) * zoom + (offset if across else -overhang)
            stamp(canvas, tops, lefts, shape, ramps[np.searchsorted(ids, owners)][:, None, None])


def _caption(
    canvas: np.ndarray,
    labels: np.ndarray,
    objects: dict[str, np.ndarray],
    ramps: np.ndarray,
    scale: float,
    font: int,
    gap: int,
) -> None:
    """Write classes, and then numbers, where they cover no other object or caption."""
    top, left, bottom, right = ((objects[edge] * scale).astype(int) for edge in ("top", "left", "bottom", "right"))
    _, height, width = glyphs(font).shape
    room = sqrt(canvas.size / len(ramps)) / width  # the distance between objects, in digits
    numbers, classes = objects["object"].astype(np.int64), objects["class"].astype(np.int64)
    cell = height // 3
    owners = np.zeros(np.array(canvas.shape) // cell + 1, np.int32)  # on a coarse grid, whose caption lies there
    for values, colours, tops, lefts in (
        (classes, ramps, bottom + 2 * gap, (left + right - width * digit_counts(classes)) // 2),
        (numbers, np.full_like(ramps, _NUMBER_RAMP), top - height * 2 // 3 - gap, right + gap + 1),
    ):
        lengths = digit_counts(values)
        if room <= lengths.max() + 2:
            continue
        rows = _points_along(tops, np.full_like(tops, height), cell, canvas.shape[0])[:, :, None]
        cols = _points_along(lefts, width * lengths, cell, canvas.shape[1])[:, None, :]
        free = _only_own(labels[(rows / scale).astype(int), (cols / scale).astype(int)], numbers)
        free &= _only_own(owners[rows // cell, cols // cell], numbers)
        # Of captions that claim the same cell, the last keeps it.
        owners[rows[free] // cell, cols[free] // cell] = numbers[free, None, None]
        free &= _only_own(owners[rows // cell, cols // cell], numbers)
        write_numbers(canvas, values[free], colours[free], tops[free], lefts[free], font)


def _points_along(starts: np.ndarray, lengths: np.ndarray, step: int, end: int) -> np.ndarray:
    """For each stretch, points at most `step` apart. One that overhangs is moved inside, as `stamp` moves it."""
    offsets = np.minimum(np.arange(0, lengths.max() + step, step), lengths[:, None] - 1)
    return np.minimum(np.minimum(starts, end - lengths).clip(0)[:, None] + offsets, end - 1)


def _only_own(found: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    return ((found == 0) | (found == numbers[:, None, None])).all(axis=(1, 2))


def _palette(dark_background: bool) -> np.ndarray:
    backgrounds = np.vstack([np.full(3, 0 if dark_background else 255), UNKNOWN, CLASS_COLOURS]).astype(float)
    ramps = np.linspace(backgrounds, ink_on(backgrounds), SHADES, axis=1).reshape(-1, 3)
    return np.vstack([np.linspace((0, 0, 0), (255, 255, 255), _GREYS), ramps]).round().astype(np.uint8)
