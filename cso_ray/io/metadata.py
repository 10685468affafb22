"""Metadata files: a row of the user's own columns for each picture."""

import re
from typing import NamedTuple

from cso_ray.errors import InputError
from cso_ray.io.csv_cells import MISSING, is_number, name_key
from cso_ray.io.named_columns import NamedColumns, read_columns
from cso_ray.io.sources import Source

Cell = str | int | float | None
_GAPS = MISSING - {"none", "nil"}  # among numbers, where "none" may be a dose; in text, NA is a value
# As a number, each would lose something: 007, the well 3E1, a barcode, 5%, $3.
_IS_A_CODE = re.compile(r"^0\d|^\d+[eE]\d+$|^\d{10}|[%$€£¥]")


class Metadata(NamedTuple):
    images: list[str]
    lines: list[int]
    columns: dict[str, list[Cell]]  # the others; None is an empty cell

    def find(self, column: str) -> str | None:
        """The column's name as the file spells it."""
        alike = [name for name in self.columns if _key(name) == _key(column)]
        return column if column in alike else next(iter(alike), None)


def read_metadata(source: Source) -> Metadata:
    table = read_columns(source, "metadata", ["image"])
    if not table.rows:
        raise InputError(f"The {table.file} has no rows.")
    names = [name.strip() for name in table.header if name_key(name) not in ("image", "")]
    columns = {name: _pixel_sizes(table, name) if _key(name) == "pixelsize" else _cells(table, name) for name in names}
    return Metadata(table.text("image"), [row.line for row in table.rows], columns)


def _key(name: str) -> str:
    """Pixel Size is pixel_size."""
    return re.sub(r"[-_\s]", "", name_key(name))


def _cells(table: NamedColumns, name: str) -> list[Cell]:
    """Numbers if the whole column can be read as such with nothing lost, or else text."""
    cells = table.text(name)
    filled = {cell for cell in cells if cell.lower() not in _GAPS}
    if filled and all(is_number(cell) and not _IS_A_CODE.search(cell) for cell in filled):
        try:
            numbers = _numbers(table, name)
        except InputError:  # 1.5 beside 2,5
            return [cell or None for cell in cells]
        if len({*numbers} - {None}) == len(filled):  # 1.1 and 1.10 are two plates
            is_whole = all(number is None or number.is_integer() for number in numbers)
            return [int(number) if is_whole and number is not None else number for number in numbers]
    return [cell or None for cell in cells]


def _pixel_sizes(table: NamedColumns, name: str) -> list[Cell]:
    sizes = _numbers(table, name)
    for size, row in zip(sizes, table.rows, strict=True):
        if size is not None and size < 1e-12:
            raise InputError(f"The {table.file}, line {row.line}: a pixel's size must be above 0, not {size:g}.")
    return list(sizes)


def _numbers(table: NamedColumns, name: str) -> list[float | None]:
    rows = [row._replace(cells=["" if cell.lower() in _GAPS else cell for cell in row.cells]) for row in table.rows]
    return table._replace(rows=rows).numbers(name, "a number", optional=True)
