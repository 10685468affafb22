"""Real units: where each picture's pixel size comes from, and when sizes may be compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cso_ray.errors import InputError, some_of
from cso_ray.features.parameters import Description
from cso_ray.io.pictures import Header
from cso_ray.io.units import MICROMETRES, PIXELS, UNNAMED, converted
from cso_ray.model.models import PictureModel
from cso_ray.settings.features import FeatureSettings
from cso_ray.settings.segmentation import SegmentationSettings

Finding = TypeVar("Finding", bound=SegmentationSettings)
Sorting = TypeVar("Sorting", bound=FeatureSettings)

_SAME_MAGNIFICATION = 1.25  # the grain of pictures that differ by more cannot be compared


class Scale(NamedTuple):
    """Of one picture."""

    pixel_size: float | None = None
    source: str = ""


@dataclass(frozen=True)
class Scaling:
    """What the options and a model say of a run's lengths."""

    unit: str  # of the pictures that have a scale
    pixel_size: float | None  # of all pictures
    limits_unit: str  # of min_area and max_area
    compared_in: str | None  # the unit in which a model compares sizes, if it does

    @classmethod
    def of(cls, settings: Any, model: PictureModel | None, has_metadata_sizes: bool = False) -> "Scaling":
        pixel_size, unit = getattr(settings, "pixel_size", None), getattr(settings, "unit", None)
        is_given = pixel_size or has_metadata_sizes or getattr(settings, "reference", None)
        known = model.unit if model and model.unit != PIXELS else None
        run_unit = unit or known or (UNNAMED if is_given else MICROMETRES)
        limits_unit = run_unit if unit or pixel_size else PIXELS
        limits = [(name, getattr(settings, name, None)) for name in ("min_area", "max_area")]
        if model and model.limits_unit and all(model.settings.get(name) == limit for name, limit in limits):
            limits_unit = model.limits_unit  # inherited limits keep their meaning
        compared_in = (model.unit or run_unit) if model and "size" in model.parts else None
        return cls(run_unit, pixel_size, limits_unit, compared_in)

    def scale_of(self, header: Header, from_metadata: float | None) -> Scale:
        if self.pixel_size:
            return Scale(self.pixel_size, "--pixel-size")
        if from_metadata:
            return Scale(from_metadata, "the metadata")
        own = converted(header.pixel_size, MICROMETRES, self.unit) if header.pixel_size else None
        return Scale(own, "the file") if own else Scale()

    def for_finding(self, settings: Finding, name: str, scale: Scale, may_wait: bool) -> Finding:
        """The settings with the pixel size that one picture's area limits need. They `may_wait` for a reference."""
        if not (settings.min_area or settings.max_area):
            return settings
        size = 1.0 if self.limits_unit == PIXELS and self.unit != PIXELS else self._in(self.limits_unit, scale)
        if size:
            return settings.model_copy(update={"pixel_size": size})
        if may_wait:
            return settings.model_copy(update={"min_area": None, "max_area": None})
        raise InputError(f"The area limits are in {self.limits_unit}, but {_lacks_scale(name, self.limits_unit)}")

    def for_model(self, name: str, scale: Scale) -> float:
        """A picture's pixel size in the unit in which the model compares sizes."""
        if not self.compared_in:
            return 1
        if self.compared_in == PIXELS:  # a number without a real unit says how large a pixel is beside the model's
            return (scale.pixel_size if self.unit in (UNNAMED, PIXELS) else None) or 1
        if size := self._in(self.compared_in, scale):
            return size
        raise InputError(f"The model compares sizes in {self.compared_in}, but {_lacks_scale(name, self.compared_in)}")

    def _in(self, unit: str, scale: Scale) -> float | None:
        if unit == PIXELS == self.unit:
            return scale.pixel_size or 1
        return converted(scale.pixel_size, self.unit, unit) if scale.pixel_size else None


def _lacks_scale(name: str, unit: str) -> str:
    return f"{name} has no scale in {unit}; give --pixel-size, or pixel_size in --metadata."


