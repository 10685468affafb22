"""What a batch came to: the rows of summary.csv, and the index page."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple
from urllib.parse import quote

from cso_ray.batch.clustering import ClusteringKey
from cso_ray.batch.journal import JournalEntry
from cso_ray.io.release import this_release

if TYPE_CHECKING:
    from pandas import DataFrame

COLUMNS = ("job", "input", "status", "k", "cost", "seconds", "error", "note")
UNFINISHED = "Not finished; run the batch again."
KEPT = "Kept from another release of cso-ray."


class SummaryRow(NamedTuple):
    job: str
    input: str
    status: Literal["ok", "failed"]
    k: int | None
    cost: float | None
    seconds: float | None
    error: str
    folder: str | None  # of its result, within the output; a job with some bad inputs has one too
    passed_over: str = ""  # by the job's folders and globs
    kept: bool = False  # its result was made by another release

    @property
    def note(self) -> str:
        return f"{KEPT if self.kept else ''} {self.passed_over}".strip()

    @property
    def link(self) -> str | None:
        return self.folder and quote(f"./{self.folder}/report.html")


@dataclass(frozen=True)
class BatchResult:
    """What `run_batch` returns.

    Attributes
    ----------
    output : str
        The folder or URL of the results.
    reused : int
        The clusterings that an earlier run had finished.
    notes : list of str
        What the command prints about kept results and files that were passed over.
    """

    output: str
    rows: list[SummaryRow]
    reused: int = 0
    calls_by_node: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        object.__setattr__(self, "notes", list(dict.fromkeys([*batch_notes(self.rows), *self.notes])))

    @property
    def failures(self) -> list[SummaryRow]:
        """The failed rows of summary.csv, each with its `job`, `input` and `error`."""
        return [row for row in self.rows if row.status == "failed"]

    @property
    def table(self) -> "DataFrame":
        """summary.csv, and each result's folder."""
        from pandas import DataFrame

        return DataFrame(
            {name: [getattr(row, name) for row in self.rows] for name in (*COLUMNS[:-1], "folder", "note")}
        )


def summary_rows(keys: list[ClusteringKey], entries: Mapping[str, JournalEntry]) -> list[SummaryRow]:
    rows = []
    for folder, job, name, note in keys:
        entry = entries.get(folder) or JournalEntry(folder=folder, error=UNFINISHED)
        figures = entry.k, entry.cost, entry.seconds
        row = SummaryRow(job, name, "failed" if entry.error else "ok", *figures, entry.error, None, note)
        rows.append(row._replace(folder=folder, kept=entry.release != this_release()) if entry.files else row)
    return rows


def batch_notes(rows: list[SummaryRow]) -> list[str]:
    notes = list(dict.fromkeys(f"{row.job.partition('/')[0]}: {row.passed_over}" for row in rows if row.passed_over))
    if kept := sum(row.kept for row in rows):
        advice = "This one may give other results; to redo a clustering, delete its folder and run the batch again."
        notes.insert(0, f"Clusterings kept from another release of cso-ray: {kept:,}. {advice}")
    return notes


def summary_files(rows: list[SummaryRow]) -> Iterator[tuple[str, bytes]]:
    from cso_ray.io.encode import csv_bytes
    from cso_ray.report.html import render

    yield "summary.csv", csv_bytes({name: [getattr(row, name) for row in rows] for name in COLUMNS})
    jobs: dict[str, list[SummaryRow]] = {}
    for row in rows:
        jobs.setdefault(row.job.partition("/")[0], []).append(row)
    failures = [row for row in rows if row.error and row.error != UNFINISHED]
    unfinished = sum(row.error == UNFINISHED for row in rows)
    parts = {"rows": rows, "jobs": jobs, "failures": failures, "unfinished": unfinished, "notes": batch_notes(rows)}
    yield "index.html", render("batch.html", title="Batch", **parts)
