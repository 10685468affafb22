"""One run of a task, with every file that it reads, and the one way to do it."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from cso_ray.io.suffixes import PICTURE_SUFFIXES, TABLE_SUFFIXES
from cso_ray.settings.base import Settings
from cso_ray.settings.images import ImagesSettings
from cso_ray.settings.objects import ObjectsSettings
from cso_ray.settings.pixels import PixelsSettings
from cso_ray.settings.table import TableSettings
from cso_ray.settings.task import TaskSettings

if TYPE_CHECKING:  # Help imports this module, and should not wait for numpy.
    from cso_ray.model.models import Model
    from cso_ray.parallel.runtime import Runtime
    from cso_ray.tasks.outcome import Outcome

# Each is the module of that name beside this one.
TASKS: dict[str, type[TaskSettings]] = {
    "objects": ObjectsSettings,
    "pixels": PixelsSettings,
    "images": ImagesSettings,
    "table": TableSettings,
}
# The options that name files, with the endings of those.
SIDE_INPUTS = {"truth": (".csv", ".tsv"), "mask": PICTURE_SUFFIXES}

SideInputs = Mapping[str, list[Any]]  # by option: its sources or, from Python, its data


@dataclass(frozen=True)
class Job:
    task: str
    inputs: Any  # sources, or data in memory
    settings: Any  # the task's own or, with a model, ApplySettings
    side_inputs: SideInputs = field(default_factory=dict)
    model: "Model | None" = None
    given: list[str] = field(default_factory=list)  # what the user typed for the inputs
    model_given: str = "MODEL"

    def locations(self) -> list[str]:
        """Where its inputs and side inputs lie."""
        lists = [self.inputs if isinstance(self.inputs, list) else [], *self.side_inputs.values()]
        return [item.location for items in lists for item in items if hasattr(type(item), "packed")]


def suffixes(task: str) -> tuple[str, ...]:
    """The endings of the files that a task reads."""
    return TABLE_SUFFIXES if task == "table" else PICTURE_SUFFIXES


def find_side_input(option: str, location: str, base: str | os.PathLike[str] | None = None) -> list[Any]:
    from cso_ray.io.discovery import find_inputs, find_one

    if option == "mask":
        return find_inputs([location], SIDE_INPUTS[option], base=base, results=True)
    return [find_one(location, SIDE_INPUTS[option], base=base)]


def find_side_inputs(settings: Settings, in_memory: SideInputs | None = None) -> SideInputs:
    named = {option: location for option in SIDE_INPUTS if (location := getattr(settings, option, None))}
    return {option: (in_memory or {}).get(option) or find_side_input(option, named[option]) for option in named}


def run_job(job: Job, runtime: "Runtime") -> "Outcome":
    """Cluster the inputs or, with a model, give them its classes."""
    from cso_ray.io.discovery import Found
    from cso_ray.parallel.blas import one_blas_thread
    from cso_ray.tasks.apply import settings_for

    own = replace(job, settings=settings_for(job.model, job.settings, TASKS[job.task])) if job.model else job
    task = import_module(f"cso_ray.tasks.{job.task}")
    with one_blas_thread():
        outcome: Outcome = task.run(own, runtime)
    # An option of `apply` overrides the model's even when it is given its default value.
    options = job.settings.model_dump(exclude_unset=True, exclude_defaults=not job.model, exclude_none=True)
    words = ["apply", job.model_given] if job.model else [job.task]
    outcome.inputs, outcome.facts["command"] = job.given, command_line([*words, *(job.given or ["INPUT"])], options)
    outcome.notes[:0] = job.inputs.notes if isinstance(job.inputs, Found) else []
    return outcome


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
