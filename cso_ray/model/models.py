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
from cso_ray.model.transform import FeatureTransform
from cso_ray.settings.apply import INHERITED
from cso_ray.settings.task import TaskName, TaskSettings


@dataclass(frozen=True, kw_only=True)
class Model:
    task: TaskName
    settings: dict[str, Any]  # how inputs are read and objects are found, and the objective
    centres: np.ndarray  # a row per class


@dataclass(frozen=True, kw_only=True)
class PictureModel(Model):
    """Of objects or of whole images."""

    parameters: FeatureParameters = FeatureParameters()
    parts: list[str] = field(default_factory=list)  # of the description
    transform: FeatureTransform | None = None  # None after a preview, or where nothing was found
    whites: Whites | None = None  # without them, each type's greatest value is white
    channel_weights: ChannelWeights | None = None
    unit: str | None = None  # of the sizes that it compares; None in format 1, whose settings hold a scale
    limits_unit: str | None = None  # of the area limits in its settings
    reference_model: "PictureModel | None" = None  # knows the reference without sizes, if this model compares them
    prototypes: dict[str, np.ndarray] | None = None  # sam: what the objects look like
    from_masks: bool = False
    plain_background: bool = False  # images: whether only what stands out from it is described

    def __post_init__(self) -> None:
        if self.transform:
            check_shape("centres", self.centres, None, self.transform.width)
            if not self.parts or not set(self.parts) <= noticeable().keys():
                raise ValueError("it does not name its features")

    def parameters_for(self, channels: str | None) -> FeatureParameters:
        """How to describe new pictures, whose channels may have other names or places."""
        parameters = replace(self.parameters, channels=channels)
        models = [self, self.reference_model] if self.reference_model else [self]
        if by_colour := [model for model in models if "colour" in model.parts]:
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
        check_shape("centres", self.centres, None, len(self.space.names))


@dataclass(frozen=True, kw_only=True)
class TableModel(Model):
    columns: list[str]
    scale: np.ndarray  # what each value is divided by
    vector_lengths: dict[str, int] = field(default_factory=dict)  # of the columns that hold vectors

    def __post_init__(self) -> None:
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
