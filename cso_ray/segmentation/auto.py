"""Choosing between the threshold and SAM for a whole run, without loading a network."""

from collections.abc import Iterable
from statistics import median_high, mode
from typing import Literal, NamedTuple

import numpy as np

from cso_ray.segmentation.segmenter import Quality

SAMPLE = 5  # pictures


class Choice(NamedTuple):
    segmenter: Literal["threshold", "sam"]
    reason: str


def sample_positions(count: int, most: int = SAMPLE) -> list[int]:
    """Which of a run's pictures to judge by: a few, evenly spread."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def choose_segmenter(qualities: Iterable[Quality]) -> Choice:
    """Choose by the median picture, given what the threshold says of each. Blank ones have no vote."""
    votes = [(0 if writing else value, cause) for value, cause, writing in qualities if value is not None]
    if not votes:
        return Choice("threshold", "The threshold was chosen, because the pictures tried look blank.")
    if median_high(value for value, _ in votes) <= 0:
        return Choice(
            "threshold",
            "The threshold was chosen, because the pictures show writing, or objects on a plain background.",
        )
    cause = mode(cause for value, cause in votes if value > 0)
    return Choice("sam", f"SAM was chosen, because under a threshold {cause}.")
