"""From descriptions to classes, by a search or by a model: what objects and images share."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cso_ray.errors import InputError
from cso_ray.features.channels import weigh_channels, with_chosen_channels
from cso_ray.features.depth import Whites, on_one_scale
from cso_ray.features.parameters import Description, FeatureParameters
from cso_ray.model import selection
from cso_ray.model.classify import fewer_classes, renumbered
from cso_ray.model.k_choice import KChoice
from cso_ray.model.models import PictureModel, inherited_settings
from cso_ray.model.planner import Planner
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.solution import Solution
from cso_ray.search.solve import assign, margins, solve
from cso_ray.settings.features import FeatureSettings
from cso_ray.settings.task import TaskName


class Sorting(NamedTuple):
    solution: Solution
    confidence: np.ndarray
    features: np.ndarray
    model: PictureModel
    choice: KChoice | None
    notes: list[str]
    facts: dict[str, Any]  # for result.json

    @property
    def classes(self) -> np.ndarray:
        return self.solution.labels.astype(np.int64) + 1

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.solution.labels, minlength=len(self.solution.centres))


def fit(task: TaskName, description: Description, settings: FeatureSettings, runtime: Runtime) -> Sorting:
    """Choose the features, k and the space to search in, and search."""
    count = len(description["depth"])
    if settings.k != "auto" and settings.k > count:
        raise InputError(f"k is {settings.k}, but the number of {task} is only {count}.")
    runtime.progress("Comparing", None)
    description, whites, depth_notes = on_one_scale(description, Whites())
    description, channel_weights = weigh_channels(description)
    settings = with_chosen_channels(settings, channel_weights)
    features = selection.select(description, settings)
    planner = Planner(features)
    choice = planner.choose_k() if settings.k == "auto" else None
    asked = choice.k if choice else int(settings.k)
    k = min(asked, features.dendrogram.distinct())
    transform, weights = planner.plan(k)
    samples = transform.embed(features.raw)
    solution = renumbered(solve(samples, k, settings, runtime, weights=weights))
    notes = fewer_classes(len(solution.centres), asked) + depth_notes
    words = selection.in_words(features.parts)
    if settings.by == "auto":
        notes = [f"Sorted by {words}, which suits these {task} best; --by chooses otherwise.", *notes]
    elif "shape" in settings.by and settings.rotation == "auto":
        notes = [f"Sorted by {words}; --rotation chooses otherwise.", *notes]
    chosen: dict[str, Any] = selection.by_option(features.parts)
    model = PictureModel(
        task=task,
        settings=inherited_settings(settings),
        centres=solution.centres,
        parameters=replace(FeatureParameters.of(settings), **chosen),
        parts=features.parts,
        transform=transform,
        whites=whites,
        channel_weights=channel_weights,
    )
    facts = {"features": chosen | {"embedded": transform.places is not None, "balanced": weights is not None}}
    confidence = margins(samples, solution.centres, runtime)
    return Sorting(solution, confidence, transform.project(features.raw), model, choice, notes, facts)


def predict(model: PictureModel, description: Description, settings: FeatureSettings, runtime: Runtime) -> Sorting:
    """Give each sample one of the model's classes."""
    assert model.transform
    description, _, notes = on_one_scale(description, model.whites)
    if "colour" in model.parts:
        description, _ = weigh_channels(description, model.channel_weights)
    features = selection.joined_values(description, model.parts)
    samples = model.transform.embed(features)
    solution = assign(samples, model.centres, runtime, squared=settings.squared)
    facts = {"features": selection.by_option(model.parts)}
    confidence = margins(samples, model.centres, runtime)
    return Sorting(solution, confidence, model.transform.project(features), model, None, notes, facts)


def unsorted(count: int, k: int, model: PictureModel) -> Sorting:
    """Everything in the first of k classes: the result of a preview, or of pictures with nothing in them."""
    solution = Solution(np.zeros((k, 1)), np.zeros(count, np.int32), 0, 0, 0)
    return Sorting(solution, np.ones(count, np.float32), np.zeros((count, 1)), model, None, [], {})
