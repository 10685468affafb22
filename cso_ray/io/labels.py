"""Labels files: what a user says of a few objects, pictures or rows."""

from collections.abc import Sequence
from typing import NamedTuple

from cso_ray.errors import InputError
from cso_ray.io.encode import csv_bytes
from cso_ray.io.named_columns import read_columns
from cso_ray.io.sources import Source

IGNORE, REMOVE, REGION = "ignore", "remove", "region"
MAX_LABELS = 1_000_000
_BOX = ("top", "left", "bottom", "right")
_COLUMNS = {"objects": ("image", "row", "col", "class", *_BOX), "images": ("image", "class"), "table": ("row", "class")}
_COORDINATE = "a pixel's coordinate"


class Label(NamedTuple):
    name: str  # a class, IGNORE, REMOVE or REGION; or empty for an object of any class
    image: str = ""
    row: int = 0  # objects: in pixels; a table: counted from 1
    col: int = 0
    box: tuple[int, int, int, int] | None = None  # top, left, bottom and right; the last two lie just outside
    line: int = 0  # in its file

    @property
    def is_object(self) -> bool:
        """Whether it says that something is there, with a class or without."""
        return self.name not in (IGNORE, REMOVE, REGION)


def read_labels(source: Source, task: str) -> list[Label]:
    """The labels for one of the tasks objects, images and table. A file may have none."""
    table = read_columns(source, "labels", ("class",) if task == "objects" else _COLUMNS[task])
    if len(table.rows) > MAX_LABELS:
        raise InputError(f"The {table.file} has more than {MAX_LABELS:,} labels, which is the limit.")
    names = [name.lower() if name.lower() in (IGNORE, REMOVE, REGION) else name for name in table.classes()]
    lines, images = [row.line for row in table.rows], table.text("image")
    if task == "images":
        return [Label(name, image, line=line) for name, image, line in zip(names, images, lines, strict=True)]
    if task == "table":
        rows = table.numbers("row", "a row's number")
        return [Label(name, row=round(row or 0), line=line) for name, row, line in zip(names, rows, lines, strict=True)]
    places = zip(*(table.numbers(name, _COORDINATE, optional=True) for name in ("row", "col", *_BOX)), strict=True)
    return [_placed(table.file, *parts) for parts in zip(names, images, places, lines, strict=True)]


def labels_bytes(labels: Sequence[Label], task: str) -> bytes:
    cells = [
        {"class": label.name, **label._asdict(), **dict(zip(_BOX, label.box or [None] * 4, strict=True))}
        for label in labels
    ]
    return csv_bytes({column: [row[column] for row in cells] for column in _COLUMNS[task]})


def _placed(file: str, name: str, image: str, numbers: tuple[float | None, ...], line: int) -> Label:
    point, sides = ([round(number) for number in part if number is not None] for part in (numbers[:2], numbers[2:]))
    box = None
    if sides or name == REGION:
        if len(sides) < 4 or sides[0] >= sides[2] or sides[1] >= sides[3]:
            raise InputError(
                f"The {file}, line {line}: a box needs top, left, bottom and right, in this order of size."
            )
        box = sides[0], sides[1], sides[2], sides[3]
        point = point or [(box[0] + box[2]) // 2, (box[1] + box[3]) // 2]
    if len(point) < 2:
        raise InputError(f"The {file}, line {line}: a label needs row and col, or a box.")
    return Label(name, image, point[0], point[1], box, line)
