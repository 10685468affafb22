"""What the text of one CSV cell means. The patterns suit both Python's `re` and Arrow's RE2."""

import re
import unicodedata
from itertools import count

MISSING = frozenset(
    {"", "-", "--", "?", ".", "na", "n/a", "<na>", "nan", "-nan", "null", "\\n", "none", "nil", "missing"}
    | {"#n/a", "#div/0!", "#value!", "#num!", "#ref!"}  # what a spreadsheet's formula gives when it has no answer
)
FORMULA = "[\t\r\n ]*[-+=@]"  # a spreadsheet may drop the white space at the start of a cell
# A spreadsheet may split at any of these, and so start a formula in the middle of a cell that is not quoted.
QUOTED = '"\r\n\t;'
CURRENCY = "[$€£¥]"
SPACES = " \xa0\u202f"


def number_pattern(decimal: str) -> str:
    """A number as spreadsheets show it: signed, perhaps in groups of three, perhaps money or a percentage."""
    groups = "|".join(f"(?:[{mark}][0-9]{{3}})+" for mark in ("," if decimal == "." else ".", "'’", SPACES))
    digits = f"(?:(?:[1-9][0-9]{{0,2}}(?:{groups})|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    return f"(?:{CURRENCY}[{SPACES}]?[-−]?|[-+−]{CURRENCY}?)?{digits}(?:[{SPACES}]?(?:%|{CURRENCY}))?"


NUMBERS = {decimal: re.compile(number_pattern(decimal)) for decimal in ".,"}
ANY_NUMBER = re.compile(f"(?:{number_pattern('.')}|{number_pattern(',')})")
_formula = re.compile(FORMULA)


def is_number(cell: str) -> bool:
    return ANY_NUMBER.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_number(cell)


def name_key(name: str) -> str:
    """What column names are compared by."""
    return unicodedata.normalize("NFC", name.strip()).casefold()


def unused_name(name: str, keys: set[str], first_number: int = 2) -> str:
    if name_key(name) not in keys:
        return name
    return next(f"{name}_{n}" for n in count(first_number) if name_key(f"{name}_{n}") not in keys)


def written(cell: str, separator: str = ",") -> str:
    """Text as it stands in a file: quoted if need be, and with an apostrophe if it could run as a formula."""
    if _formula.match(cell) and not is_number(cell.strip()):
        cell = f"'{cell}"
    return '"{}"'.format(cell.replace('"', '""')) if any(mark in cell for mark in QUOTED + separator) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _formula.match(cell, 1) else cell
