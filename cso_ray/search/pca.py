"""Principal axes, exact or by subspace iteration."""

import numpy as np

from cso_ray.parallel.pool import LocalPool, Pool

_ROWS_PER_PART = 1280


def principal_axes(
    rows: np.ndarray, *, guess: np.ndarray | None = None, steps: int = 4, threads: Pool | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The sums of squares of centred rows along their principal axes, largest first, and the axes as columns.

    To weight a row, multiply it by the root of its weight. With a `guess` of some axes, as columns, only that many are
    found, and roughly: each of the `steps` is one pass over the rows, however wide they are.
    """
    if guess is None and len(rows) < rows.shape[1]:
        _, lengths, axes = np.linalg.svd(rows, full_matrices=False)
        return lengths**2, axes.T
    if guess is None:
        squares, axes = np.linalg.eigh(rows.T @ rows)
        return squares[::-1].clip(0), axes[:, ::-1]
    parts, axes = in_parts(rows), guess
    for _ in range(steps):
        product = sum((threads or LocalPool(1)).map(_scatter_times, parts, axes), np.zeros_like(axes))
        axes, squares, _ = np.linalg.svd(product, full_matrices=False)
    return squares, axes


def leading_axes(rows: np.ndarray, count: int) -> np.ndarray:
    """Roughly the first principal axes of float32 rows, from a part of them."""
    some = rows[:: len(rows) // _ROWS_PER_PART + 1]
    guess = np.random.default_rng(0).standard_normal((rows.shape[1], count), np.float32)
    return principal_axes(some - some.mean(axis=0), guess=guess, steps=2)[1]


def in_parts(rows: np.ndarray) -> list[np.ndarray]:
    """Parts for threads. Their size is fixed, so that sums do not change with the number of threads."""
    return np.split(rows, range(_ROWS_PER_PART, len(rows), _ROWS_PER_PART))


def _scatter_times(axes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return rows.T @ (rows @ axes)
