"""Arrays and tables as the bytes of CSV, JSON, PNG and TIFF files."""

import io
import json
import math
import os
import struct
import zlib
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np

from cso_ray.io.csv_cells import written
from cso_ray.io.units import PIXELS

_PNG_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by the number of channels
_PNG_PALETTE = 3
_PNG_UP_FILTER = 2
_LARGEST_RATIONAL = 2**32 - 1  # in a TIFF tag
_CSV_ROWS = 4096  # made at a time, since a cell takes ten times more room as a string than in the file


def csv_bytes(columns: Mapping[str, Any]) -> bytes:
    """UTF-8 CSV in which no text can act as a formula. None and NaN are empty cells."""
    # The csv module would leave semicolons and carriage returns unquoted.
    chunks = [_lines([map(written, columns)])]
    for first in range(0, max(map(len, columns.values()), default=0), _CSV_ROWS):
        cells = (_cells(column[first : first + _CSV_ROWS]) for column in columns.values())
        chunks.append(_lines(zip(*cells, strict=True)))
    return b"".join(chunks)


def _lines(rows: Iterable[Iterable[str]]) -> bytes:
    return "".join([",".join(row) + "\n" for row in rows]).encode(errors="replace")


def _cells(column: Any) -> list[str]:
    if not isinstance(column, np.ndarray) or column.dtype.kind not in "biuf":
        write = cache(written)  # most text columns repeat a few values
        return ["" if cell is None or cell != cell else write(str(cell)) for cell in column]
    # As a Python float, a float32 would print with digits that mean nothing.
    cells = column.astype(str).tolist() if column.dtype == np.float32 else list(map(str, column.tolist()))
    for at in np.flatnonzero(np.isnan(column)):
        cells[at] = ""
    return cells


def json_bytes(value: Any) -> bytes:
    """Strict JSON: NaN and infinity become null."""
    return json.dumps(_plain(value), indent=1, ensure_ascii=False, allow_nan=False).encode(errors="replace") + b"\n"


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def png_bytes(pixels: np.ndarray, palette: np.ndarray | None = None) -> bytes:
    """A PNG of 8 or 16 bits and 1 to 4 channels, or of indices into an 8-bit RGB or RGBA palette.

    Pillow cannot write 16-bit colour, and tries five filters on each row. Here one filter and one call to libdeflate
    do it all.
    """
    from imagecodecs import deflate_encode

    if pixels.dtype not in (np.uint8, np.uint16):
        raise TypeError(f"A PNG holds uint8 or uint16, not {pixels.dtype}.")
    height, width, channels = np.atleast_3d(pixels).shape
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
    lines = np.zeros((height, 1 + rows.shape[1]), np.uint8)
    if palette is None:
        lines[:, 0], lines[0, 1:] = _PNG_UP_FILTER, rows[0]
        np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:])
    else:
        lines[:, 1:] = rows  # differences of indices would mean nothing
    colour_type = _PNG_COLOUR_TYPES[channels] if palette is None else _PNG_PALETTE
    chunks = {b"IHDR": struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, colour_type, 0, 0, 0)}
    if palette is not None:
        chunks[b"PLTE"] = palette[:, :3].astype(np.uint8).tobytes()
        if palette.shape[1] == 4:
            chunks[b"tRNS"] = palette[:, 3].astype(np.uint8).tobytes()
    chunks |= {b"IDAT": bytes(deflate_encode(lines.ravel(), level=1)), b"IEND": b""}  # type: ignore[arg-type]
    parts = [b"\x89PNG\r\n\x1a\n"]
    for kind, body in chunks.items():
        parts += [struct.pack(">I", len(body)), kind, body, struct.pack(">I", zlib.crc32(body, zlib.crc32(kind)))]
    return b"".join(parts)


def label_tiff_bytes(labels: np.ndarray, pixel_size: float | None = None, unit: str = PIXELS) -> bytes:
    """A compressed TIFF of ids, in the narrowest unsigned type that holds them, with its scale as ImageJ writes one."""
    tags: dict[str, Any] = {}
    if pixel_size and unit != PIXELS and 1 / _LARGEST_RATIONAL < pixel_size < _LARGEST_RATIONAL:
        # The text is ASCII, and ImageJ reads other characters from escapes.
        spelt = "".join(letter if " " <= letter <= "~" else f"\\u{ord(letter):04X}" for letter in unit)
        description = f"ImageJ=1.11a\nimages=1\nunit={spelt}\n"
        tags = {"resolution": (1 / pixel_size,) * 2, "resolutionunit": "NONE", "description": description}
    return tiff_bytes(labels.astype(np.min_scalar_type(int(labels.max(initial=0))), copy=False), **tags)


def tiff_bytes(pixels: np.ndarray, is_rgb: bool = False, **tags: Any) -> bytes:
    """A compressed one-page TIFF of shape (H, W) or (H, W, C)."""
    import tifffile

    file = io.BytesIO()
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    tifffile.imwrite(
        file,
        pixels,
        photometric="rgb" if is_rgb else "minisblack",
        planarconfig="contig" if pixels.ndim == 3 else None,
        compression="zlib",
        compressionargs={"level": 1},
        metadata=None,
        maxworkers=1,
        **tags,
    )
    return file.getvalue()
