"""results.xlsx: the result's tables, a sheet each. Text is written as text, so none can act as a formula."""

import io
from datetime import datetime
from math import isfinite
from typing import Any

import numpy as np

from cso_ray.report.colours import css, ink_on
from cso_ray.report.legend import Legend
from cso_ray.report.summaries import summary_tables
from cso_ray.tasks.outcome import Outcome

MOST_ROWS = 1_048_575  # below a sheet's header; a longer table goes on in another sheet
MOST_COLUMNS = 16_384
_CREATED = datetime(2000, 1, 1)  # fixed, so that equal results give equal files


def workbook_bytes(outcome: Outcome, legend: Legend) -> bytes:
    from xlsxwriter import Workbook

    file, summaries = io.BytesIO(), summary_tables(outcome)
    with Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        book.set_properties({"created": _CREATED})
        swatches = [book.add_format({"bg_color": css(rgb), "font_color": css(ink_on(rgb))}) for rgb in legend.colours]
        for title, table in (summaries | outcome.tables()).items():
            columns = [(name, _array(cells)) for name, cells in table.items()]
            corners = [
                (top, left)
                for top in range(0, len(columns[0][1]) or 1, MOST_ROWS)
                for left in range(0, len(columns), MOST_COLUMNS)
            ]
            for number, (top, left) in enumerate(corners, 1):
                part = {name: cells[top : top + MOST_ROWS] for name, cells in columns[left : left + MOST_COLUMNS]}
                _add_sheet(book, f"{title} {number}" if number > 1 else title, part, swatches * (title in summaries))
    return file.getvalue()


def _add_sheet(book: Any, title: str, columns: dict[str, np.ndarray], swatches: list[Any]) -> None:
    sheet, bold = book.add_worksheet(title), book.add_format({"bold": True})
    sheet.freeze_panes(1, 0)
    for col, name in enumerate(columns):
        sheet.set_column(col, col, min(max(10, len(name) + 2), 40))
        sheet.write_string(0, col, name, bold)
    coloured = list(columns).index("class") if swatches and "class" in columns else None
    for row, cells in enumerate(zip(*(column.tolist() for column in columns.values()), strict=True), 1):
        for col, cell in enumerate(cells):
            if type(cell) is float:
                if isfinite(cell):
                    sheet.write_number(row, col, cell)
            elif type(cell) is int and abs(cell) < 1e15:  # a spreadsheet keeps 15 digits
                sheet.write_number(row, col, cell, swatches[cell] if col == coloured else None)
            elif type(cell) is bool:
                sheet.write_boolean(row, col, cell)
            elif cell is not None and (text := str(cell)):
                sheet.write_string(row, col, text.encode(errors="replace").decode())


def _array(cells: Any) -> np.ndarray:
    if not isinstance(cells, np.ndarray):
        return np.array(cells, object)
    # As a Python float, a float32 would show digits that mean nothing.
    return cells.astype(str).astype(float) if cells.dtype == np.float32 else cells
