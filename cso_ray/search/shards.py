"""Samples that lie in several files, or are too many to hold. Workers read the files; only sums come back."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from cso_ray.errors import Failure, InputError
from cso_ray.parallel.parts import Parts
from cso_ray.parallel.pool import LocalPool
from cso_ray.search.coreset import Sensitivities, Totals
from cso_ray.search.labelling import label_rows
from cso_ray.search.solve import as_problem

HELD_CELLS = 1 << 24  # up to this many numbers stay in memory; beyond it, each pass reads the files again
CORESET_CELLS = 1 << 22
_LEAST_ROWS_PER_CLASS = 20
_BLOCK_CELLS = 1 << 20


class Block(NamedTuple):
    samples: np.ndarray
    weights: np.ndarray


Reader = Callable[[Any], Iterable[Block]]


def split(block: Block) -> list[Block]:
    step = max(512, _BLOCK_CELLS // max(block.samples.shape[1], 4))
    return [Block(*(array[at : at + step] for array in block)) for at in range(0, len(block.samples), step)]


class ColumnMoments(NamedTuple):
    """Of each column, by weight."""

    rows: int = 0
    total: float = 0
    mean: Any = 0
    scatter: Any = 0  # the sum of squared differences from the mean
    low: Any = np.inf
    high: Any = -np.inf

    @classmethod
    def of(cls, block: Block) -> "ColumnMoments":
        # Along rows of the transpose, numpy's loops are long, and its sums are pairwise.
        columns, weights, total = np.array(block.samples.T, float, order="C"), block.weights, block.weights.sum()
        if not total:
            return cls(len(weights))
        low, high = columns.min(axis=1), columns.max(axis=1)
        with np.errstate(all="ignore"):
            mean = np.einsum("ij,j->i", columns, weights) / total
            columns -= mean[:, None]
            return cls(len(weights), total, mean, np.einsum("ij,ij,j->i", columns, columns, weights), low, high)

    def merged(self, other: "ColumnMoments") -> "ColumnMoments":
        total = self.total + other.total
        share, gap = other.total / (total or 1), other.mean - self.mean
        with np.errstate(all="ignore"):
            scatter = self.scatter + other.scatter + gap * self.total * share * gap
        bounds = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return ColumnMoments(self.rows + other.rows, total, self.mean + gap * share, scatter, *bounds)


def _survey(read: Reader, allowance: float, _: int, part: Any) -> tuple[ColumnMoments, list[Block] | None, Any]:
    """The moments of a part, its blocks if they are within the allowance, and what the reader returns at its end."""
    moments, reading = ColumnMoments(), iter(read(part))
    blocks: list[Block] = []
    while True:
        try:
            block = next(reading)
        except StopIteration as end:
            return moments, blocks if allowance >= 0 else None, end.value
        moments, allowance = moments.merged(ColumnMoments.of(block)), allowance - block.samples.size
        blocks.append(block)
        if allowance < 0:
            blocks.clear()


def _scaled(read: Reader, scale: np.ndarray, part: Any) -> Iterator[Block]:
    return (Block(samples / scale, weights) for samples, weights in read(part))


def _itself(block: Block) -> list[Block]:
    return [block]


def _sensitivities(read: Reader, centres: np.ndarray, squared: bool, part: Any) -> Iterator[Sensitivities]:
    for block in read(part):
        problem = as_problem(*block, len(centres), squared)
        labels = label_rows(problem, centres, LocalPool(1)).labels if len(centres) > 1 else None
        yield Sensitivities.of(problem, centres, labels)


def _totals(read: Reader, centres: np.ndarray, squared: bool, _: int, part: Any) -> list[Totals]:
    """The sum over a part's blocks, if it has any."""
    blocks = [block.totals for block in _sensitivities(read, centres, squared, part)]
    return blocks and [reduce(Totals.merged, blocks)]


def _draw(
    read: Reader, centres: np.ndarray, squared: bool, totals: Totals, size: int, seed: int, index: int, part: Any
) -> list[Block]:
    rng, blocks = np.random.default_rng([seed, index]), _sensitivities(read, centres, squared, part)
    coresets = (block._replace(totals=totals).coreset(size, rng) for block in blocks)
    return [Block(coreset.samples, coreset.weights) for coreset in coresets]


def _concatenated(blocks: list[Block]) -> Block:
    return Block(*map(np.concatenate, zip(*blocks, strict=True)))


@dataclass
class Shards:
    """All samples of a job, in order. Making one reads every part once."""

    parts: Parts
    read: Reader
    moments: ColumnMoments
    held: Block | None  # every sample, if they are few enough
    lengths: list[int] = field(default_factory=list)  # the rows of each part that was read
    remarks: list[Any] = field(default_factory=list)  # what the reader returned for each
    coreset: Block | None = None  # the latest that was drawn

    @classmethod
    def survey(cls, parts: Parts, read: Reader, failures: list[Failure], *, hold: bool = False) -> "Shards":
        limit = np.inf if hold else HELD_CELLS
        # No part may send much more than its share, or the answers in flight would fill the driver.
        allowance = limit * min(1, 4 / len(parts.items))
        shards = cls(parts, read, ColumnMoments(), None)
        kept: list[Block] | None = []
        for moments, blocks, remark in parts.sift("Reading", partial(_survey, read, allowance), failures):
            shards.moments = shards.moments.merged(moments)
            shards.lengths.append(moments.rows)
            shards.remarks.append(remark)
            if kept is None or blocks is None or shards.moments.rows * np.size(shards.moments.mean) > limit:
                kept = None
            else:
                kept += blocks
        if kept:
            shards.held = _concatenated(kept)
        if not np.isfinite(shards.moments.scatter).all():
            raise InputError("The values are too large to square; scale the data towards 1.")
        return shards

    def divide(self, scale: np.ndarray) -> None:
        """Scale the columns, from here on."""
        rows, total, mean, scatter, low, high = self.moments
        self.moments = ColumnMoments(rows, total, mean / scale, scatter / scale / scale, low / scale, high / scale)
        self.read = partial(_scaled, self.read, scale)
        if self.held:
            self.held = Block(self.held.samples / scale, self.held.weights)

    def map(self, stage: str, function: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
        """`function(read, *arguments, index, part)` for each part."""
        parts, read = (Parts(split(self.held), self.parts.runtime), _itself) if self.held else (self.parts, self.read)
        return parts.map(stage, partial(function, read, *arguments))

    def rows_to_search(self, k: int, seed: int) -> Block:
        """What the islands search: every sample if they are held, else a coreset drawn around the mean."""
        if self.held:
            return self.held
        totals = Totals.of_one_cluster(self.moments.total, self.moments.scatter.sum())
        return self._drawn(self.moments.mean[None], True, totals, k, seed)

    def redrawn(self, centres: np.ndarray, squared: bool, seed: int) -> Block:
        """A coreset that holds the samples which these centres serve worst. It takes two passes."""
        parts = self.map("Measuring", _totals, centres, squared)
        return self._drawn(centres, squared, reduce(Totals.merged, chain.from_iterable(parts)), len(centres), seed)

    def _drawn(self, centres: np.ndarray, squared: bool, totals: Totals, k: int, seed: int) -> Block:
        size = max(_LEAST_ROWS_PER_CLASS * k, CORESET_CELLS // max(centres.shape[1], 8))
        parts = self.map("Sampling", _draw, centres, squared, totals, size, seed)
        self.coreset = _concatenated(list(chain.from_iterable(parts)))
        return self.coreset
