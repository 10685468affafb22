"""The four tasks by name, and the one way to run one."""

import shlex
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from cso_ray.errors import InputError
from cso_ray.files.suffixes import PICTURE_SUFFIXES, TABLE_SUFFIXES
from cso_ray.settings.apply import ApplySettings
from cso_ray.settings.base import Settings
from cso_ray.settings.images import ImagesSettings
from cso_ray.settings.objects import ObjectsSettings
from cso_ray.settings.pixels import PixelsSettings
from cso_ray.settings.search import PlaceSettings
from cso_ray.settings.table import TableSettings
from cso_ray.settings.task import TaskSettings

if TYPE_CHECKING:
    from cso_ray.files.model import Model
    from cso_ray.search.runtime import Runtime
    from cso_ray.workflows.outcome import Outcome

# Workflows are named, not imported, so that a job loads only its own.
TASKS: dict[str, tuple[type[TaskSettings], str]] = {
    "objects": (ObjectsSettings, "cso_ray.workflows.objects"),
    "pixels": (PixelsSettings, "cso_ray.workflows.pixels"),
    "images": (ImagesSettings, "cso_ray.workflows.images"),
    "table": (TableSettings, "cso_ray.workflows.table"),
}

# These belong to one run. A model from elsewhere must not choose a cluster to join or files to read.
_NOT_INHERITED = {*PlaceSettings.model_fields, "mask", "truth", "folders"}


def suffixes(task: str) -> tuple[str, ...]:
    """The endings of the files that a task reads."""
    return TABLE_SUFFIXES if task == "table" else PICTURE_SUFFIXES


def run_task(
    task: str,
    inputs: Any,
    settings: Settings,
    runtime: "Runtime",
    model: "Model | None" = None,
    *,
    given: list[str] | None = None,
    model_location: str = "MODEL",
) -> "Outcome":
    """Cluster the inputs or, with a model and ApplySettings, give them its classes.

    `inputs` are sources or data in memory. `given` is what the user typed for them, if not their locations.
    """
    from cso_ray.files.discovery import Found  # Help imports this module, and reads no file.

    workflow = import_module(TASKS[task][1])
    if model is None:
        outcome = workflow.cluster(inputs, settings, runtime)
    else:
        outcome = workflow.apply(model, inputs, _applied_settings(model, settings), runtime)
        if model.settings.get("mask") and not getattr(settings, "mask", None):
            note = "The model's objects came from a mask, but these were segmented; --mask gives them one too."
            outcome = replace(outcome, notes=[*outcome.notes, note])
    if given is None:
        is_list = isinstance(inputs, list)
        given = [source.location for source in inputs if hasattr(source, "location")] if is_list else []
    # An option of `apply` overrides the model's even when it is given its default value.
    options = settings.model_dump(exclude_unset=True, exclude_defaults=model is None, exclude_none=True)
    words = [task] if model is None else ["apply", model_location]
    command = command_line([*words, *(given or ["INPUT"])], options)
    notes = [*inputs.notes, *outcome.notes] if isinstance(inputs, Found) else outcome.notes
    return replace(outcome, notes=notes, inputs=given, facts=outcome.facts | {"command": command})


def _applied_settings(model: "Model", settings: Settings) -> TaskSettings:
    own = TASKS[model.task][0]
    given = settings.model_dump(include=set(ApplySettings.model_fields), exclude_unset=True)
    if foreign := sorted(given.keys() - own.model_fields.keys()):
        raise InputError(f"The option {foreign[0]} does not go with a model made by the {model.task} command.")
    inherited = {name: value for name, value in model.settings.items() if name not in _NOT_INHERITED}
    try:
        own.checked(**inherited)
    except InputError as error:
        raise InputError(f"The model is damaged: {error}") from None
    return own.checked(**inherited | given)


def command_line(arguments: list[str], options: dict[str, Any]) -> str:
    """A command for a POSIX shell."""
    words = ["cso-ray", *(f"./{word}" if word.startswith("-") else word for word in arguments)]
    for name, value in sorted(options.items(), key=lambda option: option[0] != "k"):
        flag = "--" + name.replace("_", "-")
        text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        if isinstance(value, bool):
            words.append(flag if value else f"{flag}=false")
        else:
            words += [f"{flag}={text}"] if text.startswith("-") else ["-k" if name == "k" else flag, text]
    return shlex.join(words)
