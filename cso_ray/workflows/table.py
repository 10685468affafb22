"""`table`: the rows of one table, which may lie in many files."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from cso_ray.analysis.accuracy import accuracy
from cso_ray.errors import InputError
from cso_ray.files.cells import name_key
from cso_ray.files.encode import csv_bytes
from cso_ray.files.model import Model
from cso_ray.files.publish import Content
from cso_ray.files.sources import Source
from cso_ray.files.suffixes import TABLE_SUFFIXES
from cso_ray.files.tables.arrow import from_numpy, with_nulls
from cso_ray.files.tables.columns import Columns, choose_columns, element_names, find_columns, model_columns
from cso_ray.files.tables.formats import open_table, table_in_memory
from cso_ray.files.tables.numbers import batch_numbers, checked_numbers
from cso_ray.files.tables.table import MAX_COLUMNS, Format, Table, unused_name
from cso_ray.files.tables.text import TextTable
from cso_ray.files.tables.writers import TableWriter, data_frame
from cso_ray.files.truth import read_truth
from cso_ray.search.runtime import Runtime
from cso_ray.search.solution import Solution
from cso_ray.settings.table import TableSettings
from cso_ray.workflows.classify import classify, fewer_classes, range_searched
from cso_ray.workflows.exhibit import exhibit
from cso_ray.workflows.outcome import Failure, Outcome
from cso_ray.workflows.parts import Parts, threads
from cso_ray.workflows.shards import Block, Moments, Shards
from cso_ray.workflows.tally import Tally, evaluate, label, refine

if TYPE_CHECKING:
    from pandas import DataFrame

SUFFIXES = TABLE_SUFFIXES
_SWAMPING_SHARE = 0.9
_MOST_NAMED = 12


def cluster(inputs: Any, settings: TableSettings, runtime: Runtime) -> Outcome:
    job = _Job(inputs, settings, runtime)
    moments = job.shards.moments
    if settings.k != "auto" and settings.k > moments.rows:
        rows = f"{moments.rows:,} row{'s' * (moments.rows > 1)}{' without a gap' * bool(job.gaps)}"
        raise InputError(f"k is {settings.k}, but the table has only {rows}.")
    job.scale_by(_scale(moments, settings.scale))
    summary = job.shards.summary(0 if settings.k == "auto" else settings.k, settings.seed)
    weights = summary.weights if job.columns.weight or not job.shards.held else None
    classes = classify(summary.samples, settings, runtime, weights=weights)
    k = classes.choice.k if classes.choice else int(settings.k)
    solution, tally = refine(job.shards, classes.solution, k, settings, labels=job.truth is not None)
    outcome = job.outcome(solution, tally, summary)
    notes = _swamping(job.shards.moments, job.names) + range_searched(classes.choice)
    return replace(outcome, choice=classes.choice, notes=outcome.notes + notes + fewer_classes(len(tally.members), k))


def apply(model: Model, inputs: Any, settings: TableSettings, runtime: Runtime) -> Outcome:
    used = model.facts.get("columns")
    if not isinstance(used, list) or not all(isinstance(name, str) for name in used):
        raise InputError("The model is damaged: it does not name its columns.")
    lengths = model.facts.get("vector_lengths", {})
    if not isinstance(lengths, dict) or not all(type(n) is int and 0 < n <= MAX_COLUMNS for n in lengths.values()):
        raise InputError("The model is damaged: it does not give the lengths of its vectors.")
    width = len(element_names(used, lengths))
    centres, scale = model.array("centres", None, width), model.array("scale", width)
    if not (scale > 0).all():
        raise InputError("The model is damaged: its scale is not positive.")
    job = _Job(inputs, settings, runtime, (used, lengths))
    job.scale_by(scale)
    solution, tally = evaluate(job.shards, centres.astype(float), settings.squared, labels=job.truth is not None)
    return replace(job.outcome(solution, tally, job.shards.summary(0, settings.seed)), model=model)


class _Skipped(NamedTuple):
    """The lines of a shard that gave no sample."""

    titles: int
    blanks: int
    gaps: int
    gap_rows: list[np.ndarray]  # on request: for each batch, whether each row has a gap


@dataclass(frozen=True)
class _Reading:
    """How each shard is read."""

    given: Format
    columns: Columns
    marks_gaps: bool

    def open(self, part: Source | Table) -> Table:
        table = open_table(part, self.given)
        table.lengths = self.columns.lengths
        return table

    def positions(self, table: Table) -> list[int]:
        """The columns that are read as numbers; the weight is last."""
        return find_columns(table, [*self.columns.used, *filter(None, [self.columns.weight])])

    def __call__(self, part: Source | Table) -> Generator[Block, None, _Skipped]:
        """The shard's samples: its rows without a gap."""
        table, weight, rows, gaps, gap_rows = self.open(part), self.columns.weight, 0, 0, []
        for numbers in checked_numbers(table, self.positions(table), gaps=True):
            if weight and (negative := numbers[:, -1] < 0).any():
                place = table.place(rows + int(negative.argmax()))
                raise InputError(f"{place}, column {weight!r}: a weight cannot be negative.")
            rows += len(numbers)
            numbers, has_gap = _without_gaps(numbers)
            gaps += len(has_gap) - len(numbers)
            gap_rows += [has_gap] * self.marks_gaps
            if len(numbers) and weight:
                yield Block(numbers[:, :-1].copy(), numbers[:, -1].copy())
            elif len(numbers):
                yield Block(numbers, np.ones(len(numbers)))
        return _Skipped(table.titles, table.blanks, gaps, gap_rows)


