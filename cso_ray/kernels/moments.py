"""The sums from which each cluster's mean and spread in each column follow."""

import numpy as np

from cso_ray.kernels.compile import kernel


@kernel
def add_offsets(
    rows: np.ndarray, weights: np.ndarray, labels: np.ndarray, centres: np.ndarray, sums: np.ndarray
) -> None:
    """Add each row's weighted offset from its centre to `sums[0]`, and its square to `sums[1]`."""
    for i in range(len(rows)):
        j = labels[i]
        for f in range(rows.shape[1]):
            offset = rows[i, f] - centres[j, f]
            sums[0, j, f] += weights[i] * offset
            sums[1, j, f] += weights[i] * offset * offset
