"""A table's chosen columns as numbers, with NaN for a gap. Any other cell is named by its row and column."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cso_ray.errors import InputError
from cso_ray.io.csv_cells import MISSING, name_key, number_pattern
from cso_ray.io.tables.arrow import from_numpy, is_list, is_numeric, is_text, text, to_numpy, with_nulls
from cso_ray.io.tables.table import Table
from cso_ray.io.tables.text import TextTable

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_FIJI_SUMMARY = ["Mean", "SD", "Min", "Max"]  # the rows that its Summarize command adds
_FEWEST_SUMMED = 5  # among fewer rows, one may be the sum of the others by chance


def as_numbers(column: pa.Array, decimal: str) -> np.ndarray:
    """float64, with NaN for each cell that holds no number."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if is_numeric(column) or pa.types.is_boolean(column.type):
        return to_numpy(column.cast(pa.float64(), safe=False))
    if not is_text(column) or not len(column):
        return np.full(len(column), np.nan)
    column = column.cast(pa.string())
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return to_numpy(column.cast(pa.float64()))
    cells = pc.utf8_trim_whitespace(column)
    cells = pc.if_else(
        pc.match_substring_regex(cells, f"^{number_pattern(decimal)}$"), cells, pa.nulls(1, cells.type)[0]
    )
    digits = pc.replace_substring_regex(pc.replace_substring(cells, "−", "-"), f"[^-+eE0-9{decimal}]", "")
    values = to_numpy(pc.replace_substring(digits, ",", ".").cast(pa.float64()))
    return np.where(to_numpy(pc.ends_with(pc.coalesce(cells, text("")), "%")), values / 100, values)


def as_lists(column: pa.Array) -> pa.Array | None:
    """A column of lists, which text holds as [1, 2] or [1 2]; None for any other column."""
    if is_list(column):
        return column
    if not is_text(column):
        return None
    cells = pc.utf8_trim_whitespace(pc.coalesce(column.cast(pa.string()), text("")))
    bracketed = to_numpy(pc.and_(pc.starts_with(cells, "["), pc.ends_with(cells, "]")))
    if not bracketed.any():
        return None
    return pc.split_pattern_regex(pc.utf8_trim(with_nulls(cells, ~bracketed), "[] \r\n"), r"\s*,\s*|\s+")


def list_lengths(lists: pa.Array) -> np.ndarray:
    return np.nan_to_num(to_numpy(pc.list_value_length(lists)))


def _as_vectors(column: pa.Array, length: int) -> np.ndarray:
    """A row per cell, of NaN where the cell holds no list of this length."""
    vectors = np.full((len(column), length), np.nan)
    if (lists := as_lists(column)) is not None and (whole := list_lengths(lists) == length).any():
        values = lists.filter(from_numpy(whole).cast(pa.bool_())).flatten()
        vectors[whole] = as_numbers(values, ".").reshape(-1, length)
    return vectors


def _columns(table: Table, batch: pa.RecordBatch, positions: list[int]) -> Iterator[np.ndarray]:
    """For each column, a row of its numbers; for a column of vectors, a row per element."""
    for at in positions:
        length = table.lengths and table.lengths.get(name_key(table.names[at]))
        yield _as_vectors(batch.column(at), length).T if length else as_numbers(batch.column(at), table.decimal)[None]


def batch_numbers(table: Table, batch: pa.RecordBatch, positions: list[int]) -> np.ndarray:
    return np.concatenate(list(_columns(table, batch, positions))).T.copy()


def checked_numbers(table: Table, positions: list[int], *, gaps: bool = False) -> Iterator[np.ndarray]:
    """The numbers of these columns, a batch at a time: finite ones or, if `gaps` are allowed, NaN."""
    rows, sums = 0, np.zeros(1)
    for batch in table.batches():
        numbers = batch_numbers(table, batch, positions)
        if not (finite := np.isfinite(numbers).all()):
            _check_cells(table, batch, positions, rows, gaps)
        rows += len(numbers)
        if isinstance(table, TextTable):
            with np.errstate(all="ignore"):
                sums = sums + (numbers.sum(axis=0) if finite else np.nansum(numbers, axis=0))
        yield numbers
    if isinstance(table, TextTable) and rows > 2:
        if _is_total(batch, numbers[-1], sums, rows):
            raise InputError(f"{table.place(rows - 1)}: this row holds the totals of those above it; delete it.")
        if any(column[-len(_FIJI_SUMMARY) :].to_pylist() == _FIJI_SUMMARY for column in batch.columns):
            place = table.place(rows - len(_FIJI_SUMMARY))
            raise InputError(f"{place}: the last rows, {', '.join(_FIJI_SUMMARY)}, sum up those above; delete them.")


def _check_cells(table: Table, batch: pa.RecordBatch, positions: list[int], rows_above: int, gaps: bool) -> None:
    """Name the first cell that holds neither a finite number nor an allowed gap."""
    faults = []
    for at, numbers in zip(positions, _columns(table, batch, positions), strict=True):
        rows = np.flatnonzero(~np.isfinite(numbers).all(axis=0))
        length = table.lengths.get(name_key(table.names[at]))
        cells = batch.column(at).take(from_numpy(rows))
        lists = as_lists(cells) if length else None
        elements = [None] * len(rows) if lists is None else lists.to_pylist()
        for row, cell, vector in zip(rows.tolist(), cells.to_pylist(), elements, strict=True):
            if vector and vector != [""]:
                bad = [vector[n] for n in np.flatnonzero(~np.isfinite(numbers[: len(vector), row]))]
                fault = next(filter(None, (_fault(element, gaps) for element in bad)), None)
                if len(vector) != length:
                    fault = f"the vector has {len(vector):,} numbers, where {length:,} are expected"
            else:
                fault = _fault(cell if vector is None else None, gaps, "vector" if length else "number")
            if fault:
                faults.append((row, at, fault))
                break
    if faults:
        row, at, fault = min(faults)
        raise InputError(f"{table.place(rows_above + row)}, column {table.names[at]!r}: {fault}.")


def _fault(cell: object, gaps: bool, kind: str = "number") -> str | None:
    written = "" if cell is None else str(cell).strip()
    if written.lower() in MISSING:
        return None if gaps else "the value is missing" + (f" ({written})" if written else "")
    if re.fullmatch(r"(?i)[-+]?inf(inity)?", written):
        return "the value is infinite"
    return f"{written!r:.40} is not a {kind}"


def _is_total(batch: pa.RecordBatch, last: np.ndarray, sums: np.ndarray, rows: int) -> bool:
    """Whether the last row adds up the others: in every column, or in one if it is labelled so."""
    adds_up = np.isclose(sums / 2, last, rtol=1e-3, atol=0) & (last != 0)
    if any(_TOTAL.fullmatch((column[-1].as_py() or "").strip()) for column in batch.columns):
        return bool(adds_up.any())
    return rows > _FEWEST_SUMMED and batch.num_columns > len(last) > 1 and bool(adds_up.all())
