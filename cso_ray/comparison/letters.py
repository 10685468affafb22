"""The paper's first experiment: its twelve letters, sorted by its own swarm with its default parameters."""

from typing import NamedTuple

from cso_ray.comparison.lettering import draw_sheet
from cso_ray.comparison.trials import first_best
from cso_ray.io.encode import png_bytes
from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Runtime
from cso_ray.report.views import first_marked
from cso_ray.settings.compare import CompareSettings
from cso_ray.settings.objects import ObjectsSettings
from cso_ray.tasks.job import Job, run_job
from cso_ray.tasks.scoring import score_objects

GENERATIONS = 8


class LettersRun(NamedTuple):
    seed: int
    label_string: str
    accuracy: float | None
    jc: float
    generation_of_best: int


class Letters(NamedTuple):
    runs: list[LettersRun]
    annotated: bytes  # the PNG of the first run


def sort_letters(settings: CompareSettings) -> Letters:
    sheet, runtime = draw_sheet(), Runtime(LocalPool(1))
    runs, annotated = [], b""
    for seed in range(settings.seed, settings.seed + settings.runs):
        options = ObjectsSettings.checked(k=4, algorithm="paper", by="grid", generations=GENERATIONS, seed=seed)
        outcome = run_job(Job("objects", [sheet.pixels], options), runtime)
        accuracy = score_objects(sheet.truth, outcome.scenes, outcome.columns)[0]
        best = first_best(outcome.solution.history).generation
        runs.append(LettersRun(seed, outcome.facts["label_string"], accuracy, outcome.solution.jc, best))
        annotated = annotated or png_bytes(*first_marked(outcome))
    return Letters(runs, annotated)
