"""Choosing k for points: the rows of a table, or the colours of a picture."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from cso_ray.model.error_curve import ErrorCurve
from cso_ray.model.k_choice import EDGE, KChoice, widened

WIDEST = 512
MOST_COLOURS = 32
_FIRST_RANGE = 128  # or 3 times the root of the number of rows, if that is less
_LEAST_RANGE = 12
_ACCELERATION = 1.25  # past the first range, each doubling of k must gain this much more than the last
_FEW_VALUES = 10  # so few distinct values get a class each
_CLEAR_GAIN = 0.1  # evenly spread points reach 0.03
_GREAT_GAIN = 2
_GAUSSIAN_GAIN = -0.17  # a Gaussian stays below -0.18
_SHARP_BEND = 2  # the fall in log error before k, over that after it
_CLEAR_GAP = 2.75  # classes that barely touch; the two halves of an even spread reach 1.7
_SLIGHT_GAP = 1.55  # the two halves of a Gaussian reach 1.3
_MOST_PARTS = 32  # the largest k at which gaps are looked for
_MOST_UNSEEN = 1.4  # the errors may show this many times the groups that are found within the parts
_NOISE = 0.05  # of white
_COLOUR_PRICE = 0.005

_GAIN = "gain over one Gaussian"
_GAP = f"narrowest gap (the last above {_CLEAR_GAP})"
_DISTINCT = "the number of distinct values"


def choose_k(samples: np.ndarray, seed: int, weights: np.ndarray | None = None) -> KChoice:
    """The k that the errors suggest, unless gaps between the samples show another.

    Long, thin groups, as unscaled columns make them, gain from every further cut, and a row of them looks like a line.
    """
    curve = ErrorCurve(samples, weights, seed)
    choice = _by_errors(curve)
    k = _largest_with_gaps(curve, choice.k)
    if k is None or k == choice.k:
        return choice
    if k < choice.k:  # a part may hold groups that touch
        if curve.narrowest_gap(choice.k) >= _SLIGHT_GAP:
            return choice
        within = sum(choose_k(points, seed, weights=rows).k for points, rows in curve.parts(k))
        if within > k and choice.k <= _MOST_UNSEEN * within:
            return choice
    return _choice(curve, k, _GAP, curve.narrowest_gap)


def _largest_with_gaps(curve: ErrorCurve, chosen: int) -> int | None:
    """The largest k whose best partition has a gap between every two classes."""
    for k in sorted(curve.errors, reverse=True):
        if (
            (k == chosen or k <= _MOST_PARTS)
            and _gain(curve, k) >= _CLEAR_GAIN
            and curve.narrowest_gap(k) >= _CLEAR_GAP
        ):
            curve.search(k)
            if curve.narrowest_gap(k) >= _CLEAR_GAP:
                return k
    return None


def _by_errors(curve: ErrorCurve) -> KChoice:
    """The k of clearly separate groups; 1 if there is no sign of groups; else the best by Calinski and Harabasz."""
    distinct = len(curve.points)
    if distinct == 1 or distinct <= min(_FEW_VALUES, curve.rows // 2):
        return KChoice(distinct, _DISTINCT, {})
    gain, index = partial(_gain, curve), partial(_calinski_harabasz, curve)
    widest = min(WIDEST, max(curve.rows // 4, min(curve.rows // 2, _LEAST_RANGE)), distinct)
    top = min(widest, _FIRST_RANGE, max(_LEAST_RANGE, round(3 * math.sqrt(curve.rows))))
    top = widened(top, widest, partial(_promises_more, curve))
    if groups := _groups(curve):
        return _choice(curve, groups, _GAIN, gain)
    if max(map(gain, curve.errors)) >= _CLEAR_GAIN:
        # The index rises for ever on data that are nearly a line, and so does the gain, slowly, on long tails.
        if (k := curve.best(index)) < EDGE * top:
            return _choice(curve, k, "Calinski-Harabasz index", index)
        if (k := curve.best(gain)) < EDGE * top or (top == WIDEST and gain(k) >= _GREAT_GAIN):
            return _choice(curve, k, _GAIN, gain)
    return _choice(curve, 1, _GAIN, gain)


def choose_palette_size(white: float, samples: np.ndarray, seed: int, weights: np.ndarray | None) -> KChoice:
    """As `choose_k`, but colours that shade into each other get a class for each gain above a fixed price."""
    curve = ErrorCurve(samples, weights, seed)
    if len(curve.points) <= MOST_COLOURS:
        return KChoice(len(curve.points), _DISTINCT, {})
    curve.extend(MOST_COLOURS)
    gain = partial(_gain, curve)
    if groups := _groups(curve):
        return _choice(curve, groups, _GAIN, gain)
    is_faint = curve.errors[1] / samples.shape[1] < (_NOISE * white) ** 2
    if is_faint and all(gain(k) < _GAUSSIAN_GAIN for k in curve.errors if k > 1):
        return _choice(curve, 1, _GAIN, gain)

    def worth(k: int) -> float:
        return 1 - curve.errors[k] / curve.errors[1] - _COLOUR_PRICE * (k - 1)

    return _choice(curve, curve.best(worth), f"variance kept, less {_COLOUR_PRICE:.1%} a colour", worth)


def _gain(curve: ErrorCurve, k: int) -> float:
    """log(K / k), where one Gaussian would need K centres for the same error. No Gaussian scores above 0."""
    luck = 1.5 * math.sqrt(k - 1) / curve.rows**0.75 + 3 * (k - 1) / curve.rows  # what a small sample gains by chance
    return curve.gaussian_rate(k) - math.log(k) - luck if k > 1 else 0


def _calinski_harabasz(curve: ErrorCurve, k: int) -> float:
    """The Calinski-Harabasz index, of the error that new samples would have."""
    within = curve.unexplained(k)
    return max(1 - within, 0) / within * (curve.rows - k) / (k - 1) if k > 1 else 0


def _promises_more(curve: ErrorCurve, top: int) -> bool:
    """Whether the gain is highest at the edge of the range, and not levelling off as it does on smooth data."""
    curve.extend(top)
    gain = partial(_gain, curve)
    best = max(sorted(curve.errors), key=gain)
    if best < EDGE * top or gain(best) < _CLEAR_GAIN:
        return False
    return top < _FIRST_RANGE or gain(best) - gain(best // 2) > _ACCELERATION * (gain(best // 2) - gain(best // 4))


def _groups(curve: ErrorCurve) -> int | None:
    """The k of the highest gain, if it is clear and further centres help far less than the last ones did."""
    gain, top = partial(_gain, curve), max(curve.errors)
    if max(sorted(curve.errors), key=gain) == top > _LEAST_RANGE or gain(k := curve.best(gain)) < _CLEAR_GAIN:
        return None
    if k == top:  # the widest range that a few rows allow
        return k if curve.errors[k] < curve.errors[k - 1] / 3 else None
    step = max(1, min(k // 10, top - k))
    around = k - step, k, k + step
    for near in around:
        curve.search(near)
    before, at, after = (math.log(curve.errors[near] or 1e-300) for near in around)
    return k if before - at > _SHARP_BEND * (at - after) else None


def _choice(curve: ErrorCurve, k: int, criterion: str, score: Callable[[int], float]) -> KChoice:
    top = max(curve.errors)
    halves = {top >> shift for shift in range(top.bit_length()) if top >> shift > 8}
    return KChoice.of(criterion, score, curve.searched | halves | {1, k, top}, k)
