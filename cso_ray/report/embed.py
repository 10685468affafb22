"""Pictures and numbers as text inside a page."""

import zlib
from base64 import b64encode
from io import BytesIO
from math import ceil, sqrt

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

_LONGEST_JPEG_SIDE = 65_000


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def jpeg_bytes(pixels: np.ndarray) -> bytes:
    file = BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=85)
    return file.getvalue()


def jpeg_uri(pixels: np.ndarray, most_pixels: float = np.inf, most_bytes: float = np.inf) -> str:
    return data_uri(reduced_jpeg(pixels, most_pixels, most_bytes), "jpeg")


def reduced_jpeg(pixels: np.ndarray, most_pixels: float, most_bytes: float = np.inf) -> bytes:
    """8-bit grey or RGB pixels, reduced as far as the limits require."""
    height, width = pixels.shape[:2]
    step = ceil(max(sqrt(height * width / most_pixels), max(height, width) / _LONGEST_JPEG_SIDE))
    while True:
        content = jpeg_bytes(np.asarray(Image.fromarray(pixels).reduce(step)) if step > 1 else pixels)
        if len(content) <= most_bytes:
            return content
        step += 1


def floats(values: np.ndarray) -> str:
    """Base64 of little-endian float32: smaller than digits, and quicker to write."""
    with np.errstate(over="ignore"):
        return b64encode(np.asarray(values, "<f4").tobytes()).decode()


def integers(values: ArrayLike) -> str:
    """Base64 of deflated uint32. All first bytes come first, then all second bytes, which compresses far better."""
    planes = np.ascontiguousarray(values, "<u4").view(np.uint8).reshape(-1, 4).T
    return b64encode(zlib.compress(planes.tobytes(), 1)).decode()
