"""The small CSV files that users write beside their pictures: truth, labels and metadata."""

import io
import re
import unicodedata
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from cso_ray.errors import InputError
from cso_ray.io.csv_cells import NUMBERS, name_key, unguarded
from cso_ray.io.dialect import HEAD_BYTES, Row, decoded, filled_rows, find_decimal, find_separator
from cso_ray.io.sources import Source
from cso_ray.io.storage import as_input_error

_MOST_TITLES = 50
_FARTHEST = 2**31


class NamedColumns(NamedTuple):
    file: str  # as a message calls it: "truth file a.csv"
    header: list[str]
    rows: list[Row]
    separator: str

    def has(self, name: str) -> bool:
        return name_key(name) in _keys(self.header)

    def text(self, name: str) -> list[str]:
        """A column's cells; all are empty if there is no such column."""
        keys = _keys(self.header)
        if keys.count(name_key(name)) > 1:
            raise InputError(f"The {self.file} has two columns named {name}.")
        at = keys.index(name_key(name)) if self.has(name) else _FARTHEST
        return [unguarded(row.cells[at]) if at < len(row.cells) else "" for row in self.rows]

    def numbers(self, name: str, what: str, *, optional: bool = False) -> list[float | None]:
        """A column's numbers, with None for an empty cell if that is allowed. `what` says what each should be."""
        decimal = find_decimal(self.rows[:200], self.separator, self.file)
        numbers: list[float | None] = []
        for cell, row in zip(self.text(name), self.rows, strict=True):
            digits = re.sub(f"[^-+eE0-9{decimal}]", "", cell.replace("−", "-")).replace(",", ".")
            if (cell or not optional) and not (NUMBERS[decimal].fullmatch(cell) and abs(float(digits)) < _FARTHEST):
                raise InputError(f"The {self.file}, line {row.line}, column {name}: {cell!r:.40} is not {what}.")
            numbers.append(float(digits) if cell else None)
        return numbers

    def classes(self) -> list[str]:
        """Each class in its first spelling: Cat, cat and "cat." are one, as 1 and 1.0 are, but A and a are two."""
        cells, spellings, first = self.text("class"), {}, {}  # type: ignore[var-annotated]
        for cell in dict.fromkeys(cells):
            key = " ".join(unicodedata.normalize("NFC", cell).split())
            key = re.sub(r"(?<=\w)\.$|(?<=\d)[.,]0$", "", key)
            first[cell] = spellings.setdefault(key.lower() if len(key) > 2 else key, cell)
        return [first[cell] for cell in cells]


def read_columns(source: Source, kind: str, required: Sequence[str]) -> NamedColumns:
    """The rows below the first line that names the required columns. `kind` is a word such as truth."""
    text, file = decoded(source.read(), source.name), f"{kind} file {source.name}"
    separator = find_separator(text[:HEAD_BYTES])
    with as_input_error(f"{source.name} cannot be read"):
        rows = filled_rows(io.StringIO(text, newline=""), separator)
        header = next((row.cells for row in islice(rows, _MOST_TITLES) if set(required) <= {*_keys(row.cells)}), None)
        if header is None:
            raise InputError(f"The {file} needs a header with the columns {', '.join(required)}.")
        body = [row for row in rows if row.cells != ["```"]]
    for row in body:
        if any(row.cells[len(header) :]):
            raise InputError(f"The {file}, line {row.line}: it has more cells than the header's {len(header)}.")
    return NamedColumns(file, header, body, separator)


def _keys(header: list[str]) -> list[str]:
    return ["col" if key == "column" else key for key in map(name_key, header)]
