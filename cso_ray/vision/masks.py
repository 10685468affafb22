"""From a mask to objects: which value is the background, what counts as one object, and which way up it lies."""

import numpy as np
from scipy import ndimage

from cso_ray.errors import InputError
from cso_ray.vision.blobs import Blobs
from cso_ray.vision.crops import rim
from cso_ray.vision.segmentation.order import reading_order

_NEIGHBOURS = np.ones((3, 3))
_SPANNING = 0.8  # the share of the picture that the box of a background covers
_MOST_OF_BORDER, _NEARLY_ALL_OF_BORDER = 0.65, 0.9
_MOST_CLASSES = 12
_PIECES_PER_CLASS = 3
_SCATTERED = 4  # a class spreads over this many times the extent of its largest piece; an object does not
_FIT_SIDE, _FIT_BLUR = 768, 1.5
_LEAST_FIT = 1.3


def objects_of(values: np.ndarray, name: str) -> tuple[np.ndarray, list[str]]:
    """A label image, and notes on how the mask was read. Ids on a background of 0 are kept."""
    low, high = values.min(), values.max()
    if low == high:
        return values, []
    if ((values == low) | (values == high)).all():
        background = _background_of_two(values, low, high, name)
        labels = _pieces([values != background])
        if background == 0 and labels.max() == 1:
            return values, []
        return labels, [
            f"The mask has two values: {background} is the background, and each other piece an object."
        ]
    notes = []
    if low > 0 and (background := _value_around(values)):
        values = np.where(values == background, 0, values)
        notes.append(f"The mask has no 0, so the value {background}, which surrounds the rest, is the background.")
    if (labels := _pieces_of_classes(values)) is not None:
        return labels, [*notes, "The mask's values are classes, not objects, so each piece of them is an object."]
    return values, notes


def fits_better(stored: np.ndarray, upright: np.ndarray, pixels: np.ndarray, name: str) -> bool:
    """Whether a mask follows the picture's edges better once it is turned as the picture was (`stored`)."""
    step = -(-max(pixels.shape[:2]) // _FIT_SIDE)
    blur = _FIT_BLUR, _FIT_BLUR, 0
    smooth = ndimage.gaussian_filter(pixels[::step, ::step].astype(np.float32), blur)
    edges = np.hypot(*np.gradient(smooth, axis=(0, 1))).sum(axis=2)

    def fit(values: np.ndarray) -> float:
        small = values[::step, ::step]
        outline = ndimage.grey_dilation(small, 2) != ndimage.grey_erosion(small, 2)
        return float(edges[outline].mean() / (edges.mean() or 1)) if outline.any() else np.inf

    turned, as_saved = fit(stored), fit(upright)
    if max(turned, as_saved) < _LEAST_FIT:
        raise InputError(
            f"The picture is stored turned, and the outlines of {name} fit it neither as it is stored nor upright."
        )
    return turned > as_saved


def _background_of_two(values: np.ndarray, low: int, high: int, name: str) -> int:
    """The value that reaches across the picture in one piece. If both or neither do, the one on the border."""
    of_low, of_high = (Blobs(ndimage.label(values == value)[0]) for value in (low, high))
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


def _spans(pieces: Blobs) -> bool:
    boxes = (pieces.bottom - pieces.top) * (pieces.right - pieces.left)
    return bool(boxes.max() >= _SPANNING * pieces.labels.size)


def _value_around(values: np.ndarray) -> int:
    """The value on most of the border, or 0 where objects fill the picture."""
    found, counts = np.unique(rim(values), return_counts=True)
    return int(found[counts.argmax()]) if counts.max() > counts.sum() / 2 else 0


def _pieces_of_classes(values: np.ndarray) -> np.ndarray | None:
    """Each piece as an object, if the few values each mark many pieces that lie far apart."""
    marked = Blobs(values)
    if not 0 < len(marked) <= _MOST_CLASSES:
        return None
    labels = _pieces([values == value for value in marked.ids])
    pieces = Blobs(labels)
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
    pieces = Blobs(labels)
    return pieces.painted(reading_order(pieces))
