"""From descriptions to classes, by a search or by a model: what objects and images share."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cso_ray.errors import InputError
from cso_ray.features.channels import weigh_channels, with_chosen_channels
from cso_ray.features.depth import Whites, on_one_scale
from cso_ray.features.parameters import Description, FeatureParameters, taken
from cso_ray.io.labels import IGNORE, REMOVE
from cso_ray.model import labels, selection
from cso_ray.model.classify import fewer_classes, renumbered
from cso_ray.model.k_choice import KChoice
from cso_ray.model.labels import Labelled
from cso_ray.model.models import PictureModel, inherited_settings
from cso_ray.model.novelty import NoveltyModel
from cso_ray.model.planner import Planner
from cso_ray.model.selection import FeatureSet, joined_values
from cso_ray.model.taught import Taught, TrainingSet, teach
from cso_ray.model.transform import FeatureTransform
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.solution import Solution
from cso_ray.search.solve import assign, margins, solve
from cso_ray.settings.features import FeatureSettings
from cso_ray.settings.task import TaskName

_FOUND_WEIGHT = 0.2  # of the space that was searched without labels, beside the features, until labels say otherwise


class Sorting(NamedTuple):
    """Its arrays have a row for each sample that is not ignored."""

    solution: Solution
    classes: np.ndarray  # from 1; 0 for a stranger
    confidence: np.ndarray
    novelty: np.ndarray  # NaN where the model cannot tell
    features: np.ndarray
    ignored: np.ndarray  # for each sample that was given
    model: PictureModel
    choice: KChoice | None
    notes: list[str]
    facts: dict[str, Any]  # for result.json

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.classes, minlength=len(self.solution.centres) + 1)[1:]

    @property
    def names(self) -> list[str]:
        return self.model.class_names(len(self.solution.centres))

    def named_columns(self) -> dict[str, np.ndarray]:
        return {"name": np.array(["", *self.names], object)[self.classes], "novelty": self.novelty}

    def with_ignored(self) -> "Sorting":
        """With a row for every sample. The ignored have class 0."""

        def spread(rows: np.ndarray, blank: Any) -> np.ndarray:
            whole = np.full((len(self.ignored), *rows.shape[1:]), blank, rows.dtype)
            whole[~self.ignored] = rows
            return whole

        if not self.ignored.any():
            return self
        return self._replace(
            classes=spread(self.classes, 0),
            confidence=spread(self.confidence, 0),
            novelty=spread(self.novelty, np.nan),
            features=spread(self.features, self.features.sum(axis=0) / max(len(self.features), 1)),
        )


class _Descriptions(NamedTuple):
    """A description, and the way to the same with deep features, which costs far more."""

    description: Description
    with_deep: Callable[[], Description] | None

    def only(self, kept: np.ndarray) -> "_Descriptions":
        if kept.all():
            return self
        with_deep = self.with_deep
        return _Descriptions(taken(self.description, kept), with_deep and cache(lambda: taken(with_deep(), kept)))


class _Classes(NamedTuple):
    """Classes, and how they were reached."""

    planner: Planner
    choice: KChoice | None
    transform: FeatureTransform
    is_balanced: bool
    space: np.ndarray  # the projected features
    samples: np.ndarray  # what the swarm clustered
    solution: Solution
    names: list[str] = []
    taught: Taught | None = None


def fit(
    task: TaskName,
    description: Description,
    settings: FeatureSettings,
    runtime: Runtime,
    labelled: Labelled | None = None,
    deep: Callable[[], Description] | None = None,
) -> Sorting:
    """Choose the features, k and the space to search in, and search. `deep` is called only if its part is needed."""
    runtime.progress("Comparing", None)
    description, whites, depth_notes = on_one_scale(description, Whites())
    description, channel_weights = weigh_channels(description)
    settings, labelled = with_chosen_channels(settings, channel_weights), labelled or Labelled.of()
    samples = _Descriptions(description, deep and cache(lambda: description | {"deep": deep()["deep"]}))
    debris, ignored = _debris(samples, labelled, settings, runtime)
    count = len(ignored) - ignored.sum()
    if count < (1 if settings.k == "auto" else settings.k):
        left = " once those to ignore are left out" * bool(ignored.any())
        raise InputError(f"k is {settings.k}, but the number of {task} is only {count}{left}.")
    samples, named = samples.only(~ignored), labelled.named_among(~ignored)
    found = _search(Planner(selection.select(samples.description, settings, samples.with_deep)), settings, runtime)
    if named.names:
        found = _with_labels(found, samples, named, settings, runtime)

    features, solution = found.planner.features, found.solution
    known, novelty = NoveltyModel.fit(features.raw, features.scales, solution.labels)
    parts = [*features.parts, *(part for learned in (found.taught, debris) if learned for part in learned.parts)]
    chosen: dict[str, Any] = selection.by_option(parts)
    model = PictureModel(
        task=task,
        settings=inherited_settings(settings),
        centres=solution.centres,
        names=found.names,
        parameters=replace(FeatureParameters.of(settings), **chosen),
        parts=features.parts,
        transform=found.transform,
        taught=found.taught,
        debris=debris,
        novelty=known,
        whites=whites,
        channel_weights=channel_weights,
    )
    confidence = margins(found.samples, solution.centres, runtime) * novelty.familiarity
    confidence[named.rows] = 1
    notes = _notes(task, found, settings) + labels.notes(named, ignored, settings.k) + depth_notes
    facts = {"features": chosen | {"embedded": found.transform.places is not None, "balanced": found.is_balanced}}
    classes = solution.labels.astype(np.int64) + 1
    return Sorting(
        solution, classes, confidence, novelty.shares, found.space, ignored, model, found.choice, notes, facts
    )


def predict(
    model: PictureModel, description: Description, settings: FeatureSettings, runtime: Runtime, strangers: bool = True
) -> Sorting:
    """Give each sample one of the model's classes or, if it resembles none and `strangers` are wanted, class 0."""
    assert model.transform
    runtime.progress("Comparing", None)
    description, _, notes = on_one_scale(description, model.whites)
    if "colour" in model.all_parts:
        description, _ = weigh_channels(description, model.channel_weights)
    ignored = np.zeros(len(description["depth"]), bool)
    if model.debris:
        ignored = model.debris.scores(joined_values(description, model.debris.parts)).argmax(axis=1) == 1
        description = _Descriptions(description, None).only(~ignored).description
    if ignored.all():
        return unsorted(0, len(model.centres), model)._replace(ignored=ignored)
    features = joined_values(description, model.parts)
    space = model.transform.project(features)
    samples = model.transform.embed(space)
    if model.taught:
        samples = model.taught.scores(np.hstack([joined_values(description, model.taught.parts), samples]))
    solution = assign(samples, model.centres, runtime, squared=settings.squared)
    classes, confidence = solution.labels.astype(np.int64) + 1, margins(samples, model.centres, runtime)
    novelty = np.full(len(classes), np.nan, np.float32)
    if model.novelty:
        novelty, familiarity = model.novelty.of(features)
        confidence *= familiarity
        if strangers and not familiarity.all():
            classes[familiarity == 0] = 0
            count = np.count_nonzero(familiarity == 0)
            notes.append(f"Unlike all classes, and so in class 0: {count:,}. --unknown never gives them the nearest.")
    facts = {"features": selection.by_option(model.all_parts)}
    return Sorting(solution, classes, confidence, novelty, space, ignored, model, None, notes, facts)


