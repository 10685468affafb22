"""From descriptions to classes, by a search or by a model: what objects and images share."""

from typing import Any, NamedTuple

import numpy as np

from cso_ray.analysis import selection
from cso_ray.analysis.choice import KChoice
from cso_ray.analysis.plan import Planner
from cso_ray.analysis.space import Space
from cso_ray.errors import InputError
from cso_ray.files.model import Model
from cso_ray.search.runtime import Runtime
from cso_ray.search.solution import Solution
from cso_ray.settings.features import FeatureSettings
from cso_ray.settings.task import TaskName
from cso_ray.solve import assign, margins
from cso_ray.vision.describe import Description
from cso_ray.workflows.classify import classify, fewer_classes
from cso_ray.workflows.levels import levelled


class Sorting(NamedTuple):
    solution: Solution
    confidence: np.ndarray
    features: np.ndarray
    model: Model
    choice: KChoice | None
    notes: list[str]
    facts: dict[str, Any]

    @property
    def classes(self) -> np.ndarray:
        return self.solution.labels.astype(np.int64) + 1

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.solution.labels, minlength=len(self.solution.centres))


def sort(task: TaskName, description: Description, settings: FeatureSettings, runtime: Runtime) -> Sorting:
    count = len(description["fullness"])
    if settings.k != "auto" and settings.k > count:
        raise InputError(f"k is {settings.k}, but the number of {task} is only {count}.")
    runtime.progress("Comparing", None)
    levels = levelled(description)
    features = selection.select(levels.description, settings)
    planner = Planner(features)
    choice = planner.choose_k() if settings.k == "auto" else None
    asked = choice.k if choice else int(settings.k)
    k = min(asked, features.tree.distinct())
    space, weights = planner.plan(k)
    samples = space.enter(features.raw)
    solution = classify(samples, settings.changed(k=k), runtime, weights=weights).solution
    notes = fewer_classes(len(solution.centres), asked) + levels.notes
    words = selection.in_words(features.parts)
    if settings.by == "auto":
        notes = [f"Sorted by {words}, which suits these {task} best; --by chooses otherwise.", *notes]
    elif "shape" in settings.by and settings.rotation == "auto":
        notes = [f"Sorted by {words}; --rotation chooses otherwise.", *notes]
    chosen = selection.by_option(features.parts)
    arrays = {"centres": solution.centres, **space.arrays()}
    model = Model(task, settings.model_dump(mode="json") | chosen, arrays, {"parts": features.parts} | levels.facts)
    facts = {"features": chosen | {"embedded": space.places is not None, "balanced": weights is not None}}
    confidence = margins(samples, solution.centres, runtime)
    return Sorting(solution, confidence, space.project(features.raw), model, choice, notes, facts)


def sort_like(model: Model, description: Description, settings: FeatureSettings, runtime: Runtime) -> Sorting:
    """Give each sample one of the model's classes."""
    space, parts = Space.of(model), model.facts.get("parts")
    if not (isinstance(parts, list) and parts and all(part in tuple(selection.NOTICEABLE) for part in parts)):
        raise InputError("The model is damaged: it does not name its features.")
    levels = levelled(description, model)
    features = selection.joined_values(levels.description, parts)
    samples = space.enter(features)
    centres = model.array("centres", None, samples.shape[1])
    solution = assign(samples, centres, runtime, squared=settings.squared)
    facts = {"features": selection.by_option(parts)}
    confidence = margins(samples, centres, runtime)
    return Sorting(solution, confidence, space.project(features), model, None, levels.notes, facts)


def unsorted(count: int, k: int, model: Model) -> Sorting:
    """Everything in the first of k classes: the result of a preview, or of pictures with nothing in them."""
    solution = Solution(np.zeros((k, 1)), np.zeros(count, np.int32), 0, 0, 0)
    return Sorting(solution, np.ones(count, np.float32), np.zeros((count, 1)), model, None, [], {})
