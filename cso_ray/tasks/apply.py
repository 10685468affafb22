"""`apply`: the model's own task, run with its settings and its classes."""

from cso_ray.errors import InputError
from cso_ray.model.models import Model, PictureModel
from cso_ray.settings.apply import INHERITED, ApplySettings, apply_options
from cso_ray.settings.segmentation import THRESHOLD_OPTIONS
from cso_ray.settings.task import TaskSettings


def settings_for(model: Model, given: ApplySettings, kind: type[TaskSettings]) -> TaskSettings:
    """The settings that the model holds, overridden by those given."""
    if not len(model.centres):
        raise InputError("The model has no classes: its run was a preview, or found no objects.")
    overrides = given.model_dump(exclude_unset=True)
    if foreign := sorted(overrides.keys() - apply_options(kind)):
        raise InputError(f"The option {foreign[0]} does not go with a model made by the {model.task} command.")
    # A model from elsewhere must not choose a cluster to join or files to read.
    if unknown := sorted(model.settings.keys() - INHERITED):
        raise InputError(f"The model sets {unknown[0]!r:.60}, which this release does not take from a model.")
    inherited = model.settings | {"k": len(model.centres)}
    if isinstance(model, PictureModel):
        inherited |= {name: getattr(model.parameters, name) for name in ("by", "rotation", "grid")}
    if given.asks_for_threshold:
        inherited["segmenter"] = "threshold"
    elif overrides.get("segmenter") == "sam":
        inherited = {name: value for name, value in inherited.items() if name not in (*THRESHOLD_OPTIONS, "cells")}
    try:
        kind.checked(**inherited)
    except InputError as error:
        raise InputError(f"The model is damaged: {error}") from None
    return kind.checked(**inherited | {name: overrides[name] for name in overrides.keys() & kind.model_fields.keys()})
