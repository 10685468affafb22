"""Nested records with many small arrays as one file: a line of JSON, the arrays' bytes, and a checksum.

An .npz takes a hundred times as long for each array, and a pickle can run code.
"""

import json
import zlib
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from hashlib import sha256
from typing import Any, TypeVar

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from pydantic import BaseModel

from cso_ray.io.pictures import Picture
from cso_ray.io.sources import Source

Record = TypeVar("Record", bound=type)

_ALIGNMENT = 16
_CHUNK = 2**20  # values; a multiple of the alignment, so that only the last chunk of an array is padded
_SCALARS = {str, int, float, bool, type(None)}
_RECORDS: dict[str, type] = {}


def storable(kind: Record) -> Record:
    """Let a file hold this NamedTuple or dataclass. It can bring no other class to life."""
    _RECORDS[kind.__name__] = kind
    return kind


def array_file_chunks(value: Any) -> Iterator[bytes]:
    arrays, size = [], 0

    def place(item: np.ndarray) -> Any:
        nonlocal size
        arrays.append(item)
        start, size = size, size + item.nbytes + -item.nbytes % _ALIGNMENT
        return ["array", dtype_to_descr(item.dtype), item.shape, start]

    header = json.dumps(_plain(value, place), separators=(",", ":")).encode()
    checksum = zlib.crc32(header := header + b" " * (~len(header) % _ALIGNMENT) + b"\n")
    yield header
    for array in arrays:
        values = array.ravel()
        for first in range(0, len(values), _CHUNK):
            part = values[first : first + _CHUNK]
            checksum = zlib.crc32(chunk := part.tobytes() + bytes(-part.nbytes % _ALIGNMENT), checksum)
            yield chunk
    yield checksum.to_bytes(4)


def read_array_file(content: bytes) -> Any:
    """The arrays are read-only views of the content. Raises ValueError if it is damaged."""
    if zlib.crc32(memoryview(content)[:-4]).to_bytes(4) != content[-4:]:
        raise ValueError("its checksum differs")
    first = content.index(b"\n") + 1

    def built(item: Any) -> Any:
        if isinstance(item, dict):
            return {name: built(part) for name, part in item.items()}
        if not isinstance(item, list):
            return item
        kind, *parts = item
        if kind == "array":
            descr: Any = parts[0] if isinstance(parts[0], str) else list(map(tuple, parts[0]))
            return np.ndarray(parts[1], descr_to_dtype(descr), content, first + parts[2])
        parts = list(map(built, parts))
        return parts if kind == "list" else tuple(parts) if kind == "tuple" else _RECORDS[kind](*parts)

    return built(json.loads(content[:first]))


def fingerprint(value: Any) -> tuple[bytes, bool]:
    """Bytes that are equal for equal values, and whether they hold beyond this process. Files count by name alone."""
    pictures = []

    def digest(item: Any) -> Any:
        if isinstance(item, Picture):
            pictures.append(item)
            return id(item)
        if isinstance(item, Source):
            return item.name, item.stem
        return item.shape, item.dtype.str, sha256(item.tobytes()).hexdigest()

    return json.dumps(_plain(value, digest)).encode(), not pictures


def _plain(value: Any, leaf: Callable[[Any], Any]) -> Any:
    """A value for JSON, in which each list starts with the name of its type."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, list | tuple):
        return [type(value).__name__, *[_plain(part, leaf) for part in value]]
    if isinstance(value, (np.ndarray, Picture, Source)):
        return leaf(value)
    if isinstance(value, dict | BaseModel):
        return {name: _plain(part, leaf) for name, part in dict(value).items()}
    if is_dataclass(value):
        return [type(value).__name__, *(_plain(getattr(value, part.name), leaf) for part in fields(value))]
    return value.item() if isinstance(value, np.generic) else value
