"""A sheet of an Excel or OpenDocument workbook. It is read as CSV text, so titles and headers are found in one way."""

import csv
import io
from datetime import datetime, time
from difflib import get_close_matches
from typing import IO, Any

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from cso_ray.errors import InputError
from cso_ray.io.csv_cells import name_key
from cso_ray.io.dialect import HEAD_BYTES, Dialect, find_dialect
from cso_ray.io.sources import Source
from cso_ray.io.storage import as_input_error
from cso_ray.io.tables.table import Format, check_width
from cso_ray.io.tables.text import TextTable


class SheetTable(TextTable):
    written_suffix = ".csv"

    def _find_dialect(self, given: Format) -> Dialect:
        with as_input_error(f"{self._source.name} is no workbook that can be read"):
            rows, self.sheet = _read_sheet(self._source, given.sheet)

        def dialect(decimal: str | None) -> Dialect:
            text = io.StringIO()
            csv.writer(text).writerows([_as_text(cell, decimal or ".") for cell in row] for row in rows)
            self._text = text.getvalue()
            return find_dialect(self._text[:HEAD_BYTES], self._source.name, given.header, decimal, ",")

        found = dialect(given.decimal)
        # Numbers that are stored as text may have decimal commas; the true numbers must then be written alike.
        return dialect(",") if found.decimal == "," and not given.decimal else found

    def _open(self) -> IO[str]:
        return io.StringIO(self._text, newline="")


def _read_sheet(source: Source, wanted: str | None) -> tuple[list[list[Any]], str | None]:
    """The cells, and the sheet's name if there are other sheets."""
    with source.open() as file, CalamineWorkbook.from_filelike(file) as book:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        names = {str(at): name for at, name in enumerate(shown, 1)} | {name_key(s.name): s.name for s in sheets}
        if (name := names.get(name_key(wanted)) if wanted else shown[0]) is None:
            nearest = get_close_matches(wanted or "", shown, 10, 0)
            raise InputError(f"{source.name} has no sheet {wanted!r}; it has {', '.join(map(repr, nearest))}.")
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.start is None:
            raise InputError(f"The sheet {name!r} of {source.name} is empty; the option sheet chooses another.")
        check_width(source.name, sheet.width)
        # With the empty rows above it, a line's number in a message is the sheet's own.
        return [[]] * sheet.start[0] + sheet.to_python(), name if len(shown) > 1 else None


def _as_text(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell)
