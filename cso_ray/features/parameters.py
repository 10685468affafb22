"""What decides the numbers of a description. A model stores these, so that a new default cannot change its classes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cso_ray.settings.features import FEATURES, FeatureSettings

# By the name of a part, an array with a row per object.
Description = dict[str, np.ndarray]

_TRIED_BY_AUTO = ["shape", "colour", "size", "texture", "markings"]
_SIDES = set(range(28, 519, 14))  # that the network takes


@dataclass(frozen=True)
class FeatureParameters:
    by: str = "auto"
    rotation: Literal["auto", "upright", "any"] = "auto"
    grid: int = 8
    upright_span: float = 4.4  # standard deviations of the ink across a patch
    round_span: float = 4.4  # root mean square radii across a patch
    channels: str | None = None  # the only ones to describe
    by_channel: bool | None = False  # whether colour is each channel's mean; None if that depends on the picture
    deep_view: Literal["patches", "class token"] = "patches"  # format 1 took the class token, at 224 pixels
    deep_sides: tuple[int, int] = (126, 98)  # of the two views, in pixels

    def __post_init__(self) -> None:  # it may come from a model file
        if not set(self.names) <= set(FEATURES) or not 1 <= self.grid <= 32 or not set(self.deep_sides) <= _SIDES:
            raise ValueError("its features are unknown")

    @classmethod
    def of(cls, settings: FeatureSettings) -> "FeatureParameters":
        return cls(settings.by, settings.rotation, settings.grid, channels=settings.channels, by_channel=None)

    def is_by_channel(self, declared: tuple[str, ...]) -> bool:
        """Whether a picture with these named channels holds stains or bands, and not colours."""
        return len(declared) > 1 or bool(self.channels) if self.by_channel is None else self.by_channel

    @property
    def names(self) -> list[str]:
        return _TRIED_BY_AUTO if self.by == "auto" else self.by.split(",")


def taken(description: Description, kept: np.ndarray | slice) -> Description:
    return {part: rows[kept] for part, rows in description.items()}
