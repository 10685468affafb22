"""`table`: the rows of one table, which may lie in many files."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from cso_ray.errors import Failure, InputError
from cso_ray.io.labels import read_labels
from cso_ray.io.sources import Source
from cso_ray.io.tables.columns import Columns, choose_columns, element_names, model_columns
from cso_ray.io.tables.formats import open_table, table_in_memory
from cso_ray.io.tables.table import Format, Table
from cso_ray.io.tables.text import TextTable
from cso_ray.io.truth import read_truth
from cso_ray.model.accuracy import accuracy
from cso_ray.model.choose_k import choose_k
from cso_ray.model.classify import classify
from cso_ray.model.models import TableModel, inherited_settings
from cso_ray.model.tables import classes_of
from cso_ray.parallel.parts import Parts
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.shards import ColumnMoments, Shards
from cso_ray.search.statistics import evaluate
from cso_ray.settings.table import TableSettings
from cso_ray.tasks.drawn_samples import drawn_samples
from cso_ray.tasks.job import Job
from cso_ray.tasks.table_labels import evaluate_classes, place_rows, teach_rows
from cso_ray.tasks.table_outputs import TableOutcome, added_names
from cso_ray.tasks.table_samples import ShardReader

_SWAMPING_SHARE = 0.9
_MOST_NAMED = 12


def run(job: Job, runtime: Runtime) -> TableOutcome:
    runtime.progress("Reading", None)
    settings: TableSettings = job.settings
    model, inputs = cast(TableModel | None, job.model), job.inputs
    items = inputs if isinstance(inputs, list) and isinstance(inputs[0], Source) else [table_in_memory(inputs)]
    given = Format(
        settings.header, {"point": ".", "comma": ","}.get(settings.decimal), settings.encoding, settings.sheet
    )
    first, columns = _columns(items, given, settings, model)
    names = element_names(columns.used, columns.lengths)
    truth = read_truth(job.side_inputs["truth"][0], ["class"])["class"] if settings.truth else None
    labels = read_labels(job.side_inputs["labels"][0], "table") if settings.labels else []
    failures: list[Failure] = []

    # Text is slow to read again, and data in memory is there anyway.
    hold = len(items) == 1 and (isinstance(first, TextTable) or first is items[0])
    reader = ShardReader(given, columns, marks_gaps=hold or bool(settings.truth or labels))
    shards = Shards.survey(Parts(items, runtime), reader, failures, hold=hold)
    gaps = sum(skipped.gaps for skipped in shards.remarks)
    _check_rows(shards.moments, gaps, first.name, columns, truth, 0 if model or settings.k == "auto" else settings.k)
    if labels and failures:
        raise InputError(f"Labels count rows, so every file must be read. {failures[0].reason}")
    has_gap = np.concatenate([np.zeros(0, bool), *(rows for skipped in shards.remarks for rows in skipped.gap_rows)])
    labelled, label_notes = place_rows(labels, has_gap)
    scale = model.scale if model else _scale(shards.moments, settings.scale)
    if (scale != 1).any():
        shards.divide(scale)

    coreset, choice = shards.rows_to_search(0 if settings.k == "auto" else settings.k, settings.seed), None
    notes, held = _notes(first, columns, shards) + label_notes, None
    if model:
        solution, totals = evaluate(shards, model.centres.astype(float), settings.squared, labels=truth is not None)
    else:
        solution, totals, choice, found = classify(shards, coreset, settings, choose_k, labels=truth is not None)
        fitted: dict[str, Any] = {"scale": scale, "columns": columns.used, "vector_lengths": columns.lengths}
        model = TableModel(task="table", settings=inherited_settings(settings), centres=solution.centres, **fitted)
        if labelled.names:
            model, solution, held = teach_rows(model, solution, shards, coreset, labelled, has_gap, settings)
        if model.taught:
            choice, notes = None, [*notes, "The labels weighted the columns."]
        else:
            notes += _swamping(shards.moments, names) + found
    if held or model.taught or model.debris:
        solution, totals = evaluate_classes(shards, model, solution, settings.squared, held)
    if held and model.taught:  # its centres are the means of the rows that it learned from, and should be of all
        model = replace(model, centres=model.centres + totals.offsets[0] / np.maximum(totals.mass, 1e-300)[:, None])
        solution, totals = evaluate_classes(shards, model, solution, settings.squared, held)

    outcome = TableOutcome(
        settings=settings,
        solution=solution,
        model=model,
        counts=totals.members,
        samples=drawn_samples(
            coreset,
            solution.centres,
            totals.mass,
            shards.moments,
            names,
            scale,
            _row_numbers(shards),
            partial(classes_of, model),
        ),
        class_moments=totals.means_and_deviations(solution.centres, totals.members) * scale,
        held=held,
        lengths=[rows + skipped.gaps for rows, skipped in zip(shards.lengths, shards.remarks, strict=True)],
        reader=reader,
        shards=list(shards.parts.items),
        several=len(items) > 1,
        choice=choice,
        notes=notes,
        failures=failures,
        facts={"columns": columns.used, "carried_columns": columns.carried},
    )
    outcome.facts |= {"class_column": added_names(first)[0], "rows_with_gaps": gaps}
    if truth is not None:
        truth = truth[~has_gap]
        if (known := truth != "").any():
            outcome.accuracy = accuracy(truth[known], np.concatenate(totals.labels)[known])
    return outcome


def _row_numbers(shards: Shards) -> np.ndarray | None:
    """The number of each sample's row. A coreset does not know its rows, and a gap shifts them unless it is marked."""
    if not shards.held:
        return None
    if marks := [rows for skipped in shards.remarks for rows in skipped.gap_rows]:
        return np.flatnonzero(~np.concatenate(marks)) + 1
    return None if any(skipped.gaps for skipped in shards.remarks) else np.arange(1, shards.moments.rows + 1)


