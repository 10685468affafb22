"""How unlike the fitted samples each sample is, and which are strangers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cso_ray.errors import check_shape
from cso_ray.kernels.neighbours import nearest_rows
from cso_ray.model.dendrogram import blocks, draw
from cso_ray.search.pca import principal_axes

_MOST_EXEMPLARS, _LEAST_OF_A_CLASS = 1000, 10
_DIMENSIONS = 32
_MOST_KEPT_DISTANCES = 2000
_USUAL, _FAR = 0.9, 0.95  # quantiles of the fitted samples' distances
_STRANGE = 1.25  # times the far distance
_LEAST_STRANGE = 2.5  # in noticeable differences
_SAME = 1e-3  # in noticeable differences; a copy of a sample is no neighbour of it
_COPIES = 4  # that are looked past


class Novelty(NamedTuple):
    shares: np.ndarray  # of the fitted samples that lie nearer to a neighbour; above 1 beyond them all
    familiarity: np.ndarray  # 1 for usual samples, falling to 0 for strangers


@dataclass(frozen=True)
class NoveltyModel:
    """Some of the fitted samples, on their main axes. What a sample has along no axis counts as distance too."""

    origin: np.ndarray
    scales: np.ndarray
    axes: np.ndarray
    exemplars: np.ndarray
    distances: np.ndarray  # of fitted samples from their nearest other exemplar, rising

    def __post_init__(self) -> None:  # it may come from a model file
        check_shape("origin", self.origin, None)
        check_shape("scales", self.scales, len(self.origin))
        check_shape("axes", self.axes, len(self.origin), None)
        check_shape("exemplars", self.exemplars, None, self.axes.shape[1])
        check_shape("distances", self.distances, None)

    @classmethod
    def fit(cls, features: np.ndarray, scales: np.ndarray, classes: np.ndarray) -> tuple["NoveltyModel", Novelty]:
        """The model, and the novelty of the fitted samples. `scales` makes a noticeable difference 1."""
        members = (np.flatnonzero(classes == number) for number in range(classes.max() + 1))
        rare = (own[draw(len(own), _LEAST_OF_A_CLASS)] for own in members)
        rows = np.unique(np.concatenate([draw(len(features), _MOST_EXEMPLARS), *rare]))
        origin = features[rows].mean(axis=0)
        axes = principal_axes((features[rows] - origin) * scales)[1][:, :_DIMENSIONS].astype(np.float32)
        points, rest = _split(features, origin, scales, axes)
        squares = np.vstack([nearest_rows(block, points[rows], _COPIES + 1)[1] for block in blocks(points)])
        nearest = squares.min(axis=1, where=squares > _SAME**2, initial=np.inf)
        distances = np.sqrt(np.where(np.isfinite(nearest), nearest + rest, 0))  # 0 among copies, not rounding noise
        ordered = np.sort(distances)
        kept = ordered[np.linspace(0, len(ordered) - 1, min(len(ordered), _MOST_KEPT_DISTANCES)).astype(int)]
        # The remotest samples are exemplars too, so that `apply` does not take them for strangers.
        remote = np.argsort(-distances)[: min(np.count_nonzero(distances > _limits(kept)[1]), _MOST_EXEMPLARS)]
        model = cls(origin, scales, axes, points[np.union1d(rows, remote)], kept)
        return model, model._judged(distances)

    def of(self, features: np.ndarray) -> Novelty:
        points, rest = _split(features, self.origin, self.scales, self.axes)
        squares = nearest_rows(points, self.exemplars, 1)[1][:, 0]
        return self._judged(np.sqrt(squares + rest) * (squares > _SAME**2))

    def _judged(self, distances: np.ndarray) -> Novelty:
        (usual, strange), farthest = _limits(self.distances), self.distances[-1]
        shares = np.searchsorted(self.distances, distances) / len(self.distances)
        shares += np.maximum(distances - farthest, 0) / max(farthest, 1)
        familiarity = np.clip((strange - distances) / (strange - usual), 0, 1)
        return Novelty(shares.astype(np.float32), familiarity.astype(np.float32))


def _limits(distances: np.ndarray) -> tuple[float, float]:
    """The distance up to which a sample is usual, and that from which it is a stranger."""
    usual, far = distances[(np.array([_USUAL, _FAR]) * len(distances)).astype(int)]
    return max(usual, _LEAST_STRANGE / 2), max(_STRANGE * far, _LEAST_STRANGE)


def _split(features: np.ndarray, origin: np.ndarray, scales: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each row on the axes, and its squared distance from their span."""
    points, squares = [], []
    for block in blocks(features):
        rows = np.subtract(block, origin, dtype=np.float32)
        rows *= scales
        points.append(rows @ axes)
        squares.append(np.vecdot(rows, rows) - np.vecdot(points[-1], points[-1]))
    return np.vstack(points), np.maximum(np.concatenate(squares), 0)
