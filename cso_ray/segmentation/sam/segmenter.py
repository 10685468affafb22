"""SAM as a segmenter, for pictures of any type and with any channels."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from hashlib import sha256

import numpy as np
from PIL import Image

from cso_ray.io.labels import Label
from cso_ray.io.pictures import Picture
from cso_ray.io.storage import as_input_error
from cso_ray.segmentation.postprocess import postprocess, region_window
from cso_ray.segmentation.regions import box_overlaps
from cso_ray.segmentation.sam.cues import WEIGHTS, measure
from cso_ray.segmentation.sam.examples import Example
from cso_ray.segmentation.sam.masks import largest_part
from cso_ray.segmentation.sam.prompting import View
from cso_ray.segmentation.sam.proposals import BOX_FIT, Proposals, propose, stretch
from cso_ray.segmentation.sam.prototypes import Prototypes, choose
from cso_ray.segmentation.sam.selection import select
from cso_ray.segmentation.segmenter import Box, Outline, Segmentation
from cso_ray.settings.segmentation import SegmentationSettings

SAMPLE = 12  # the pictures from which a run's prototypes are chosen

_CLIPPED_SHARE = 1e-4  # of a deep picture's values, so that a hot pixel does not make all else black
_DOUBT = "Many of its outlines were close calls."
_last_view: dict[bytes, View] = {}


@dataclass(frozen=True)
class SamSegmenter:
    """Keeps those of SAM's proposals that resemble the run's prototypes."""

    settings: SegmentationSettings
    prototypes: dict[str, np.ndarray]  # the fields of `Prototypes`, as a model stores them
    examples: Sequence[Label] = ()
    proposals: Proposals | None = None  # if they were made already
    threads: int = 1

    def __call__(self, pixels: np.ndarray) -> Segmentation:
        rgb, examples = _as_seen(pixels, self.settings, self.examples)
        with as_input_error("The model is damaged"):
            prototypes = Prototypes(**self.prototypes)
        proposals = self.proposals or propose(rgb, examples, taught=prototypes.is_taught, threads=self.threads)
        chosen = select(proposals, prototypes, rgb, examples)
        dropped = {"unlike the objects": chosen.dropped} if len(chosen.dropped) else {}
        found = Segmentation(chosen.labels, dropped, [], _DOUBT * chosen.doubtful)
        return postprocess(found, pixels.shape, self.settings)


def propose_in(
    pixels: np.ndarray, settings: SegmentationSettings, examples: Sequence[Label], taught: bool, threads: int
) -> tuple[Proposals, list[Example]]:
    rgb, placed = _as_seen(pixels, settings, examples)
    return propose(rgb, placed, taught=taught, threads=threads), placed


def fit_prototypes(pictures: Sequence[tuple[Proposals, list[Example]]]) -> dict[str, np.ndarray]:
    return asdict(choose([proposals for proposals, _ in pictures], [examples for _, examples in pictures]))


def outline(pixels: np.ndarray, row: int, col: int, box: Box | None = None) -> Outline | None:
    """The one object at a point or in a box. The last picture stays encoded, for the next label in it."""
    key = sha256(pixels.tobytes()).digest()
    if not (view := _last_view.get(key)):
        view = View(stretch(Image.fromarray(_rgb(pixels))), np.array([0.0, 0, 1, 1]), 1)
        _last_view.clear()
        _last_view[key] = view
    place = Example("object", row, col, box).place(pixels.shape)
    if not (found := [one for one in view.outline(place) if box or one.mask.contains(place[:2])]):
        return None
    merits = measure(view, found)[0] @ np.array(WEIGHTS)
    if box:
        merits += BOX_FIT * box_overlaps(np.array([one.box for one in found]) / np.tile(view.rgb.shape[:2], 2), place)
    window, logits = found[merits.argmax()].mask.draw(pixels.shape)
    return (window, largest_part(logits > 0)) if (logits > 0).any() else None


def _as_seen(
    pixels: np.ndarray, settings: SegmentationSettings, labels: Sequence[Label]
) -> tuple[np.ndarray, list[Example]]:
    """The region as 8-bit RGB, and the examples that lie in it."""
    rows, cols = region_window(pixels.shape, settings)
    rgb, examples = _rgb(pixels[rows, cols]), []
    for label in labels:
        row, col = label.row - rows.start, label.col - cols.start
        if 0 <= row < rgb.shape[0] and 0 <= col < rgb.shape[1]:
            box = label.box and tuple(np.subtract(label.box, (rows.start, cols.start) * 2).tolist())
            examples.append(Example("object" if label.is_object else "ignore", row, col, box))
    return rgb, examples


def _rgb(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype != np.uint8:
        low, high = np.quantile(pixels[::2, ::2], [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE], axis=(0, 1), method="nearest")
        pixels = pixels.clip(low, high) if (high > low).all() else pixels
    return Picture("", "", pixels).display()
