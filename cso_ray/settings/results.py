"""What a result holds beyond its usual files."""

from typing import Any, ClassVar, Self

from pydantic import field_validator, model_validator

from cso_ray.settings.base import Settings

EXPORTS = ("features", "crops", "geojson", "roi", "coco", "xlsx")


class ExportSettings(Settings):
    exports: ClassVar[tuple[str, ...]] = EXPORTS  # those that the task has

    export: str | None = None
    """Further files, joined by commas: xlsx; for pictures also features and crops; for objects also geojson (QuPath),
    roi (ImageJ) and coco."""

    @field_validator("export", mode="before")
    @classmethod
    def _known_exports(cls, value: Any) -> str | None:
        words = value if isinstance(value, list | tuple | set) else str(value or "").split(",")
        names = {str(word).strip().lower() for word in words} - {""}
        if not names <= set(cls.exports):
            several = f"any of {', '.join(cls.exports)}, joined by commas"
            raise ValueError(f"it should be {several if cls.exports[1:] else cls.exports[0]}")
        return ",".join(name for name in EXPORTS if name in names) or None


class MetadataSettings(Settings):
    metadata: str | None = None
    """objects and images: a CSV with the column image. Its other columns join the tables; pixel_size there scales that
    picture."""
    group: str | None = None
    """A column of the metadata. groups.csv compares the classes between its values, picture by picture."""

    @model_validator(mode="after")
    def _group_has_metadata(self) -> Self:
        if self.group and not self.metadata:
            raise ValueError("group names a column of the metadata, so it needs metadata too.")
        return self
