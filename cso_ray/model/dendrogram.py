"""A quick look at how samples group, from which features, their treatment and k are chosen before the search."""

import numpy as np

from cso_ray.kernels.neighbours import nearest_rows

_DRAWN = 320
_REMOTE = 40
_LEAST_WIDTH = 1.3
_ROUNDING = 0.005
_MOST_CLASSES_SHARE = 0.6  # beyond this, most classes would have one member


def draw(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` rows, rising. Always the same ones: the seed of a run moves only its search."""
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False)) if count > most else np.arange(count)


def squared_distances(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    some, others = some.astype(float), others.astype(float)
    return np.maximum(np.square(some).sum(axis=1)[:, None] + np.square(others).sum(axis=1) - 2 * some @ others.T, 0)


class Tree:
    """Average linkage over a draw of the samples, whose unit is the smallest difference worth a class."""

    def __init__(self, samples: np.ndarray) -> None:
        self.samples = samples
        self.leaves = samples[_cover(samples)]
        self.largest_k = min(len(self.leaves), max(2, int(_MOST_CLASSES_SHARE * len(self.leaves))))
        self._distances = np.sqrt(squared_distances(self.leaves, self.leaves))
        np.fill_diagonal(self._distances, np.inf)
        self._merges, self._heights = _link(self._distances)
        centred = self.leaves - self.leaves.mean(axis=0, dtype=float)
        products = centred @ centred.T
        self.spread = float(np.sqrt(products.trace() / len(products)))
        # The number of directions that share the variance, were they to share it equally.
        self.dimensions = max(float(products.trace() ** 2 / (np.square(products).sum() or 1)), 1)

    def spacing(self, beyond: float = 0) -> float:
        """The distance within which a third of the leaves have a neighbour, not counting any nearer than `beyond`."""
        nearest = self._distances.min(axis=1, where=self._distances >= beyond, initial=np.inf)
        return float(np.sort(nearest)[len(nearest) // 3])

    def distinct(self) -> int:
        """The number of samples that differ by more than rounding; all of them, if the leaves cannot tell."""
        count = 1 + int((self._heights > _ROUNDING).sum())
        return count if count < _REMOTE or len(self.leaves) == len(self.samples) else len(self.samples)

    def gap(self, k: int) -> float:
        """The distance between the two nearest of k groups."""
        return float(self._heights[1 - k]) if 1 < k <= len(self.leaves) else 0.0

    def contrast(self, k: int) -> float:
        """That gap over the widest one inside a group. Evenly spread samples score about 1."""
        # With no groups at all, gaps halve once every direction has been cut.
        return self.gap(k) / max(self.gap(k + 1) * 2 ** (1 / self.dimensions), _LEAST_WIDTH)

    def cut(self, k: int) -> np.ndarray:
        """Each leaf's group among k."""
        groups = np.arange(len(self.leaves))
        for kept, absorbed in self._merges[: max(len(groups) - k, 0)]:
            groups[groups == absorbed] = kept
        return np.unique(groups, return_inverse=True)[1]

    def shares(self, k: int) -> np.ndarray:
        """The share of the leaves in each of k groups."""
        return np.bincount(self.cut(k)) / len(self.leaves)

    def groups(self, k: int) -> np.ndarray:
        """Each sample's group among k."""
        return self.cut(k)[nearest_rows(self.samples, self.leaves, 1)[0][:, 0]]


def _cover(samples: np.ndarray) -> np.ndarray:
    """A draw of the rows, and then those farthest from it, so that a rare class is not missed."""
    if len(samples) <= _DRAWN + _REMOTE:
        return np.arange(len(samples))
    rows = list(draw(len(samples), _DRAWN))
    squares = nearest_rows(samples, samples[rows], 1)[1][:, 0]
    remote = np.argsort(-squares, kind="stable")[: 50 * _REMOTE]
    squares, candidates = squares[remote], samples[remote]
    for _ in range(_REMOTE):
        farthest = squares.argmax()
        rows.append(remote[farthest])
        squares = np.minimum(squares, np.square(candidates - candidates[farthest]).sum(axis=1))
    return np.array(rows)


def _link(distances: np.ndarray) -> tuple[list[tuple[int, int]], np.ndarray]:
    """The merges and their heights, lowest first. scipy's `linkage` takes longer to import than this to run."""
    apart = distances.astype(np.float32)
    sizes = [1] * len(apart)
    merges, heights = [], np.empty(len(apart) - 1)
    for step in range(len(heights)):
        kept, absorbed = divmod(int(apart.argmin()), len(apart))
        merges.append((kept, absorbed))
        heights[step] = apart[kept, absorbed]
        share = sizes[absorbed] / (sizes[kept] + sizes[absorbed])
        sizes[kept] += sizes[absorbed]
        apart[kept] = apart[:, kept] = (1 - share) * apart[kept] + share * apart[absorbed]
        apart[absorbed] = apart[:, absorbed] = np.inf
    return merges, heights
