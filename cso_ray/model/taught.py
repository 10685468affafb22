"""The space that labels teach: a score for each class, by kernel ridge regression on weighted features."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cso_ray.errors import InputError, check_shape
from cso_ray.model.dendrogram import draw, squared_distances
from cso_ray.model.embedding import neighbour_whitening
from cso_ray.model.transform import FeatureTransform
from cso_ray.search.pca import principal_axes
from cso_ray.vectors import unit_rows

MAX_TAUGHT_CLASSES = 1000

_MOST_EXAMPLES, _MOST_TO_WEIGH = 2000, 200  # of the regression, and of the choice of weights
_MOST_DRAWN = 1200  # samples, from which each part's axes are found
_WIDE, _DIMENSIONS = 20, 200  # a part of more columns is whitened, on so many axes
_BANDWIDTHS = (4, 1, 1 / 4, 1 / 16)  # of the kernel, in total variances
_RIDGE = 0.02
_FACTORS = (1, 1 / 3, 3, 9)  # tried on each part's weight
_RELUCTANCE = 4  # the log likelihood that a factor of e must gain
_ALONE = 2  # using one part alone must gain as much as this factor
_HEDGING = 3  # the log likelihood that makes a factor count e times as much as another
_WITHIN_CLASS = 30  # a direction with 1/30 of the variance within classes counts half
_TEMPERATURE = 0.07
_ROWS_AT_ONCE = 2048


class TrainingSet(NamedTuple):
    rows: np.ndarray
    classes: np.ndarray  # from 0
    names: list[str]  # of each class


@dataclass(frozen=True)
class Taught:
    transform: FeatureTransform  # to the space of the kernel
    examples: np.ndarray  # in that space
    coefficients: np.ndarray  # a row per example, and a column per class
    parts: list[str] = field(default_factory=list)  # of a description, which the features join

    def __post_init__(self) -> None:  # it may come from a model file
        check_shape("examples", self.examples, None, self.transform.width)
        check_shape("coefficients", self.coefficients, len(self.examples), None)

    @property
    def width(self) -> int:
        return self.coefficients.shape[1]

    def scores(self, features: np.ndarray) -> np.ndarray:
        """A unit row per sample, near the axis of its class."""
        rows = []
        for part in np.array_split(features, 1 + len(features) // _ROWS_AT_ONCE):
            squares = squared_distances(self.transform.project(part), self.examples)
            # Far from all examples the kernel would vanish, and with it the difference between the classes.
            votes = np.exp(np.maximum(squares.min(axis=1, keepdims=True) - 1, 0) - squares) @ self.coefficients
            rows.append(np.exp((votes - votes.max(axis=1, keepdims=True)) / _TEMPERATURE))
        return unit_rows(np.vstack(rows)).astype(np.float32)


def teach(
    features: np.ndarray, scales: np.ndarray, widths: list[int], examples: TrainingSet, parts: list[str]
) -> tuple[Taught, float]:
    """What the examples teach, and the share of them that the others would give a wrong class.

    The columns fall into parts of these widths. Their `scales` say how much each counts unless the examples differ.
    """
    if len(examples.names) > MAX_TAUGHT_CLASSES:
        raise InputError(f"Labels can teach at most {MAX_TAUGHT_CLASSES:,} classes, not {len(examples.names):,}.")
    drawn = features[draw(len(features), _MOST_DRAWN)].astype(float)
    origin, spans = drawn.mean(axis=0), [slice(*ends) for ends in pairwise(np.cumsum([0, *widths]))]
    drawn = (drawn - origin) * scales
    axes = [scales[span, None] * _axes(drawn[:, span]) for span in spans]
    variances = np.array([np.square(drawn[:, span]).sum() / len(drawn) for span in spans])
    used = _evenly(examples.classes, _MOST_EXAMPLES)
    rows, targets = features[examples.rows[used]] - origin, np.eye(len(examples.names))[examples.classes[used]]

    some = draw(len(used), _MOST_TO_WEIGH)
    projected = (rows[some, span] @ own for span, own in zip(spans, axes, strict=True))
    squares = np.array([squared_distances(part, part) for part in projected])
    weights = _weights(squares, variances, targets[some])
    errors = _left_out_errors(np.tensordot(weights, squares, 1), targets[some])  # before the labels shape the axes
    axes = [_discriminating(own, rows[:, span], targets) for span, own in zip(spans, axes, strict=True)]
    padded = [
        np.pad(own, ((span.start, len(origin) - span.stop), (0, 0))) for span, own in zip(spans, axes, strict=True)
    ]
    joined = np.hstack([own * weight**0.5 for own, weight in zip(padded, weights, strict=True) if weight])
    points = rows @ joined
    coefficients = np.linalg.solve(_kernel(squared_distances(points, points)), targets - 1 / targets.shape[1])
    return Taught(FeatureTransform(origin, joined), points.astype(np.float32), coefficients, parts), errors


def _left_out_errors(squares: np.ndarray, targets: np.ndarray) -> float:
    inverse = np.linalg.inv(_kernel(squares))
    left_out = targets - inverse @ (targets - 1 / targets.shape[1]) / inverse.diagonal()[:, None]
    return float(np.mean(left_out.argmax(axis=1) != targets.argmax(axis=1)))


def _axes(rows: np.ndarray) -> np.ndarray:
    """A part's axes, along which its total variance stays as it is."""
    if rows.shape[1] <= _WIDE:
        return np.eye(rows.shape[1])
    axes = principal_axes(rows)[1][:, :_DIMENSIONS]
    if len(rows) <= _WIDE:  # too few to have neighbours of their own class
        return axes
    axes = axes @ neighbour_whitening(rows @ axes)
    return axes * np.linalg.norm(rows) / (np.linalg.norm(rows @ axes) or 1)


