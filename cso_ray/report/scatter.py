"""The 2-D map: samples on the plane along which their features vary most."""

import numpy as np
from markupsafe import Markup

from cso_ray.report.colours import css
from cso_ray.search.pca import principal_axes

WIDTH, HEIGHT, MARGIN = 440, 330, 22
MOST_DOTS = 3000
_DOTS_OF_A_RARE_CLASS = 20
_MOST_NAMED = 30  # classes whose number is written on the map


def map_rows(classes: np.ndarray) -> np.ndarray:
    """A draw of the samples, with some of each class however rare."""
    if len(classes) <= MOST_DOTS:
        return np.arange(len(classes))
    sizes = np.bincount(classes)
    least = np.clip(MOST_DOTS // (2 * np.count_nonzero(sizes)), 1, _DOTS_OF_A_RARE_CLASS)
    drawn = np.random.default_rng(0).random(len(classes)) < np.maximum(MOST_DOTS / len(classes), least / sizes[classes])
    return np.union1d(np.unique(classes, return_index=True)[1], np.flatnonzero(drawn))


def map_places(features: np.ndarray) -> np.ndarray:
    """Each sample's x and y on the map, both to one scale."""
    points = features.astype(float) - features[0]
    points /= abs(points).max(initial=0) or 1
    points -= points.mean(0)
    random = np.random.default_rng(0)
    if points.shape[1] < 2:  # one feature: spread the dots, so that their density shows
        points = np.column_stack([points.sum(1), random.uniform(0, np.ptp(points.sum(1)) / 4, len(points))])
    elif points.shape[1] > 2:
        points = points @ principal_axes(points, guess=random.normal(size=(points.shape[1], 6)))[1][:, :2]
    size = np.array([WIDTH, HEIGHT])
    scale = (np.ptp(points, axis=0) / (size - 2 * MARGIN)).max() or 1
    return size / 2 + (points - (points.min(0) + points.max(0)) / 2) / scale * (1, -1)


def map_marks(places: np.ndarray, classes: np.ndarray, colours: np.ndarray) -> Markup:
    """The SVG of the dots and class numbers. `colours` begins with that of class 0."""
    present = np.unique(classes).tolist()
    width = np.interp(len(places), (30, 300, 2000), (11, 6, 3.5))
    lift = -10 if len(places) < 20 * len(present) else 4.5  # a number must not hide most of a small class
    dots, names = [], []
    for number in present:
        own = places[classes == number]
        path = "".join(f"M{x:.1f} {y:.1f}h0" for x, y in own.tolist())
        dots.append(f'<path class="dots" d="{path}" stroke="{css(colours[number])}" style="stroke-width:{width}"/>')
        if len(present) <= _MOST_NAMED:
            x, y = np.median(own, axis=0)
            names.append(f'<text x="{x:.1f}" y="{y + lift:.1f}" text-anchor="middle">{number}</text>')
    return Markup("".join(dots + names))
