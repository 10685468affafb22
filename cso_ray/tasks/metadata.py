"""Which row of the metadata belongs to which picture, and joining its columns to a result."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from cso_ray.errors import InputError, some_of
from cso_ray.io.csv_cells import name_key, unused_name
from cso_ray.io.fields import FieldOfView, files_of
from cso_ray.io.metadata import Cell, Metadata, read_metadata
from cso_ray.io.sources import Source
from cso_ray.tasks.matching import Names
from cso_ray.tasks.outcome import Outcome

_PAGE = re.compile(r"(.+) page ([1-9]\d{0,8})", re.IGNORECASE)
# Columns of counts.csv and groups.csv, which the metadata's join.
_TAKEN = {"count", "unknown", "doubt", "name", "share", "pictures"}


def metadata_for(source: Source, group: str | None, inputs: Sequence[Any]) -> Metadata:
    """The metadata, checked before the work begins. A row that names one channel's file stands for its picture."""
    metadata = read_metadata(source)
    if parts := [(file.name, item.name) for item in inputs if isinstance(item, FieldOfView) for file in item.files]:
        index = Names((file for file, _ in parts), same_folders=True)
        images = [text if (at := index.find(text)) is None else parts[at][1] for text in metadata.images]
        metadata = metadata._replace(images=images)
    _match(metadata, [item.name for item in inputs if files_of(item)])
    if group and not metadata.find(group):
        others = ", ".join(metadata.columns) or "none"
        raise InputError(f"The metadata has no column {group!r} to group by. Its columns beside image: {others:.300}.")
    return metadata


def pixel_sizes(metadata: Metadata | None, files: Sequence[str]) -> list[dict[int | None, float]]:
    """For each file, the pixel sizes that are given: by page from 0, or under None for all of its pages."""
    if not metadata or not (column := metadata.find("pixel_size")):
        return [{} for _ in files]
    sizes = cast(list[float | None], metadata.columns[column])
    return [{page: size for page, rows in own.items() if (size := sizes[rows[0]])} for own in _match(metadata, files)]


def join_metadata(outcome: Outcome, metadata: Metadata, group: str | None) -> None:
    """Add the columns to the outcome, and name what found no partner."""
    pictures, picture_of_row = outcome.pictures_of_rows()
    failed = [failure.name for failure in outcome.failures]
    files = list(dict.fromkeys([scene.origin.name for scene in pictures] + failed))
    matched = dict(zip(files, _match(metadata, files), strict=True))
    used = {row for name in failed for rows in matched[name].values() for row in rows}
    rows_of = []  # a page's own row goes before that of its file
    for scene in pictures:
        own = matched[scene.origin.name]
        used.update(rows := own.get(scene.page, []) + own.get(None, []))
        rows_of.append(rows)

    taken = {*map(name_key, outcome.columns), *_TAKEN, *(f"class_{n + 1}" for n in range(len(outcome.counts)))}
    for name, cells in metadata.columns.items():
        free = name if name_key(name) not in taken else unused_name(f"metadata_{name}", taken)
        taken.add(name_key(free))
        values = [next((cells[row] for row in rows if cells[row] is not None), None) for rows in rows_of]
        outcome.metadata[free] = _array(values)
        outcome.columns[free] = outcome.metadata[free][picture_of_row]
        if group and name == metadata.find(group):
            outcome.group = free
            outcome.notes += _group_notes(name, values, [scene.name for scene in pictures], rows_of)

    spare = [row for row in range(len(metadata.images)) if row not in used]
    bare = [scene.name for scene, rows in zip(pictures, rows_of, strict=True) if not rows]
    lines = [f"{metadata.images[row] or 'no name'} (line {metadata.lines[row]})" for row in spare]
    outcome.notes += _listing("Metadata rows that name no picture", lines)
    outcome.notes += _listing("Pictures with no row in the metadata", bare)
    outcome.facts["metadata"] = {
        "rows_without_picture": [{"line": metadata.lines[row], "image": metadata.images[row]} for row in spare],
        "pictures_without_row": bare,
    }


def _match(metadata: Metadata, files: Sequence[str]) -> list[dict[int | None, list[int]]]:
    """Each file's rows, by page. Several rows in one list say the same."""
    index = Names(files, same_folders=True)
    candidates: list[dict[int | None, list[tuple[str, int]]]] = [defaultdict(list) for _ in files]
    for row, text in enumerate(metadata.images):
        at, page = index.find(text), None
        if at is None and (parts := _PAGE.fullmatch(text)):
            text, page = parts[1], int(parts[2]) - 1
            at = index.find(text)
        if at is not None:
            candidates[at][page].append((text, row))
    pairs = zip(files, candidates, strict=True)
    return [{page: _best_rows(metadata, file, rows) for page, rows in own.items()} for file, own in pairs]


def _best_rows(metadata: Metadata, file: str, candidates: list[tuple[str, int]]) -> list[int]:
    """Of rows for a.png and a.tif, a.png takes the first."""
    texts = list(dict.fromkeys(text for text, _ in candidates))
    best = texts[Names(texts).find(file) or 0] if texts[1:] else texts[0]
    first, *others = rows = [row for text, row in candidates if text == best]
    for row in others:
        if any(cells[row] != cells[first] for cells in metadata.columns.values()):
            lines = f"lines {metadata.lines[first]} and {metadata.lines[row]}"
            raise InputError(f"The metadata has two different rows for {file}, on {lines}.")
    return rows


def _array(cells: list[Cell]) -> np.ndarray:
    """Numbers with a gap stay objects, so that 10 is not written as 10.0."""
    return np.array(cells, None if all(isinstance(cell, int | float) for cell in cells) else object)


def _group_notes(column: str, values: list[Any], pictures: list[str], rows_of: list[list[int]]) -> list[str]:
    blank = [name for name, value, rows in zip(pictures, values, rows_of, strict=True) if value is None and rows]
    spellings = defaultdict(list)
    for value in dict.fromkeys(values):
        if isinstance(value, str):
            spellings[re.sub(r"\s|\.0*$", "", unicodedata.normalize("NFKC", value).casefold())].append(value)
    alike = [" and ".join(map(repr, texts)) for texts in spellings.values() if texts[1:]]
    return _listing(f"Pictures whose {column} is empty", blank) + _listing("Groups spelt alike, but kept apart", alike)


def _listing(title: str, names: list[str]) -> list[str]:
    return [f"{title}: {some_of(names)}."] if names else []
