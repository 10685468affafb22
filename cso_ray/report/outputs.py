"""Every file of a result."""

from collections.abc import Iterator
from typing import Any

from cso_ray.io.encode import csv_bytes, json_bytes
from cso_ray.io.publish import Content
from cso_ray.model.stored import model_bytes
from cso_ray.parallel.pool import LocalPool, Pool
from cso_ray.report.page import pictures_and_page
from cso_ray.report.summaries import summary_tables
from cso_ray.tasks.outcome import Outcome

FORMAT_VERSION = 2


def outputs(outcome: Outcome, workers: int | None = 1, shard_pool: Pool | None = None) -> Iterator[tuple[str, Content]]:
    """The files by relative name, made one by one. Pictures are drawn on `workers` threads; None is one per core.

    A table's labelled shards are made on `shard_pool`, if one is given.
    """
    pool = LocalPool(workers)
    yield from outcome.files(shard_pool if shard_pool and outcome.task == "table" else pool)
    yield from ((f"{stem}.csv", csv_bytes(table)) for stem, table in summary_tables(outcome).items())
    if formats := getattr(outcome.settings, "export", None):
        from cso_ray.report.exports import export_files

        yield from export_files(outcome, formats.split(","))
    yield from pictures_and_page(outcome, pool)
    yield from outcome.kept.files()
    yield "model.npz", model_bytes(outcome.model)
    yield "result.json", json_bytes(summary(outcome))


def summary(outcome: Outcome) -> dict[str, Any]:
    """The content of result.json."""
    solution, choice = outcome.solution, outcome.choice
    settings = outcome.settings.model_dump(mode="json")
    settings |= {name: value for name, value in solution.resolved.items() if name in settings}
    head = {
        "format_version": FORMAT_VERSION,
        "task": outcome.task,
        "inputs": outcome.inputs,
        "k": len(outcome.counts),
        "counts": outcome.counts.tolist(),
        "cost": solution.cost,
        "inertia": solution.inertia,
        "jc": solution.jc,
        "fitness": solution.fitness,
        "accuracy": outcome.accuracy,
        "backend": solution.backend,
        "notes": outcome.notes,
        "failures": [failure._asdict() for failure in outcome.failures],
    }
    tail = {
        "k_choice": choice and {**choice._asdict(), "runners_up": choice.runners_up},
        "settings": settings,
        "work": solution.work,
        "span": solution.span,
        "moves": solution.moves,
        "history": [record._asdict() for record in solution.history],
    }
    facts = {name: value for name, value in outcome.facts.items() if name not in head}
    return head | facts | tail
