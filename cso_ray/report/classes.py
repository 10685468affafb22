"""What the page says of each class: its members from typical to doubtful, and what sets it apart."""

from typing import NamedTuple

import numpy as np

from cso_ray.report.words import distinct_numbers
from cso_ray.tasks.outcome import ClassMeans, Samples

TILES_ACROSS = 24
_MOST_TILES = 720
_MOST_TRAITS = 3
_SMALLEST_GAP = 0.75  # between a class's mean and the others', in standard deviations of all samples


class Trait(NamedTuple):
    name: str
    higher: bool
    own: str  # the class's mean
    others: str


def contact_rows(samples: Samples, classes: list[int]) -> list[np.ndarray]:
    """Each class's members by falling confidence. A large class gets evenly spaced ones, then its most doubtful."""
    room = min(TILES_ACROSS, _MOST_TILES // max(len(classes), 1))
    doubtful = room // 3
    chosen = []
    for class_number in classes:
        rows = np.flatnonzero(samples.classes == class_number)
        rows = rows[np.argsort(-samples.confidence[rows], kind="stable")]
        if len(rows) > room:
            rest = len(rows) - doubtful
            rows = np.concatenate([rows[np.linspace(0, rest, room - doubtful, False, dtype=int)], rows[rest:]])
        chosen.append(rows)
    return chosen


def distinctive_traits(samples: Samples, classes: list[int]) -> list[list[Trait]]:
    """For each class, the traits whose mean lies farthest from the mean of all other samples."""
    if not samples.traits or not classes or not len(samples.classes):
        return [[] for _ in classes]
    names, means, weights, deviations = samples.means or _class_means(samples, max(*classes, samples.classes.max()))
    at = np.array(classes) - 1
    with np.errstate(all="ignore"):  # an empty class, or a constant trait, gives no gap
        sums = means * weights[:, None]
        own, others = means[at], (sums.sum(axis=0) - sums[at]) / (weights.sum() - weights[at, None])
        gaps = abs(own - others) / deviations
    gaps[~np.isfinite(gaps) | (weights[at, None] == 0) | np.isclose(own, others, 1e-12, 0)] = 0
    return [
        [
            Trait(names[t], own[c, t] > others[c, t], *distinct_numbers(own[c, t], others[c, t]))
            for t in np.argsort(-gaps[c], kind="stable")[:_MOST_TRAITS]
            if gaps[c, t] >= _SMALLEST_GAP
        ]
        for c in range(len(classes))
    ]


def _class_means(samples: Samples, k: int) -> ClassMeans:
    members = np.bincount(samples.classes, minlength=k + 1)[1:]
    sums = np.column_stack([np.bincount(samples.classes, values, k + 1)[1:] for values in samples.traits.values()])
    deviations = np.array([np.std(values, dtype=float) for values in samples.traits.values()])
    return ClassMeans(list(samples.traits), sums / np.maximum(members, 1)[:, None], members, deviations)
