"""Every file of a comparison, and its table for the terminal."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cso_ray.comparison.cases import drawn_sheet
from cso_ray.comparison.charts import curves_chart, means_chart
from cso_ray.comparison.letters import GENERATIONS
from cso_ray.comparison.run import Comparison
from cso_ray.comparison.statistics import MEASURES, Estimate, curves, field_of, gaps
from cso_ray.comparison.trials import BUDGETS, METHODS, Trial, seed_of
from cso_ray.io.encode import csv_bytes, json_bytes, png_bytes
from cso_ray.report.html import render
from cso_ray.tasks.job import command_line

FORMAT_VERSION = 1
_CHARTS = {
    "generation.png": ("generation_of_best", "work_to_best"),
    "accuracy.png": ("accuracy", "accuracy"),
    "cost.png": ("gap", "gap"),
}


def outputs(comparison: Comparison) -> Iterator[tuple[str, bytes]]:
    settings, letters, pictures = comparison.settings, comparison.letters, _pictures(comparison)
    options = settings.model_dump(exclude_defaults=True, exclude_none=True)
    command = command_line(["compare", *comparison.inputs], options)
    yield "comparison.csv", csv_bytes(_runs(comparison))
    yield "summary.csv", csv_bytes(_columns(comparison.estimates))
    if letters:
        yield "letters.csv", csv_bytes(_columns(letters.runs))
    yield from pictures.items()
    page = render(
        "compare.html",
        title="The cat swarm beside its rivals",
        comparison=comparison,
        pictures={name: "data:image/png;base64," + b64encode(content).decode() for name, content in pictures.items()},
        tables=_tables(comparison),
        work=dict(zip(METHODS, field_of(comparison.trials, "work").mean(axis=(0, 1))[0], strict=True)),
        letters_generations=GENERATIONS,
        methods=METHODS,
        measures=MEASURES,
        command=command,
    )
    yield "report.html", page
    facts = {
        "format_version": FORMAT_VERSION,
        "task": "compare",
        "inputs": comparison.inputs,
        "command": command,
        "backend": comparison.backend,
        "cases": [{"name": case.name, "samples": len(case.samples), "k": case.k} for case in comparison.cases],
        "failures": [failure._asdict() for failure in comparison.failures],
        "settings": settings.model_dump(mode="json"),
    }
    yield "result.json", json_bytes(facts)


def table_lines(comparison: Comparison) -> Iterator[str]:
    """The means and their intervals, as Markdown."""
    if letters := comparison.letters:
        right = sum(run.accuracy == 1 for run in letters.runs)
        found = ", ".join(str(run.generation_of_best) for run in letters.runs)
        yield f"The 12 letters: all correct in {right} of {len(letters.runs)} runs; generation of the best: {found}"
    for budget, table in _tables(comparison).items():
        rows = [[f"At {budget}", *(MEASURES[estimate.measure] for estimate in table["paper"])]]
        rows += [[METHODS[method], *map(_cell, row)] for method, row in table.items()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        yield ""
        yield from ("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
    yield ""
    yield "Means with 95% intervals. * differs from the paper's CSO in a paired test (p < 0.05)."


def _cell(estimate: Estimate) -> str:
    return f"{estimate.mean:.2f} ± {estimate.margin:.2f}{' *' * estimate.differs}"


def _tables(comparison: Comparison) -> dict[str, dict[str, list[Estimate]]]:
    tables: dict[str, dict[str, list[Estimate]]] = {budget: {method: [] for method in METHODS} for budget in BUDGETS}
    for estimate in comparison.estimates:
        tables[estimate.budget][estimate.method].append(estimate)
    return tables


def _pictures(comparison: Comparison) -> dict[str, bytes]:
    measured = {estimate.measure for estimate in comparison.estimates}
    pictures = {name: means_chart(comparison.estimates, what) for name, what in _CHARTS.items() if what[0] in measured}
    pictures["cost_by_work.png"] = curves_chart(curves(comparison.trials, 0), "Counted work")
    pictures["cost_by_time.png"] = curves_chart(curves(comparison.trials, 1), "Seconds")
    if comparison.letters:
        pictures["letters.annotated.png"] = comparison.letters.annotated
        pictures["first_sheet.png"] = png_bytes(drawn_sheet(comparison.settings, 0).pixels)
    return pictures


def _runs(comparison: Comparison) -> dict[str, Any]:
    measured = {name: field_of(comparison.trials, name) for name in Trial._fields if name != "history"}
    shape = measured["jc"].shape
    case, run, budget, method = np.indices(shape).reshape(4, -1)
    seeds = np.array([seed_of(comparison.settings, *item) for item in np.ndindex(shape[:2])]).reshape(shape[:2])
    return {
        "input": [comparison.cases[index].name for index in case],
        "run": run + 1,
        "seed": seeds[case, run],
        "budget": np.array(BUDGETS)[budget],
        "method": np.array(list(METHODS))[method],
        "gap": gaps(measured["jc"]).ravel(),
    } | {name: values.ravel() for name, values in measured.items()}


def _columns(rows: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(rows[0]._fields, zip(*rows, strict=True), strict=True))
