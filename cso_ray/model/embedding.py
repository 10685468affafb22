"""The spectral embedding of a neighbour graph: it gathers classes, like handwriting, that are chains and not balls."""

from itertools import groupby
from typing import Any

import numpy as np

from cso_ray.kernels.neighbours import nearest_rows
from cso_ray.search.pca import principal_axes
from cso_ray.vectors import unit_rows

MOST_EXEMPLARS = 6000
LARGEST_K = 200

_NEIGHBOURS = (2, 3, 4, 6, 8, 10, 16, 25)
_MOST_TO_EMBED = 10  # more neighbours link rare classes to others; they serve only to count classes
_MOST_WITH_SINGLETONS = 200  # in a larger set, the most isolated sample is a badly written one, not a class
_ISOLATION = 0.8  # how fast the cost of cutting off one sample falls with its distance from the nearest
_LEAST_CLASS = 2.5  # the mean size of a class, below which a graph shows nothing
_COPY = 0.5  # in noticeable differences
_VOTERS = 5
_WHITENING_FLOOR = 0.3  # of the mean variance
_LARGEST_DENSE = 600
_SPARE_VECTORS = 8
_FILTER_DEGREE = 16
_MOST_ROUNDS = 12


def without_copies(samples: np.ndarray) -> np.ndarray:
    """The rows left once near copies of earlier ones are gone. Copies would be each other's only neighbours."""
    rows = np.arange(len(samples))
    while True:
        indices, squares = nearest_rows(samples[rows], samples[rows], _VOTERS + 1)
        copies = ((squares < _COPY**2) & (indices < np.arange(len(rows))[:, None])).any(axis=1)
        rows = rows[~copies]
        if not (copies & (squares[:, -1] < _COPY**2)).any():  # else all neighbours were copies, and there may be more
            return rows


def neighbour_whitening(samples: np.ndarray) -> np.ndarray:
    """A linear map that shrinks the directions in which near neighbours differ: those of style, not of class."""
    steps = samples[nearest_rows(samples, samples, _VOTERS + 1)[0][:, 1:]] - samples[:, None]
    variances, turn = principal_axes(steps.reshape(-1, samples.shape[1]).astype(float))
    return turn / np.sqrt(variances / variances.mean() + _WHITENING_FLOOR)


class NeighbourGraph:
    """Distinct samples, each linked to its nearest. k loosely joined groups give its Laplacian k eigenvalues near 0."""

    def __init__(self, samples: np.ndarray) -> None:
        indices, squares = nearest_rows(samples, samples, _NEIGHBOURS[-1] + 1)
        self._indices, self._squares = indices[:, 1:], np.maximum(squares[:, 1:], 1e-12)
        self.largest_k = min(int(len(samples) / _LEAST_CLASS), LARGEST_K)

    def places(self, k: int, *, singletons: bool = True) -> np.ndarray:
        """Each sample as a unit vector in k dimensions, where the members of a group nearly coincide."""
        neighbours = min(self._neighbours(k), _MOST_TO_EMBED)
        links = self._links(neighbours)
        if neighbours > _NEIGHBOURS[0]:
            # A link counts by how many neighbours its ends share, which thins the bridges between groups.
            strongest = self._weights(neighbours).max(axis=1, keepdims=True)
            shared = links + _matrix(np.arange(len(strongest))[:, None], strongest)
            shared = shared * (shared * shared).sum(axis=1)[:, None] ** -0.5
            links = (shared @ shared.T * (links > 0)) ** 2 + 1e-4 * links
        links = _normalised(links)
        values, vectors = np.linalg.eigh(links) if isinstance(links, np.ndarray) else _top_eigen(links, k)
        places = vectors[:, -k:]
        if singletons and neighbours > _NEIGHBOURS[0] and len(places) <= _MOST_WITH_SINGLETONS:
            # A class of one has no eigenvector. It replaces one whose cut costs more than cutting it off.
            nearest = self._squares[:, 0] / np.median(self._squares[:, 0])
            for axis, row in enumerate(np.argsort(-nearest)[: k - 1]):
                if np.exp(-_ISOLATION * nearest[row]) < 1 - values[axis - k]:
                    places[:, axis] = places[row] = 0
                    places[row, axis] = 1
        return unit_rows(places).astype(np.float32)

    def eigengaps(self, top: int) -> dict[int, float]:
        """For each k from 2 to `top`, how much more the next cut of the graph costs."""
        gaps: dict[int, float] = {}
        for neighbours, group in groupby(range(2, top + 1), self._neighbours):
            ks = list(group)
            links = _normalised(self._links(neighbours))
            values = np.linalg.eigvalsh(links) if isinstance(links, np.ndarray) else _top_eigen(links, ks[-1] + 1)[0]
            gaps |= {k: float((values[-k] - values[-k - 1]) / (1.5 - values[-k])) for k in ks}
        return gaps

    def _neighbours(self, k: int) -> int:
        """Few enough that the members of a class of half the mean size need link only to each other."""
        return max((count for count in _NEIGHBOURS if 2 * k * count <= len(self._indices)), default=2)

    def _weights(self, neighbours: int) -> np.ndarray:
        """How near each sample's neighbours are, on the scale of the spacing at both ends."""
        squares = self._squares[:, :neighbours]
        reach = np.sqrt(squares[:, -1])
        sharpness = 1 if neighbours < _MOST_TO_EMBED else 2  # with few neighbours, even the farthest must count
        return np.exp(-np.minimum(sharpness * squares / (reach[:, None] * reach[self._indices[:, :neighbours]]), 30))

    def _links(self, neighbours: int) -> Any:
        links = _matrix(self._indices[:, :neighbours], self._weights(neighbours))
        return (links + links.T + abs(links - links.T)) / 2  # the larger of the two ways


