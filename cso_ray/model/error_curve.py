"""The squared error of the best partition for each k, found on a coreset with the work shared between values of k."""

import math
from collections.abc import Callable
from itertools import islice

import numpy as np

from cso_ray.model.dendrogram import agglomerate
from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.coreset import Sensitivities, agrees, sampling_error
from cso_ray.search.labelling import check_values, label_rows
from cso_ray.search.pca import principal_axes
from cso_ray.search.problem import Problem
from cso_ray.search.solve import as_problem, assign, solve
from cso_ray.settings.search import SearchSettings

_SAMPLE_ROWS, _SAMPLE_CELLS = 10_000, 1 << 20
_NEGLIGIBLE = 1e-14
_MOST_REDRAWS = 3
_ALWAYS_SEARCHED = range(2, 7)  # estimates are poorest for the smallest k
_FEWEST_MEMBERS = 5  # fewer do not show a spread
_LOST_MEMBERS = 3  # a few neighbours may lie close by chance, so a class's spread is widened by n / (n - this)
_WIDEST_GAP = 1e6


class ErrorCurve:
    """One fine partition, merged pair by pair, estimates every error and starts the search for any that matters."""

    def __init__(self, samples: np.ndarray, weights: np.ndarray | None, seed: int) -> None:
        self._settings = SearchSettings.checked(seed=seed, effort="quick", islands=1)
        size = max(_SAMPLE_ROWS // 5, min(_SAMPLE_ROWS, _SAMPLE_CELLS // samples.shape[1]))
        weights = np.ones(len(samples)) if weights is None else weights
        are_repeats = (weights == weights.round()).all()
        self.rows = int(min(size, weights.sum() if are_repeats else np.count_nonzero(weights)))
        check_values(samples)
        self._whole, self._size = as_problem(samples, weights, 1, True), size
        self._total, self._rng = weights.sum(), np.random.default_rng(seed)
        if len(samples) > size:
            mean = np.einsum("i,ij->j", weights, samples) / self._total
            self._take(Sensitivities.of(self._whole, mean[None]).coreset(size, self._rng))
        else:
            self._take(self._whole)

    def _take(self, coreset: Problem) -> None:
        samples, weights = coreset.samples, coreset.weights
        self.points, copies = np.unique(samples[weights > 0].astype(float), axis=0, return_inverse=True)
        self._weights = np.bincount(copies, weights[weights > 0]) / weights.sum()
        self._variances, self._blur = _spread(self.points, self._weights)
        self.errors: dict[int, float] = {}  # mean squared errors; estimates, but for those in `searched`
        self.searched: set[int] = set()
        self._centres: dict[int, np.ndarray] = {}

    def extend(self, top: int) -> None:
        """Estimate the errors up to `top`. If the error on all rows contradicts the coreset, another is drawn."""
        for redraws_left in range(_MOST_REDRAWS, -1, -1):
            start = self._centres[max(self._centres)] if self._centres else None
            centres, masses, error = self._solve(min(top * 3 // 2, len(self.points)), start)
            if len(self._whole.samples) <= self._size or not redraws_left:
                break
            labelling = label_rows(self._whole, centres, LocalPool(1))
            if agrees(error, labelling.cost / self._total, sampling_error(len(centres), self._size)):
                break
            self._take(Sensitivities.of(self._whole, centres, labelling.labels).coreset(self._size, self._rng))
        alive, centres = np.ones(len(centres), bool), centres.copy()
        costs = np.array([np.square(centres - centre).sum(axis=1) for centre in centres])
        merges = agglomerate(costs / (1 / masses + 1 / masses[:, None]), masses, ward=True)
        for k in range(len(centres), 0, -1):
            if k <= top and k not in self.searched:
                self._centres[k], self.errors[k] = centres[alive], error
            for kept, absorbed, cost in islice(merges, 1):
                centres[kept] = np.average(centres[[kept, absorbed]], 0, masses[[kept, absorbed]])
                alive[absorbed], error = False, error + cost
        for k in _ALWAYS_SEARCHED:
            self.search(k)

    def search(self, k: int) -> None:
        if k in self.errors and k not in self.searched:
            self.searched.add(k)
            self._centres[k], _, error = self._solve(k, self._centres[k])
            self.errors[k] = min(self.errors[k], error)

    def best(self, score: Callable[[int], float]) -> int:
        """The k that scores highest, once it and its neighbours have been searched."""
        while True:
            best = max(sorted(self.errors), key=score)
            doubtful = {best - 1, best, best + 1} & self.errors.keys() - self.searched
            if not doubtful:
                return best
            for k in sorted(doubtful):
                self.search(k)

    def _solve(self, k: int, start: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, float]:
        found = solve(self.points, k, self._settings, Runtime(LocalPool(1)), weights=self._weights, start=start)
        return found.centres, np.bincount(found.labels, self._weights), found.inertia

    def parts(self, k: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """The points of each class, with the number of rows that each stands for."""
        labels = assign(self.points, self._centres[k], Runtime(LocalPool(1))).labels
        return [(self.points[labels == n], self._weights[labels == n] * self.rows) for n in range(k)]

    def narrowest_gap(self, k: int) -> float:
        """The least distance between two classes' means, in sums of their standard deviations along that line."""
        parts = self.parts(k)
        if k == 1 or min(len(points) for points, _ in parts) < _FEWEST_MEMBERS:
            return 0
        means = np.array([np.average(points, 0, weights) for points, weights in parts])
        # Both sides of the ratio come out times the distance, which spares a division by it.
        spreads, distances = np.empty((2, k, k))
        for n, (points, weights) in enumerate(parts):
            lines = means - means[n]
            variances = np.average(np.square((points - means[n]) @ lines.T), 0, weights)
            spreads[n] = np.sqrt(variances * len(points) / (len(points) - _LOST_MEMBERS))
            distances[n] = np.square(lines).sum(axis=1)
        pairs = np.triu_indices(k, 1)
        return float(1 / max(((spreads + spreads.T)[pairs] / distances[pairs]).max(), 1 / _WIDEST_GAP))

    def unexplained(self, k: int) -> float:
        """The share of the variance that k centres would leave among new samples."""
        overfit = ((self.rows - 1) / max(self.rows - k, 1)) ** 2
        return max((self.errors[k] * overfit + self._blur) / self._variances.sum(), _NEGLIGIBLE)

    def gaussian_rate(self, k: int) -> float:
        """The log of the number of centres that one Gaussian of this covariance needs for k's error, at the least.

        This is Shannon's rate-distortion function: every axis above a common level is coded down to that level.
        """
        variances = self._variances / self._variances.sum()
        below = np.append(np.cumsum(variances[::-1])[-2::-1], 0)
        level = ((self.unexplained(k) - below) / np.arange(1, len(variances) + 1)).max()
        return math.fsum(np.log(np.maximum(variances / level, 1))) / 2


def _spread(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """The variances along the principal axes, largest first, and the part of their sum that rounding hides.

    A value stands for all that round to it. Without that blur, a grid of whole numbers would look like groups.
    """
    offsets = (points - weights @ points) * np.sqrt(weights)[:, None]
    blur = np.zeros(1)
    if points.shape[1] <= len(points):
        steps = np.diff(np.sort(points, axis=0), axis=0)
        blur = np.where(steps.any(axis=0), steps.min(axis=0, where=steps > 0, initial=np.inf), 0) ** 2 / 12
        offsets = np.vstack([offsets, np.diag(np.sqrt(blur))])
    variances = principal_axes(offsets)[0]
    return variances[variances >= variances[0] * _NEGLIGIBLE], float(blur.sum())
