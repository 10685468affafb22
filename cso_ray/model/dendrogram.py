"""A quick look at how samples group, from which features, their treatment and k are chosen before the search."""

from collections.abc import Iterator

import numpy as np

from cso_ray.kernels.neighbours import nearest_rows

_DRAWN, _REMOTE = 320, 40  # leaves: drawn at random, and farthest from those
_ROUNDING = 0.005
_BLOCK = 4096  # rows
_MOST_CLASSES_SHARE = 0.6  # beyond this, most classes would have one member


def draw(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` rows, rising. Always the same ones: the seed of a run moves only its search."""
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False)) if count > most else np.arange(count)


def blocks(rows: np.ndarray) -> list[np.ndarray]:
    """Views of a few rows each. Working on one at a time spares copies of all, which have hundreds of columns."""
    return np.array_split(rows, 1 + len(rows) // _BLOCK)


def squared_distances(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    some, others = some.astype(float), others.astype(float)
    return np.maximum(np.square(some).sum(axis=1)[:, None] + np.square(others).sum(axis=1) - 2 * some @ others.T, 0)


def silhouettes(samples: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each group's mean silhouette, from a draw of its members: 1 if it is far from all others, 0 if not apart."""
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    rows = np.concatenate([own[draw(len(own), max(_DRAWN // len(members), 3))] for own in members])
    own, distances = groups[rows], np.sqrt(squared_distances(samples[rows], samples[rows]))
    is_own = own[:, None] == np.arange(len(members))
    means = distances @ is_own / np.maximum(is_own.sum(axis=0) - is_own, 1)
    inner, outer = means[is_own], means.min(axis=1, where=~is_own, initial=distances.max())
    return np.bincount(own, (outer - inner) / np.maximum(np.maximum(inner, outer), 1e-12)) / np.bincount(own)


class Dendrogram:
    """Average linkage over a draw of the samples. `scales` makes the smallest difference worth a class 1."""

    def __init__(self, samples: np.ndarray, scales: np.ndarray | float = 1) -> None:
        self._samples, self._scales = samples, scales
        self.leaves = samples[self._leaf_rows()] * scales
        self.largest_k = min(len(self.leaves), max(2, int(_MOST_CLASSES_SHARE * len(self.leaves))))
        self._distances = np.sqrt(squared_distances(self.leaves, self.leaves))
        np.fill_diagonal(self._distances, np.inf)
        self._merges = list(agglomerate(self._distances.astype(np.float32), np.ones(len(self.leaves))))
        centred = self.leaves - self.leaves.mean(axis=0, dtype=float)
        products = centred @ centred.T
        self.spread = float(np.sqrt(products.trace() / len(products)))
        # The effective number of dimensions (the participation ratio).
        self.dimensions = max(float(products.trace() ** 2 / (np.square(products).sum() or 1)), 1)

    def spacing(self, beyond: float = 0) -> float:
        """The distance within which a third of the leaves have a neighbour, not counting any nearer than `beyond`."""
        nearest = self._distances.min(axis=1, where=self._distances >= beyond, initial=np.inf)
        return float(np.sort(nearest)[len(nearest) // 3])

    def distinct(self) -> int:
        """The number of samples that differ by more than rounding; all of them, if the leaves cannot tell."""
        count = 1 + sum(height > _ROUNDING for _, _, height in self._merges)
        return count if count < _REMOTE or len(self.leaves) == len(self._samples) else len(self._samples)

    def gap(self, k: int) -> float:
        """The distance between the two nearest of k groups."""
        return self._merges[1 - k][2] if 1 < k <= len(self.leaves) else 0.0

    def cut(self, k: int) -> np.ndarray:
        """Each leaf's group among k."""
        groups = np.arange(len(self.leaves))
        for kept, absorbed, _ in self._merges[: max(len(groups) - k, 0)]:
            groups[groups == absorbed] = kept
        return np.unique(groups, return_inverse=True)[1]

    def shares(self, k: int) -> np.ndarray:
        """The share of the leaves in each of k groups."""
        return np.bincount(self.cut(k)) / len(self.leaves)

    def groups(self, k: int) -> np.ndarray:
        """Each sample's group among k."""
        return self.cut(k)[self._nearest(self.leaves)[0]]

    def _nearest(self, leaves: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each sample's nearest leaf, and the squared distance to it."""
        found = [nearest_rows(block * self._scales, leaves, 1) for block in blocks(self._samples)]
        return tuple(np.concatenate(parts)[:, 0] for parts in zip(*found, strict=True))

    def _leaf_rows(self) -> np.ndarray:
        """A draw of the rows, and then those farthest from it, so that a rare class is not missed."""
        samples, scales = self._samples, self._scales
        if len(samples) <= _DRAWN + _REMOTE:
            return np.arange(len(samples))
        rows = list(draw(len(samples), _DRAWN))
        squares = self._nearest(samples[rows] * scales)[1]
        remote = np.argsort(-squares, kind="stable")[: 50 * _REMOTE]
        squares, candidates = squares[remote], samples[remote] * scales
        for _ in range(_REMOTE):
            farthest = squares.argmax()
            rows.append(remote[farthest])
            squares = np.minimum(squares, np.square(candidates - candidates[farthest]).sum(axis=1))
        return np.array(rows)


def agglomerate(costs: np.ndarray, sizes: np.ndarray, *, ward: bool = False) -> Iterator[tuple[int, int, float]]:
    """Merge the cheapest pair until one group is left: the kept, the absorbed and the cost. Changes both arrays.

    SciPy's `linkage` takes no weights, and importing it takes ten times as long as this does for 360 leaves.
    """
    np.fill_diagonal(costs, np.inf)
    for _ in range(len(costs) - 1):
        kept, absorbed = divmod(int(costs.argmin()), len(costs))
        cost = float(costs[kept, absorbed])
        yield kept, absorbed, cost
        others = sizes if ward else 0  # the update of Lance and Williams
        sums = (sizes[kept] + others) * costs[kept] + (sizes[absorbed] + others) * costs[absorbed] - others * cost
        sizes[kept] += sizes[absorbed]
        costs[kept] = costs[:, kept] = sums / (sizes[kept] + others)
        costs[absorbed] = costs[:, absorbed] = np.inf
