"""Truth files: the known class of each object, picture or row."""

from collections.abc import Sequence

import numpy as np

from cso_ray.errors import InputError
from cso_ray.io.discovery import Location, find_one
from cso_ray.io.named_columns import read_columns


def read_truth(location: Location, required: Sequence[str]) -> dict[str, np.ndarray]:
    """Those of the columns image, row, col and class that the file has. Coordinates are integers, the rest text."""
    table = read_columns(find_one(location, (".csv", ".tsv")), "truth", required)
    if not table.rows:
        raise InputError(f"The {table.file} has no rows.")
    columns = {"class": _array(table.classes())} | (
        {"image": _array(table.text("image"))} if table.has("image") else {}
    )
    for name in filter(table.has, ("row", "col")):
        columns[name] = np.array(table.numbers(name, "a pixel's coordinate")).round().astype(int)
    return columns


def _array(cells: list[str]) -> np.ndarray:
    # numpy's fixed-width text would give every cell the room of the longest.
    return np.array(cells, str if max(map(len, cells)) <= 256 else object)
