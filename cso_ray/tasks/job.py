"""One run of a task, with every file that it reads, and the one way to do it."""

import os
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from operator import call
from typing import TYPE_CHECKING, Any

from cso_ray.io.suffixes import PICTURE_SUFFIXES, TABLE_SUFFIXES
from cso_ray.settings.base import Settings
from cso_ray.settings.images import ImagesSettings
from cso_ray.settings.objects import ObjectsSettings
from cso_ray.settings.pixels import PixelsSettings
from cso_ray.settings.table import TableSettings
from cso_ray.settings.task import TaskSettings

if TYPE_CHECKING:  # Help imports this module, and should not wait for numpy.
    from cso_ray.io.metadata import Metadata
    from cso_ray.io.sources import Source
    from cso_ray.model.models import Model
    from cso_ray.parallel.runtime import Runtime
    from cso_ray.tasks.kept import KeptWork
    from cso_ray.tasks.outcome import Outcome

# Each is the module of that name beside this one.
TASKS: dict[str, type[TaskSettings]] = {
    "objects": ObjectsSettings,
    "pixels": PixelsSettings,
    "images": ImagesSettings,
    "table": TableSettings,
}
# The options that name files, with the endings of those.
SIDE_INPUTS = {
    "truth": (".csv", ".tsv"),
    "mask": PICTURE_SUFFIXES,
    "metadata": (".csv", ".tsv"),
    "labels": (".csv", ".tsv"),
}

SideInputs = Mapping[str, list[Any]]  # by option: its sources or, from Python, its data


@dataclass(frozen=True)
class Job:
    task: str
    inputs: Any  # sources, or data in memory
    settings: Any  # the task's own or, with a model, ApplySettings
    side_inputs: SideInputs = field(default_factory=dict)
    model: "Model | None" = None
    given: list[str] = field(default_factory=list)  # what the user typed for the inputs
    model_file: "Source | None" = None  # read when the job runs, if `model` is None
    earlier: "KeptWork | str | None" = None  # a run, or the folder of a result, whose work may be reused
    strangers: bool = True  # whether a model may give class 0
    base: str = "."  # the folder from which the typed paths lead to the files
    metadata: "Metadata | None" = None  # read from its side input when the job runs

    def files(self) -> list["Source"]:
        """Its inputs, side inputs and model, as far as they are files. A batch's hashes depend on this order."""
        lists = [self.inputs if isinstance(self.inputs, list) else [], *self.side_inputs.values(), [self.model_file]]
        return [item for items in lists for item in items if hasattr(type(item), "packed")]

    def locations(self) -> list[str]:
        return [file.location for file in self.files()]

    def with_files(self, change: Callable[["Source"], "Source"]) -> "Job":
        """The job with each file changed. It must hold no data in memory."""
        side_inputs = {option: list(map(change, files)) for option, files in self.side_inputs.items()}
        model_file = self.model_file and change(self.model_file)
        return replace(self, inputs=list(map(change, self.inputs)), side_inputs=side_inputs, model_file=model_file)


def open_model(location: str, base: str | os.PathLike[str] | None = None) -> tuple["Model", "Source"]:
    """The model in a file or in a result's folder, and its file."""
    from cso_ray.model.stored import find_model, read_model

    file = replace(find_model(location, base), given=location)
    return read_model(file), file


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
    from cso_ray.model.stored import read_model
    from cso_ray.parallel.blas import one_blas_thread
    from cso_ray.tasks.apply import settings_for

    if job.model_file and not job.model:
        job = replace(job, model=read_model(job.model_file))
    own = replace(job, settings=settings_for(job.model, job.settings, TASKS[job.task])) if job.model else job
    own, passed_over = _with_fields(replace(own, strangers=getattr(job.settings, "unknown", "auto") == "auto"))
    task = import_module(f"cso_ray.tasks.{job.task}")
    with one_blas_thread():
        outcome: Outcome = (_run_with_metadata if "metadata" in job.side_inputs else call)(task.run, own, runtime)
    outcome.inputs, outcome.facts["command"] = job.given, job_command(job)
    outcome.notes[:0] = (job.inputs.notes if isinstance(job.inputs, Found) else []) + passed_over
    return outcome


def _with_fields(job: Job) -> tuple[Job, list[str]]:
    """The job with the files of each picture as one input, and notes on the files that belong to none."""
    from cso_ray.errors import InputError
    from cso_ray.io.fields import files_of, group_fields

    if job.task == "table":
        return job, []
    if not (job.inputs and files_of(job.inputs[0])):
        if not job.model and job.settings.channel_files not in (None, "none"):
            raise InputError("channel_files joins files. Give arrays their channels as the last axis.")
        return job, []
    fields, notes = group_fields(job.inputs, job.settings.channel_files, job.settings.z)
    return replace(job, inputs=fields), notes


def job_command(job: Job) -> str:
    # An option of `apply` overrides the model's even when it is given its default value.
    options = job.settings.model_dump(exclude_unset=True, exclude_defaults=not job.model, exclude_none=True)
    words = ["apply", job.model_file.given if job.model_file else "MODEL"] if job.model else [job.task]
    return command_line([*words, *(job.given or ["INPUT"])], options)


def _run_with_metadata(run: Callable[[Job, "Runtime"], "Outcome"], job: Job, runtime: "Runtime") -> "Outcome":
    from cso_ray.tasks.metadata import join_metadata, metadata_for

    metadata = metadata_for(job.side_inputs["metadata"][0], job.settings.group, job.inputs)
    outcome = run(replace(job, metadata=metadata), runtime)
    join_metadata(outcome, metadata, job.settings.group)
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