def _normalised(links: Any) -> Any:
    scale = links.sum(axis=1) ** -0.5
    return links * scale[:, None] * scale


def interpolate(samples: np.ndarray, exemplars: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Place samples among the places of their nearest exemplars. One that equals an exemplar takes its place."""
    indices, squares = nearest_rows(samples, exemplars, _VOTERS)
    weights = ((squares[:, :1] + 1e-12) / (squares + 1e-12)).astype(np.float32) ** 4
    return unit_rows(np.sum([weights[:, [at]] * places[indices[:, at]] for at in range(indices.shape[1])], axis=0))


def _matrix(indices: np.ndarray, values: np.ndarray) -> Any:
    """A square matrix with each row's values at its indices. Small ones are dense, which spares importing scipy."""
    count, width = indices.shape
    if count <= _LARGEST_DENSE:
        matrix = np.zeros((count, count))
        np.put_along_axis(matrix, indices, values, axis=1)
        return matrix
    from scipy.sparse import csr_array

    return csr_array((values.ravel(), indices.ravel(), np.arange(count + 1) * width), (count, count))


def _top_eigen(matrix: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The top eigenpairs, rising, by Chebyshev-filtered subspace iteration. The spectrum must lie in [-1, 1].

    A graph in several pieces repeats the eigenvalue 1, and ARPACK, which follows one vector, can miss the repeats.
    """
    matrix = matrix.tocsr()
    vectors = np.random.default_rng(0).standard_normal((matrix.shape[0], count + _SPARE_VECTORS))
    edge = 0.8
    for _ in range(_MOST_ROUNDS):
        # The polynomial stays within 1 on [-1, edge], and grows fast above it.
        middle, radius = (edge - 1) / 2, (edge + 1) / 2
        before, vectors = vectors, (matrix @ vectors - middle * vectors) / radius
        for _ in range(_FILTER_DEGREE - 1):
            before, vectors = vectors, (matrix @ vectors - middle * vectors) * (2 / radius) - before
        vectors = np.linalg.qr(vectors).Q
        moved = matrix @ vectors
        values, turn = np.linalg.eigh(vectors.T @ moved)
        vectors = vectors @ turn
        if np.linalg.norm((moved @ turn - vectors * values)[:, -count:], axis=0).max() < 5e-4:
            break
        edge = float(np.clip(values[0], 0.3, 0.98))
    return values, vectors
