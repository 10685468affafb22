"""The two passes over all rows behind a coreset: measuring each row's cost, and drawing by it."""

import numpy as np

from cso_ray.kernels.compile import kernel
from cso_ray.kernels.rows import squared_distance

EXPONENTS = 2048  # of a float64
_MANTISSA_BITS = 52


@kernel
def measure_rows(
    rows: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    centres: np.ndarray,
    squared: bool,
    costs: np.ndarray,
    cost_bits: np.ndarray,
    masses: np.ndarray,
    histogram: np.ndarray,
) -> None:
    """Write each row's weighted cost, and add up the weight of each cluster. `cost_bits` is `costs` seen as uint64.

    `histogram` takes the number and the sum of the costs of each binary exponent.
    """
    for i in range(len(rows)):
        weight = weights[i] if len(weights) else 1.0
        square = squared_distance(rows, i, centres, np.intp(labels[i]))
        costs[i] = cost = weight * (square if squared else np.sqrt(square))
        exponent = (cost_bits[i] >> np.uint64(_MANTISSA_BITS)) & np.uint64(EXPONENTS - 1)
        histogram[exponent, 0] += 1
        histogram[exponent, 1] += cost
        masses[np.uintp(labels[i])] += weight


@kernel
def draw_rows(
    weights: np.ndarray,
    labels: np.ndarray,
    costs: np.ndarray,
    rates: np.ndarray,
    threshold: float,
    offsets: np.ndarray,
    chosen: np.ndarray,
    new_weights: np.ndarray,
) -> int:
    """Draw rows with the chance weight * rates[label] + cost / threshold, and return how many were drawn.

    A chance of 1 or more is certain. The others are laid end to end, and stratum s draws at s + offsets[s].
    """
    count = stratum = 0
    reached, place = 0.0, offsets[0]
    for i in range(len(labels)):
        weight = weights[i] if len(weights) else 1.0
        chance, hits = weight * rates[np.uintp(labels[i])] + costs[i] / threshold, 0
        if chance >= 1:
            chance, hits = 1.0, 1
        else:
            reached += chance
            while place < reached:
                hits, stratum = hits + 1, stratum + 1
                place = stratum + offsets[stratum % len(offsets)]
        if hits and count < len(chosen):
            chosen[count], new_weights[count] = i, weight * hits / chance
            count += 1
    return count
