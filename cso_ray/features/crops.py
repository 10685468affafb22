"""Small squares cut around objects. Every hand-made feature starts from them, whatever the object's size."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image

from cso_ray.features.depth import type_white
from cso_ray.io.pictures import Picture
from cso_ray.kernels.compile import kernel
from cso_ray.segmentation.regions import rim

SIDE = 32
MARGIN = 2
THUMBNAIL = 64

_MOST_TAPS = 8


class Crops(NamedTuple):
    channels: np.ndarray  # (objects, channels, SIDE, SIDE), 1 being the white of the picture's type
    own: np.ndarray  # (objects, SIDE, SIDE): the share of each pixel that is this object


class Cutter:
    """Cuts crops from one picture. Ids must fit int32."""

    def __init__(self, picture: Picture, labels: np.ndarray) -> None:
        self.picture, pixels = picture, picture.opaque()
        self._white = type_white(pixels.dtype.name)
        self._pixels = _read_only(pixels, np.uint8 if pixels.dtype == np.uint8 else np.float32)
        self.labels = _read_only(labels, np.int32)

    @cached_property
    def display(self) -> np.ndarray:
        return self.picture.display()

    @staticmethod
    def steps(boxes: np.ndarray) -> np.ndarray:
        """How many of the picture's pixels one pixel of a crop spans, if its box (top, left, bottom, right) fits."""
        return (boxes[:, 2:] - boxes[:, :2]).max(axis=1) / (SIDE - 2 * MARGIN)

    def cut(self, ids: np.ndarray, boxes: np.ndarray, most_step: float = np.inf) -> Crops:
        """Fit each box into a crop, or only its middle if the step would pass `most_step`."""
        steps = np.minimum(self.steps(boxes), most_step)
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        centres[steps == most_step] //= 1  # between pixels, a window would blur the grain
        planes = np.zeros((len(ids), self._pixels.shape[2] + 1, SIDE, SIDE), np.float32)
        _resample(self._pixels, self.labels, ids.astype(np.int32), *_taps(centres, steps, self.labels.shape), planes)
        return Crops(planes[:, :-1] / np.float32(self._white), planes[:, -1])


@dataclass
class Objects:
    """A few objects of one picture: what each feature describes."""

    cutter: Cutter
    ids: np.ndarray
    boxes: np.ndarray

    @cached_property
    def crops(self) -> Crops:
        return self.cutter.cut(self.ids, self.boxes)

    @cached_property
    def areas(self) -> np.ndarray:
        """In pixels of the picture."""
        return self.crops.own.sum(axis=(1, 2)) * self.cutter.steps(self.boxes) ** 2


def inside(own: np.ndarray) -> np.ndarray:
    """The pixels of each crop that are most fully the object's; there is always one."""
    return own >= 0.9 * own.max(axis=(1, 2), keepdims=True)


def square_around(display: np.ndarray, box: np.ndarray) -> np.ndarray:
    """A square of the picture that holds the box with a little room, as far as the picture goes."""
    centre, half = (box[:2] + box[2:]) / 2, 0.55 * (box[2:] - box[:2]).max() + 1
    (top, left), (bottom, right) = np.maximum(centre - half, 0).astype(int), np.ceil(centre + half).astype(int)
    return display[top:bottom, left:right]


def thumbnail(rgb: np.ndarray) -> np.ndarray:
    if max(rgb.shape[:2]) <= THUMBNAIL:
        return rgb.copy()
    image = Image.fromarray(rgb)
    image.thumbnail((THUMBNAIL, THUMBNAIL), Image.Resampling.BOX)
    return np.asarray(image)


def rim_median(squares: np.ndarray) -> np.ndarray:
    """The median of each rim: the upper of the middle two, so that it is a value which occurs."""
    edge = np.sort(rim(squares))
    return edge[..., edge.shape[-1] // 2]


def ink_of(crops: Crops) -> np.ndarray:
    """How far each object stands out from the background around it, from 0 to 1, be it dark, light or coloured."""
    background = rim_median(crops.channels)
    contrast = np.sqrt(np.square(crops.channels - background[..., None, None]).sum(axis=1)) * crops.own
    peak = contrast.max(axis=(1, 2), keepdims=True)
    # A mask may mark something that does not show at all.
    return np.divide(contrast, peak, out=crops.own.copy(), where=peak > 0)


def _read_only(array: np.ndarray, dtype: type) -> np.ndarray:
    """numba compiles again for an array that differs only in being writeable."""
    view: np.ndarray = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def _taps(centres: np.ndarray, steps: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """How many pixels make one of a crop's along an axis; then, by object, axis, tap and place, which and how much.

    Each is averaged over a box at least one pixel wide: bilinear when enlarging, by area when reducing.
    Beyond the picture's edge its colours go on (the first weights), but no object does (the second).
    """
    widths = np.maximum(steps, 1)[:, None, None, None]
    strides = 1 + widths // _MOST_TAPS  # bounds the work for a huge object
    counts = np.ceil(widths / strides).astype(np.int32).ravel() + 1
    starts = centres[..., None, None] + (np.arange(SIDE) + 0.5 - SIDE / 2) * steps[:, None, None, None] - widths / 2
    places = np.floor(starts) + strides * np.arange(counts.max())[:, None]
    weights = np.maximum(np.minimum(places + 1, starts + widths) - np.maximum(places, starts), 0).astype(np.float32)
    weights /= weights.sum(axis=2, keepdims=True)
    inside = np.clip(places, 0, np.array(shape)[:, None, None] - 1)
    return counts, inside.astype(np.uint32), weights, weights * (inside == places)


@kernel
def _resample(
    pixels: np.ndarray,
    labels: np.ndarray,
    ids: np.ndarray,
    counts: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    own_weights: np.ndarray,
    planes: np.ndarray,
) -> None:
    channels = pixels.shape[2]
    for index in range(len(ids)):
        for row in range(SIDE):
            for down in range(counts[index]):
                r = places[index, 0, down, row]
                for across in range(counts[index]):
                    columns = places[index, 1, across]
                    tall, wide = weights[index, 0, down, row], weights[index, 1, across]
                    for channel in range(channels):
                        line = planes[index, channel, row]
                        for at in range(SIDE):
                            line[at] += tall * wide[at] * np.float32(pixels[r, columns[at], channel])
                    tall, wide = own_weights[index, 0, down, row], own_weights[index, 1, across]
                    line = planes[index, channels, row]
                    for at in range(SIDE):
                        line[at] += tall * wide[at] * np.float32(labels[r, columns[at]] == ids[index])
