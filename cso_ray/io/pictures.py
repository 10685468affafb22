"""The one picture reader: any supported file or array, as upright pixels in their own type."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
from PIL import Image

from cso_ray.errors import InputError
from cso_ray.io.decoders import decode
from cso_ray.io.discovery import unique_stems
from cso_ray.io.page import DecodedPage, check_size
from cso_ray.io.pillow import page_of
from cso_ray.io.sources import Source
from cso_ray.io.storage import blaming

_FEW_CHANNELS = 8
_MEDIAN_SAMPLE = 100_000


@dataclass(frozen=True)
class Picture:
    name: str
    stem: str
    pixels: np.ndarray  # (H, W, C), upright and finite, possibly read-only; 1-bit pictures hold 0 and 255
    alpha: np.ndarray | None = None  # (H, W) uint8; None where nothing is transparent
    orientation: int = 1  # the EXIF orientation that was undone
    white: int = 0  # the full scale: 255 in 8 bits, else as the file declares it, else 0
    reduction: float = 1  # how many of the file's pixels lie along one of these
    is_filled: bool = False  # whether `alpha` marks only gaps in the data, which `pixels` fills in
    is_deep_pgm: bool = False

    def depth(self) -> tuple[str, int, float]:
        """Its type, its declared white and its greatest value."""
        return self.pixels.dtype.name, self.white, float(self.pixels.max())

    def value_range(self) -> tuple[float, float]:
        """The values that show as black and as white."""
        if self.pixels.dtype == np.uint8:
            return 0, 255
        visible = self.pixels if self.alpha is None else self.pixels[self.alpha > 0]
        low, high = (float(visible.min()), float(visible.max())) if visible.size else (0, 0)
        if high > low:
            return low, high
        return min(low, 0), max(high, 1)  # flat, as ink on a transparent ground is

    def opaque(self) -> np.ndarray:
        """The pixels laid on white, or on black if what is visible is light."""
        if self.alpha is None or self.is_filled:
            return self.pixels
        black, white = self.value_range()
        step = max(1, min(self.alpha.shape) // 512)
        cover = self.alpha[::step, ::step] / 255
        lightness = (self.pixels[::step, ::step].mean(axis=2) - black) / (white - black)
        is_light = (lightness * cover).sum() > 0.6 * cover.sum()
        # Writing on white paper with transparent corners: the corners are more paper.
        is_page = (cover * (lightness > 0.85)).mean() > 0.5 and (cover * (lightness < 0.5)).any()
        ground = black if is_light and not is_page else white
        laid = np.where(self.alpha[..., None] > 0, self.pixels, np.array(ground).astype(self.pixels.dtype))
        partly = (self.alpha > 0) & (self.alpha < 255)
        blend = ground + (self.pixels[partly] - np.float64(ground)) * (self.alpha[partly, None] / 255)
        laid[partly] = blend if laid.dtype.kind == "f" else blend.round()
        return laid

    def display(self) -> np.ndarray:
        """8-bit RGB, in a new array."""
        return to_rgb(self.opaque(), *self.value_range())


def to_rgb(values: np.ndarray, black: float, white: float) -> np.ndarray:
    """Values of shape (..., C) as 8-bit RGB. Channels that are neither grey nor RGB each take a hue."""
    channels = values.shape[-1]
    if values.dtype != np.uint8 or channels not in (1, 3):
        shades = np.subtract(values, black, dtype=np.result_type(values.dtype, np.float32))
        shades *= 255 / (white - black)
        if channels not in (1, 3):
            turns = np.arange(channels)[:, None] / channels - np.arange(3) / 3
            hues = np.maximum(np.cos(2 * np.pi * turns), 0) + 1e-3
            shades = shades @ (hues / hues.sum(axis=0)).astype(shades.dtype)
        values = shades.clip(0, 255, out=shades).round(out=shades).astype(np.uint8)
    return np.concatenate([values] * 3, axis=-1) if channels == 1 else values.copy()


def read_pictures(source: Source, *, at_least: int | None = None) -> Iterator[Picture]:
    """A picture for each page or frame. With `at_least`, a JPEG may come reduced, down to that many pixels a side."""
    with blaming(f"{source.name} cannot be read as a picture"):
        pages = decode(source, at_least=at_least)
        first = list(islice(pages, 2))
        if not first:
            raise ValueError("it has no pages")
        if len(first) == 1:
            yield _picture(source.name, source.stem, first.pop())
            return
        for number, page in enumerate(chain(first, pages), 1):
            yield _picture(f"{source.name} page {number}", f"{source.stem}.page{number}", page)


Origin = Source | Picture


def origins_of(inputs: Sequence[Any], prefix: str = "picture") -> list[Origin]:
    """Files as they are, and arrays as pictures."""
    return [
        item if isinstance(item, Source) else picture_from_array(item, f"{prefix}{n}" if inputs[1:2] else "picture")
        for n, item in enumerate(inputs, 1)
    ]


def pages_of(origin: Origin, at_least: int | None = None) -> Iterator[Picture]:
    return read_pictures(origin, at_least=at_least) if isinstance(origin, Source) else iter([origin])


def first_page(origin: Origin, at_least: int | None = None) -> Picture:
    return next(pages_of(origin, at_least))


def checksum_of(origin: Origin) -> str:
    return origin.digest() if isinstance(origin, Source) else ""


def with_checksum(origin: Origin, checksum: str) -> Origin:
    return replace(origin, checksum=checksum) if isinstance(origin, Source) else origin


def picture_from_array(array: Any, name: str = "picture") -> Picture:
    """A Pillow image, or an array of shape (H, W) or (H, W, C). In 8 bits, the last of 2 or 4 channels is alpha."""
    with blaming(f"{name} is not a picture"):
        if isinstance(array, Image.Image):
            check_size(name, array.height, array.width, len(array.getbands()))
            return _picture(name, unique_stems([name])[0], page_of(array))
        pixels = np.asarray(array)
    wanted = f"{name} must have the shape (height, width) or (height, width, channels), not {pixels.shape}"
    if pixels.ndim not in (2, 3) or not pixels.size:
        raise InputError(f"{wanted}.")
    page = DecodedPage(np.atleast_3d(pixels))
    if _is_stack(*page.pixels.shape):
        raise InputError(
            f"{wanted}, which looks like {len(pixels):,} planes. "
            "Give list(array) if they are pictures, or np.moveaxis(array, 0, -1) if they are channels."
        )
    check_size(name, *page.pixels.shape)
    has_alpha = pixels.dtype == np.uint8 and page.pixels.shape[2] in (2, 4)
    return _picture(name, unique_stems([name])[0], page.with_alpha() if has_alpha else page)


def _is_stack(first: int, middle: int, last: int) -> bool:
    """Whether the last two axes are more like a picture's sides than the first two are."""
    are_closer = abs(math.log(last / middle)) < abs(math.log(first / middle))
    return last > _FEW_CHANNELS and are_closer and (first < last or middle == last)


