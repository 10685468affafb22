"""Which columns of a table are clustered."""

import csv
import re
from contextlib import closing
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cso_ray.errors import InputError
from cso_ray.io.csv_cells import MISSING, name_key
from cso_ray.io.tables.arrow import from_numpy, is_numeric, is_text
from cso_ray.io.tables.bookkeeping import ID_OR_LABEL, find_positions, is_record
from cso_ray.io.tables.formats import ArrayTable
from cso_ray.io.tables.numbers import as_lists, as_numbers, list_lengths
from cso_ray.io.tables.table import Table

_LOOKED_AT = 100_000  # cells
_FEWEST_COUNTED = 5  # rows that must count up before a column is taken for their numbers
_LONG_VECTOR = 8  # from this length on, a vector describes its row by itself, as an embedding does
_EVEN_SHARE = 0.9  # of its lists must have one length, for a column to hold vectors
_MOST_CODES = 10  # so few whole numbers may well be labels


class Columns(NamedTuple):
    used: list[str]
    weight: str | None
    carried: list[str]
    lengths: dict[str, int]  # as `Table.lengths`


def element_names(used: list[str], lengths: dict[str, int]) -> list[str]:
    """A name for each number of a sample."""
    return [
        each for name in used for each in [f"{name}[{n + 1}]" for n in range(lengths.get(name_key(name), 0))] or [name]
    ]


def find_columns(table: Table, names: list[str]) -> list[int]:
    """The position of each name, whatever its case. A number that is no column's name counts from 1."""
    keys = {str(at): at - 1 for at in range(1, len(table.names) + 1)}
    keys |= {name_key(name): at for at, name in enumerate(table.names)}
    for name in names:
        if name_key(name) not in keys:
            nearest = get_close_matches(name, table.names, 1, 0.5)
            raise InputError(f"{table.name} has no column {name!r}" + (f"; is it {nearest[0]!r}?" if nearest else "."))
    return [keys[name_key(name)] for name in names]


def choose_columns(table: Table, columns: str | None, weight: str | None) -> Columns:
    """The columns named, joined by commas; or else those that hold measurements."""
    weights = find_columns(table, [weight] if weight else [])
    head = None if isinstance(table, ArrayTable) else _head(table)
    if columns is not None:
        names = [name for row in csv.reader(columns.splitlines(), skipinitialspace=True) for name in row]
        used = list(dict.fromkeys(find_columns(table, names)))
    else:
        used = [at for at in range(len(table.names) - len(table.partitions)) if at not in weights]
        used = used if head is None else _measurements(table, head, used)
    if not used:
        raise InputError(f"{table.name} has no column of numbers to cluster.")
    if head is not None:
        table.lengths = {name_key(table.names[at]): n for at in used if (n := _vector_length(head.column(at)))}
    return _columns(table, used, weights, table.lengths)


def model_columns(table: Table, names: list[str], lengths: dict[str, int]) -> Columns:
    """The columns that a model was fitted on: by name, or by position where either side has no names."""
    unnamed = not any(table.header) or all(re.fullmatch(r"column_\d+", name) for name in names)
    known = set(map(name_key, names)) <= set(map(name_key, table.names))
    width = len(table.names) - len(table.partitions)
    if unnamed and not known and len(element_names(names, lengths)) == width:
        return _columns(table, list(range(width)), [], {})
    return _columns(table, find_columns(table, names), [], lengths)


def _columns(table: Table, used: list[int], weights: list[int], lengths: dict[str, int]) -> Columns:
    taken = {*used, *weights}
    carried = [name for at, name in enumerate(table.names) if at not in taken]
    return Columns([table.names[at] for at in used], table.names[weights[0]] if weights else None, carried, lengths)


def _head(table: Table) -> pa.RecordBatch:
    with closing(table.batches()) as batches:
        head = next(batches, None)
    if head is None:
        raise InputError(f"{table.name} has no rows.")
    return head


