"""What `apply` needs to give new inputs the classes of a run.

A new field needs a default that keeps the classes of the models without it. Any other change needs a migration.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cso_ray.errors import check_shape
from cso_ray.features.channels import ChannelWeights
from cso_ray.features.colour_space import ColourSpace
from cso_ray.features.depth import Whites
from cso_ray.features.extract import noticeable
from cso_ray.features.parameters import FeatureParameters
from cso_ray.model.novelty import NoveltyModel
from cso_ray.model.taught import Taught
from cso_ray.model.transform import FeatureTransform
from cso_ray.settings.apply import INHERITED
from cso_ray.settings.task import TaskName, TaskSettings


@dataclass(frozen=True, kw_only=True)
class Model:
    task: TaskName
    settings: dict[str, Any]  # how inputs are read and objects are found, and the objective
    centres: np.ndarray  # a row per class
    names: list[str] = field(default_factory=list)  # of the classes, some perhaps empty; or none at all

    def __post_init__(self) -> None:
        if len(self.names) not in (0, len(self.centres)):
            raise ValueError("its names do not match its classes")

    def class_names(self, k: int) -> list[str]:
        return self.names or [""] * k


@dataclass(frozen=True, kw_only=True)
class PictureModel(Model):
    """Of objects or of whole images."""

    parameters: FeatureParameters = FeatureParameters()
    parts: list[str] = field(default_factory=list)  # of the description
    transform: FeatureTransform | None = None  # None after a preview, or where nothing was found
    taught: Taught | None = None  # from its parts and what the transform gives, to the space of the centres
    debris: Taught | None = None  # its second class is left out
    novelty: NoveltyModel | None = None  # without it, there are no strangers
    whites: Whites | None = None  # without them, each type's greatest value is white
    channel_weights: ChannelWeights | None = None
    unit: str | None = None  # of the sizes that it compares; None in format 1, whose settings hold a scale
    limits_unit: str | None = None  # of the area limits in its settings
    reference_model: "PictureModel | None" = None  # knows the reference without sizes, if this model compares them
    prototypes: dict[str, np.ndarray] | None = None  # sam: what the objects look like
    from_masks: bool = False
    plain_background: bool = False  # images: whether only what stands out from it is described

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.transform:
            check_shape("centres", self.centres, None, (self.taught or self.transform).width)
            if not self.parts or not set(self.all_parts) <= noticeable().keys():
                raise ValueError("it does not name its features")
            if self.novelty:
                check_shape("origin", self.novelty.origin, len(self.transform.origin))

    @property
    def all_parts(self) -> list[str]:
        return [*self.parts, *(part for learned in (self.taught, self.debris) if learned for part in learned.parts)]

    def parameters_for(self, channels: str | None) -> FeatureParameters:
        """How to describe new pictures, whose channels may have other names or places."""
        parameters = replace(self.parameters, channels=channels)
        models = [self, self.reference_model] if self.reference_model else [self]
        if by_colour := [model for model in models if "colour" in model.all_parts]:
            parameters = replace(parameters, by_channel=bool(by_colour[0].channel_weights))
        if self.reference_model:
            names = dict.fromkeys(name for model in models for name in model.parameters.names)
            rotations = {model.parameters.rotation for model in models}
            parameters = replace(
                parameters, by=",".join(names), rotation="auto" if len(rotations) > 1 else min(rotations)
            )
        return parameters


@dataclass(frozen=True, kw_only=True)
class PixelsModel(Model):
    space: ColourSpace

    def __post_init__(self) -> None:
        super().__post_init__()
        check_shape("centres", self.centres, None, len(self.space.names))


@dataclass(frozen=True, kw_only=True)
class TableModel(Model):
    columns: list[str]
    scale: np.ndarray  # what each value is divided by
    vector_lengths: dict[str, int] = field(default_factory=dict)  # of the columns that hold vectors
    taught: Taught | None = None  # if there is one, it decides the classes, and the centres are only their means
    taught_centres: np.ndarray | None = None
    debris: Taught | None = None  # its second class gets class 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.taught:
            check_shape("taught_centres", np.asarray(self.taught_centres), len(self.centres), self.taught.width)
        width = sum(self.vector_lengths.get(column, 1) for column in self.columns)
        check_shape("centres", self.centres, None, width)
        check_shape("scale", self.scale, width)
        if not (self.scale > 0).all() or min(self.vector_lengths.values(), default=1) < 1:
            raise ValueError("its scales and lengths must be positive")


MODELS: dict[str, type[Model]] = {
    "objects": PictureModel,
    "images": PictureModel,
    "pixels": PixelsModel,
    "table": TableModel,
}


def inherited_settings(settings: TaskSettings) -> dict[str, Any]:
    objective = "squared" if settings.squared else "distance"
    # A pixel size belongs to the pictures of one run.
    return settings.model_dump(mode="json", include=INHERITED - {"pixel_size"}) | {"objective": objective}
