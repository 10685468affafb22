"""What every segmenter takes and returns."""

from typing import NamedTuple, Protocol

import numpy as np

from cso_ray.segmentation.regions import Regions

Box = tuple[int, int, int, int]  # top, left, bottom and right; the last two lie just outside
Outline = tuple[tuple[slice, slice], np.ndarray]  # of one object: a part of the picture, and its pixels there


class Quality(NamedTuple):
    """How well a threshold suits a picture."""

    difficulty: float | None  # the log odds that a network would do better; None for a blank picture
    cause: str = ""  # what adds most to it
    writing: bool = False  # SAM cannot cut writing into letters, however hard the page


class Segmentation(NamedTuple):
    labels: np.ndarray  # of the picture's height and width; 0 is background
    dropped: dict[str, np.ndarray]  # by reason, an (n, 4) array of boxes: top, left, bottom, right
    notes: list[str]
    doubt: str = ""  # why the outlines may be wrong, as a sentence
    quality: Quality | None = None  # the threshold's own judgement, by which `auto` chooses


class Segmenter(Protocol):
    def __call__(self, pixels: np.ndarray) -> Segmentation:
        """Find the objects in a picture of shape (height, width, channels)."""


class Candidates:
    """The regions that may still be objects, and the boxes of those that were dropped."""

    def __init__(self, regions: Regions, dropped: dict[str, np.ndarray] | None = None) -> None:
        self.regions, self.dropped = regions, dict(dropped or {})

    def record(self, boxes: np.ndarray, reason: str) -> None:
        """Word the reason so that it can follow a count: "3 too small"."""
        if len(boxes):
            self.dropped[reason] = np.vstack([self.dropped.get(reason, boxes[:0]), boxes])

    def drop(self, which: np.ndarray, reason: str) -> None:
        self.record(self.regions.boxes[which], reason)
        self.regions = self.regions.subset(~which)
