"""Whether empty space lies between the classes of a partition. Unlike the error, this is blind to a group's shape."""

import numpy as np

from cso_ray.model.error_curve import ErrorCurve
from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.solve import assign

_FEWEST_MEMBERS = 5  # fewer do not show a spread
_LOST_MEMBERS = 3  # a few neighbours may lie close by chance, so a class's spread is widened by n / (n - this)
_WIDEST_GAP = 1e6


class PartitionCurve(ErrorCurve):
    """An error curve that keeps the partitions which it searches."""

    def __init__(self, samples: np.ndarray, weights: np.ndarray | None, seed: int) -> None:
        self._found: dict[int, np.ndarray] = {}
        super().__init__(samples, weights, seed)

    def _solve(self, k: int, start: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, float]:
        found = super()._solve(k, start)
        self._found[k] = found[0]
        return found

    def parts(self, k: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """The points of each class, with the number of rows that each stands for."""
        centres = self._found[k] if k in self.searched else self._starts[k]
        labels = assign(self.points, centres, Runtime(LocalPool(1))).labels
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