def _without_gaps(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are whole, and whether each row has a gap."""
    if not (missing := np.isnan(numbers)).any():
        return numbers, np.zeros(len(numbers), bool)
    has_gap = missing.any(axis=1)
    return numbers[~has_gap], has_gap


_Fitted = tuple[list[str], dict[str, int]]  # a model's columns, and the lengths of its vectors


class _Job:
    """A table that has been read once and found sound, and all that follows once it has centres."""

    def __init__(self, inputs: Any, settings: TableSettings, runtime: Runtime, fitted: _Fitted | None = None) -> None:
        self.settings = settings
        self.threads = threads(runtime)  # now: by the time the files are written, a Ray pool may have closed
        items = inputs if isinstance(inputs, list) and isinstance(inputs[0], Source) else [table_in_memory(inputs)]
        self.several = len(items) > 1
        decimal = {"point": ".", "comma": ","}.get(settings.decimal)
        given = Format(settings.header, decimal, settings.encoding, settings.sheet)
        first, self.columns = self._columns(items, given, fitted)
        self.names = element_names(self.columns.used, self.columns.lengths)
        self.reading = _Reading(given, self.columns, marks_gaps=bool(settings.truth))
        self.added, self.sheet = _added_names(first), first.sheet
        self.truth = read_truth(settings.truth, ["class"])["class"] if settings.truth else None
        self.failures: list[Failure] = []
        # Text is slow to read again, and data in memory is there anyway.
        hold = not self.several and (isinstance(first, TextTable) or first is items[0])
        self.shards = Shards.survey(Parts(items, runtime), self.reading, self.failures, hold=hold)
        self.gaps = sum(skipped.gaps for skipped in self.shards.remarks)
        rows = self.shards.moments.rows
        if self.gaps and not rows:
            raise InputError(f"Every row has a gap in one of the columns used: {_listed(self.columns.used)}.")
        if not self.shards.moments.total:
            raise InputError("All weights are zero." if rows else f"{first.name} has no rows.")
        if self.truth is not None:
            if len(self.truth) != rows + self.gaps:
                raise InputError(
                    f"The truth file has {len(self.truth):,} rows, but the table has {rows + self.gaps:,}."
                )
            self.truth = self.truth[~np.concatenate([r for skipped in self.shards.remarks for r in skipped.gap_rows])]

    def _columns(self, items: list[Any], given: Format, fitted: _Fitted | None) -> tuple[Table, Columns]:
        """The first shard that can be read decides."""
        errors = []
        for item in items:
            try:
                table = open_table(item, given)
                if fitted is None:
                    return table, choose_columns(table, self.settings.columns, self.settings.weight)
                return table, model_columns(table, *fitted)
            except InputError as error:
                errors.append(error)
        raise errors[0]

    def scale_by(self, scale: np.ndarray) -> None:
        self.scale = scale
        if (scale != 1).any():
            self.shards.divide(scale)

    def outcome(self, solution: Solution, tally: Tally, summary: Block) -> Outcome:
        used, centres = self.columns.used, solution.centres
        scored = None
        if self.truth is not None and (known := self.truth != "").any():
            scored = accuracy(self.truth[known], np.concatenate(tally.labels)[known])
        arrays = {"centres": centres, "scale": self.scale}
        fitted = {"columns": used} | ({"vector_lengths": self.columns.lengths} if self.columns.lengths else {})
        # The encoding and the sheet belong to one file: inherited by `apply`, they would misread another.
        settings = self.settings.model_dump(mode="json", exclude={"encoding", "sheet"})
        return Outcome(
            task="table",
            settings=self.settings,
            inputs=[],
            solution=solution,
            model=Model("table", settings, arrays, fitted),
            counts=tally.members,
            exhibit=exhibit(summary, centres, tally.mass, self.shards.moments, self.names, self.scale),
            table=partial(self._frame, centres),
            files=partial(self._files, centres, tally.members),
            accuracy=scored,
            notes=self._notes(),
            failures=self.failures,
            facts={
                "columns": used,
                "carried_columns": self.columns.carried,
                "class_column": self.added[0],
                "rows_with_gaps": self.gaps,
            },
        )

    def _notes(self) -> list[str]:
        notes = [f"Columns used: {_listed(self.columns.used)}."]
        if self.columns.carried:
            notes.append(f"Columns carried through and not clustered: {_listed(self.columns.carried)}.")
        if self.added[0] != "class":
            notes.append(f"The table has a column named class, so the classes found are in {self.added[0]}.")
        if self.sheet:
            notes.append(f"The sheet {self.sheet!r} was read; --sheet chooses another.")
        counts = {
            "Rows with a gap, which have class 0": self.gaps,
            "Lines skipped above the table": sum(skipped.titles for skipped in self.shards.remarks),
            "Empty rows skipped": sum(skipped.blanks for skipped in self.shards.remarks),
        }
        return notes + [f"{what}: {count:,}." for what, count in counts.items() if count]

    def _labelled(self, table: Table, centres: np.ndarray, batch: pa.RecordBatch) -> pa.RecordBatch:
        numbers, has_gap = _without_gaps(batch_numbers(table, batch, self.reading.positions(table)))
        classes, confidence = np.zeros(len(has_gap), np.int32), np.zeros(len(has_gap), np.float32)
        if len(numbers):
            classes[~has_gap], confidence[~has_gap] = label(numbers[:, : len(self.scale)] / self.scale, centres)
        added = [from_numpy(classes), with_nulls(from_numpy(confidence.round(4)), has_gap)]
        return pa.RecordBatch.from_arrays([*batch.columns, *added], [*table.names, *_added_names(table)])

    def _tables(self) -> Iterator[tuple[Any, Table, Iterator[pa.RecordBatch]]]:
        """Each shard again, with its batches."""
        for part, rows, skipped in zip(self.shards.parts.items, self.shards.lengths, self.shards.remarks, strict=True):
            table = self.reading.open(part)
            yield part, table, _unchanged(table, rows + skipped.gaps)

    def _files(self, centres: np.ndarray, counts: np.ndarray) -> Iterator[tuple[str, Content]]:
        for part, table, batches in self._tables():
            numeric = find_columns(table, self.columns.used)
            writer = TableWriter(table, _added_names(table), numeric, own_format=self.several)
            name = f"rows/{part.stem}{table.written_suffix or part.suffix}" if self.several else "rows.csv"
            yield name, writer.chunks(batches, partial(self._labelled, table, centres), self.threads)
        keys = set(map(name_key, self.names))
        columns = {unused_name("class", keys): np.arange(1, len(counts) + 1), unused_name("rows", keys): counts}
        yield "centres.csv", csv_bytes(columns | dict(zip(self.names, (centres * self.scale).T, strict=True)))

    def _frame(self, centres: np.ndarray) -> "DataFrame":
        import pandas as pd

        frames = []
        for _, table, batches in self._tables():
            if labelled := [self._labelled(table, centres, batch) for batch in batches]:
                frames.append(data_frame(table, labelled, set(find_columns(table, self.columns.used))))
        return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)


def _unchanged(table: Table, rows: int) -> Iterator[pa.RecordBatch]:
    for batch in table.batches():
        rows -= batch.num_rows
        yield batch
    if rows:
        raise InputError(f"{table.name} has changed since it was clustered.")


def _added_names(table: Table) -> list[str]:
    keys = set(map(name_key, table.names))
    return [unused_name(name, keys) for name in ("class", "confidence")]


def _scale(moments: Moments, kind: str) -> np.ndarray:
    """What each column is divided by."""
    spans = moments.high - moments.low
    if kind == "none":
        return np.ones(len(spans))
    scale = spans if kind == "range" else np.sqrt(moments.scatter / moments.total)
    return np.where((spans > 0) & (scale > 0), scale, 1)


def _swamping(moments: Moments, names: list[str]) -> list[str]:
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