def _columns(
    items: list[Any], given: Format, settings: TableSettings, model: TableModel | None
) -> tuple[Table, Columns]:
    """The first shard that can be read decides."""
    errors = []
    for item in items:
        try:
            table = open_table(item, given)
            if model:
                return table, model_columns(table, model.columns, model.vector_lengths)
            return table, choose_columns(table, settings.columns, settings.weight)
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _check_rows(
    moments: ColumnMoments, gaps: int, name: str, columns: Columns, truth: np.ndarray | None, k: int
) -> None:
    rows = moments.rows
    if gaps and not rows:
        raise InputError(f"Every row has a gap in one of the columns used: {_listed(columns.used)}.")
    if not moments.total:
        raise InputError("All weights are zero." if rows else f"{name} has no rows.")
    if truth is not None and len(truth) != rows + gaps:
        raise InputError(f"The truth file has {len(truth):,} rows, but the table has {rows + gaps:,}.")
    if k > rows:
        counted = f"{rows:,} row{'s' * (rows > 1)}{' without a gap' * bool(gaps)}"
        raise InputError(f"k is {k}, but the table has only {counted}.")


def _notes(first: Table, columns: Columns, shards: Shards) -> list[str]:
    notes, class_column = [f"Columns used: {_listed(columns.used)}."], added_names(first)[0]
    if columns.carried:
        notes.append(f"Columns carried through and not clustered: {_listed(columns.carried)}.")
    if class_column != "class":
        notes.append(f"The table has a column named class, so the classes found are in {class_column}.")
    if first.sheet:
        notes.append(f"The sheet {first.sheet!r} was read; --sheet chooses another.")
    counts = {
        "Rows with a gap, which have class 0": sum(skipped.gaps for skipped in shards.remarks),
        "Lines skipped above the table": sum(skipped.titles for skipped in shards.remarks),
        "Empty rows skipped": sum(skipped.blanks for skipped in shards.remarks),
    }
    return notes + [f"{what}: {count:,}." for what, count in counts.items() if count]


def _scale(moments: ColumnMoments, kind: str) -> np.ndarray:
    """What each column is divided by."""
    spans = moments.high - moments.low
    if kind == "none":
        return np.ones(len(spans))
    scale = spans if kind == "range" else np.sqrt(moments.scatter / moments.total)
    return np.where((spans > 0) & (scale > 0), scale, 1)


def _swamping(moments: ColumnMoments, names: list[str]) -> list[str]:
    widest, total = int(moments.scatter.argmax()), moments.scatter.sum()
    if np.count_nonzero(moments.high > moments.low) < 2 or moments.scatter[widest] < _SWAMPING_SHARE * total:
        return []
    return [
        f"Column {names[widest]} holds {moments.scatter[widest] / total:.1%} of the spread and swamps the rest; "
        "--scale standard gives each column the same say."
    ]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more (see result.json)" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
