"""The rows of a table's files as samples."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cso_ray.errors import InputError
from cso_ray.io.sources import Source
from cso_ray.io.tables.columns import Columns, find_columns
from cso_ray.io.tables.formats import open_table
from cso_ray.io.tables.numbers import checked_numbers
from cso_ray.io.tables.table import Format, Table
from cso_ray.search.shards import Block


class Skipped(NamedTuple):
    """The lines of a shard that gave no sample."""

    titles: int
    blanks: int
    gaps: int
    gap_rows: list[np.ndarray]  # on request: for each batch, whether each row has a gap


@dataclass(frozen=True)
class ShardReader:
    """How each shard is read."""

    given: Format
    columns: Columns
    marks_gaps: bool

    def open(self, part: Source | Table) -> Table:
        table = open_table(part, self.given)
        table.lengths = self.columns.lengths
        return table

    def positions(self, table: Table) -> list[int]:
        """The columns that are read as numbers; the weight is last."""
        return find_columns(table, [*self.columns.used, *filter(None, [self.columns.weight])])

    def __call__(self, part: Source | Table) -> Generator[Block, None, Skipped]:
        """The shard's samples: its rows without a gap."""
        table, weight, rows, gaps, gap_rows = self.open(part), self.columns.weight, 0, 0, []
        for numbers in checked_numbers(table, self.positions(table), gaps=True):
            if weight and (negative := numbers[:, -1] < 0).any():
                place = table.place(rows + int(negative.argmax()))
                raise InputError(f"{place}, column {weight!r}: a weight cannot be negative.")
            rows += len(numbers)
            numbers, has_gap = without_gaps(numbers)
            gaps += len(has_gap) - len(numbers)
            gap_rows += [has_gap] * self.marks_gaps
            if len(numbers) and weight:
                yield Block(numbers[:, :-1].copy(), numbers[:, -1].copy())
            elif len(numbers):
                yield Block(numbers, np.ones(len(numbers)))
        return Skipped(table.titles, table.blanks, gaps, gap_rows)


def without_gaps(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are whole, and whether each row has a gap."""
    if not (missing := np.isnan(numbers)).any():
        return numbers, np.zeros(len(numbers), bool)
    has_gap = missing.any(axis=1)
    return numbers[~has_gap], has_gap
