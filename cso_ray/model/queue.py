"""The samples whose labels would teach most."""

import numpy as np

from cso_ray.model.dendrogram import draw, squared_distances

_MOST_CANDIDATES = 1200
_LEAST_DOUBT = 0.3  # even a confident class may be two kinds, or have no name yet


def most_informative(
    features: np.ndarray, classes: np.ndarray, confidence: np.ndarray, labelled_rows: np.ndarray, count: int
) -> np.ndarray:
    """Up to `count` unlabelled rows, best first.

    Each brings a label nearest to the most samples, weighted by their doubt. So the queue starts with typical members
    of large groups that have no label, goes on to doubtful regions, and passes over lone outliers.
    """
    labelled_rows = np.asarray(labelled_rows, int)
    open_rows = np.setdiff1d(np.arange(len(features)), labelled_rows)
    doubtful = np.argsort(confidence[open_rows], kind="stable")[: _MOST_CANDIDATES // 4]
    firsts = np.unique(classes[open_rows], return_index=True)[1]
    rows = open_rows[np.unique(np.concatenate([draw(len(open_rows), _MOST_CANDIDATES), doubtful, firsts]))]
    if not len(rows):
        return rows
    squares = squared_distances(features[rows], features[rows]).astype(np.float32)
    # A label tells little of another class.
    squares[classes[rows, None] != classes[rows]] *= 2
    nearest = np.full(len(rows), squares.max())
    if len(known := labelled_rows[draw(len(labelled_rows), 4 * _MOST_CANDIDATES)]):
        apart = 1 + (classes[rows, None] != classes[known])
        nearest = (squared_distances(features[rows], features[known]) * apart).min(axis=1).astype(np.float32)
    doubt = (_LEAST_DOUBT + 1 - confidence[rows]).astype(np.float32)
    chosen: list[int] = []
    for _ in range(min(count, len(rows))):
        gains = np.maximum(nearest - squares, 0) @ doubt
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        nearest = np.minimum(nearest, squares[chosen[-1]])
    return rows[chosen]
