"""What the page shows of rows and pixels, which are too many to list."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cso_ray.search.shards import Block, ColumnMoments
from cso_ray.search.statistics import label
from cso_ray.tasks.outcome import ClassMeans, Samples

_DRAWN, _DRAWN_CELLS = 5000, 1 << 21
_DRAWN_OF_A_RARE_CLASS = 20


def drawn_samples(
    coreset: Block,
    centres: np.ndarray,
    mass: np.ndarray,
    moments: ColumnMoments,
    names: list[str],
    scale: Any = 1,
    row_numbers: np.ndarray | None = None,
    classes_of: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]] | None = None,
) -> Samples:
    """The centres, which the files hold too, and for the map a draw by weight that holds some of every class."""
    samples, weights = coreset
    classes, confidence = classes_of(samples) if classes_of else label(samples, centres)
    size = min(_DRAWN, _DRAWN_CELLS // samples.shape[1])
    if len(samples) > size:
        least = min(_DRAWN_OF_A_RARE_CLASS, size / len(centres)) / np.bincount(classes)[classes]
        drawn = np.random.default_rng(0).random(len(samples)) < np.maximum(weights * (size / weights.sum()), least)
        samples, classes, confidence = samples[drawn], classes[drawn], confidence[drawn]
        row_numbers = None if row_numbers is None else row_numbers[drawn]
    means = ClassMeans(names, centres * scale, mass, np.sqrt(moments.scatter / moments.total) * scale)
    return Samples(
        classes, confidence, samples, dict(zip(names, (samples * scale).T, strict=True)), means, row_numbers=row_numbers
    )