def _picture(name: str, stem: str, page: DecodedPage) -> Picture:
    pixels, alpha, missing = page.pixels, page.alpha, page.missing
    if pixels.dtype.kind not in "biuf":
        raise InputError(f"{name} holds values of type {pixels.dtype}, where real numbers are needed.")
    if pixels.dtype == bool:
        pixels = np.where(pixels, np.uint8(255), np.uint8(0))
    pixels = np.ascontiguousarray(pixels, np.float32 if pixels.dtype.char == "e" else pixels.dtype.newbyteorder("="))
    if alpha is not None and alpha.dtype != np.uint8:
        full = np.iinfo(alpha.dtype).max if alpha.dtype.kind in "iu" else 1
        alpha = np.ceil(np.nan_to_num(alpha / full).clip(0, 1) * 255).astype(np.uint8)
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():  # "no data" in maps and micrographs
        missing = ~np.isfinite(pixels).all(axis=2) | (False if missing is None else missing)
    is_filled = False
    if missing is not None and missing.any():
        is_filled = alpha is None or alpha.min() == 255
        pixels, alpha = _filled(pixels, missing), ~missing * (np.uint8(255) if alpha is None else alpha)
    alpha = None if alpha is None or alpha.min() == 255 else np.ascontiguousarray(alpha)
    white = 255 if pixels.dtype == np.uint8 else page.white
    return Picture(name, stem, pixels, alpha, page.orientation, white, page.reduction, is_filled, page.is_deep_pgm)


def _filled(pixels: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Gaps take the median of the data, which is most often the background, so that they are not found as objects."""
    known = pixels[~missing]
    sample = known[:: 1 + len(known) // _MEDIAN_SAMPLE]
    median = np.median(sample, axis=0) if len(sample) else np.zeros(1)
    return np.where(missing[..., None], median.astype(pixels.dtype), pixels)
