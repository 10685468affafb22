"""Options of `apply`."""

from typing import Any, Literal

from pydantic import field_validator

from cso_ray.settings.base import Settings
from cso_ray.settings.channels import ChannelSettings, ReferenceSettings
from cso_ray.settings.features import FeatureSettings
from cso_ray.settings.results import ExportSettings, MetadataSettings
from cso_ray.settings.search import PlaceSettings
from cso_ray.settings.segmentation import SegmentationSettings

# The settings that a model holds. The others belong to one run.
INHERITED = {
    *SegmentationSettings.model_fields,
    *ChannelSettings.model_fields,
    "reference",
    "objective",
    "header",
    "decimal",
}


class ApplySettings(
    MetadataSettings, ExportSettings, PlaceSettings, ChannelSettings, ReferenceSettings, SegmentationSettings
):
    """What may differ for new inputs. They are read and segmented as the model's were, unless these say otherwise."""

    mask: str | None = None
    """objects: a label image, or a folder of them matched by stem, to use instead of segmenting."""
    truth: str | None = None
    """A CSV of true classes, as the model's own command takes it. It adds accuracy to the result."""
    unknown: Literal["auto", "never"] = "auto"
    """objects, images: auto gives class 0 to what resembles no class; never gives it the nearest class."""
    folders: Literal["none", "copy", "link"] = "none"
    """images: also copy or link the pictures into a folder per class, under classes/."""
    header: bool | None = None
    """table: whether a text file's first row holds the column names."""
    decimal: Literal["auto", "point", "comma"] = "auto"
    """table: the decimal mark of a text file."""
    encoding: str = "utf-8"
    """table: a text file's encoding, whatever that of the model's table was."""
    sheet: str | None = None
    """table: a workbook's sheet, by name or by position from 1; by default the first."""

    @field_validator("sheet", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        return str(value) if type(value) is int else value


def apply_options(task: type[Settings]) -> set[str]:
    """The options of `apply` that go with a model of this task."""
    own = {"unknown"} if issubclass(task, FeatureSettings) else set()
    return ApplySettings.model_fields.keys() & task.model_fields.keys() | own