@dataclass(frozen=True)
class Scales:
    """The scale of each picture of a run."""

    scaling: Scaling
    headers: Sequence[Header]
    scales: Sequence[Scale]
    counts: Sequence[int]  # of each picture's samples

    @property
    def unit(self) -> str:
        return self.scaling.unit if any(scale.pixel_size for scale in self.scales) else PIXELS

    @property
    def are_mixed(self) -> bool:
        """Whether some samples have a scale and others have none."""
        has_scale = {bool(scale.pixel_size) for scale, count in zip(self.scales, self.counts, strict=True) if count}
        return len(has_scale) > 1 and self.unit != PIXELS

    def pixel_sizes(self) -> np.ndarray:
        """For each sample; 1 where it stays in pixels."""
        return np.repeat([scale.pixel_size or 1.0 for scale in self.scales], self.counts)

    def units(self) -> np.ndarray:
        units = np.array([self.scaling.unit if scale.pixel_size else PIXELS for scale in self.scales], object)
        return np.repeat(units, self.counts)

    def for_model(self, description: Description) -> Description:
        """A description in pixels, with its sizes in the model's unit."""
        pictures = zip(self.headers, self.scales, self.counts, strict=True)
        sizes = [self.scaling.for_model(header.name, scale) if count else 1 for header, scale, count in pictures]
        return _resized(description, np.repeat(sizes, self.counts))

    def for_fit(self, description: Description, settings: Sorting) -> tuple[Description, Sorting]:
        """A description in pixels, with its sizes in the run's unit, or without those that cannot be compared."""
        if self.are_mixed:
            if settings.by == "size":
                raise InputError(f"Sizes cannot be compared, since there is no scale for {some_of(self._unscaled())}.")
            return without_sizes(description, settings)
        sizes = self.pixel_sizes()
        if settings.by == "auto" and sizes.max() > _SAME_MAGNIFICATION * sizes.min():
            description = {part: rows for part, rows in description.items() if part != "texture"}
        return _resized(description, sizes), settings

    def facts(self) -> dict[str, Any]:
        """For result.json."""
        if self.unit == PIXELS:
            return {"unit": PIXELS}
        pictures = zip(self.headers, self.scales, strict=True)
        scales = [{"name": one.name, "pixel_size": size, "from": source or None} for one, (size, source) in pictures]
        return {"unit": self.unit, "scales": scales}

    def notes(self, settings: Any, model: PictureModel | None) -> list[str]:
        notes, unit = [], self.unit
        scaled = [header.name for header, scale in zip(self.headers, self.scales, strict=True) if scale.pixel_size]
        sources = " or ".join(dict.fromkeys(scale.source for scale in self.scales if scale.source))
        if unit != PIXELS and (unscaled := self._unscaled()):
            notes.append(
                f"No scale, so sizes are in pixels and are not compared with others: {some_of(unscaled)}. "
                f"Scaled in {unit} by {sources}: {some_of(scaled)}."
            )
        elif unit != PIXELS and sources != "--pixel-size":
            notes.append(f"Sizes are in {unit}, by {sources}.")
        elif not scaled and (wanted := getattr(settings, "unit", None) or (model and model.unit) or PIXELS) != PIXELS:
            notes.append(f"No picture has a scale in {wanted}, so sizes are in pixels.")
        if unit == UNNAMED:
            notes.append("The unit of length has no name; --unit gives it one.")
        without = [header for header, scale in zip(self.headers, self.scales, strict=True) if not scale.pixel_size]
        if stretched := [header.name for header in without if header.is_stretched]:
            notes.append(f"The declared pixels are not square, so their size is not used: {some_of(stretched)}.")
        if self.scaling.unit != PIXELS and (own := [header.name for header in without if header.pixel_size]):
            notes.append(f"The files' own pixel sizes need a --unit such as um or mm: {some_of(own)}.")
        if self.scaling.compared_in == PIXELS and unit not in (PIXELS, UNNAMED):
            notes.append("The model's pictures had no scale, so it compares sizes in pixels.")
        if model and (inherited := model.settings.get("pixel_size", 1)) != 1 and inherited == self.scaling.pixel_size:
            notes.append(f"This model gives every picture the pixel size {inherited:g}; --pixel-size gives another.")
        return notes

    def _unscaled(self) -> list[str]:
        return [header.name for header, scale in zip(self.headers, self.scales, strict=True) if not scale.pixel_size]


def without_sizes(description: Description, settings: Sorting) -> tuple[Description, Sorting]:
    """What can be compared whatever the scale."""
    unscalable = ("size", "texture") if settings.by == "auto" else ("size",)
    by = [name for name in settings.by.split(",") if name != "size"]
    kept = {part: rows for part, rows in description.items() if part not in unscalable}
    return kept, settings.changed(by=by or "auto")


def _resized(description: Description, pixel_sizes: np.ndarray) -> Description:
    if "size" not in description:
        return description
    return description | {"size": description["size"] + np.log(pixel_sizes).astype(np.float32)[:, None]}
