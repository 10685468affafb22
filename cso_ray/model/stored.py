"""model.npz: a model as JSON and arrays. It loads without pickle."""

import io
import json
import os
import posixpath
import zipfile
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from cso_ray.errors import InputError
from cso_ray.io.discovery import Location, find_one
from cso_ray.io.encode import json_bytes
from cso_ray.io.sources import Source
from cso_ray.io.storage import as_input_error
from cso_ray.model.migrations import FORMAT_VERSION, migrated
from cso_ray.model.models import MODELS, Model

MAX_MODEL_BYTES = 4 << 30
_HEADER = "cso_ray"  # the entry that holds everything but the arrays, as JSON
_STRICT = ConfigDict(arbitrary_types_allowed=True, extra="forbid", allow_inf_nan=False)


def model_bytes(model: Model) -> bytes:
    fields = asdict(model)
    arrays = _take_arrays(fields)
    header = json_bytes({"format_version": FORMAT_VERSION, **fields}).decode()
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **{_HEADER: np.array(header)}, **arrays)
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
    with as_input_error(f"The model {source.name} is damaged"):
        fields = _fields(source)
        version = fields.pop("format_version")
        if version > FORMAT_VERSION:
            raise InputError(
                f"The model {source.name} has format version {version}, newer than the {FORMAT_VERSION} that this "
                "release reads; upgrade cso-ray."
            )
        if fields["task"] not in MODELS:
            raise ValueError(f"there is no task {fields['task']!r}")
        kind: Any = MODELS[fields["task"]]
        try:  # within a list, since pydantic takes no configuration for a bare dataclass
            return TypeAdapter(list[kind], config=_STRICT).validate_python([migrated(fields, version)])[0]
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"][1:]))
            if first["type"] == "unexpected_keyword_argument":
                raise InputError(f"The model {source.name} holds {place}, which is newer; upgrade cso-ray.") from None
            raise ValueError(f"{place} {first['msg'].removeprefix('Value error, ')}") from None


def _take_arrays(fields: dict[str, Any]) -> dict[str, np.ndarray]:
    """Remove the arrays from nested dictionaries, and return them by their dotted paths."""
    arrays = {}
    for name, value in list(fields.items()):
        if isinstance(value, np.ndarray):
            arrays[name] = fields.pop(name)
        elif isinstance(value, dict):
            arrays |= {f"{name}.{path}": array for path, array in _take_arrays(value).items()}
    return arrays


def _fields(source: Source) -> dict[str, Any]:
    """The header, with each array put back at its path."""
    content = source.read()
    foreign = InputError(f"{source.name} is not a model; give the model.npz of an earlier result.")
    if not content.startswith(b"PK"):
        raise foreign
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if f"{_HEADER}.npy" not in archive.namelist():
            raise foreign
        if sum(entry.file_size for entry in archive.infolist()) > MAX_MODEL_BYTES:
            raise InputError(f"The model {source.name} unpacks to more than the limit of {MAX_MODEL_BYTES >> 30} GiB.")
        # Reading each entry to its end is what checks its CRC.
        arrays = {
            name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            for name in archive.namelist()
        }
    fields = json.loads(arrays.pop(_HEADER).item())
    for path, array in arrays.items():
        if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise ValueError(f"its array {path!r} does not hold finite numbers")
        *parents, name = path.split(".")
        home = fields
        for parent in parents:
            home = home[parent]
        home[name] = array
    return fields
