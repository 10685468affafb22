"""Connected parts and distances in masks. Importing SciPy's would add a quarter to a small job."""

import numpy as np

from cso_ray.kernels.compile import inner, kernel


@kernel
def number_runs(starts: np.ndarray, ends: np.ndarray, stride: int, reach: int, numbers: np.ndarray) -> None:
    """Give runs that touch one number, counting from 1 in reading order. With a `reach` of 1, corners touch.

    `starts` and `ends` are rising flat indices, in rows of `stride` pixels whose last is empty.
    """
    above = 0
    for run in range(len(starts)):
        numbers[run] = run
        while ends[above] + reach <= starts[run] - stride:
            above += 1
        other = above
        while starts[other] < ends[run] + reach - stride:
            first, second = _root(numbers, other), _root(numbers, run)
            numbers[max(first, second)] = min(first, second)
            other += 1
    count = 0
    for run in range(len(starts)):
        count += numbers[run] == run
        numbers[run] = count if numbers[run] == run else numbers[numbers[run]]  # that earlier run has its number


@inner
def _root(parents: np.ndarray, member: int) -> int:
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


@kernel
def fill_runs(starts: np.ndarray, lengths: np.ndarray, values: np.ndarray, flat: np.ndarray) -> None:
    for run in range(len(starts)):
        for at in range(starts[run], starts[run] + lengths[run]):
            flat[at] = values[run]


@kernel
def distance_transform(mask: np.ndarray, distances: np.ndarray, scratch: np.ndarray) -> None:
    """Each pixel's distance from the nearest outside the mask (Meijster et al. 2000). `scratch` is 3 x width."""
    height, width = mask.shape
    for row in range(height):
        for col in range(width):
            distances[row, col] = (distances[row - 1, col] + 1 if row else height + width) if mask[row, col] else 0
    for row in range(height - 2, -1, -1):
        for col in range(width):
            distances[row, col] = min(distances[row, col], distances[row + 1, col] + 1)
    # Along a row, each column offers a parabola. Their lower envelope is kept as a stack.
    squares, owners, firsts = scratch[0], scratch[1], scratch[2]
    for row in range(height):
        top = -1
        for col in range(width):
            squares[col], first = distances[row, col] ** 2, 0
            while top >= 0:
                owner = owners[top]
                first = 1 + (col * col - owner * owner + squares[col] - squares[owner]) // (2 * (col - owner))
                if first > firsts[top]:
                    break
                top, first = top - 1, 0
            if first < width:
                top += 1
                owners[top], firsts[top] = col, first
        for col in range(width - 1, -1, -1):
            distances[row, col] = np.sqrt((col - owners[top]) ** 2 + squares[owners[top]])
            top -= col == firsts[top]
