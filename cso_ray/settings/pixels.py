"""Options of `pixels`."""

from typing import Literal

from pydantic import Field

from cso_ray.settings.channels import ChannelSettings
from cso_ray.settings.task import TaskSettings


class PixelsSettings(ChannelSettings, TaskSettings):
    exports = ("xlsx",)

    space: Literal["values", "lab"] = "values"
    """Measure differences in the picture's own values, or in CIELAB, which is closer to what the eye sees."""
    position: float = Field(0, ge=0, le=100)
    """The weight of a pixel's place. At 1, crossing the picture counts as much as going from black to white."""
