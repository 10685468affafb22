"""The classes of a table's rows, where labels have a say."""

from dataclasses import replace

import numpy as np

from cso_ray.errors import InputError
from cso_ray.io.labels import IGNORE, REMOVE
from cso_ray.model import labels
from cso_ray.model.choose_k import choose_k
from cso_ray.model.classify import renumbered
from cso_ray.model.labels import Labelled
from cso_ray.model.models import TableModel
from cso_ray.model.taught import Taught, TrainingSet, teach
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.solution import Solution
from cso_ray.search.solve import solve
from cso_ray.search.statistics import label
from cso_ray.settings.task import TaskSettings

_MOST_WEIGHED_COLUMNS = 32  # beyond this, a column counts by how much of its variance the classes explain
_LEAST_SHARE = 0.05


def classes_of(model: TableModel, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each scaled row's class, from 1 or else 0, and its confidence."""
    if model.taught and model.taught_centres is not None:
        classes, confidence = label(model.taught.scores(samples), model.taught_centres)
    else:
        classes, confidence = label(samples, model.centres)
    if model.debris:
        is_kept = model.debris.scores(samples).argmax(axis=1) == 0
        return classes * is_kept, confidence * is_kept
    return classes, confidence


def with_labels(
    model: TableModel, found: Solution, rows: np.ndarray, labelled: Labelled, settings: TaskSettings, runtime: Runtime
) -> tuple[TableModel, Solution]:
    """A model and its search, changed as far as the labels on some of these rows ask. Each class must have a row."""
    k = None if settings.k == "auto" else settings.k

    def search(samples: np.ndarray, count: int | None) -> Solution:
        count = min(count or choose_k(samples, settings.seed).k, len(samples))
        return renumbered(solve(samples, count, settings, runtime))

    ignored = np.zeros(len(rows), bool)
    if IGNORE in labelled.names:
        examples = labels.debris_examples(labelled, search(rows, k and k + 1).labels, rows, [rows])
        model = replace(model, debris=_teach(rows, examples))
        ignored = classes_of(model, rows)[0] == 0
    ignored[labelled.rows] = np.isin(labelled.names, [IGNORE, REMOVE])
    rows, named = rows[~ignored], labelled.named_among(~ignored)
    if not len(rows):
        raise InputError("The labels leave out every row.")
    if ignored.any():
        found = search(rows, k)
        model = replace(model, centres=found.centres)
    if not named.names:
        return model, found
    groups = label(rows, model.centres)[0] - 1
    examples = labels.training_set(named, k, rows, groups, lambda count: search(rows, count).labels)
    if names := labels.names_of_groups(named, groups, examples):
        return replace(model, names=names), found
    taught = _teach(rows, examples)
    found, names = labels.solve_held(taught.scores(rows), named, settings, runtime)
    means = np.array([rows[found.labels == number].mean(axis=0, dtype=float) for number in range(len(names))])
    return replace(model, centres=means, names=names, taught=taught, taught_centres=found.centres), found


def _teach(rows: np.ndarray, examples: TrainingSet) -> Taught:
    """Every column starts with the same say, whatever its unit."""
    spreads, width = rows.std(axis=0, dtype=float), rows.shape[1]
    scales = np.divide(1, spreads, out=np.zeros(width), where=np.ptp(rows, axis=0) > 0)
    if width <= _MOST_WEIGHED_COLUMNS:
        return teach(rows, scales, [1] * width, examples, [])[0]
    known = (rows[examples.rows] - rows[examples.rows].mean(axis=0)) * scales
    means = np.array([known[examples.classes == number].mean(axis=0) for number in range(len(examples.names))])
    explained = means[examples.classes].var(axis=0) / np.maximum(known.var(axis=0), 1e-12)
    return teach(rows, scales * (explained + _LEAST_SHARE), [width], examples, [])[0]
