"""How objects are found: the controls for what a picture cannot tell."""

import re
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from cso_ray.settings.base import Settings
from cso_ray.settings.channels import joined_words

MAX_OBJECTS = 1_000_000
SegmenterName = Literal["auto", "threshold", "sam"]
THRESHOLD_OPTIONS = ("threshold", "foreground", "split", "join")


def whole_numbers(text: str, count: int, separators: str, form: str) -> list[int]:
    parts = re.split(rf"\s*[{separators}]\s*|\s+", text.strip().strip("()[]").strip())
    if len(parts) != count or not all(part.isdecimal() for part in parts):
        raise ValueError(f"it should be {form}")
    return [int(part) for part in parts]


def as_text(value: Any, separator: str) -> Any:
    return separator.join(map(str, value)) if isinstance(value, list | tuple) else value


class SegmentationSettings(Settings):
    segmenter: SegmenterName = "auto"
    """threshold suits plain backgrounds and writing; sam, a network, all else. auto chooses from the pictures."""
    segment_channel: str | None = None
    """The channel to find objects in, by name or by position from 1, or several joined by commas. By default, all."""
    threshold: float | None = Field(None, gt=0, lt=1)
    """How far an object differs from the background, as a share of the picture's strongest contrast."""
    foreground: Literal["auto", "light", "dark"] = "auto"
    """Whether objects are lighter or darker than the background. auto takes whatever differs from it."""
    min_area: float | None = Field(None, ge=0)
    """Drop objects under this area: pixels, or square units with --unit or --pixel-size. By default, mere specks go."""
    max_area: float | None = Field(None, gt=0)
    """Drop objects over this area, in the same unit. By default, only the picture's surroundings go."""
    border: Literal["keep", "drop"] = "keep"
    """What to do with objects that the edge of the picture or region cuts."""
    holes: Literal["auto", "fill", "keep"] = "auto"
    """Holes in objects. auto fills glints and pale patches, and keeps those that show the background."""
    split: Literal["auto", "always", "never"] = "auto"
    """Part touching objects. auto parts compact ones; always cuts at every neck."""
    join: Literal["auto", "never"] = "auto"
    """Join the parts of one mark, such as an i and its dot."""
    region: str | None = None
    """Look only inside TOP,LEFT,BOTTOM,RIGHT, in pixels."""
    cells: str | None = None
    """Cut a regular sheet into ROWSxCOLUMNS cells, one object each, instead of segmenting it."""
    pixel_size: float | None = Field(None, ge=1e-12, le=1e12)
    """The side of one pixel, in the unit. By default, each picture's comes from the metadata or from its file."""
    unit: str | None = Field(None, min_length=1, max_length=20)
    """The unit of lengths and areas, such as mm. By default, um if a file declares its pixel size; px ignores that."""

    _tidy_channel = field_validator("segment_channel", mode="before")(joined_words)

    @field_validator("region", mode="before")
    @classmethod
    def _tidy_region(cls, value: Any) -> str | None:
        if value is None:
            return None
        form = "TOP,LEFT,BOTTOM,RIGHT in whole pixels, with TOP less than BOTTOM and LEFT less than RIGHT"
        top, left, bottom, right = whole_numbers(str(as_text(value, ",")), 4, ",;", form)
        if top >= bottom or left >= right:
            raise ValueError(f"it should be {form}")
        return f"{top},{left},{bottom},{right}"

    @field_validator("cells", mode="before")
    @classmethod
    def _tidy_cells(cls, value: Any) -> str | None:
        if value is None:
            return None
        rows, columns = whole_numbers(str(as_text(value, "x")), 2, "xX×,", "ROWSxCOLUMNS, such as 30x30")
        if not 1 <= rows * columns <= MAX_OBJECTS:
            raise ValueError(f"it should give from 1 to {MAX_OBJECTS:,} cells")
        return f"{rows}x{columns}"

    @model_validator(mode="after")
    def _sizes_in_order(self) -> Self:
        if self.min_area and self.max_area and self.min_area > self.max_area:
            raise ValueError(f"min_area ({self.min_area:g}) cannot exceed max_area ({self.max_area:g}).")
        return self

    @model_validator(mode="after")
    def _options_suit_the_segmenter(self) -> Self:
        if self.segmenter == "sam" and self.asks_for_threshold:
            raise ValueError(f"The options cells, {', '.join(THRESHOLD_OPTIONS)} do not go with the segmenter sam.")
        return self

    @property
    def asks_for_threshold(self) -> bool:
        given = (getattr(self, name) not in (None, "auto") for name in THRESHOLD_OPTIONS)
        return bool(self.cells) or any(given)

    @property
    def region_box(self) -> tuple[int, ...] | None:
        """Top, left, bottom and right; the last two are exclusive."""
        return tuple(map(int, self.region.split(","))) if self.region else None

    @property
    def cell_grid(self) -> tuple[int, ...] | None:
        """Rows and columns."""
        return tuple(map(int, self.cells.split("x"))) if self.cells else None
