"""The commands that run one job."""

import re
from collections.abc import Callable
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from cso_ray.cli.display import progress, say
from cso_ray.cli.flags import Output, with_flags
from cso_ray.settings.apply import ApplySettings
from cso_ray.settings.search import PlaceSettings
from cso_ray.tasks.job import TASKS, Job, find_side_inputs, open_model, run_job, suffixes

if TYPE_CHECKING:
    from cso_ray.io.sources import Source
    from cso_ray.model.models import Model

Inputs = Annotated[str, Parameter(name="INPUT", required=True, help="Files, folders, globs or s3:// URLs.")]


def _clustering_command(task: str) -> Callable[..., int]:
    settings_class = TASKS[task]

    @with_flags(settings_class)
    def command(*inputs: Inputs, output: Output = None, **options: Any) -> int:
        return _run(task, inputs, output, settings_class.checked(**options))

    return command


objects, pixels, images, table = map(_clustering_command, ("objects", "pixels", "images", "table"))


@with_flags(ApplySettings, show_defaults=False)  # most defaults come from the model
def apply(
    model: Annotated[str, Parameter(help="A model.npz or its folder. Its run's options are the defaults.")],
    /,
    *inputs: Inputs,
    output: Output = None,
    **options: Any,
) -> int:
    settings = ApplySettings.checked(**options)
    saved, file = open_model(model)
    return _run(saved.task, inputs, output, settings, saved, file)


def _run(
    task: str,
    inputs: tuple[str, ...],
    output: str | None,
    settings: PlaceSettings,
    model: "Model | None" = None,
    model_file: "Source | None" = None,
) -> int:
    # Imported here, so that help needs no numpy.
    from cso_ray.cli.summary import show_outcome
    from cso_ray.io.destination import checkpoints, destination
    from cso_ray.io.discovery import find_inputs
    from cso_ray.io.publish import publish
    from cso_ray.parallel.backend import open_runtime
    from cso_ray.report.outputs import outputs

    sources = find_inputs(inputs, suffixes(task))
    job = Job(task, sources, settings, find_side_inputs(settings), model, list(inputs), model_file, output)
    subject = sources[0].stem if len(sources) == 1 else PurePath(sources[0].location).parent.name
    name = re.sub(r"\W+", "-", f"{subject[:40]}-{'apply' if model else task}").strip("-")
    with (
        destination(output, name, job.locations()) as folder,
        checkpoints(output, name, settings) as store,
        progress() as show,
        open_runtime(settings, progress=show, checkpoints=store) as runtime,
    ):
        outcome = run_job(job, runtime)
        show("Writing the result", None)
        kept = publish(folder, outputs(outcome, settings.workers, runtime.pool))
    show_outcome(outcome, folder)
    for note in kept:
        say(note)
    return 1 if outcome.failures else 0
