"""How a text table is laid out, worked out from its first lines: separator, titles, header and decimal mark."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from statistics import median_low
from typing import NamedTuple

from cso_ray.errors import InputError
from cso_ray.io.csv_cells import NUMBERS, is_number, is_word, unguarded

HEAD_BYTES = 1 << 20
_HEAD_ROWS = 200
_HEAD_CELLS = 50_000
_MOST_TITLES = 50
_TELLING_ROWS = 20
_SEPARATORS = "\t;|,"  # on a tie the first wins, since a comma may be a decimal mark
_ROW_NAME = re.compile(r'"[^"]*" \S')  # as R writes it
_COMMENTS = ("#", "```", "sep=")


class Row(NamedTuple):
    cells: list[str]  # without the spaces around them
    line: int  # the one on which it ends, from 1


class Dialect(NamedTuple):
    separator: str  # a space stands for any run of spaces
    decimal: str
    header: list[str]  # empty names where the file has none
    lines_above: int  # the data start after this many lines
    titles: int  # lines with text that were skipped above the header, or as further rows of it


def decoded(content: bytes, name: str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text; save it as CSV in the encoding UTF-8.") from None


def filled_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The rows that are not empty."""
    reader = csv.reader(
        map(str.strip, lines) if separator == " " else lines, delimiter=separator, skipinitialspace=True
    )
    for cells in reader:
        if any(stripped := [cell.strip() for cell in cells]):
            yield Row(stripped, reader.line_num)


def _first_rows(text: str, separator: str) -> list[Row]:
    rows: list[Row] = []
    cells = 0
    try:
        for row in islice(filled_rows(io.StringIO(text, newline=""), separator), _HEAD_ROWS):
            rows.append(row)
            cells += len(row.cells)
            if cells > _HEAD_CELLS and len(rows) > 4:
                break
    except csv.Error:  # a field that runs on, as it does under the wrong separator
        pass
    return rows


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells, and the share of the rows that have it."""
    rows = [row for row in rows if not row.cells[0].startswith(_COMMENTS)] or rows
    count, width = max(((n, width) for width, n in Counter(len(row.cells) for row in rows).items()), default=(0, 0))
    return width, count / max(len(rows), 1)


def find_separator(text: str) -> str:
    """The separator that cuts the most rows into the same number of cells."""
    widths = {separator: _usual_width(_first_rows(text, separator)) for separator in _SEPARATORS if separator in text}
    if shares := {separator: share for separator, (width, share) in widths.items() if width > 1}:
        return max(shares, key=shares.__getitem__)
    lines = [row.cells[0] for row in _first_rows(text, "\t")]
    spaced = sum(not is_number(line) and sum(map(is_number, line.split())) > 1 for line in lines)
    spaced = max(spaced, sum(map(bool, map(_ROW_NAME.match, text.splitlines()[: len(lines)]))))
    return " " if 2 * spaced >= len(lines) > 0 else ","


def find_dialect(
    text: str, name: str, has_header: bool | None, decimal: str | None, separator: str | None = None
) -> Dialect:
    """The layout of a table that starts with `text`. What the user has said is not guessed."""
    guessed, separator = not separator, separator or find_separator(text)
    rows = _first_rows(text, separator)
    width = _usual_width(rows)[0]
    if (
        guessed and decimal == separator and all(is_number(",".join(row.cells)) for row in rows[1:])
    ):  # one column of 1,5
        separator, width = ";", 1
        rows = _first_rows(text, separator)
    if not rows:
        raise InputError(f"{name} has no rows.")
    # In one column of 1,5 and 2,5 the digits before the commas would pass for row names.
    if has_header is not False and (width > 2 or separator != "," or '"' in text):
        _align_with_row_names(rows, width)
    top, has_header = _top_row(rows, width, name, has_header)
    header = [""] * width
    if has_header:
        cells = rows[top].cells
        if cells[0].startswith("#") and cells[0] != "#":  # as numpy.savetxt writes it
            cells = [cells[0].lstrip("# "), *cells[1:]]
        header = [*map(unguarded, cells[-width:] if cells[0] == "#" == cells[-width - 1 :][0] else cells), *header]
    first = top + (1 + _further_headers(rows[top:], width) if has_header else 0)
    titles = sum(not row.cells[0].startswith(("```", "sep=")) for row in rows[:first]) - has_header
    decimal = decimal or find_decimal(rows[first:], separator, name)
    return Dialect(separator, decimal, header[:width], rows[first - 1].line if first else 0, titles)


def _align_with_row_names(rows: list[Row], width: int) -> None:
    """R's write.table gives the column of row names no cell in the header. This adds an empty one."""
    first = next(at for at, row in enumerate(rows) if len(row.cells) == width)
    header, body = rows[first - 1].cells, [row.cells for row in rows[first:] if len(row.cells) == width]
    if not first or len(header) != width - 1 or not all(header) or header[0].startswith(_COMMENTS):
        return
    names = [cells[0] for cells in body]
    are_names = len(set(names)) == len(names) and all(name.isdigit() or not is_number(name) for name in names)
    is_data = not any(is_word(body[0][at]) for at in _numeric_columns(rows[first:], width) if at)
    if are_names and is_data and any(cells[-1] for cells in body) and any(map(is_word, header)):
        header.insert(0, "")


