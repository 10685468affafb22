"""Real units: where each picture's pixel size comes from, and when sizes may be compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from cso_ray.errors import InputError, some_of
from cso_ray.features.parameters import Description
from cso_ray.io.pictures import Header
from cso_ray.io.units import MICROMETRES, PIXELS, UNNAMED, converted
from cso_ray.model.models import PictureModel
from cso_ray.settings.features import FeatureSettings
from cso_ray.settings.segmentation import SegmentationSettings
from cso_ray.tasks.job import Job
from cso_ray.tasks.metadata import pixel_sizes

AnySettings = TypeVar("AnySettings", bound=FeatureSettings)

_SAME_MAGNIFICATION = 1.25  # the grain of pictures that differ by more cannot be compared


class Scale(NamedTuple):
    """Of one picture."""

    pixel_size: float | None = None
    source: str = ""


GivenScales = dict[int | None, Scale]  # for one input: by page from 0, or under None for all its pages


@dataclass(frozen=True)
class Scaling:
    """What the options and a model say of a run's lengths."""

    unit: str  # of the pictures that have a scale
    pixel_size: float | None  # of all pictures
    limits_unit: str  # of min_area and max_area
    has_reference: bool
    compared_in: str | None  # the unit in which a model compares sizes, if it does

    @classmethod
    def of(cls, settings: Any, model: PictureModel | None, has_metadata_sizes: bool = False) -> "Scaling":
        pixel_size, unit = getattr(settings, "pixel_size", None), getattr(settings, "unit", None)
        has_reference = bool(getattr(settings, "reference", None))
        is_given = pixel_size or has_metadata_sizes or has_reference
        is_format_1 = model and not model.unit
        if unit == PIXELS and is_given and pixel_size != 1 and not is_format_1:
            unit = UNNAMED
        known = model.unit if model and model.unit != PIXELS else None
        run_unit = unit or known or (UNNAMED if is_given else MICROMETRES)
        limits_unit = run_unit if unit or pixel_size else PIXELS
        limits = [(name, getattr(settings, name, None)) for name in ("min_area", "max_area")]
        if model and model.limits_unit and all(model.settings.get(name) == limit for name, limit in limits):
            limits_unit = model.limits_unit  # inherited limits keep their meaning
        compared_in = (model.unit or run_unit) if model and "size" in model.all_parts else None
        return cls(run_unit, pixel_size, limits_unit, has_reference, compared_in)

    def given(self, metadata_sizes: dict[int | None, float]) -> GivenScales:
        return {} if self.pixel_size else {page: Scale(size, "the metadata") for page, size in metadata_sizes.items()}

    def scale_of(self, header: Header, given: GivenScales, page: int) -> Scale:
        if scale := given.get(page) or given.get(None):
            return scale
        if self.pixel_size:
            return Scale(self.pixel_size, "--pixel-size")
        own = converted(header.pixel_size, MICROMETRES, self.unit) if header.pixel_size else None
        return Scale(own, "the file") if own else Scale()

    def limits_in_pixels(self, settings: SegmentationSettings, name: str, scale: Scale) -> SegmentationSettings:
        """The settings with the area limits of one picture. A reference is found before there is a scale."""
        size = 1.0 if self.limits_unit == PIXELS != self.unit else self._in(self.limits_unit, scale)
        if not size and not self.has_reference:
            raise InputError(f"The area limits are in {self.limits_unit}, but {_lacks_scale(name, self.limits_unit)}")
        limits = {"min_area": settings.min_area, "max_area": settings.max_area}
        return settings.changed(**{which: area and size and area / size**2 for which, area in limits.items()})

    def for_model(self, scale: Scale) -> float | None:
        """A picture's pixel size in the unit in which the model compares sizes."""
        if not self.compared_in:
            return 1
        if self.compared_in == PIXELS:  # a number without a real unit says how large a pixel is beside the model's
            return (scale.pixel_size if self.unit in (UNNAMED, PIXELS) else None) or 1
        return self._in(self.compared_in, scale)

    def unfit_for_model(self, name: str, scale: Scale) -> str:
        """Why the model cannot sort a picture, if it cannot."""
        if not self.compared_in or self.for_model(scale):
            return ""
        return f"The model compares sizes in {self.compared_in}, but {_lacks_scale(name, self.compared_in)}"

    def _in(self, unit: str, scale: Scale) -> float | None:
        if unit == PIXELS == self.unit:
            return scale.pixel_size or 1
        return converted(scale.pixel_size, self.unit, unit) if scale.pixel_size else None


