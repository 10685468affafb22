"""Between numpy and Arrow by their buffers: `pa.array`, `pa.scalar` and `to_numpy` would each import pandas."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def from_numpy(values: np.ndarray) -> pa.Array:
    dtype = {"b": np.uint8, "f": np.float32 if values.itemsize <= 4 else np.float64}.get(values.dtype.kind)
    values = np.ascontiguousarray(values, dtype or values.dtype.newbyteorder("="))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def to_numpy(values: pa.Array) -> np.ndarray:
    """A view of numbers, with NaN for null, or of flags."""
    if pa.types.is_boolean(values.type):
        return np.from_dlpack(pc.coalesce(values.cast(pa.uint8()), from_numpy(np.zeros(1, bool))[0])).view(bool)
    if values.null_count:
        values = pc.coalesce(values.cast(pa.float64(), safe=False), from_numpy(np.array([np.nan]))[0])
    return np.from_dlpack(values)


def texts(values: list[str]) -> pa.Array:
    cells = [value.encode() for value in values]
    offsets = np.cumsum([0, *map(len, cells)], dtype=np.int32)
    return pa.Array.from_buffers(pa.string(), len(cells), [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(cells))])


def text(value: str) -> pa.Scalar:
    return texts([value])[0]


def is_text(values: pa.Array) -> bool:
    return values.type in (pa.string(), pa.large_string(), pa.string_view())


def is_numeric(values: pa.Array) -> bool:
    return pa.types.is_integer(values.type) or pa.types.is_floating(values.type) or pa.types.is_decimal(values.type)


def is_list(values: pa.Array) -> bool:
    return isinstance(values.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def with_nulls(values: pa.Array, null: np.ndarray) -> pa.Array:
    return pc.if_else(from_numpy(null).cast(pa.bool_()), pa.nulls(1, values.type)[0], values) if null.any() else values


def joined(cells: pa.Array) -> bytes:
    """The text of all cells of a string array, end to end."""
    if not len(cells):
        return b""
    _, offsets, content = cells.buffers()
    start, stop = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)[[0, -1]]
    return content[start:stop].to_pybytes() if stop > start else b""
