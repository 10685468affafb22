"""From a saved result back to the job that made it."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from cso_ray.errors import InputError
from cso_ray.io.discovery import find_inputs
from cso_ray.io.storage import blaming
from cso_ray.tasks.job import SIDE_INPUTS, TASKS, Job, find_side_input, suffixes


def reopen(folder: str, inputs: Sequence[str] = ()) -> Job:
    """The job of a result on a disk, with the work that the result has kept. `inputs` says where they have moved.

    A result holds its paths as they were typed, so they are tried from here, and then from each folder above it.
    """
    with blaming(f"{folder} holds no readable result.json"):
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
    settings, errors = TASKS[task].checked(**options), []
    for base in [Path(), *Path(folder).resolve().parents]:
        try:
            sources = find_inputs(given, suffixes(task), base=Path() if inputs else base)
            side = {name: find_side_input(name, options[name], base) for name in SIDE_INPUTS if options.get(name)}
        except InputError as error:
            errors.append(error)
        else:
            return Job(task, sources, settings, side, given=given, earlier=folder)
    raise InputError(f"The files that {folder} was made from have moved: {errors[0]}")
