"""classes.csv and groups.csv."""

from typing import Any, NamedTuple

import numpy as np

from cso_ray.features.measure import SIZE_POWERS
from cso_ray.io.csv_cells import name_key, unused_name
from cso_ray.io.units import PIXELS
from cso_ray.tasks.outcome import Outcome

_NO_MEASUREMENTS = {"object", "class", "confidence", "novelty", "row", "col", "top", "left", "bottom", "right"}

Table = dict[str, Any]


class Groups(NamedTuple):
    """The pictures of each value of the group column, and the classes in each picture."""

    values: list[Any]  # in order of appearance, or rising if they are numbers; last None, for pictures with no value
    of_picture: np.ndarray
    counts: np.ndarray  # a row per picture, and a column per class, from 0

    @classmethod
    def of(cls, outcome: Outcome) -> "Groups":
        cells, slots = outcome.metadata[outcome.group].tolist(), len(outcome.counts) + 1
        values = sorted(dict.fromkeys(cells), key=lambda cell: (cell is None, 0 if isinstance(cell, str) else cell))
        place = {value: at for at, value in enumerate(values)}
        cell = outcome.pictures_of_rows()[1] * slots + outcome.samples.classes
        counts = np.bincount(cell, minlength=len(cells) * slots).reshape(-1, slots)
        return cls(values, np.array([place[cell] for cell in cells]), counts)

    @property
    def shares(self) -> np.ndarray:
        """Of each picture's objects; NaN if it has none."""
        return _ratio(self.counts, self.counts.sum(axis=1, keepdims=True))


def summary_tables(outcome: Outcome) -> dict[str, Table]:
    """By the stem of their files."""
    return {"classes": class_table(outcome)} | ({"groups": group_table(outcome)} if outcome.group else {})


def class_table(outcome: Outcome) -> Table:
    """A row per class, and a last one for class 0 if it has members."""
    slots = len(outcome.counts) + 1
    if outcome.class_moments is not None:  # the samples are only a draw
        counts = np.append(outcome.facts.get("rows_with_gaps", 0), outcome.counts)
        figures = np.insert(outcome.class_moments, 0, np.nan, axis=1)
        measured = dict(zip(outcome.samples.traits, figures.transpose(2, 0, 1), strict=True))
    else:
        classes = outcome.samples.classes
        counts = np.bincount(classes, minlength=slots)
        measured = {name: moments(classes, values, slots) for name, values in measurements(outcome).items()}
    shown = shown_classes(counts)
    table = _class_columns(outcome, shown) | {"count": counts[shown], "share": _ratio(counts, counts.sum())[shown]}
    for name, (means, deviations) in measured.items():
        table |= {f"{name}_mean": means[shown], f"{name}_sd": deviations[shown]}
    if outcome.task == "objects":
        unit, is_sized = size_unit(outcome)
        table |= {"unit": [unit] * len(shown), "sized": np.bincount(classes[is_sized], minlength=slots)[shown]}
    return table


def group_table(outcome: Outcome) -> Table:
    """A row per group and class. Each picture gives one value, and means and deviations are taken over those."""
    groups, classes = Groups.of(outcome), outcome.samples.classes
    slots, size = groups.counts.shape[1], len(groups.values)
    shown = shown_classes(groups.counts.sum(axis=0))
    cell = outcome.pictures_of_rows()[1] * slots + classes
    row_of_cell = (groups.of_picture[:, None] * slots + np.arange(slots)).ravel()
    rows = (np.arange(size)[:, None] * slots + shown).ravel()

    def over_pictures(per_cell: np.ndarray) -> np.ndarray:
        return moments(row_of_cell, per_cell.ravel(), size * slots)[:, rows]

    share, share_sd = over_pictures(groups.shares)
    table = _class_columns(outcome, rows % slots)
    table |= {"count": np.bincount(row_of_cell[cell], minlength=size * slots)[rows], "share": share}
    for name, values in measurements(outcome).items():
        table[f"{name}_mean"], table[f"{name}_sd"] = over_pictures(moments(cell, values, len(row_of_cell))[0])
    table |= {"pictures": np.bincount(groups.of_picture)[rows // slots], "share_sd": share_sd}
    if outcome.task == "objects":
        table["count_mean"], table["count_sd"] = over_pictures(groups.counts)
        table["unit"] = [size_unit(outcome)[0]] * len(rows)
    return {unused_name(outcome.group, {*map(name_key, table)}): [groups.values[at] for at in rows // slots]} | table


def measurements(outcome: Outcome) -> dict[str, np.ndarray]:
    """A value for each object or image, or NaN. Sizes in pixels are NaN if others have a real unit."""
    if outcome.task != "objects":
        return outcome.samples.traits
    skipped, is_sized = {*_NO_MEASUREMENTS, *outcome.metadata}, size_unit(outcome)[1]
    numeric = {name: own for name, own in outcome.columns.items() if own.dtype.kind in "iuf" and name not in skipped}
    return {name: np.where(is_sized, own, np.nan) if name in SIZE_POWERS else own for name, own in numeric.items()}


def size_unit(outcome: Outcome) -> tuple[str, np.ndarray]:
    """The unit in which sizes are summed up, and whether each object's are in it."""
    units = outcome.columns["unit"]
    unit = outcome.facts["unit"] if (units != PIXELS).any() else PIXELS
    return unit, units == unit


def shown_classes(counts: np.ndarray) -> np.ndarray:
    """The classes from 1, and then 0 if it has members."""
    return np.array([*range(1, len(counts)), *[0] * bool(counts[0])], int)


def moments(keys: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """Two rows: the mean and the sample standard deviation for each key, leaving out NaN."""
    known = np.isfinite(values)
    keys, values = keys[known], values[known]
    counts = np.bincount(keys, minlength=size)
    means = _ratio(np.bincount(keys, values, size), counts)
    return np.stack([means, np.sqrt(_ratio(np.bincount(keys, (values - means[keys]) ** 2, size), counts - 1))])


def _class_columns(outcome: Outcome, classes: np.ndarray) -> Table:
    names = ["", *outcome.names]
    return {"class": classes, "name": [names[number] for number in classes]}


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)
