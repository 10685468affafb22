"""What the methods are compared on: drawn sheets, or the user's pictures and tables, as samples with a truth."""

from collections.abc import Callable
from functools import partial
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from cso_ray.comparison.lettering import BOLD_FONTS, UPRIGHT_FONTS, Sheet, Variation, draw_sheet
from cso_ray.errors import Failure, InputError
from cso_ray.io.discovery import Found, find_inputs, find_one
from cso_ray.io.sources import Source
from cso_ray.io.suffixes import PICTURE_SUFFIXES, TABLE_SUFFIXES
from cso_ray.io.truth import read_truth
from cso_ray.model.accuracy import accuracy
from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.labelling import check_values
from cso_ray.settings.compare import MAX_SAMPLES, CompareSettings
from cso_ray.tasks.job import Job, find_side_inputs, run_job
from cso_ray.tasks.scoring import Truth, match_objects

_TRUTH_ENDING = ".truth.csv"
_CELL = 80  # pixels


class Case(NamedTuple):
    name: str
    samples: np.ndarray
    k: int
    accuracy: Callable[[np.ndarray], float | None] | None  # of labels; None without a truth


def drawn_sheet(settings: CompareSettings, index: int) -> Sheet:
    """Letters picked by chance from the alphabet, in eight fonts."""
    random = np.random.default_rng([settings.seed, index])
    letters = random.choice(list(ascii_uppercase), settings.classes, replace=False)
    text = "".join(random.permutation(letters.repeat(settings.copies)))
    size, slant, turn, stretch = settings.variation * np.array([0.15, 0.2, 10, 0.1])
    variation = Variation(UPRIGHT_FONTS + BOLD_FONTS, size, slant, turn, stretch)
    columns = int(np.ceil(np.sqrt(3 * len(text))))
    return draw_sheet(text, seed=int(random.integers(2**32)), columns=columns, cell=_CELL, variation=variation)


def sheet_case(settings: CompareSettings, index: int) -> Case:
    sheet = drawn_sheet(settings, index)
    return _picture_case(f"sheet {index + 1}", sheet.pixels, sheet.truth, settings)


def find_sources(inputs: tuple[str, ...], settings: CompareSettings) -> Found:
    """The inputs, without the truth files that lie among them."""
    sources = find_inputs(inputs, PICTURE_SUFFIXES + TABLE_SUFFIXES)
    truth = find_one(settings.truth, TABLE_SUFFIXES).location if settings.truth else None
    kept = [s for s in sources if s.location != truth and not s.location.lower().endswith(_TRUTH_ENDING)]
    if truth and len(kept) > 1 and "image" not in read_truth(truth, ["class"]):
        raise InputError(f"For several inputs, the truth needs an image column, or each its own STEM{_TRUTH_ENDING}.")
    return Found(kept or sources, sources.passed_over)  # a table may be its own truth


def file_case(settings: CompareSettings, source: Source) -> Case | Failure:
    try:
        if source.location.lower().endswith(TABLE_SUFFIXES):
            return _table_case(source, _truth_of(source, settings, ["class"]), settings)
        return _picture_case(source.name, source, _truth_of(source, settings, ["row", "col", "class"]), settings)
    except InputError as error:
        return Failure(source.name, Failure(source.name, str(error)).message)


def _truth_of(source: Source, settings: CompareSettings, columns: list[str]) -> Truth | None:
    if settings.truth:
        return read_truth(settings.truth, columns)
    try:
        beside = find_one(source.location[: len(source.location) - len(source.suffix)] + _TRUTH_ENDING, [".csv"])
    except InputError:
        return None
    return read_truth(beside, columns)


def _picture_case(name: str, picture: Source | np.ndarray, truth: Truth | None, settings: CompareSettings) -> Case:
    options = settings.for_objects()
    found = run_job(Job("objects", [picture], options, find_side_inputs(options)), Runtime(LocalPool(1)))
    if truth is None:
        return _case(name, found.samples.features, settings, np.array([]), None)
    matches = match_objects(truth, found.scenes, found.columns["object"])
    return _case(name, found.samples.features, settings, matches.classes, matches.accuracy)


def _table_case(source: Source, truth: Truth | None, settings: CompareSettings) -> Case:
    # Imported here, as pictures do not need pyarrow.
    from cso_ray.io.tables.columns import choose_columns, find_columns
    from cso_ray.io.tables.formats import open_table
    from cso_ray.io.tables.numbers import checked_numbers

    table, parts, rows = open_table(source), [], 0
    for numbers in checked_numbers(table, find_columns(table, choose_columns(table, settings.columns, None).used)):
        parts.append(numbers)
        if (rows := rows + len(numbers)) > MAX_SAMPLES:
            raise InputError(f"{source.name} has more than {MAX_SAMPLES:,} rows, which is the limit of compare.")
    if not rows:
        raise InputError(f"{source.name} has no rows.")
    classes = np.full(rows, "") if truth is None else truth["class"]
    if len(classes) != rows:
        raise InputError(f"The truth file has {len(classes):,} rows, but {source.name} has {rows:,}.")
    return _case(source.name, np.concatenate(parts), settings, classes, partial(_known_accuracy, classes))


def _known_accuracy(classes: np.ndarray, labels: np.ndarray) -> float:
    return accuracy(classes[classes != ""], labels[classes != ""])


def _case(
    name: str,
    samples: np.ndarray,
    settings: CompareSettings,
    true_classes: np.ndarray,
    scorer: Callable[[np.ndarray], float | None] | None,
) -> Case:
    known = len(set(true_classes.tolist()) - {""})
    k = settings.k or known
    if k < 2:
        raise InputError(f"{name} has no truth with two classes or more, so -k must give their number.")
    check_values(samples)
    if (distinct := len(np.unique(samples, axis=0))) <= k:
        raise InputError(
            f"{name} has only {distinct} different samples for {k} classes, so there is nothing to search."
        )
    return Case(name, np.ascontiguousarray(samples, np.float64), k, scorer if known else None)
