"""The paper's result picture: each object outlined, its number at its upper right and its class below."""

from math import ceil, sqrt
from typing import NamedTuple

import numpy as np
from PIL import Image

from cso_ray.report.colours import CLASS_COLOURS, ink_on
from cso_ray.report.embed import Drawing
from cso_ray.report.text import SHADES, digit_counts, glyphs, stamp, write_numbers

USUAL_PIXELS = 2_500_000  # a larger picture is reduced towards this, as far as its objects stay legible
MOST_PIXELS = 85_000_000  # Pillow, and so many viewers, object to more
SMALLEST_SIDE = 400
SMALLEST_FONT = 11

# A canvas value is a grey of the picture, or a shade of a ramp: one ramp for numbers, then one per class colour.
_GREYS = 64
_NUMBER_RAMP = _GREYS
_CLASS_RAMPS = _GREYS + SHADES


class Annotation(NamedTuple):
    marked: Drawing
    plain: Drawing  # the picture, reduced as the marked one was


def annotate(display: np.ndarray, labels: np.ndarray, objects: dict[str, np.ndarray]) -> Annotation:
    """Mark up an 8-bit RGB picture. `objects` has the columns object (rising), class, top, left, bottom and right."""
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
        ramps = (_CLASS_RAMPS + SHADES * ((objects["class"] - 1) % len(CLASS_COLOURS))).astype(np.uint8)
        thickness = max(1, font // 6)
        _outline(canvas, labels[::step, ::step], objects["object"], ramps, zoom, thickness)
        _caption(canvas, objects, ramps, zoom / step, font, thickness)

    palette = _palette(dark_background=bool(np.median(picture[::8, ::8]) < 128))
    if grey:
        return Annotation(Drawing(canvas, palette), Drawing(picture))
    pixels, marks = np.array(_enlarge(picture, zoom), order="C"), np.flatnonzero(canvas > 0)
    pixels.reshape(-1, 3)[marks] = palette[canvas.ravel()[marks]]
    return Annotation(Drawing(pixels), Drawing(picture))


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
        rows, cols = np.divmod(np.flatnonzero(before != after), max(before.shape[1], 1))
        first, second = before[rows, cols], after[rows, cols]
        overhang = thickness // 2  # closes the corners
        shape = (thickness, zoom + 2 * overhang) if down else (zoom + 2 * overhang, thickness)
        for here, there, offset in ((first, second, -thickness), (second, first, 0)):
            drawn = np.flatnonzero(there)
            owners = np.where(here[drawn] > 0, here[drawn], there[drawn])
            tops = (rows[drawn] + down) * zoom + (offset if down else -overhang)
            lefts = (cols[drawn] + across) * zoom + (offset if across else -overhang)
            stamp(canvas, tops, lefts, shape, ramps[np.searchsorted(ids, owners)][:, None, None])


def _caption(
    canvas: np.ndarray, objects: dict[str, np.ndarray], ramps: np.ndarray, scale: float, font: int, gap: int
) -> None:
    """Write the numbers and classes. Where objects are too crowded for both, numbers give way first."""
    top, left, bottom, right = ((objects[edge] * scale).astype(int) for edge in ("top", "left", "bottom", "right"))
    _, height, width = glyphs(font).shape
    room = sqrt(canvas.size / len(ramps)) / width  # the distance between objects, in digits
    numbers, classes = objects["object"].astype(np.int64), objects["class"].astype(np.int64)
    number_lengths, class_lengths = digit_counts(numbers), digit_counts(classes)
    if room > number_lengths.max() + 2:
        plain = np.full(len(ramps), _NUMBER_RAMP, np.uint8)
        write_numbers(canvas, numbers, plain, top - height * 2 // 3 - gap, right + gap + 1, font)
    if room > class_lengths.max() + 2:
        write_numbers(canvas, classes, ramps, bottom + 2 * gap, (left + right - width * class_lengths) // 2, font)


def _palette(dark_background: bool) -> np.ndarray:
    backgrounds = np.vstack([np.full(3, 0 if dark_background else 255), CLASS_COLOURS]).astype(float)
    ramps = np.linspace(backgrounds, ink_on(backgrounds), SHADES, axis=1).reshape(-1, 3)
    return np.vstack([np.linspace((0, 0, 0), (255, 255, 255), _GREYS), ramps]).round().astype(np.uint8)
