"""What tables of every format share."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from typing import NamedTuple

import pyarrow as pa

from cso_ray.errors import InputError
from cso_ray.io.csv_cells import name_key, unused_name
from cso_ray.io.tables.arrow import text

MAX_COLUMNS = 20_000


class Format(NamedTuple):
    """What the user has said of a file. None is worked out from the file."""

    header: bool | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None


class Table(ABC):
    decimal = "."
    written_suffix: str | None = None  # of a shard that is not written back in its own format
    sheet: str | None = None  # which one was read, where a workbook has several

    def __init__(self, name: str, header: list[str]) -> None:
        self.name = name
        self.header = header  # as written; empty where a column has no name
        self.names: list[str] = []  # unique; the columns of each batch
        self.titles = self.blanks = 0  # lines skipped beside the header, and empty rows met so far
        self.partitions: dict[str, str | None] = {}  # the last columns, whose one value comes from a folder's name
        self.lengths: dict[str, int] = {}  # of the vectors in the chosen columns that hold them, by `name_key`
        keys: set[str] = set()
        for position, written in enumerate(header, 1):
            self.names.append(unused_name(written.strip() or f"column_{position}", keys, position))
            keys.add(name_key(self.names[-1]))

    def add_partitions(self, partitions: dict[str, str | None]) -> None:
        keys = set(map(name_key, self.names))
        self.partitions = {name: value for name, value in partitions.items() if name_key(name) not in keys}
        if any(self.header):
            self.header = [*self.header, *self.partitions]
        self.names = [*self.names, *self.partitions]

    def batches(self) -> Generator[pa.RecordBatch, None, None]:
        """All rows, in order. No batch is empty."""
        for batch in self._batches():
            if rows := batch.num_rows:
                values = self.partitions.values()
                added = [pa.nulls(rows, pa.string()) if v is None else pa.repeat(text(v), rows) for v in values]
                yield pa.RecordBatch.from_arrays([*batch.columns, *added], self.names)

    @abstractmethod
    def _batches(self) -> Iterator[pa.RecordBatch]:
        """The columns that the file itself holds."""

    def place(self, row: int) -> str:
        """Where a row (from 0) lies, for a message."""
        return f"{self.name}, row {row + 1}"


def check_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has {width:,} columns, more than the limit of {MAX_COLUMNS:,}.")
    if not width:
        raise InputError(f"{name} has no columns.")


def batch_rows(width: int) -> int:
    """About 8 MB of numbers, yet enough rows to outweigh the work per column."""
    return max(512, (1 << 20) // max(width, 4))
