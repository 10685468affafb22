"""The commands that run one job."""

import re
from collections.abc import Callable
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from cso_ray.cli.display import progress, say
from cso_ray.cli.flags import Output, with_flags
from cso_ray.jobs.tasks import TASKS, run_task, suffixes
from cso_ray.settings.apply import ApplySettings
from cso_ray.settings.search import PlaceSettings

if TYPE_CHECKING:
    from cso_ray.files.model import Model

Inputs = Annotated[str, Parameter(name="INPUT", required=True, help="Files, folders, globs or s3:// URLs.")]


def _clustering_command(task: str) -> Callable[..., int]:
    settings_class = TASKS[task][0]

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
    from cso_ray.files.model import read_model

    saved = read_model(model)
    return _run(saved.task, inputs, output, settings, saved, model)


def _run(
    task: str,
    inputs: tuple[str, ...],
    output: str | None,
    settings: PlaceSettings,
    model: "Model | None" = None,
    model_location: str = "",
) -> int:
    # Imported here, so that help needs no numpy.
    from cso_ray.cli.summary import show_outcome
    from cso_ray.files.discovery import find_inputs
    from cso_ray.files.publish import publish
    from cso_ray.jobs.destination import checkpoints, destination, files_read
    from cso_ray.jobs.outputs import outputs
    from cso_ray.solve import open_runtime

    sources = find_inputs(inputs, suffixes(task))
    subject = sources[0].stem if len(sources) == 1 else PurePath(sources[0].location).parent.name
    name = re.sub(r"\W+", "-", f"{subject[:40]}-{'apply' if model else task}").strip("-")
    with (
        destination(output, name, files_read(sources, settings, model_location)) as folder,
        checkpoints(output, name, settings) as store,
        progress() as show,
        open_runtime(settings, progress=show, checkpoints=store) as runtime,
    ):
        outcome = run_task(task, sources, settings, runtime, model, given=list(inputs), model_location=model_location)
        show("Writing the result", None)
        kept = publish(folder, outputs(outcome, settings.workers))
    show_outcome(outcome, folder)
    for note in kept:
        say(note)
    return 1 if outcome.failures else 0