def _measurements(table: Table, head: pa.RecordBatch, candidates: list[int]) -> list[int]:
    """The columns of measurements; failing those, of positions; failing those, of any numbers but ids."""
    names, width = table.names, head.num_columns
    places = find_positions(names)
    numeric = [at for at in candidates if _holds_numbers(head.column(at), table.decimal, width)]
    others = sorted(set(candidates) - set(numeric))
    vectors = {
        at: n for at in others if (n := _vector_length(head.column(at))) and not ID_OR_LABEL.fullmatch(names[at])
    }
    if long := [at for at, length in vectors.items() if length >= _LONG_VECTOR and names[at] not in places]:
        return long
    # Rows from all over the batch, for a table may be sorted so that its gaps come first.
    spread = head.take(from_numpy(np.arange(0, head.num_rows, -(-head.num_rows // max(50, _LOOKED_AT // width)))))
    head = head.slice(0, spread.num_rows)
    numbers = {
        at: _finite(spread.column(at), table.decimal) for at in numeric if not _is_id(table, at, head.column(at))
    }
    # A column that is mostly empty would leave most rows without a class.
    numbers = {at: found for at, found in numbers.items() if 2 * len(found) >= spread.num_rows} or numbers
    kept = [at for at, found in numbers.items() if names[at] in places or not is_record(names[at], found)]
    kept = sorted([*kept, *vectors])
    measured = [at for at in kept if names[at] not in places]
    # Beside x and y, a lone letter is one more coordinate, and a few whole numbers are labels.
    if any(at in vectors or (len(names[at]) > 1 and not _are_codes(numbers[at])) for at in measured):
        return measured
    return kept or list(numbers) or [at for at in numeric if not ID_OR_LABEL.fullmatch(names[at])]


def _finite(column: pa.Array, decimal: str) -> np.ndarray:
    numbers = as_numbers(column, decimal)
    return numbers[np.isfinite(numbers)]


def _are_codes(numbers: np.ndarray) -> bool:
    return bool(np.isin(numbers, np.arange(-1, _MOST_CODES + 1)).all())


def _vector_length(column: pa.Array) -> int:
    """How many numbers most of the filled cells hold as a list, or 0."""
    lists = as_lists(column.drop_null().slice(0, 200))
    if lists is None or not len(lengths := (lengths := list_lengths(lists))[lengths > 0]):
        return 0
    length = int(np.median(lengths))
    values = lists.flatten()
    is_even = (lengths == length).mean() >= _EVEN_SHARE and 2 * len(lengths) >= len(lists)
    return length if is_even and _holds_numbers(values, ".", 1) else 0


def _holds_numbers(column: pa.Array, decimal: str, width: int) -> bool:
    """Whether at least half of the cells that are filled are numbers. The others will be named as faults."""
    if not is_text(column):
        return is_numeric(column) and not np.isnan(as_numbers(column, decimal)).all()
    column = column.take(pc.indices_nonzero(pc.utf8_length(column.cast(pa.string()))))
    column = column.slice(0, max(50, _LOOKED_AT // width))
    is_number = ~np.isnan(as_numbers(column, decimal))
    if is_number.all() or not is_number.any():
        return bool(is_number.any())
    cells = column.to_pylist()
    return is_number.sum() >= sum(cells[at].strip().lower() not in MISSING for at in np.flatnonzero(~is_number))


def _is_id(table: Table, at: int, column: pa.Array) -> bool:
    name = table.names[at]
    if ID_OR_LABEL.fullmatch(name):
        return True
    if name.startswith("confidence") and at and table.names[at - 1].startswith("class"):  # an earlier result
        return True
    if name == "novelty" and {"class", "confidence"} <= set(table.names):
        return True
    if is_text(column) and any(re.fullmatch(r"0[0-9]+", (cell or "").strip()) for cell in column.to_pylist()):
        return True
    if at == 0 and not table.header[0] and any(table.header):  # the index that pandas and R write
        return True
    numbers = as_numbers(column, table.decimal)
    enough = _FEWEST_COUNTED if at == 0 and numbers[0] in (0, 1) else 4 * _FEWEST_COUNTED
    return len(numbers) >= enough and bool((np.diff(numbers) == 1).all())
