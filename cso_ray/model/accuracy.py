"""Scoring classes against the truth."""

import numpy as np

_LEAST_REACH, _MOST_REACH = 5, 12


def accuracy(truth: np.ndarray, found: np.ndarray, total: int | None = None) -> float:
    """The share of samples that agree, once true and found classes are paired one to one in the best way.

    `total` is the number to divide by, where missed or extra objects count as wrong.
    """
    from scipy.sparse import coo_array, eye_array, hstack
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    if not len(truth):
        return 0.0
    rows, columns = (np.unique(side, return_inverse=True)[1] for side in (truth, found))
    shared = coo_array((np.ones(len(rows)), (rows, columns))).tocsr()
    # Sparse, because k may be large. A spare column for each true class lets it go unpaired.
    spares = eye_array(shared.shape[0]) / (2 * shared.shape[0])
    paired = min_weight_full_bipartite_matching(hstack([shared, spares], format="csr"), maximize=True)
    real = paired[1] < shared.shape[1]
    return float(shared[paired[0][real], paired[1][real]].sum()) / (total or len(truth))


def match_points(labels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The id of the object at or near each (row, col) point; 0 where there is none, or two points claim one.

    A point may lie in a hole or beside a stroke, so it reaches a quarter of the way to a typical neighbour.
    """
    from scipy.spatial import KDTree

    points = np.asarray(points).round().astype(np.int64).reshape(-1, 2)
    ids = np.zeros(len(points), np.int64)
    if not len(points):
        return ids
    gaps = KDTree(points).query(points, k=[2])[0]
    reach = np.clip(np.median(gaps) / 4, _LEAST_REACH, _MOST_REACH)
    steps = np.indices((2 * _MOST_REACH + 1,) * 2).reshape(2, -1).T - _MOST_REACH
    lengths = np.hypot(*steps.T)
    for step in steps[np.argsort(lengths, kind="stable")[: np.count_nonzero(lengths <= reach)]]:
        places = points + step
        pending = (ids == 0) & (places >= 0).all(axis=1) & (places < labels.shape).all(axis=1)
        ids[pending] = labels[places[pending, 0], places[pending, 1]]
    _, claim, claims = np.unique(ids, return_inverse=True, return_counts=True)
    return np.where(claims[claim] == 1, ids, 0)
