"""What the page says of each class: its members from typical to doubtful, and what sets it apart."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from cso_ray.report.embed import Drawing, picture_uri
from cso_ray.report.words import distinct_numbers
from cso_ray.tasks.outcome import ClassMeans, Samples

TILE = 64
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


def tile_sheet(thumbnails: list[np.ndarray]) -> str:
    """Thumbnails as one picture, TILES_ACROSS to a line."""
    if not thumbnails:
        return ""
    sheet = Image.new("RGB", (TILE * TILES_ACROSS, TILE * -(-len(thumbnails) // TILES_ACROSS)))
    for index, pixels in enumerate(thumbnails):
        top, left = (TILE * place for place in divmod(index, TILES_ACROSS))
        height, width = (max(1, side * TILE // max(pixels.shape[:2])) for side in pixels.shape[:2])
        sheet.paste(tuple(pixels[0, 0].tolist()), (left, top, left + TILE, top + TILE))
        fitted = Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR)
        sheet.paste(fitted, (left + (TILE - width) // 2, top + (TILE - height) // 2))
    return picture_uri(Drawing(np.asarray(sheet)), sheet.width * sheet.height)


def distinctive_traits(samples: Samples, classes: list[int]) -> list[list[Trait]]:
    """For each class, the traits whose mean lies farthest from the mean of all other samples."""
    if not samples.traits or not len(samples.classes):
        return [[] for _ in classes]
    names, means, weights, deviations = samples.means or _class_means(samples, max(classes))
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
