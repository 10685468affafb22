"""The one picture reader: any supported file or array, as upright pixels in their own type."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from cso_ray.errors import InputError
from cso_ray.io.channels import composite, default_names, display_ranges, positions, tidy_names
from cso_ray.io.decoders import decode
from cso_ray.io.discovery import unique_stems
from cso_ray.io.fields import FieldOfView, as_field, files_of
from cso_ray.io.page import DecodedPage, PixelSize, check_size
from cso_ray.io.pillow import page_of
from cso_ray.io.sources import Source
from cso_ray.io.storage import as_input_error

_FEW_CHANNELS = 8
_MEDIAN_SAMPLE = 100_000


class Header(NamedTuple):
    """What a run must remember of a picture once its pixels are gone."""

    name: str
    channels: list[str]
    pixel_size: float | None  # in micrometres, as its file declares it
    is_stretched: bool  # whether it declares pixels that are not square
    slices: int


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
    channels: tuple[str, ...] = ()  # their names; none for plain grey and for RGB
    pixel_size: PixelSize | None = None
    slices: int = 1  # how many were projected into it

    @property
    def channel_names(self) -> list[str]:
        return list(self.channels) or default_names(self.pixels.shape[2])

    def header(self) -> Header:
        side = self.pixel_size.side if self.pixel_size else None
        return Header(self.name, self.channel_names, side, bool(self.pixel_size and not side), self.slices)

    def only(self, channels: str | None) -> "Picture":
        """The picture with these of its channels: names or positions from 1, joined by commas. None keeps all."""
        if channels is None:
            return self
        names = self.channel_names
        kept = positions(names, channels, self.name)
        return replace(self, pixels=self.pixels.take(kept, axis=2), channels=tuple(names[place] for place in kept))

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
        return self.shown(self.opaque())

    def shown(self, values: np.ndarray) -> np.ndarray:
        """Values of this picture, of shape (..., C), as `display` shows them."""
        if len(self.channels) > 1:
            return composite(values, *display_ranges(self.pixels))
        return to_rgb(values, *self.value_range())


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


def read_pictures(source: Source | FieldOfView, *, at_least: int | None = None) -> Iterator[Picture]:
    """A picture for each page or frame. With `at_least`, a JPEG may come reduced, down to that many pixels a side."""
    field = as_field(source)
    if field.missing:
        raise InputError(f"{field.name} lacks a file for the channel {' and '.join(field.missing)}.")
    at_least = None if field.words else at_least  # files of unlike formats would shrink unlike
    files = zip_longest(*(_file_pictures(file, at_least, field.project) for file in field.files))
    first = list(islice(files, 2))
    if len(first) == 1:
        yield _joined(field, first.pop(), field.name, field.stem)
        return
    for number, pictures in enumerate(chain(first, files), 1):
        yield _joined(field, pictures, f"{field.name} page {number}", f"{field.stem}.page{number}")


def _file_pictures(source: Source, at_least: int | None, project: bool) -> Iterator[Picture]:
    with as_input_error(f"{source.name} cannot be read as a picture"):
        is_empty = True
        for page in decode(source, at_least=at_least, project=project):
            is_empty = False
            yield _picture(source.name, source.stem, page)
        if is_empty:
            raise ValueError("it has no pages")


def _joined(field: FieldOfView, pictures: Sequence[Picture], name: str, stem: str) -> Picture:
    """The same page of each of a field's files, as one picture."""
    first = pictures[0]
    if len(pictures) == 1 and not field.words:
        return replace(first, name=name, stem=stem).only(field.channels)
    if not all(pictures):
        raise InputError(f"The files of {field.name} differ in their number of pages.")
    planes: dict[str, np.ndarray] = {}
    slices: Counter[str] = Counter()
    for picture, word in zip_longest(pictures, field.words):
        if picture.pixels.shape[:2] != first.pixels.shape[:2]:
            raise InputError(f"{first.name} and {picture.name} are channels of one picture, but differ in size.")
        pixels, names = picture.opaque(), picture.channel_names
        if word and len(picture.channels) > 1:
            names = [f"{word}_{name}" for name in names]
        elif word:  # Microscopes also export a channel as RGB, in its display colour.
            pixels, names = pixels.max(axis=2, keepdims=True), [word]
        for channel, plane in zip(names, np.moveaxis(pixels, 2, 0), strict=True):
            # An OME data set may have a file for each slice.
            planes[channel] = np.maximum(planes[channel], plane) if channel in planes else plane
            slices[channel] += picture.slices
    check_size(name, first.pixels.shape[0], first.pixels.shape[1], len(planes))
    page = DecodedPage(
        np.dstack(list(planes.values())),
        orientation=first.orientation,
        white=max(picture.white for picture in pictures) if all(picture.white for picture in pictures) else 0,
        channels=tuple(planes) if field.words or first.channels else (),
        pixel_size=next((picture.pixel_size for picture in pictures if picture.pixel_size), None),
        slices=max(slices.values()),
    )
    return _picture(name, stem, page).only(field.channels)


Origin = Source | FieldOfView | Picture


def origins_of(inputs: Sequence[Any], prefix: str = "picture", channels: str | None = None) -> list[Origin]:
    """Files as they are, and arrays as pictures. With `channels`, their pictures have only those."""
    origins: list[Origin] = []
    for number, item in enumerate(inputs, 1):
        if not files_of(item):
            origins.append(picture_from_array(item, f"{prefix}{number}" if inputs[1:2] else "picture").only(channels))
        else:
            origins.append(as_field(item)._replace(channels=channels) if channels else item)
    return origins


def pages_of(origin: Origin, at_least: int | None = None) -> Iterator[Picture]:
    return iter([origin]) if isinstance(origin, Picture) else read_pictures(origin, at_least=at_least)


def first_page(origin: Origin, at_least: int | None = None) -> Picture:
    return next(pages_of(origin, at_least))


def checksum_of(origin: Origin) -> str:
    return " ".join(file.digest() for file in files_of(origin))


def with_checksum(origin: Origin, checksum: str) -> Origin:
    if isinstance(origin, FieldOfView):
        pairs = zip(origin.files, checksum.split(" "), strict=True)
        return origin._replace(files=tuple(replace(file, checksum=own) for file, own in pairs))
    return replace(origin, checksum=checksum) if isinstance(origin, Source) else origin


def picture_from_array(array: Any, name: str = "picture") -> Picture:
    """A Pillow image, or an array of shape (H, W) or (H, W, C). In 8 bits, the last of 2 or 4 channels is alpha."""
    with as_input_error(f"{name} is not a picture"):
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
    labels = page.channels or ("",) * (0 if pixels.shape[2] in (1, 3) else pixels.shape[2])
    declared = page.is_deep_pgm, tidy_names(labels), page.pixel_size, page.slices
    return Picture(name, stem, pixels, alpha, page.orientation, white, page.reduction, is_filled, *declared)


def _filled(pixels: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Gaps take the median of the data, which is most often the background, so that they are not found as objects."""
    known = pixels[~missing]
    sample = known[:: 1 + len(known) // _MEDIAN_SAMPLE]
    median = np.median(sample, axis=0) if len(sample) else np.zeros(1)
    return np.where(missing[..., None], median.astype(pixels.dtype), pixels)
