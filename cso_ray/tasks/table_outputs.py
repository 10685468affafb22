"""The files that `table` writes: its rows with their classes, and the centres."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from cso_ray.io.csv_cells import name_key, unused_name
from cso_ray.io.encode import csv_bytes
from cso_ray.io.publish import Content
from cso_ray.io.tables.arrow import from_numpy, texts, with_nulls
from cso_ray.io.tables.columns import element_names, find_columns
from cso_ray.io.tables.numbers import batch_numbers
from cso_ray.io.tables.table import Table
from cso_ray.io.tables.writers import TableWriter, data_frame
from cso_ray.model.models import TableModel
from cso_ray.model.tables import classes_of
from cso_ray.parallel.parts import Parts
from cso_ray.parallel.pool import LocalPool, Pool
from cso_ray.parallel.runtime import Runtime, threads
from cso_ray.tasks.outcome import Outcome
from cso_ray.tasks.table_labels import Held
from cso_ray.tasks.table_samples import ShardReader, without_gaps

if TYPE_CHECKING:
    from pandas import DataFrame

Batch = tuple[int, pa.RecordBatch]  # with its first row, counted from 0 over all shards
_MOST_CELLS_SENT_BACK = 1 << 23  # a worker sends its file whole, so a larger shard is streamed by the driver


@dataclass(kw_only=True, eq=False)
class TableOutcome(Outcome):
    model: TableModel
    reader: ShardReader
    shards: list[Any]  # sources, or one table in memory
    several: bool  # whether several were given, even if only one could be read
    lengths: list[int]  # the rows of each shard
    held: Held | None

    def files(self, pool: Pool) -> Iterator[tuple[str, Content]]:
        is_small = max(self.lengths) * len(self.model.scale) <= _MOST_CELLS_SENT_BACK
        if self.several and is_small and not isinstance(pool, LocalPool):
            yield from Parts(self._numbered_shards, Runtime(pool)).map("Writing", self._labeller.whole_file)
        else:
            yield from (self._labeller.file(*item, threads(Runtime(pool))) for item in self._numbered_shards)
        names, counts = element_names(self.reader.columns.used, self.reader.columns.lengths), self.counts
        keys, centres = set(map(name_key, names)), self.model.centres * self.model.scale
        columns = {unused_name("class", keys): np.arange(1, len(counts) + 1), unused_name("rows", keys): counts}
        columns |= dict(zip(names, centres.T, strict=True))
        yield "centres.csv", csv_bytes(columns | ({unused_name("name", keys): self.names} if self.model.names else {}))

    def tables(self) -> dict[str, dict[str, Any]]:
        frame = self.table()
        return {"rows": {str(name): cells.to_numpy(object, na_value=None) for name, cells in frame.items()}}

    def table(self) -> "DataFrame":
        import pandas as pd

        frames = []
        for shard, first in self._numbered_shards:
            table = self.reader.open(shard)
            if labelled := [self._labeller.labelled(table, batch) for batch in _numbered(table, first)]:
                frames.append(data_frame(table, labelled, set(find_columns(table, self.reader.columns.used))))
        return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)

    @property
    def _labeller(self) -> "_RowLabeller":
        return _RowLabeller(self.model, self.reader, self.held, self.names, self.several)

    @property
    def _numbered_shards(self) -> list[tuple[Any, int]]:
        return list(zip(self.shards, accumulate(self.lengths, initial=0), strict=False))


@dataclass
class _RowLabeller:
    """All that a worker needs to make a shard's file."""

    model: TableModel
    reader: ShardReader
    held: Held | None
    names: Sequence[str]
    several: bool

    def file(self, shard: Any, first: int, pool: Pool) -> tuple[str, Iterator[bytes]]:
        table = self.reader.open(shard)
        numeric = find_columns(table, self.reader.columns.used)
        writer = TableWriter(table, added_names(table), numeric, own_format=self.several)
        name = f"rows/{shard.stem}{table.written_suffix or shard.suffix}" if self.several else "rows.csv"
        return name, writer.chunks(_numbered(table, first), partial(self.labelled, table), pool.map)

    def whole_file(self, _: int, item: tuple[Any, int]) -> tuple[str, bytes]:
        name, chunks = self.file(*item, LocalPool(1))
        return name, b"".join(chunks)

    def labelled(self, table: Table, numbered: Batch) -> pa.RecordBatch:
        first, batch = numbered
        numbers, has_gap = without_gaps(batch_numbers(table, batch, self.reader.positions(table)))
        classes, confidence = np.zeros(len(has_gap), np.int32), np.zeros(len(has_gap), np.float32)
        if len(numbers):
            samples = numbers[:, : len(self.model.scale)] / self.model.scale
            classes[~has_gap], confidence[~has_gap] = classes_of(self.model, samples)
        if held := self.held:
            own = (first <= held.rows) & (held.rows < first + len(classes))
            classes[held.rows[own] - first], confidence[held.rows[own] - first] = held.classes[own], 1
        names = texts(["", *self.names]).take(from_numpy(classes))
        added = [from_numpy(classes), with_nulls(from_numpy(confidence.round(4)), classes == 0), names]
        return pa.RecordBatch.from_arrays([*batch.columns, *added], [*table.names, *added_names(table)])


def _numbered(table: Table, first: int) -> Iterator[Batch]:
    for batch in table.batches():
        yield first, batch
        first += batch.num_rows


def added_names(table: Table) -> list[str]:
    keys = set(map(name_key, table.names))
    return [unused_name(name, keys) for name in ("class", "confidence", "name")]
