"""Options of `table`."""

import codecs
from typing import Any, Literal

from pydantic import field_validator

from cso_ray.settings.task import TaskSettings


class TableSettings(TaskSettings):
    exports = ("xlsx",)

    columns: str | None = None
    """The columns to cluster, joined by commas; by default all measurements, but no ids, dates or positions."""
    weight: str | None = None
    """A column that gives each row's weight."""
    scale: Literal["none", "standard", "range"] = "none"
    """Divide each column by its standard deviation or by its range."""
    header: bool | None = None
    """Whether a text file's first row holds the column names; by default this is read from the file."""
    decimal: Literal["auto", "point", "comma"] = "auto"
    """The decimal mark of a text file."""
    encoding: str = "utf-8"
    """A text file's encoding, such as cp1252 or utf-16."""
    sheet: str | None = None
    """A workbook's sheet, by name or by position from 1; by default the first."""
    truth: str | None = None
    """A CSV with a `class` column and a row for each row of the table; adds accuracy to the result."""
    labels: str | None = None
    """A CSV of row,class that names the classes of a few rows, counted from 1."""

    @field_validator("encoding")
    @classmethod
    def _known(cls, value: str) -> str:
        try:
            "a".encode(value)
        except (LookupError, ValueError):
            raise ValueError(f"{value!r} is no known encoding; try cp1252, latin-1 or utf-16") from None
        return codecs.lookup(value).name

    @field_validator("columns", "weight", "sheet", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        """YAML and Python may give a list, and numbers for the columns of a table without a header."""
        if isinstance(value, list | tuple):
            return ",".join(
                '"{}"'.format(str(name).replace('"', '""')) if "," in str(name) else str(name) for name in value
            )
        return str(value) if type(value) is int else value
