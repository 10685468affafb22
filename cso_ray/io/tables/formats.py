"""Parquet, .npy and tables in memory, and the one way to open any table."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from cso_ray.errors import InputError
from cso_ray.io.sources import Source
from cso_ray.io.storage import as_input_error, is_url
from cso_ray.io.tables.arrow import from_numpy
from cso_ray.io.tables.table import Format, Table, batch_rows, check_width
from cso_ray.io.tables.text import TextTable

_WORKBOOK_MAGIC = (b"PK\3\4", b"\xd0\xcf")
_PARTITION = re.compile(r"([\w%. -]+)=(.*)")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_NOTHING_SAID = Format()

# How a file in a bucket is read. By default each jump to another place in it would fetch the next 50 MB.
_EXACT: dict[str, Any] = {"cache_type": "none"}
_IN_BLOCKS: dict[str, Any] = {"cache_type": "blockcache", "block_size": 4 << 20, "cache_options": {"maxblocks": 20}}
# Parquet's columns are read side by side, each through a buffer. From a bucket, each filling of one is a request.
_LEAST_BUFFER, _MOST_BUFFER, _ALL_BUFFERS = 1 << 18, 8 << 20, 64 << 20


def open_table(part: Source | Table, given: Format = _NOTHING_SAID) -> Table:
    """A file's table, in the format that its content shows."""
    if isinstance(part, Table):
        return part
    with as_input_error(f"{part.name} cannot be read"):
        with part.open(**_EXACT) as file:
            head = file.read(len(npy.MAGIC_PREFIX))
        if head == npy.MAGIC_PREFIX:
            return NpyTable(part)
        if part.suffix == ".npy":
            raise InputError(f"{part.name} is not a .npy file.")
        table: Table
        if head.startswith(b"PAR1") or part.suffix in (".parquet", ".pq"):
            table = ParquetTable(part)
        elif head.startswith(_WORKBOOK_MAGIC):
            from cso_ray.io.tables.workbook import SheetTable

            table = SheetTable(part, given)
        else:
            table = TextTable(part, given, gzipped=head.startswith(b"\x1f\x8b"))
    # A CSV file may lie in a folder such as rate=0.1 by chance, so only the folders that tell shards apart count.
    table.add_partitions(_partitions(part.location if isinstance(table, ParquetTable) else part.name))
    return table


def _partitions(path: str) -> dict[str, str | None]:
    """The columns that Hive, Spark and pandas store as key=value folders just above a file."""
    folders = [found for found in takewhile(bool, map(_PARTITION.fullmatch, path.split("/")[-2::-1])) if found]
    return {unquote(f[1]): None if f[2] == _NULL_PARTITION else unquote(f[2]) for f in reversed(folders)}


def table_in_memory(data: Any) -> Table:
    """A DataFrame or an array."""
    if not hasattr(data, "columns"):
        return ArrayTable(np.asarray(data))
    return FrameTable(data)


class ParquetTable(Table):
    def __init__(self, source: Source) -> None:
        from pyarrow import parquet

        self._source = source
        with source.open(**_EXACT) as file:
            reader = parquet.ParquetFile(file)
            self.schema, self._metadata = reader.schema_arrow, reader.metadata
        check_width(source.name, len(self.schema))
        super().__init__(source.name, self.schema.names)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        from pyarrow import parquet

        buffer, reading = _LEAST_BUFFER, _EXACT
        if self._source.version and is_url(self._source.location):
            columns = max(self._metadata.num_columns, 1)
            buffer = min(max(_ALL_BUFFERS // columns, _LEAST_BUFFER), _MOST_BUFFER)
            # Pieces that fit their buffers are read whole and in order, so one request can bring many.
            if self._source.version.size <= buffer * columns * self._metadata.num_row_groups:
                reading = _IN_BLOCKS
        with as_input_error(f"{self.name} cannot be read"), self._source.open(**reading) as file:
            reader = parquet.ParquetFile(
                file, metadata=self._metadata, buffer_size=buffer, pre_buffer=False, page_checksum_verification=True
            )
            width = len(self.schema)
            if reader.num_row_groups and (group := reader.metadata.row_group(0)).num_rows:  # a cell may hold a vector
                width = sum(group.column(at).num_values for at in range(group.num_columns)) // group.num_rows
            yield from reader.iter_batches(batch_rows(width), use_threads=False)


class ArrayTable(Table):
    def __init__(self, array: np.ndarray) -> None:
        if array.dtype == object:
            with as_input_error("The array does not hold numbers alone"):
                array = array.astype(float)
        self._array = array
        self._describe("The array", array.shape, array.dtype)

    def _describe(self, name: str, shape: tuple[int, ...], dtype: np.dtype) -> None:
        if len(shape) not in (1, 2) or dtype.kind not in "biuf":
            raise InputError(f"{name} must hold real numbers in rows and columns, not {dtype} of shape {shape}.")
        self.rows, width = (*shape, 1)[:2]
        self.dtype = dtype
        check_width(name, width)
        Table.__init__(self, name, [""] * width)

    def _blocks(self, step: int) -> Iterator[np.ndarray]:
        return (self._array[start : start + step] for start in range(0, self.rows, step))

    def _batches(self) -> Iterator[pa.RecordBatch]:
        for block in self._blocks(batch_rows(len(self.names))):
            columns = np.array(block.reshape(len(block), -1).T, order="C")
            yield pa.RecordBatch.from_arrays([from_numpy(column) for column in columns], self.names)


class NpyTable(ArrayTable):
    def __init__(self, source: Source) -> None:
        with source.open(**_EXACT) as file:
            read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            shape, self._by_columns, dtype = read_header(file)
            self._source, self._start = source, file.tell()
            size = file.seek(0, 2)
        self._describe(source.name, shape, dtype)
        if not 0 <= self.rows * len(self.names) * dtype.itemsize <= size - self._start:
            raise InputError(f"{source.name} is truncated: it holds fewer than its {self.rows:,} rows.")

    def _blocks(self, step: int) -> Iterator[np.ndarray]:
        width, size = len(self.names), self.dtype.itemsize
        with as_input_error(f"{self.name} cannot be read"), self._source.open(**_EXACT) as file:

            def read(first: int, count: int) -> np.ndarray:
                file.seek(self._start + first * size)
                return np.frombuffer(file.read(count * size), self.dtype, count)

            for start in range(0, self.rows, step):
                rows = min(step, self.rows - start)
                if self._by_columns:
                    yield np.array([read(column * self.rows + start, rows) for column in range(width)]).T
                else:
                    yield read(start * width, rows * width).reshape(rows, width)


class FrameTable(Table):
    def __init__(self, frame: Any) -> None:
        import pandas as pd

        self.frame = frame.copy(deep=False) if isinstance(frame, pd.DataFrame) else pa.table(frame).to_pandas()
        check_width("The DataFrame", self.frame.shape[1])
        super().__init__("The DataFrame", [str(name) for name in self.frame.columns])
        columns = []
        for _, column in self.frame.items():
            try:
                columns.append(pa.array(column, from_pandas=True))
            except (pa.ArrowException, TypeError, OverflowError):  # numbers and words in one column
                columns.append(pa.array(column.astype("string")))
        self._table = pa.Table.from_arrays(columns, self.names)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        return iter(self._table.to_batches(batch_rows(len(self.names))))