def unsorted(count: int, k: int, model: PictureModel) -> Sorting:
    """Everything in the first of k classes: the result of a preview, or of pictures with nothing in them."""
    solution = Solution(np.zeros((k, 1)), np.zeros(count, np.int32), 0, 0, 0)
    columns = np.ones(count, np.int64), np.ones(count, np.float32), np.full(count, np.nan, np.float32)
    return Sorting(solution, *columns, np.zeros((count, 1)), np.zeros(count, bool), model, None, [], {})


def _search(planner: Planner, settings: FeatureSettings, runtime: Runtime) -> _Classes:
    """The classes that the features show without labels."""
    choice = planner.choose_k() if settings.k == "auto" else None
    k = min(choice.k if choice else int(settings.k), planner.features.dendrogram.distinct())
    transform, weights = planner.plan(k)
    space = transform.project(planner.features.raw)
    samples = transform.embed(space)
    solution = renumbered(solve(samples, k, settings, runtime, weights=weights))
    return _Classes(planner, choice, transform, weights is not None, space, samples, solution)


def _with_labels(
    found: _Classes, samples: _Descriptions, named: TrainingSet, settings: FeatureSettings, runtime: Runtime
) -> _Classes:
    """The classes that were found, named; or, if the labels change them, those of a search in the taught space."""

    def regroup(k: int) -> np.ndarray:
        return _search(found.planner, settings.changed(k=k), runtime).solution.labels

    groups = found.solution.labels
    examples = labels.training_set(named, None if settings.k == "auto" else settings.k, found.space, groups, regroup)
    if names := labels.names_of_groups(named, groups, examples):
        return found._replace(names=names)
    taught, rows = _teach(samples, found.planner.features, examples, settings, found.samples)
    scores = taught.scores(rows)
    solution, names = labels.solve_held(scores, named, settings, runtime)
    space = taught.transform.project(rows)
    return found._replace(choice=None, space=space, samples=scores, solution=solution, names=names, taught=taught)


