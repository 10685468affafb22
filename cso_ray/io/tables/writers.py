"""A table's rows with further columns, as the chunks of a CSV, Parquet or .npy file."""

import io
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib import format as npy

from cso_ray.io.csv_cells import ANY_NUMBER, FORMULA, QUOTED, name_key, written
from cso_ray.io.tables.arrow import from_numpy, is_numeric, joined, text, to_numpy
from cso_ray.io.tables.formats import FrameTable, NpyTable, ParquetTable
from cso_ray.io.tables.numbers import as_numbers
from cso_ray.io.tables.table import Table
from cso_ray.io.tables.text import TextTable

if TYPE_CHECKING:
    from pandas import DataFrame

Extend = Callable[[Any], pa.RecordBatch]


class TableWriter:
    """Writes a table with an integer, a float and a text column added: as CSV, or in the table's own format."""

    def __init__(self, table: Table, added: list[str], numeric: list[int], *, own_format: bool) -> None:
        self._table, self._added, self._numeric = table, added, set(numeric)
        self._own = table if own_format else None
        self._separator = self._own.separator if isinstance(self._own, TextTable) else ","

    def chunks(self, batches: Iterable[Any], extend: Extend, each: Callable[..., Iterator[bytes]]) -> Iterator[bytes]:
        """The file. `extend` adds the columns to a batch, on one of the pool's threads."""
        if isinstance(self._own, ParquetTable):
            return self._parquet(self._own, each(extend, batches))
        if isinstance(self._own, NpyTable):
            return self._npy(self._own, each(extend, batches))
        chunks = self._csv(each(lambda batch: self._lines(extend(batch)), batches))
        return _gzipped(chunks) if isinstance(self._own, TextTable) and self._own.gzipped else chunks

    def _csv(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        names = self._table.header if any(self._table.header) else self._table.names
        cells = (written(name, self._separator) for name in [*names, *self._added])
        yield self._separator.join(cells).encode(errors="replace") + b"\n"
        yield from lines

    def _lines(self, batch: pa.RecordBatch) -> bytes:
        """Rows quoted only where they must be, which Arrow's writer cannot do."""
        cells = [_cells(column, self._separator, at in self._numeric) for at, column in enumerate(batch.columns)]
        if self._table.decimal == "," != self._separator:
            cells[-2] = pc.replace_substring(cells[-2], ".", ",")
        cells[-1] = pc.binary_join_element_wise(cells[-1], text(""), text("\n"))
        return joined(pc.binary_join_element_wise(*cells, text(self._separator)))

    def _parquet(self, table: ParquetTable, batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
        from pyarrow import parquet

        added = [(name, pa.string()) for name in table.partitions]
        added += zip(self._added, (pa.int32(), pa.float32(), pa.string()), strict=True)
        schema = pa.schema([*table.schema, *added], table.schema.metadata)
        repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
        tap = _Tap()
        with parquet.ParquetWriter(tap, schema, use_dictionary=repeating) as writer:
            for batch in batches:
                writer.write_batch(pa.RecordBatch.from_arrays(batch.columns, schema=schema))
                yield tap.drain()
        yield tap.drain()

    def _npy(self, table: NpyTable, batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
        dtype, header = np.result_type(table.dtype, np.float32), io.BytesIO()
        shape = table.rows, len(table.names) + len(self._added) - 1  # it cannot hold the text
        npy.write_array_header_1_0(header, {"descr": dtype.str, "fortran_order": False, "shape": shape})
        yield header.getvalue()
        for batch in batches:
            yield np.array([to_numpy(column) for column in batch.columns[:-1]], dtype).T.tobytes()


def _gzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    packer = zlib.compressobj(1, wbits=16 + zlib.MAX_WBITS)
    yield from map(packer.compress, chunks)
    yield packer.flush()


def data_frame(table: Table, batches: list[pa.RecordBatch], numeric: set[int]) -> "DataFrame":
    """The extended batches of a table. A DataFrame keeps its own types and index; clustered text becomes numbers."""
    whole = pa.Table.from_batches(batches)
    if isinstance(table, FrameTable):
        return table.frame.assign(**{name: whole[name].to_numpy() for name in whole.column_names[len(table.names) :]})
    for at, name in enumerate(table.names if isinstance(table, TextTable) else []):
        if at in numeric and name_key(name) not in table.lengths:
            column = pa.chunked_array([from_numpy(as_numbers(chunk, table.decimal)) for chunk in whole[at].chunks])
        else:
            column = pc.replace_substring_regex(whole[at], f"^'({FORMULA})", r"\1")
        whole = whole.set_column(at, name, column)
    return whole.to_pandas(ignore_metadata=True)


def _cells(column: pa.Array, separator: str, numeric: bool) -> pa.Array:
    try:
        cells = pc.coalesce(column.cast(pa.string()), text(""))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # lists, records and bytes
        cells = pa.array(["" if cell is None else str(cell) for cell in column.to_pylist()], pa.string())
    if is_numeric(column):
        return cells
    content = joined(cells)
    if not numeric and any(mark in content for mark in b"-+=@"):
        is_number = pc.match_substring_regex(cells, rf"^\s*{ANY_NUMBER.pattern}\s*$")
        risky = pc.and_not(pc.match_substring_regex(cells, f"^{FORMULA}"), is_number)
        cells = pc.if_else(risky, pc.binary_join_element_wise(text("'"), cells, text("")), cells)
    marks = QUOTED + separator
    if any(mark in content for mark in marks.encode()):
        quoted = pc.binary_join_element_wise(text('"'), pc.replace_substring(cells, '"', '""'), text('"'), text(""))
        cells = pc.if_else(pc.match_substring_regex(cells, f"[{marks}]"), quoted, cells)
    return cells


class _Tap(io.RawIOBase):
    """A file that gives up what was written to it, and keeps counting."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []
        self._written = 0

    def write(self, chunk: bytes) -> int:  # type: ignore[override]
        self._chunks.append(bytes(chunk))
        self._written += len(chunk)
        return len(chunk)

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._written

    def drain(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)
