"""What objects and whole pictures are compared by."""

from typing import Any, Literal

from pydantic import Field, field_validator

from cso_ray.settings.channels import ChannelSettings
from cso_ray.settings.results import MetadataSettings
from cso_ray.settings.task import TaskSettings

FEATURES = ("shape", "colour", "size", "texture", "markings", "grid", "deep")


class FeatureSettings(MetadataSettings, ChannelSettings, TaskSettings):
    by: str = "auto"
    """auto, or any of shape, colour, size, texture, markings, grid (the paper's N x N) and deep, joined by commas."""
    rotation: Literal["auto", "upright", "any"] = "auto"
    """shape: upright tells b from q; any ignores the angle at which a thing lies."""
    grid: int = Field(8, ge=1, le=32)
    """grid: N, the cells along each side."""

    @field_validator("by", mode="before")
    @classmethod
    def _known_features(cls, value: Any) -> str:
        words = value if isinstance(value, list | tuple) else str(value).split(",")
        names = {str(word).strip().lower().replace("color", "colour") for word in words}
        if names == {"auto"}:
            return "auto"
        if not names or not names <= set(FEATURES):
            raise ValueError(f"it should be auto, or any of {', '.join(FEATURES)} joined by commas")
        return ",".join(name for name in FEATURES if name in names)
