"""One decoded page of a picture file, and the steps that all formats share."""

import math
from typing import Any, NamedTuple

import numpy as np

from cso_ray.errors import InputError

MAX_PIXELS = 250_000_000
MAX_VALUES = 4 * MAX_PIXELS
MAX_CHANNELS = 1024
ORIENTATION_TAG = 274

_NEARLY_SQUARE = 0.01
_NEARLY_OPAQUE = 0.995  # a feathered edge nears full opacity slowly
_LEAST_OPAQUE_SHARE = 0.1  # of the visible pixels; thin anti-aliased strokes have more, a sound exposure has fewer


class PixelSize(NamedTuple):
    """In micrometres."""

    width: float
    height: float

    @classmethod
    def of(cls, width: float, height: float) -> "PixelSize | None":
        return cls(float(width), float(height)) if 0 < width < math.inf and 0 < height < math.inf else None

    @property
    def side(self) -> float | None:
        """None if the pixel is not square, since lengths then depend on their direction."""
        return self.width if math.isclose(*self, rel_tol=_NEARLY_SQUARE) else None


class DecodedPage(NamedTuple):
    pixels: np.ndarray  # (H, W, C)
    alpha: np.ndarray | None = None
    orientation: int = 1  # the EXIF orientation that was undone
    white: int = 0  # the full scale, where the file declares less than the type holds
    missing: np.ndarray | None = None  # (H, W): the pixels that hold no data
    reduction: float = 1  # how many stored pixels lie along one of these
    is_deep_pgm: bool = False  # models of format 1 were made from its values stretched to 65,535, in int32
    channels: tuple[str, ...] = ()  # if they are declared not to be colours: a label for each, which may be empty
    pixel_size: PixelSize | None = None
    slices: int = 1  # how many were projected into it

    @property
    def full_scale(self) -> int:
        return self.white or (np.iinfo(self.pixels.dtype).max if self.pixels.dtype.kind in "iu" else 1)

    def with_white(self, white: int) -> "DecodedPage":
        """The page with its declared full scale. Fewer than 8 bits are widened to 8, as Pillow does."""
        if self.pixels.dtype.kind != "u" or white >= np.iinfo(self.pixels.dtype).max:
            return self
        if self.pixels.dtype != np.uint8:
            return self._replace(white=white)
        widened = (np.arange(256) * 255 / white).round().clip(0, 255).astype(np.uint8)
        return self._replace(pixels=widened[self.pixels])

    def with_alpha(self, channel: int = -1) -> "DecodedPage":
        """The page with one channel split off as opacity."""
        is_last = channel in (-1, self.pixels.shape[2] - 1)
        pixels = self.pixels[..., :-1] if is_last else np.delete(self.pixels, channel, axis=2)
        alpha = self.pixels[..., channel]
        return self._replace(pixels=pixels, alpha=alpha / np.float32(self.white) if self.white else alpha)

    def with_alpha_if_opacity(self, channel: int = -1) -> "DecodedPage":
        """Writers tag any fourth channel as alpha by default, be it a stain or infrared, so its values decide.

        Much of what a real alpha channel shows is fully opaque. In 8 bits it may also be even, or draw in one ink.
        """
        split = self.with_alpha(channel)
        alpha = self.pixels[..., channel]
        peak, opaque = alpha.max(), np.count_nonzero(alpha >= _NEARLY_OPAQUE * self.full_scale)
        if 0 < peak <= self.full_scale and opaque >= _LEAST_OPAQUE_SHARE * np.count_nonzero(alpha):
            return split
        is_tint = (
            alpha.dtype == np.uint8 and peak and (alpha.min() == peak or (split.pixels == split.pixels[0, 0]).all())
        )
        return split if is_tint else self

    def projected_with(self, other: "DecodedPage") -> "DecodedPage":
        """The greater value of two slices, at each place."""
        alpha = None if self.alpha is None or other.alpha is None else np.maximum(self.alpha, other.alpha)
        missing = None if self.missing is None or other.missing is None else self.missing & other.missing
        ours, theirs = self.pixels, other.pixels
        if self.missing is not None:  # a no-data value may be the greatest of all
            ours = np.where(self.missing[..., None], theirs, ours)
        if other.missing is not None:
            theirs = np.where(other.missing[..., None], ours, theirs)
        slices = self.slices + other.slices
        return self._replace(pixels=np.fmax(ours, theirs), alpha=alpha, missing=missing, slices=slices)

    def turned(self, orientation: Any) -> "DecodedPage":
        """The page with an orientation tag undone. A tag that makes no sense is ignored."""
        if orientation not in range(2, 9):
            return self
        alpha, missing = (
            None if plane is None else upright(plane, orientation) for plane in (self.alpha, self.missing)
        )
        pixels = upright(self.pixels, orientation)
        return self._replace(pixels=pixels, alpha=alpha, missing=missing, orientation=int(orientation))


def upright(array: np.ndarray, orientation: int) -> np.ndarray:
    """A view of an array of (H, W, ...) with one of the eight EXIF orientations undone."""
    if orientation in (5, 6, 7, 8):
        array = array.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        array = array[:, ::-1]
    return array[::-1] if orientation in (3, 4, 7, 8) else array


def check_size(name: str, height: int, width: int, channels: int) -> None:
    if height * width > MAX_PIXELS:
        raise InputError(f"{name} has {width:,} x {height:,} pixels, more than the limit of {MAX_PIXELS:,}.")
    if channels > MAX_CHANNELS:
        raise InputError(f"{name} has {channels:,} channels, more than the limit of {MAX_CHANNELS:,}.")
    if height * width * channels > MAX_VALUES:
        raise InputError(f"{name} has more values (pixels times channels) than the limit of {MAX_VALUES:,}.")
    if not height * width * channels:
        raise InputError(f"{name} has no pixels.")
