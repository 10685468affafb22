"""How files become pictures with channels, and which of those count."""

import math
from typing import Any, Literal

from pydantic import field_validator

from cso_ray.settings.base import Settings


def joined_words(value: Any) -> str | None:
    """A list, a number or text, as distinct words joined by commas."""
    if value is None:
        return None
    words = [str(word).strip() for word in (value if isinstance(value, list | tuple) else str(value).split(","))]
    if not words or not all(words) or len({word.casefold() for word in words}) < len(words):
        raise ValueError("it should be different words or numbers, joined by commas")
    return ",".join(words)


class ChannelSettings(Settings):
    channels: str | None = None
    """The channels to sort by, by name or by position from 1, joined by commas. By default, all."""
    channel_files: str | None = None
    """Words such as DAPI,GFP: files whose names differ only in them are one picture. none keeps OME files apart too."""
    z: Literal["max", "each"] = "max"
    """A Z axis that a file declares: max projects it; each makes every slice a picture."""

    _tidy_words = field_validator("channels", "channel_files", mode="before")(joined_words)


class ReferenceSettings(Settings):
    reference: str | None = None
    """NAME=LENGTH: scale each picture so that its objects of that class have this major axis, in the unit."""

    @field_validator("reference")
    @classmethod
    def _tidy_reference(cls, value: str | None) -> str | None:
        if value is None:
            return None
        name, _, length = (part.strip() for part in value.rpartition("="))
        try:
            is_valid = name and 0 < float(length) < math.inf
        except ValueError:
            is_valid = False
        if not is_valid:
            raise ValueError("it should be a class's name and a length above 0, such as coin=23.25")
        return f"{name}={length}"
