"""What all four tasks share."""

from typing import Annotated, Literal

from pydantic import Field

from cso_ray.settings.results import ExportSettings
from cso_ray.settings.search import MAX_K, SearchSettings

TaskName = Literal["objects", "pixels", "images", "table"]


class TaskSettings(ExportSettings, SearchSettings):
    k: Literal["auto"] | Annotated[int, Field(ge=1, le=MAX_K)] = "auto"
    """The number of classes, or auto."""
