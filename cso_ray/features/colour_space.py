"""The coordinates in which pixels are compared."""

import warnings
from dataclasses import dataclass

import numpy as np

from cso_ray.errors import InputError, some_of
from cso_ray.features.depth import Whites
from cso_ray.features.lab import to_lab
from cso_ray.io.channels import composite, default_names, matched
from cso_ray.io.page import MAX_CHANNELS
from cso_ray.io.pictures import Picture, to_rgb

CAMERA_TYPES = ("uint8", "uint16")  # these mix, each picture by its own white


@dataclass(frozen=True)
class ColourSpace:
    """The common form of a job's pictures, and the coordinates in which their pixels are compared."""

    channels: int
    dtype: str
    black: float
    white: float
    lab: bool
    position: float
    full_scale: float = 0  # the white of CAMERA_TYPES in the common form
    whites: Whites | None = None  # a model without them takes each type's greatest value as white
    declared: tuple[str, ...] = ()  # the channels' names; none for grey and RGB

    def __post_init__(self) -> None:  # it may come from a model file
        is_number = np.dtype(self.dtype).kind in "iuf" and np.dtype(self.dtype).name == self.dtype
        fits = self.channels in ((1, 3) if self.lab else range(1, MAX_CHANNELS + 1))
        fits &= len(self.declared) in (0, self.channels)
        if not (is_number and fits and self.black < self.white and 0 <= self.position <= 100 and self.full_scale >= 0):
            raise ValueError("its colour space is malformed")

    @property
    def channel_names(self) -> list[str]:
        return list(self.declared) or default_names(self.channels)

    @property
    def names(self) -> list[str]:
        return (["L*", "a*", "b*"] if self.lab else self.channel_names) + ["row", "col"] * bool(self.position)

    @property
    def span(self) -> float:
        """The distance from black to white along one axis."""
        return 100 if self.lab else self.white - self.black

    @property
    def full(self) -> float:
        """The value of sRGB's white."""
        return (self.full_scale or np.iinfo(self.dtype).max) if self.dtype in CAMERA_TYPES else max(self.white, 1)

    def _rescaled(self, values: np.ndarray, picture: Picture) -> np.ndarray:
        """8- or 16-bit values at the common depth."""
        if self.dtype in CAMERA_TYPES:
            white = self.whites.of(values.dtype.name, picture.white) if self.whites else np.iinfo(values.dtype).max
            factor = self.full / white
        elif self.dtype == "int32" and picture.is_deep_pgm and not self.whites:
            factor = 65535 / (picture.white or 65535)
        else:
            return values
        if factor == 1 and values.dtype == self.dtype:
            return values
        return (values * factor).round().clip(0, np.iinfo(self.dtype).max).astype(self.dtype)

    def conformed(self, values: np.ndarray, picture: Picture) -> np.ndarray:
        """Rows of a picture's values in the common form: grey becomes RGB, and all bit depths become one."""
        if values.dtype.name in CAMERA_TYPES:
            values = self._rescaled(values, picture)
        if self.declared and (self.channels > 1 or values.shape[1] > 1):
            if (places := matched(picture.channel_names, self.declared)) is None:
                theirs, ours = some_of(picture.channel_names), some_of(self.channel_names)
                raise InputError(f"{picture.name} has the channels {theirs}, where the palette has {ours}.")
            values = values if places == list(range(values.shape[1])) else values.take(places, axis=1)
        elif values.shape[1] == 1 and self.channels == 3:
            values = values.repeat(3, axis=1)
        elif self.channels == 1 and values.shape[1] == 3 and (values == values[:, :1]).all():
            values = values[:, :1]
        if values.shape[1] != self.channels or not (
            values.dtype == self.dtype or values.dtype.kind == "f" == np.dtype(self.dtype).kind
        ):
            raise InputError(
                f"{picture.name} has {values.shape[1]} channels of {values.dtype}, "
                f"where the palette has {self.channels} of {self.dtype}."
            )
        return values

    def coordinates(self, values: np.ndarray) -> np.ndarray:
        if not self.lab:
            return values.astype(np.result_type(values.dtype, np.float32), copy=False)
        return to_lab(np.broadcast_to(values, (len(values), 3)) / self.full)

    def palette(self, centres: np.ndarray) -> np.ndarray:
        """The colours that are written for these centres."""
        values = centres[:, : 3 if self.lab else self.channels]
        if self.lab:
            from skimage.color import lab2rgb

            with warnings.catch_warnings(action="ignore"):  # a mean may lie just outside sRGB
                values = lab2rgb(values)[:, : self.channels] * self.full
        if np.dtype(self.dtype).kind != "f":
            values = values.round().clip(np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)
        return values.astype(self.dtype)

    def shown(self, palette: np.ndarray) -> np.ndarray:
        """A palette as 8-bit RGB, in which a dim channel shows as well as a bright one."""
        if len(self.declared) > 1:
            return composite(palette, np.full(self.channels, self.black), palette.max(axis=0))
        return to_rgb(palette, self.black, self.white)

    def snapped(self, centres: np.ndarray) -> np.ndarray:
        """The centres moved to the colours that can be written, so that the cost is the written picture's."""
        colours = self.coordinates(self.palette(centres))
        return np.hstack([colours, centres[:, colours.shape[1] :]], dtype=float)

    def step(self, shape: tuple[int, ...]) -> float:
        """How far apart two neighbouring pixels of one colour are."""
        return self.position * self.span / max(shape[:2])