def _debris(
    samples: _Descriptions, labelled: Labelled, settings: FeatureSettings, runtime: Runtime
) -> tuple[Taught | None, np.ndarray]:
    """What tells debris from the rest, and which samples to leave out."""
    debris, ignored = None, np.zeros(len(samples.description["depth"]), bool)
    if IGNORE in labelled.names and len(labelled.rows_of(IGNORE, REMOVE)) < len(ignored):
        settings = settings if settings.k == "auto" else settings.changed(k=min(settings.k + 1, len(ignored)))
        found = _search(Planner(selection.select(samples.description, settings, samples.with_deep)), settings, runtime)
        every = found.planner.features.widened(settings)
        parts = [selection.values(every.description, part) for part in every.parts]
        examples = labels.debris_examples(labelled, found.solution.labels, found.space, parts)
        debris, rows = _teach(samples._replace(with_deep=None), found.planner.features, examples, settings)
        ignored = debris.scores(rows).argmax(axis=1) == 1
    ignored[labelled.rows] = np.isin(labelled.names, [IGNORE, REMOVE])
    return debris, ignored


def _teach(
    samples: _Descriptions,
    chosen: FeatureSet,
    examples: TrainingSet,
    settings: FeatureSettings,
    found: np.ndarray | None = None,
) -> tuple[Taught, np.ndarray]:
    """What the examples teach, and the rows that it takes: all features, then the space `found` without labels."""

    def attempt(features: FeatureSet) -> tuple[Taught, float, np.ndarray]:
        rows, scales, widths = features.raw, features.scales, features.widths
        if found is not None:
            spreads = (found.var(axis=0).sum() or 1) ** 0.5, max(features.spread, 1)
            scales = np.append(scales, np.full(found.shape[1], _FOUND_WEIGHT * spreads[1] / spreads[0]))
            rows, widths = np.hstack([rows, found]), [*widths, found.shape[1]]
        return *teach(rows, scales, widths, examples, features.parts), rows

    taught, errors, rows = attempt(chosen.widened(settings))
    could_gain = errors and settings.by == "auto" and "deep" not in chosen.parts
    if could_gain and samples.with_deep and not selection.are_marks(samples.description):
        taught, _, rows = attempt(chosen.widened(settings, samples.with_deep()))
    return taught, rows


def _notes(task: str, found: _Classes, settings: FeatureSettings) -> list[str]:
    features, k = found.planner.features, len(found.solution.centres)
    notes = fewer_classes(k, max(k, found.choice.k if found.choice else 0 if settings.k == "auto" else settings.k))
    if found.taught:
        return [f"Sorted by {selection.in_words(found.taught.parts)}, as weighted by the labels.", *notes]
    words = selection.in_words(features.parts)
    if not found.planner.are_clear(found.space, found.solution.labels):
        notes.append(f"No feature shows clear groups among these {task}, so check the classes; --labels teaches them.")
    if settings.by == "auto":
        return [f"Sorted by {words}; --by chooses otherwise.", *notes]
    is_open = "shape" in settings.by and settings.rotation == "auto"
    return [f"Sorted by {words}; --rotation chooses otherwise."] * is_open + notes
