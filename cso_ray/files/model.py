"""model.npz: what `apply` needs to give new inputs the classes of a run."""

import io
import json
import os
import posixpath
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np

from cso_ray.errors import InputError
from cso_ray.files.discovery import Location, find_one
from cso_ray.files.encode import json_bytes
from cso_ray.files.sources import Source
from cso_ray.files.storage import blaming
from cso_ray.settings.task import TaskName

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 4 << 30
_HEADER = "cso_ray"  # the entry that holds everything but the arrays, as JSON


@dataclass(frozen=True)
class Model:
    task: TaskName
    settings: dict[str, Any]
    arrays: dict[str, np.ndarray]
    facts: dict[str, Any] = field(default_factory=dict)

    def array(self, name: str, *shape: int | None) -> np.ndarray:
        """A finite, numeric, non-empty array of this shape (None for any length), or an InputError."""
        array = self.arrays.get(name)
        if (
            array is None
            or array.dtype.kind not in "biuf"
            or array.ndim != len(shape)
            or any(wanted not in (None, length) for wanted, length in zip(shape, array.shape, strict=True))
            or not array.size
            or not np.isfinite(array).all()
        ):
            raise InputError(f"The model is damaged: its array {name!r} is missing or malformed.")
        return array


def model_bytes(model: Model) -> bytes:
    header = {"format_version": FORMAT_VERSION, "task": model.task, "settings": model.settings, "facts": model.facts}
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **{_HEADER: np.array(json_bytes(header).decode())}, **model.arrays)
    return file.getvalue()


def find_model(location: Location, base: str | os.PathLike[str] | None = None) -> Source:
    """The file itself, or the model.npz in the folder of a result."""
    if not isinstance(location, Source):
        with suppress(InputError):
            return find_one(posixpath.join(location, "model.npz"), (".npz",), base=base)
    return find_one(location, (".npz",), base=base)


def read_model(location: Location) -> Model:
    """The model in a file, or in the folder of a result."""
    source = find_model(location)
    content = source.read()
    foreign = InputError(f"{source.name} is not a model; give the model.npz of an earlier result.")
    if not content.startswith(b"PK"):
        raise foreign
    with blaming(f"The model {source.name} is damaged"), zipfile.ZipFile(io.BytesIO(content)) as archive:
        if f"{_HEADER}.npy" not in archive.namelist():
            raise foreign
        if sum(entry.file_size for entry in archive.infolist()) > MAX_MODEL_BYTES:
            raise InputError(f"The model {source.name} unpacks to more than the limit of {MAX_MODEL_BYTES >> 30} GiB.")
        # Reading each entry to its end is what checks its CRC.
        arrays = {
            name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            for name in archive.namelist()
        }
        header = json.loads(arrays.pop(_HEADER).item())
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"The model {source.name} has format version {header['format_version']}, newer than the "
                f"{FORMAT_VERSION} that this release reads; upgrade cso-ray."
            )
        if header["task"] not in get_args(TaskName):
            raise ValueError(f"there is no task {header['task']!r}")
        return Model(header["task"], dict(header["settings"]), arrays, dict(header["facts"]))