def _discriminating(axes: np.ndarray, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """A wide part's axes, shrunk in the directions in which the examples of one class differ."""
    if len(axes) <= _WIDE:
        return axes
    points = rows @ axes
    offsets = points - targets @ (targets.T @ points / targets.sum(axis=0).clip(1)[:, None])
    variances, turn = np.linalg.eigh(offsets.T @ offsets)
    turn = turn / np.sqrt(1 + _WITHIN_CLASS * variances.clip(0) / (variances.sum() or 1))
    return axes @ turn * np.linalg.norm(points) / (np.linalg.norm(points @ turn) or 1)


def _evenly(classes: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the examples. The largest classes lose first."""
    order = np.argsort(classes, kind="stable")
    ranks = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return np.sort(order[np.argsort(ranks, kind="stable")[:most]])


def _kernel(squares: np.ndarray) -> np.ndarray:
    return np.exp(-squares) + _RIDGE * np.eye(len(squares))


def _weights(squares: np.ndarray, variances: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each part's factor on its squared distances, by the marginal likelihood of a Gaussian process."""
    targets = targets - targets.mean(axis=0)

    def weights(factors: np.ndarray, bandwidth: float) -> np.ndarray:
        return factors**2 / (bandwidth * (factors**2 @ variances or 1))

    def loss(factors: np.ndarray, bandwidth: float) -> float:
        kernel = _kernel(np.tensordot(weights(factors, bandwidth), squares, 1))
        misfit = np.vdot(targets, np.linalg.solve(kernel, targets)) or 1
        # The targets' columns are far from independent, so they count by the root of their number.
        evidence = (len(targets) * np.log(misfit) + np.linalg.slogdet(kernel)[1]) / 2 * (targets.shape[1] - 1) ** 0.5
        changes = np.append(np.maximum(factors, 0.1), bandwidth / _BANDWIDTHS[0])
        if np.count_nonzero(factors) == 1:  # one choice, however many parts it leaves out
            changes = np.array([_ALONE, changes[-1]])
        return float(evidence + _RELUCTANCE * np.abs(np.log(changes)).sum())

    def chances(tried: np.ndarray) -> np.ndarray:
        """A few labels seldom single out one choice, so the likely ones are averaged."""
        losses = np.array([loss(factors, _BANDWIDTHS[0]) for factors in tried])
        odds = np.exp((losses.min() - losses) / _HEDGING)
        return odds / odds.sum()

    factors = np.ones(len(squares))
    for part in np.eye(len(factors), dtype=bool):
        tried = np.where(part, np.array(_FACTORS)[:, None], factors)
        factors = np.exp(chances(tried) @ np.log(tried))
    factors = min([factors, *np.eye(len(factors))], key=lambda f: loss(f, _BANDWIDTHS[0]))
    return weights(factors, min(_BANDWIDTHS, key=lambda bandwidth: loss(factors, bandwidth)))