def _numeric_columns(rows: list[Row], width: int) -> list[int]:
    """Those with more numbers than words in the later rows, which are data whatever stands above them."""
    columns = zip(
        *(row.cells for row in rows[len(rows) // 2 :][:_TELLING_ROWS] if len(row.cells) == width), strict=True
    )
    return [at for at, column in enumerate(columns) if sum(map(is_number, column)) > sum(map(is_word, column))]


def _further_headers(rows: list[Row], width: int) -> int:
    """How many rows below the header, `rows[0]`, hold other names or units: words where the data have numbers."""
    numeric = _numeric_columns(rows[1:], width)
    in_numeric = [[row.cells[at] for at in numeric if at < len(row.cells)] for row in rows]
    count = 0
    for row, cells in zip(rows[1:_MOST_TITLES], in_numeric[1:], strict=False):
        numbers = list(filter(is_number, cells))
        worded = sum(map(is_word, cells)) > len(numbers) and set(numbers) <= {"1"}  # the unit of a pure number
        # Under several rows of column names, pandas gives the index's name a row of its own.
        names_index = count and not any(row.cells[1:]) and not rows[0].cells[0] and not numbers
        if not (worded or names_index or set(row.cells) <= {"", "-"}):
            break
        count += 1
    # A word such as "failed" that comes again among the numbers belongs to the data.
    words = {cell for cells in in_numeric[1 : count + 1] for cell in cells}
    words = set(filter(is_word, words)) or words & {"-"}
    again = any(words.intersection(cells) for cells in in_numeric[count + 1 :])
    return 0 if again else count


def _top_row(rows: list[Row], width: int, name: str, has_header: bool | None) -> tuple[int, bool]:
    """The index of the header, or of the first row of data if there is none, and which of the two it is."""
    numbers = [sum(map(is_number, row.cells)) for row in rows]
    filled = [sum(map(bool, row.cells)) for row in rows]
    comments = [row.cells[0].startswith(_COMMENTS) and not all(map(is_number, row.cells[1:] or [""])) for row in rows]
    usual_numbers, usual_filled = median_low(numbers[len(rows) // 2 :]), median_low(filled[len(rows) // 2 :])

    def fits(at: int) -> bool:
        cells = rows[at].cells[rows[at].cells[0] == "#" and len(rows[at].cells) > width :]
        return 2 * filled[at] >= usual_filled and len(cells) >= usual_filled and not any(cells[width:])

    first_data = next(
        (at for at in range(len(rows)) if 2 * numbers[at] > usual_numbers / 2 and fits(at) and not comments[at]),
        len(rows),
    )
    # Of the rows of words above the data, the header is the fullest; a title is followed by a gap, or is a comment.
    worded = [at for at in range(min(first_data, _MOST_TITLES)) if fits(at) and any(map(is_word, rows[at].cells))]
    worded = [at for at in worded if not comments[at] or (at == first_data - 1 and filled[at] >= width > 1)]
    if len(worded) > 1:  # a row with a name and nothing but gaps is data
        numeric = set(_numeric_columns(rows, width))
        worded = [
            at for at in worded if any(is_word(c) for n, c in enumerate(rows[at].cells) if n in numeric)
        ] or worded
    if worded and has_header is not False:
        follows_gap = [0, *(later.line - earlier.line > 1 for earlier, later in pairwise(rows))]
        best = max(worded, key=lambda at: (not comments[at], filled[at], follows_gap[at], len(set(rows[at].cells))))
        if filled[best] >= usual_filled - 1 and (filled[best] >= usual_filled or not rows[best].cells[0]):
            return best, True
        if first_data == len(rows) or not _names_columns(rows[first_data:], name):
            return best, True
    if has_header is False or first_data == len(rows):
        return comments.index(False) if False in comments else 0, False
    if has_header or _names_columns(rows[first_data:], name):
        return first_data, True
    for at in range(first_data):
        if not comments[at]:
            if len(rows[at].cells) == width:  # a row of data that has gaps
                return at, False
            has = len(rows[at].cells)
            hint = "; if their commas are decimal marks, give the option decimal=comma" * (has == 1 and width == 2)
            raise InputError(f"{name}, line {rows[at].line}: it has {has} cells, but most rows have {width}{hint}.")
    return first_data, False


def _names_columns(rows: list[Row], name: str) -> bool:
    """Whether a first row that holds numbers is a header all the same: of years, wavelengths or positions."""
    first, below = rows[0].cells, [row.cells for row in rows[1:] if len(row.cells) == len(rows[0].cells)]
    columns = list(zip(*below, strict=True))
    numeric = [at for at, column in enumerate(columns) if 2 * sum(map(is_number, column)) > len(column)]
    words = [first[at] for at in numeric if is_word(first[at]) or (at == 0 and not first[at])]
    labels = [first[at] for at in numeric if is_number(first[at])]
    if not numeric or not (words or labels):
        return False
    whole = [int(label) for label in labels if re.fullmatch("[0-9]{1,9}", label)]
    rising = len(whole) == len(labels) and all(earlier < later for earlier, later in pairwise(whole))
    if words:
        if len(words) > len(labels) + 1 or (rising and len(labels) > 1 and first[numeric[0]] == words[0]):
            return True
        if words == [""]:
            return False
        raise InputError(
            f"{name}, row 1, column {first.index(words[-1]) + 1}: {words[-1]!r:.40} is not a number; "
            "if that row is the header, give the option header."
        )
    if not rising or len(whole) < 2:
        return False
    positions = whole == list(range(len(whole))) and not any(cell.isdigit() for at in numeric for cell in columns[at])
    years = len(numeric) < len(first) and 1900 <= whole[0] < whole[-1] <= 2100
    return positions or (years and not any(re.fullmatch("(19|20)[0-9][0-9]", cell) for cell in columns[numeric[0]]))


def find_decimal(rows: list[Row], separator: str, name: str) -> str:
    """The decimal mark, from the numbers that can be read in one way only."""
    votes: Counter[str] = Counter()
    doubtful = None
    for row in rows:
        for cell in row.cells:
            if "," in cell or "." in cell:
                marks = [mark for mark, pattern in NUMBERS.items() if pattern.fullmatch(cell)]
                if len(marks) == 1:
                    votes[marks[0]] += 1
                elif marks and ("," in cell) != (separator == ";"):  # 1.234 between semicolons, 1,234 elsewhere
                    doubtful = doubtful or (cell, row.line)
                elif marks:
                    votes["," if separator == ";" else "."] += 0
    if not votes.total() and doubtful and len(votes) == 0 and separator != ",":
        raise InputError(
            f"{name}, line {doubtful[1]}: {doubtful[0]!r} may hold a decimal mark or a thousands mark; "
            "give the option decimal=point or decimal=comma."
        )
    return max(votes, key=votes.__getitem__, default=".")
