"""A cat as the kernels hold it: a partition with all that is needed to change it cheaply."""

from typing import Any, NamedTuple

import numpy as np

from cso_ray.kernels.centres import ERROR
from cso_ray.kernels.compile import inline, inner
from cso_ray.kernels.simd import copy_into
from cso_ray.kernels.tiles import Ranking, far_centres

BLOCK = 16  # rows that are skipped together when no centre that they name has moved
RATIO, STEP = range(2)


class PackedData(NamedTuple):
    """What cats search: padded rows in a frame, neighbours together, with weights that average 1."""

    points: np.ndarray
    weights: np.ndarray
    d: int
    squared: bool


class Cat(NamedTuple):
    memory: np.ndarray  # the other arrays are views of this one, so a cat is copied in one move
    centres: np.ndarray
    totals: np.ndarray
    notes: np.ndarray  # per cluster, RATIO: Hartigan's leaving over joining factor; STEP: slack yet to be taken
    named: np.ndarray  # per block, a bit for each label or runner-up in it, modulo 64
    seen: np.ndarray  # the centres as the slacks last saw them
    factors: np.ndarray  # Hartigan's joining factors
    slack: np.ndarray
    labels: np.ndarray
    runners_up: np.ndarray

    @classmethod
    def empty(cls, data: PackedData, k: int) -> "Cat":
        (n, width), real = data.points.shape, data.points.dtype
        far = far_centres(k, width, real)
        layout: list[tuple[tuple[int, ...], Any]] = [
            ((k, width), np.float64),
            ((7, k), np.float64),
            ((2, k), np.float64),
            ((-(-n // BLOCK),), np.uint64),
            (far.shape, real),
            ((len(far),), real),
            ((n,), np.float32),
            ((n,), np.uint16),
            ((n,), np.uint16),
        ]
        memory = np.zeros(8 * (k * (width + 9) + n // BLOCK + 1 + n) + far.nbytes + len(far) * real.itemsize, np.uint8)
        views, offset = [], 0
        for shape, dtype in layout:
            views.append(np.ndarray(shape, dtype, memory, offset))
            offset += views[-1].nbytes
        cat = cls(memory, *views)
        cat.seen[:], cat.factors[:], cat.named[:] = far, 1, 1
        return cat


class Workspace(NamedTuple):
    """Scratch that the cats of one island share."""

    ranking: Ranking
    rows: np.ndarray
    odds: np.ndarray
    changed: np.ndarray
    offsets: np.ndarray
    work: np.ndarray  # one number: the work done so far

    @classmethod
    def empty(cls, data: PackedData, k: int) -> "Workspace":
        n, width = data.points.shape
        ranking = Ranking.empty(width, data.points.dtype)
        rows, changed = np.zeros(n + 1, np.uint32), np.zeros(k, np.bool_)
        return cls(ranking, rows, np.zeros(max(n, 3 * k)), changed, np.zeros((k, width)), np.zeros(1))


@inline
def bit(label: int) -> np.uint64:
    return np.uint64(1) << (np.uint64(label) & np.uint64(63))


@inline
def cost_of(cat: Cat) -> float:
    cost = 0.0
    for j in range(len(cat.centres)):
        cost += cat.totals[ERROR, j]
    return cost


@inline
def copy_cat(cat: Cat, other: Cat, space: Workspace) -> None:
    copy_into(cat.memory, other.memory)
    space.work[0] += len(cat.memory)


@inner
def list_members(cat: Cat, space: Workspace) -> np.intp:
    """Put the rows of the clusters marked in `space.changed` into `space.rows`, and count them."""
    wanted, count, looked = np.uint64(0), np.uintp(0), 0
    for j in range(len(cat.centres)):
        if space.changed[j]:
            wanted |= bit(j)
    for block in range(len(cat.named)):
        if cat.named[block] & wanted:
            named = np.uint64(0)
            for i in range(np.uintp(block * BLOCK), np.uintp(min((block + 1) * BLOCK, len(cat.labels)))):
                named |= bit(cat.labels[i]) | bit(cat.runners_up[i])
                space.rows[count] = i
                count += np.uintp(space.changed[cat.labels[i]])
            cat.named[block] = named
            looked += BLOCK
    space.work[0] += 50 * looked + 30 * len(cat.named)
    return np.intp(count)
