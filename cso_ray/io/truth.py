"""Truth files: the known class of each object, picture or row."""

import io
import re
import unicodedata
from collections.abc import Sequence
from itertools import islice

import numpy as np

from cso_ray.errors import InputError
from cso_ray.io.csv_cells import NUMBERS, name_key, unguarded
from cso_ray.io.dialect import HEAD_BYTES, Row, decoded, filled_rows, find_decimal, find_separator
from cso_ray.io.discovery import Location, find_one
from cso_ray.io.storage import blaming

_KNOWN = ("image", "row", "col", "class")
_MOST_TITLES = 50
_FARTHEST = 2**31


def read_truth(location: Location, required: Sequence[str]) -> dict[str, np.ndarray]:
    """Those of the columns image, row, col and class that the file has. Coordinates are integers, the rest text."""
    source = find_one(location, (".csv", ".tsv"))
    text = decoded(source.read(), source.name)
    separator = find_separator(text[:HEAD_BYTES])
    with blaming(f"{source.name} cannot be read"):
        rows = filled_rows(io.StringIO(text, newline=""), separator)
        for header in islice(rows, _MOST_TITLES):
            names = ["col" if key == "column" else key for key in map(name_key, header.cells)]
            if set(required) <= set(names):
                break
        else:
            raise InputError(f"The truth file {source.name} needs a header with the columns {', '.join(required)}.")
        body = [row for row in rows if row.cells != ["```"]]
    if not body:
        raise InputError(f"The truth file {source.name} has no rows.")
    for row in body:
        if any(row.cells[len(names) :]):
            raise InputError(f"{source.name}, line {row.line}: it has more cells than the header's {len(names)}.")
    columns = {}
    for name in dict.fromkeys([*required, *_KNOWN]):
        if names.count(name) > 1:
            raise InputError(f"The truth file {source.name} has two columns named {name}.")
        if name in names:
            at = names.index(name)
            cells = [row.cells[at] if at < len(row.cells) else "" for row in body]
            if name in ("row", "col"):
                columns[name] = _places(cells, body, separator, source.name, name)
            else:
                columns[name] = _classes(cells) if name == "class" else _array(list(map(unguarded, cells)))
    return columns


def _classes(cells: list[str]) -> np.ndarray:
    """Each class in its first spelling: Cat, cat and "cat." are one, as 1 and 1.0 are, but A and a are two."""
    spellings: dict[str, str] = {}
    first = {}
    for cell in dict.fromkeys(cells):
        key = " ".join(unicodedata.normalize("NFKC", unguarded(cell)).split())
        key = re.sub(r"(?<=\w)\.$|(?<=\d)[.,]0$", "", key)
        first[cell] = spellings.setdefault(key.casefold() if len(key) > 2 else key, unguarded(cell))
    return _array([first[cell] for cell in cells])


def _array(cells: list[str]) -> np.ndarray:
    # numpy's fixed-width text would give every cell the room of the longest.
    return np.array(cells, str if max(map(len, cells)) <= 256 else object)


def _places(cells: list[str], rows: list[Row], separator: str, file: str, column: str) -> np.ndarray:
    decimal = find_decimal(rows[:200], separator, file)
    places = []
    for cell, row in zip(cells, rows, strict=True):
        digits = re.sub(f"[^-+eE0-9{decimal}]", "", cell.replace("−", "-")).replace(",", ".")
        if not NUMBERS[decimal].fullmatch(cell) or not abs(float(digits)) < _FARTHEST:
            raise InputError(f"{file}, line {row.line}, column {column}: {cell!r:.40} is not a pixel's coordinate.")
        places.append(round(float(digits)))
    return np.array(places)
