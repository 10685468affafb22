"""CSV and TSV files. Every cell is read as text, so that it can be written back as it was."""

import gzip
import io
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from cso_ray.errors import InputError
from cso_ray.io.dialect import HEAD_BYTES, Dialect, Row, filled_rows, find_dialect
from cso_ray.io.sources import Source
from cso_ray.io.storage import as_input_error
from cso_ray.io.tables.arrow import from_numpy, to_numpy
from cso_ray.io.tables.table import MAX_COLUMNS, Format, Table, check_width

_CHUNK_CHARACTERS = 8 << 20
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'


class TextTable(Table):
    def __init__(self, source: Source, given: Format, *, gzipped: bool = False) -> None:
        self._source, self._encoding, self.gzipped = source, given.encoding, gzipped
        dialect = self._find_dialect(given)
        check_width(source.name, len(dialect.header))
        super().__init__(source.name, dialect.header)
        self.separator, self.decimal, self.titles = dialect.separator, dialect.decimal, dialect.titles
        self._lines_above, self._own_names = dialect.lines_above, self.names

    def _find_dialect(self, given: Format) -> Dialect:
        with self._open() as file:
            head = file.read(HEAD_BYTES)
        if len(head) == HEAD_BYTES and not (head := head[: _line_end(head)]):
            raise InputError(f"{self._source.name} has a line of over 1 MiB; the limit is {MAX_COLUMNS:,} columns.")
        return find_dialect(head, self._source.name, given.header, given.decimal)

    def _open(self) -> AbstractContextManager[IO[str]]:
        return _decoding(self._source, self._encoding, self.gzipped)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        with as_input_error(f"{self.name} cannot be read"), self._open() as file:
            for _ in range(self._lines_above):
                file.readline()
            for chunk in self._chunks(file):
                yield from map(self._without_blanks, self._parse(chunk).to_batches())

    def place(self, row: int) -> str:
        line = next((found.line for found in islice(self._rows(), row, None)), None)
        return super().place(row) + (f" (line {line})" if line else "")

    def _rows(self) -> Iterator[Row]:
        """The data again, slowly but with line numbers: for messages."""
        with self._open() as file:
            yield from (row for row in filled_rows(file, self.separator) if row.line > self._lines_above)

    def _chunks(self, file: IO[str]) -> Iterator[str]:
        """Runs of whole rows. Arrow's own streaming would read far ahead, on a thread that outlives an error."""
        pending = ""
        while more := file.read(max(_CHUNK_CHARACTERS, len(pending))):
            if end := _row_end(pending, self.separator):
                yield pending[:end]
            pending = pending[end:] + more
        pending += "\n"
        if rest := pending[_row_end(pending, self.separator) :]:
            raise InputError(f"{self.name} has a quotation mark that is never closed, in {rest!r:.40}.")
        if not pending.isspace():
            yield pending

    def _parse(self, chunk: str) -> pa.Table:
        # Arrow takes no run of spaces for one separator, and no quotation mark after a space for the start of a cell.
        cell_start = rf"(?<![^{self.separator}\r\n])"
        if self.separator == " ":
            chunk = re.sub(rf"(?m){cell_start}({_QUOTED})|^ +| +(?= |\r?$)", r"\1", chunk)
        elif ' "' in chunk and (f"{self.separator} " in chunk or re.search(r'(?m)^ +"', chunk)):
            chunk = re.sub(rf"{cell_start} *+({_QUOTED})", r"\1", chunk)
        content, names = chunk.encode(), self._own_names

        def skip_if_blank(row: arrow_csv.InvalidRow) -> str:
            return "error" if row.text.strip(f' \t"`{self.separator}') else "skip"

        try:
            return arrow_csv.read_csv(
                pa.BufferReader(content),
                arrow_csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names),
                arrow_csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
                ),
                arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            for number, row in enumerate(self._rows(), 1):
                if len(row.cells) != len(names):
                    raise InputError(
                        f"{self.name}, row {number} (line {row.line}): it has {len(row.cells)} cells, "
                        f"where the table has {len(names)} columns."
                    ) from None
            raise

    def _without_blanks(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        blank = None
        for column in batch.columns:
            empty = to_numpy(pc.binary_length(pc.utf8_trim_whitespace(column))) == 0
            blank = empty if blank is None else blank & empty
            if not blank.any():
                return batch
        assert blank is not None
        self.blanks += int(blank.sum())
        return batch.filter(from_numpy(~blank).cast(pa.bool_()))


@contextmanager
def _decoding(source: Source, encoding: str, gzipped: bool) -> Iterator[IO[str]]:
    try:
        with source.open() as raw:
            codec = "utf-8-sig" if encoding == "utf-8" else encoding
            yield io.TextIOWrapper(gzip.GzipFile(fileobj=raw) if gzipped else raw, codec, newline="")
    except UnicodeError:
        raise InputError(
            f"{source.name} is not {encoding.upper()} text; name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16."
        ) from None


def _line_end(content: str) -> int:
    newline = content.rfind("\n")
    return max(newline, content.rfind("\r", newline + 1)) + 1


def _row_end(content: str, separator: str) -> int:
    """The end of the last line that is not within quotes, or 0. Only a cell's first character can open a quote."""
    if '"' not in content:
        return _line_end(content)
    cell = rf'(?: *+{_QUOTED}|(?! *+"))[^{separator}\r\n]*+'
    rows = re.match(rf'(?:[^"\r\n]*+[\r\n]|{cell}(?:[{separator}]{cell})*+[\r\n])*+', content)
    return rows.end() if rows else 0
