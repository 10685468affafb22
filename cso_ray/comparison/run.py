"""A whole comparison: prepare the cases here, then spread the runs over the workers."""

import os
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from cso_ray.batch.document import read_document
from cso_ray.comparison.cases import Case, file_case, find_sources, sheet_case
from cso_ray.comparison.letters import Letters, sort_letters
from cso_ray.comparison.statistics import Estimate, Trials, estimates
from cso_ray.comparison.trials import algorithms, problem_of, run_trials
from cso_ray.errors import Failure, InputError
from cso_ray.io.storage import is_url
from cso_ray.parallel.backend import open_runtime
from cso_ray.parallel.pool import LocalPool, usable_cores
from cso_ray.parallel.runtime import Progress, no_progress
from cso_ray.settings.compare import MAX_RUNS, CompareSettings

# Small cases spend much of their time in the interpreter, where threads take turns. This many repay starting Ray.
_GENERATIONS_FOR_RAY = 6000


class Comparison(NamedTuple):
    settings: CompareSettings
    inputs: tuple[str, ...]
    cases: list[Case]
    trials: Trials
    estimates: list[Estimate]
    letters: Letters | None  # left out on the user's own inputs
    failures: list[Failure]
    backend: str
    workers: int


def read_setup(location: str) -> dict[str, Any]:
    """The options of a set-up file. Its paths start at its folder."""
    path = Path(location).expanduser()
    options: dict[str, Any] = {}
    for name, node in read_document(path).mapping("The set-up").items():
        value = node.plain()
        if name in ("truth", "mask") and isinstance(value, str) and not is_url(value):
            value = os.fspath(path.parent / Path(value).expanduser())
        if value is not None:
            with node.blamed():
                CompareSettings.checked(**(options := options | {name: value}))
    return options


def run_comparison(inputs: tuple[str, ...], settings: CompareSettings, progress: Progress = no_progress) -> Comparison:
    cases, failures = _prepare(inputs, settings, progress)
    for case, algorithm in product(cases, algorithms(settings).values()):
        algorithm.budget(problem_of(case.samples, case.k))  # refuses what is too large, before any run
    letters = None if inputs else sort_letters(settings)
    items = list(product(range(len(cases)), range(settings.runs)))
    large = len(items) * settings.generations >= _GENERATIONS_FOR_RAY and (settings.workers or usable_cores()) > 1
    trials: Trials = [[] for _ in cases]
    with open_runtime(settings, large=large, progress=progress) as runtime:
        pool = runtime.pool
        for done, result in enumerate(pool.map(run_trials, items, pool.share(cases), settings)):
            trials[items[done][0]].append(result)
            progress("Running the methods", (done + 1) / len(items))
        place = pool.backend, pool.workers
    return Comparison(settings, inputs, cases, trials, estimates(trials), letters, failures, *place)


def _prepare(
    inputs: tuple[str, ...], settings: CompareSettings, progress: Progress
) -> tuple[list[Case], list[Failure]]:
    if not inputs and (given := [name for name in ("truth", "mask", "columns") if getattr(settings, name)]):
        raise InputError(f"The option {given[0]} needs an INPUT to go with.")
    origins = find_sources(inputs, settings) if inputs else range(settings.pictures)
    if len(origins) * settings.runs > MAX_RUNS:
        raise InputError(f"{len(origins):,} inputs x {settings.runs:,} runs is above the limit of {MAX_RUNS:,}.")
    cases: list[Case] = []
    failures: list[Failure] = []
    threads = LocalPool(min(settings.workers or usable_cores(), usable_cores()))
    for done, made in enumerate(threads.map(file_case if inputs else sheet_case, origins, settings), 1):
        progress("Reading the inputs" if inputs else "Drawing the sheets", done / len(origins))
        if isinstance(made, Failure):
            failures.append(made)
        else:
            cases.append(made)
    if not cases:
        raise InputError(failures[0].reason)
    return cases, failures
