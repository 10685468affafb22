"""From a mask to objects: which value is the background, what counts as one object, and which way up it lies."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cso_ray.errors import InputError
from cso_ray.io.masks import Mask
from cso_ray.io.page import upright
from cso_ray.segmentation.postprocess import postprocess, reading_order, region_window
from cso_ray.segmentation.regions import Regions, rim
from cso_ray.segmentation.segmenter import Segmentation
from cso_ray.settings.segmentation import SegmentationSettings

_NEIGHBOURS = np.ones((3, 3))
_SPANNING = 0.8  # the share of the picture that the box of a background covers
_MOST_OF_BORDER, _NEARLY_ALL_OF_BORDER = 0.65, 0.9
_MOST_CLASSES = 12
_PIECES_PER_CLASS = 3
_SCATTERED = 4  # a class spreads over this many times the extent of its largest piece; an object does not
_FIT_SIDE, _FIT_BLUR = 768, 1.5
_LEAST_FIT = 1.3


@dataclass(frozen=True)
class MaskSegmenter:
    """Takes the objects of a mask, with their ids."""

    settings: SegmentationSettings
    mask: Mask
    picture_name: str
    orientation: int = 1  # the one that was undone in the picture

    def __call__(self, pixels: np.ndarray) -> Segmentation:
        values, notes = self._upright(pixels)
        values, reading = (values, []) if self.mask.is_exact else _objects_of(values, self.mask.name)
        found = Segmentation(values[region_window(pixels.shape, self.settings)], {}, notes + reading)
        return postprocess(found, pixels.shape, self.settings, "keep")

    def _upright(self, pixels: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Some tools draw on a photograph as it is stored, and others on it upright."""
        (name, values, is_exact), shape = self.mask, pixels.shape[:2]
        turned = upright(values, self.orientation)
        may_be_stored = self.orientation != 1 and not is_exact and turned.shape == shape
        if may_be_stored and (values.shape != shape or _fits_better_turned(turned, values, pixels, name)):
            return turned, ["A mask drawn on a picture as it is stored was turned upright with it."]
        if values.shape != shape:
            sizes = values.shape[::-1], self.picture_name, shape[::-1]
            raise InputError("The mask is {0[0]} x {0[1]} pixels, but {1} is {2[0]} x {2[1]}.".format(*sizes))
        return values, ["A mask fitted its turned picture upright, and was used as it is."] * may_be_stored


def _objects_of(values: np.ndarray, name: str) -> tuple[np.ndarray, list[str]]:
    """A label image, and notes on how the mask was read. Ids on a background of 0 are kept."""
    low, high = values.min(), values.max()
    if low == high:
        return values, []
    if ((values == low) | (values == high)).all():
        background = _background_of_two(values, low, high, name)
        labels = _pieces([values != background])
        if background == 0 and labels.max() == 1:
            return values, []
        return labels, [f"The mask has two values: {background} is the background, and each other piece an object."]
    notes = []
    if low > 0 and (background := _value_around(values)):
        values = np.where(values == background, 0, values)
        notes.append(f"The mask has no 0, so the value {background}, which surrounds the rest, is the background.")
    if (pieces := _pieces_of_classes(values)) is not None:
        return pieces, [*notes, "The mask's values are classes, not objects, so each piece of them is an object."]
    return values, notes


def _fits_better_turned(stored: np.ndarray, saved: np.ndarray, pixels: np.ndarray, name: str) -> bool:
    """Whether a mask follows the picture's edges better once it is turned as the picture was (`stored`)."""
    step = -(-max(pixels.shape[:2]) // _FIT_SIDE)
    blur = _FIT_BLUR, _FIT_BLUR, 0
    smooth = ndimage.gaussian_filter(pixels[::step, ::step].astype(np.float32), blur)
    edges = np.hypot(*np.gradient(smooth, axis=(0, 1))).sum(axis=2)

    def fit(values: np.ndarray) -> float:
        small = values[::step, ::step]
        outline = ndimage.grey_dilation(small, 2) != ndimage.grey_erosion(small, 2)
        return float(edges[outline].mean() / (edges.mean() or 1)) if outline.any() else np.inf

    turned, as_saved = fit(stored), fit(saved)
    if max(turned, as_saved) < _LEAST_FIT:
        raise InputError(
            f"The picture is stored turned, and the outlines of {name} fit it neither as it is stored nor upright."
        )
    return turned > as_saved


def _background_of_two(values: np.ndarray, low: int, high: int, name: str) -> int:
    """The value that reaches across the picture in one piece. If both or neither do, the one on the border."""
    of_low, of_high = (Regions(ndimage.label(values == value)[0]) for value in (low, high))
    low_spans, high_spans = _spans(of_low), _spans(of_high)
    if low_spans and not high_spans:
        return low
    if high_spans and not low_spans and not (low == 0 and of_low.on_border.all()):
        return high
    share = (rim(values) == high).mean()
    if share >= (_NEARLY_ALL_OF_BORDER if low == 0 else _MOST_OF_BORDER):
        return high
    if low == 0 or share <= 1 - _MOST_OF_BORDER:
        return low
    raise InputError(f"In {name}, either {low} or {high} could be the background; save the background as 0.")


def _spans(pieces: Regions) -> bool:
    boxes = (pieces.bottom - pieces.top) * (pieces.right - pieces.left)
    return bool(np.max(boxes) >= _SPANNING * pieces.size)


def _value_around(values: np.ndarray) -> int:
    """The value on most of the border, or 0 where objects fill the picture."""
    found, counts = np.unique(rim(values), return_counts=True)
    return int(found[counts.argmax()]) if counts.max() > counts.sum() / 2 else 0


def _pieces_of_classes(values: np.ndarray) -> np.ndarray | None:
    """Each piece as an object, if the few values each mark many pieces that lie far apart."""
    marked = Regions(values)
    if not 0 < len(marked) <= _MOST_CLASSES:
        return None
    labels = _pieces([values == value for value in marked.ids])
    pieces = Regions(labels)
    largest = np.zeros(len(marked), int)
    np.maximum.at(largest, np.searchsorted(marked.ids, pieces.peak(values)), pieces.extent)
    are_classes = len(pieces) >= _PIECES_PER_CLASS * len(marked) and np.median(marked.extent / largest) >= _SCATTERED
    return labels if are_classes else None


def _pieces(layers: list[np.ndarray]) -> np.ndarray:
    """The connected pieces of all layers, numbered in reading order."""
    labels, count = ndimage.label(layers[0], _NEIGHBOURS)
    for layer in layers[1:]:
        own, more = ndimage.label(layer, _NEIGHBOURS)
        labels[layer] = own[layer] + count
        count += more
    pieces = Regions(labels)
    return pieces.to_image(reading_order(pieces))