def scaling_of(job: Job, names: list[str]) -> tuple[Scaling, list[GivenScales]]:
    """A job's scaling, and the scales that its metadata gives to the inputs of these names."""
    sizes = pixel_sizes(job.metadata, names)
    scaling = Scaling.of(job.settings, cast(PictureModel | None, job.model), any(sizes))
    return scaling, list(map(scaling.given, sizes))


def _lacks_scale(name: str, unit: str) -> str:
    return f"{name} has no scale in {unit}; give --pixel-size, or pixel_size in --metadata."


@dataclass(frozen=True)
class Scales:
    """The scale of each picture of a run."""

    scaling: Scaling
    headers: Sequence[Header]
    scales: Sequence[Scale]
    counts: Sequence[int]  # of each picture's samples
    are_final: bool = True  # not while the references are still to be found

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

    def compared(
        self, description: Description, settings: AnySettings, model: PictureModel | None
    ) -> tuple[Description, AnySettings]:
        """A description in pixels, with its sizes in the model's or the run's unit, or without them if some lack it."""
        if model:
            for header, scale, count in zip(self.headers, self.scales, self.counts, strict=True):
                if count and (reason := self.scaling.unfit_for_model(header.name, scale)):
                    raise InputError(reason)
            own = [self.scaling.for_model(scale) or 1 for scale in self.scales]
            return resized(description, np.repeat(own, self.counts)), settings
        if self.are_final and self.are_mixed and settings.by == "size":
            raise InputError(f"Sizes cannot be compared, since there is no scale for {some_of(self._unscaled())}.")
        if self.are_mixed or not self.are_final:
            return _without_sizes(description, settings)
        sizes = self.pixel_sizes()
        if settings.by == "auto" and sizes.max() > _SAME_MAGNIFICATION * sizes.min():
            description = {part: rows for part, rows in description.items() if part != "texture"}
        return resized(description, sizes), settings

    def stored_in(self, model: PictureModel) -> PictureModel:
        """A new model, with what `apply` needs to treat other pictures alike."""
        return replace(model, unit=self.unit, limits_unit=self.scaling.limits_unit)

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
            if (
                self.scaling.has_reference
                and self.scaling.limits_unit != PIXELS
                and (settings.min_area or settings.max_area)
            ):
                notes.append("The area limits were not applied to the pictures without a scale.")
        elif unit != PIXELS and sources != "--pixel-size":
            notes.append(f"Sizes are in {unit}, by {sources}.")
        elif not scaled and (wanted := getattr(settings, "unit", None) or (model and model.unit) or PIXELS) != PIXELS:
            notes.append(f"No picture has a scale in {wanted}, so sizes are in pixels.")
        if unit == UNNAMED and hasattr(settings, "unit"):
            notes.append("The unit of length has no name; --unit gives it one.")
        without = [header for header, scale in zip(self.headers, self.scales, strict=True) if not scale.pixel_size]
        if stretched := [header.name for header in without if header.is_stretched]:
            notes.append(f"The declared pixels are not square, so their size is not used: {some_of(stretched)}.")
        if self.scaling.unit != PIXELS and (own := [header.name for header in without if header.pixel_size]):
            notes.append(f"The files' own pixel sizes need a --unit such as um or mm: {some_of(own)}.")
        if self.scaling.compared_in == PIXELS and unit not in (PIXELS, UNNAMED):
            notes.append("The model's pictures had no scale, so it compares sizes in pixels.")
        inherited = model.settings.get("pixel_size") if model else None  # only format 1 holds one
        if inherited and inherited == self.scaling.pixel_size and (inherited != 1 or settings.metadata):
            notes.append(f"This model gives every picture the pixel size {inherited:g}; --pixel-size gives another.")
        return notes

    def _unscaled(self) -> list[str]:
        return [header.name for header, scale in zip(self.headers, self.scales, strict=True) if not scale.pixel_size]


def _without_sizes(description: Description, settings: AnySettings) -> tuple[Description, AnySettings]:
    """What can be compared whatever the scale."""
    unscalable = ("size", "texture") if settings.by == "auto" else ("size",)
    by = [name for name in settings.by.split(",") if name != "size"]
    kept = {part: rows for part, rows in description.items() if part not in unscalable}
    return kept, settings.changed(by=by or "auto")


def resized(description: Description, pixel_sizes: np.ndarray) -> Description:
    if "size" not in description:
        return description
    return description | {"size": description["size"] + np.log(pixel_sizes).astype(np.float32)[:, None]}
