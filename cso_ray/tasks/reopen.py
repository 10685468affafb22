"""From a saved result back to the job that made it."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cso_ray.errors import InputError
from cso_ray.io.discovery import find_inputs
from cso_ray.io.storage import as_input_error, is_url
from cso_ray.tasks.job import SIDE_INPUTS, TASKS, Job, find_side_input, suffixes


def reopen(folder: str, inputs: Sequence[str] = ()) -> Job:
    """The job of a result on a disk, with the work that the result has kept. `inputs` says where they have moved.

    A result holds its paths as they were typed, so they are tried from here, and then from each folder above it.
    """
    with as_input_error(f"{folder} holds no readable result.json"):
        record = json.loads(Path(folder, "result.json").read_bytes())
        task, words, given = record["task"], shlex.split(record["command"]), list(inputs or record["inputs"])
        flags = {word.lstrip("-").partition("=")[0].replace("-", "_") for word in words if word.startswith("-")}
        options = {name: value for name, value in record["settings"].items() if name in flags}
    if words[1] == "apply":
        raise InputError(f"{folder} was made by apply; open the result that made its model.")
    if not given or "MASK" in options.values():
        raise InputError(f"{folder} was made from data in memory, which it does not hold.")
    # Labels must not move the run to another segmenter. The first release had only the threshold.
    if task == "objects" and (segmenter := record.get("segmenter", "threshold")) in ("threshold", "sam"):
        options["segmenter"] = segmenter
    errors = []
    for base in [Path(), *Path(folder).resolve().parents]:
        own = _with_own_labels(options, folder, base)
        try:
            sources = find_inputs(given, suffixes(task), base=Path() if inputs else base)
            side = {name: find_side_input(name, own[name], base) for name in SIDE_INPUTS if own.get(name)}
        except InputError as error:
            errors.append(error)
        else:
            given = [str(Path(path).absolute()) for path in given] if inputs and base != Path() else given
            return Job(task, sources, TASKS[task].checked(**own), side, given=given, earlier=folder, base=str(base))
    raise InputError(
        f"The files that {folder} was made from have moved: {errors[0]} Name its inputs after the result's folder."
    )


def _with_own_labels(options: dict[str, Any], folder: str, base: Path) -> dict[str, Any]:
    """A result's own labels.csv moves with its folder, and the user may delete it to start again."""
    named, own = Path(options.get("labels") or ""), Path(folder, "labels.csv").resolve()
    if named.name != own.name or is_url(options["labels"]) or (base / named.expanduser()).exists():
        return options
    return options | {"labels": str(own) if own.exists() else None}
