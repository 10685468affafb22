"""Labels on the rows of a table, and the totals of classes that are not simply the nearest centre's."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cso_ray.errors import InputError, some_of
from cso_ray.io.labels import IGNORE, REMOVE, Label
from cso_ray.model.dendrogram import draw
from cso_ray.model.labels import Labelled
from cso_ray.model.models import TableModel
from cso_ray.model.tables import classes_of, with_labels
from cso_ray.search.shards import Block, Reader, Shards
from cso_ray.search.solution import Solution
from cso_ray.search.statistics import ClusterStatistics
from cso_ray.settings.table import TableSettings

_DRAWN, _DRAWN_CELLS = 5000, 1 << 22  # the rows from which the labels learn how the others lie


class Held(NamedTuple):
    """The rows whose class a label gives."""

    rows: np.ndarray  # among all rows, from 0
    places: np.ndarray  # among the samples, which are the rows without a gap
    classes: np.ndarray  # from 1; 0 for a row that is left out
    block: Block


def place_rows(given: list[Label], has_gap: np.ndarray) -> tuple[Labelled, list[str]]:
    """The labels by row from 0, and a note on those that can have no effect."""
    for label in given:
        if not 1 <= label.row <= len(has_gap):
            raise InputError(
                f"The label on line {label.line} names row {label.row:,}, but the rows are 1 to {len(has_gap):,}."
            )
    lost = [str(label.line) for label in given if has_gap[label.row - 1]]
    usable = [(label.row - 1, label.name, label.line) for label in given if label.name and not has_gap[label.row - 1]]
    return Labelled.of(usable), [f"The labels on these lines name rows with a gap: {some_of(lost)}."] * bool(lost)


def teach_rows(
    model: TableModel,
    found: Solution,
    shards: Shards,
    coreset: Block,
    labelled: Labelled,
    has_gap: np.ndarray,
    settings: TableSettings,
) -> tuple[TableModel, Solution, Held]:
    """The model as the labels change it."""
    places = (np.cumsum(~has_gap) - 1)[labelled.rows]
    block, size = _samples_at(shards, places), min(_DRAWN, _DRAWN_CELLS // model.centres.shape[1])
    if shards.held:
        others = np.setdiff1d(np.flatnonzero(coreset.weights), places)
        others = others[draw(len(others), size)]
    else:
        others = np.random.default_rng(0).choice(len(coreset.weights), size, p=coreset.weights / coreset.weights.sum())
    rows = np.vstack([block.samples, coreset.samples[others]])
    missed = np.setdiff1d(np.arange(len(model.centres)), classes_of(model, rows)[0] - 1)
    rows, among = np.vstack([rows, model.centres[missed]]), labelled._replace(rows=np.arange(len(places)))
    model, found = with_labels(model, found, rows, among, settings, shards.parts.runtime)
    numbers = {name: number for number, name in enumerate(model.names, 1)} | {IGNORE: 0, REMOVE: 0}
    return model, found, Held(labelled.rows, places, np.array([numbers[name] for name in labelled.names]), block)


def evaluate_classes(
    shards: Shards, model: TableModel, search: Solution, squared: bool, held: Held | None = None
) -> tuple[Solution, ClusterStatistics]:
    """As `evaluate`, around the model's centres. A row that is left out has the label -1, and counts in no total."""
    parts = [block for part in shards.map("Measuring", _sums_of_part, model) for block in part]
    classes, sums = np.concatenate([own for own, _ in parts]), np.sum([own for _, own in parts], axis=0)
    if held:
        sums += _sums(model, held.block, held.classes) - _sums(model, held.block, classes[held.places])
        classes[held.places] = held.classes
    (mass, distances), offsets = sums[1:, :2].T, np.array(np.hsplit(sums[1:, 2:], 2))
    inertia, jc, k = float(offsets[1].sum()), float(distances.sum()), len(model.centres)
    members, first = np.bincount(classes, minlength=k + 1)[1:], np.zeros(k, int)
    totals = ClusterStatistics(len(classes), inertia, jc, members, mass, first, [classes - 1], offsets=offsets)
    costs: dict[str, Any] = {"cost": inertia if squared else jc, "inertia": inertia, "jc": jc}
    return replace(search, centres=model.centres, labels=np.empty(0, np.int32), **costs), totals


def _sums_of_part(read: Reader, model: TableModel, _: int, part: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    pairs = ((block, classes_of(model, block.samples)[0]) for block in read(part))
    return [(classes.astype(np.int32), _sums(model, block, classes)) for block, classes in pairs]


def _sums(model: TableModel, block: Block, classes: np.ndarray) -> np.ndarray:
    """For each class from 0, weighted sums of 1, of the distance from its centre, of the offsets and their squares."""
    offsets = block.samples - model.centres[classes - 1]
    columns = (1, np.linalg.norm(offsets, axis=1), *offsets.T, *np.square(offsets).T)
    return np.column_stack([np.bincount(classes, block.weights * one, len(model.centres) + 1) for one in columns])


def _samples_at(shards: Shards, places: np.ndarray) -> Block:
    if shards.held:
        return Block(*(array[places] for array in shards.held))
    rising = np.sort(places)
    parts = shards.map("Reading labelled rows", _pick, rising, np.cumsum([0, *shards.lengths]))
    arrays = map(np.concatenate, zip(*(block for part in parts for block in part), strict=True))
    return Block(*(array[np.searchsorted(rising, places)] for array in arrays))


def _pick(read: Reader, places: np.ndarray, starts: np.ndarray, index: int, part: Any) -> list[Block]:
    first, picked = starts[index], []
    for block in read(part):
        own = places[(first <= places) & (places < first + len(block.weights))] - first
        picked.append(Block(block.samples[own], block.weights[own]))
        first += len(block.weights)
    return picked
