"""`objects`: the things in one or more pictures, sorted into one set of classes."""

from copy import copy
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import cast

import numpy as np

from cso_ray.errors import Failure, InputError
from cso_ray.features.extract import fetch_network, joined
from cso_ray.features.measure import SIZE_POWERS, scaled
from cso_ray.features.parameters import FeatureParameters
from cso_ray.io.labels import read_labels
from cso_ray.io.pictures import origins_of
from cso_ray.io.truth import read_truth
from cso_ray.io.units import PIXELS
from cso_ray.model.fit import Sorting, fit, predict, unsorted
from cso_ray.model.labels import Labelled
from cso_ray.model.models import PictureModel, inherited_settings
from cso_ray.parallel.runtime import Runtime
from cso_ray.settings.objects import ObjectsSettings
from cso_ray.tasks.channel_notes import brightness_notes, reading_notes, weight_notes
from cso_ray.tasks.corrections import Corrected, correct, deep_description
from cso_ray.tasks.finding import Finding, Method, ObjectsInput
from cso_ray.tasks.finding_notes import count_dropped, finding_notes
from cso_ray.tasks.job import Job
from cso_ray.tasks.kept import KeptWork
from cso_ray.tasks.label_places import PlacedLabels, place_labels
from cso_ray.tasks.matching import match_masks
from cso_ray.tasks.object_outputs import BOX, ObjectsOutcome
from cso_ray.tasks.object_scales import Pictures, ScaleSources
from cso_ray.tasks.outcome import Samples, Scene
from cso_ray.tasks.scale import Scales, Scaling, scaling_of
from cso_ray.tasks.scoring import score_objects
from cso_ray.tasks.segmenting import Answer, FileWork, segment_all

_PLACES = ("object", "row", "col", *BOX)


def run(job: Job, runtime: Runtime) -> ObjectsOutcome:
    settings: ObjectsSettings = job.settings
    model = cast(PictureModel | None, job.model)
    truth = read_truth(job.side_inputs["truth"][0], ("row", "col", "class")) if settings.truth else None
    inputs, failures = _with_masks(job)
    taken = len(inputs) + len(failures)
    given = read_labels(job.side_inputs["labels"][0], "objects") if settings.labels else []
    labels, unplaced = place_labels(given, [item.name for item in inputs])
    work = FileWork(runtime, KeptWork.after(job.earlier), is_lone_file=len(inputs) == 1)
    sources = ScaleSources(*scaling_of(job, [item.name for item in inputs]))

    find = partial(_find, inputs, labels, _method(settings, model, sources.scaling), work, sources, settings)
    pictures, method, notes, unread = find()
    reference_model, reference_notes = None, list[str]()
    if settings.reference and not settings.preview:
        reference_model, reference_notes = _find_references(model, pictures, settings, work, sources)
        if method.scaling and method.scaling.limits_unit != PIXELS:  # only now can the area limits be applied
            pictures, method, notes, unread = find()
    pictures, unscaled = sources.fit_for_model(pictures)
    failures += unread + unscaled
    sorting = _sort(model, list(pictures.values()), settings, work, sources.of(pictures), job.strangers)
    scales = sources.of(pictures)  # sorting may have dropped objects

    unplaced += [label for place in labels.keys() - pictures.keys() for label in labels[place]]
    notes += finding_notes(job, taken, list(pictures.values()), unplaced)
    notes += reading_notes(scales.headers, not settings.channels) + reference_notes + scales.notes(settings, model)
    stored = model or _with_method(scales.stored_in(sorting.model), method, settings, reference_model)
    outcome = _outcome(settings, list(pictures.values()), sorting, scales, stored, work)
    outcome.notes, outcome.failures = notes + outcome.notes, failures
    outcome.facts["segmenter"] = "mask" if settings.mask else "grid" if settings.cells else method.settings.segmenter
    if truth:
        accuracy, counts = score_objects(truth, outcome.scenes, outcome.columns)
        outcome.accuracy, outcome.facts["truth"] = None if settings.preview else accuracy, counts
        outcome.notes.append("Of {objects} true objects, {matched} were found (F1 {f1:.3f}).".format(**counts))
    return outcome


def _outcome(
    settings: ObjectsSettings,
    pictures: list[Corrected],
    sorting: Sorting,
    scales: Scales,
    model: PictureModel,
    work: FileWork,
) -> ObjectsOutcome:
    """The sorted objects as one table, in the run's unit."""
    findings = [picture.found for picture in pictures]
    measured = scaled(_measurements(findings), scales.pixel_sizes())
    sums = {name: measured.pop(name) for name in list(measured) if name.startswith("sum_")}
    owners = np.repeat(np.arange(len(findings)), scales.counts)
    images = np.array([found.name for found in findings], object)[owners]
    first = {"image": images, "object": measured["object"], "class": sorting.classes, "confidence": sorting.confidence}
    traits = {name: column for name, column in measured.items() if name not in _PLACES and np.isfinite(column).all()}
    if scales.are_mixed:
        traits = {name: column for name, column in traits.items() if name not in SIZE_POWERS}
    doubtful = [{"name": found.name, "reason": found.doubt} for found in findings if found.doubt]
    facts = {"objects": len(images), "dropped": dict(count_dropped(findings)), "doubtful": doubtful}
    if settings.by == "grid" and not settings.preview:
        facts["label_string"] = " ".join(map(str, sorting.classes))
    return ObjectsOutcome(
        settings=settings,
        solution=sorting.solution,
        model=model,
        counts=sorting.counts,
        samples=Samples(sorting.classes, sorting.confidence, sorting.features, traits),
        columns=first | measured | sorting.named_columns() | {"unit": scales.units()} | sums,
        scenes=_scenes(pictures, work.kept, scales),
        choice=sorting.choice,
        notes=sorting.notes + weight_notes(sorting.model) + brightness_notes(measured, sorting.classes, owners),
        facts=sorting.facts | facts | scales.facts(),
        kept=work.kept,
        cache=work.cache,
    )


def _with_masks(job: Job) -> tuple[list[ObjectsInput], list[Failure]]:
    """The inputs, and a failure for each that lacks its mask."""
    origins, location = origins_of(job.inputs), job.settings.mask
    if not location:
        return list(map(ObjectsInput, origins)), []
    pairs = match_masks(origins, job.side_inputs["mask"], location)
    lacking = [origin.name for origin, mask in pairs if mask is None]
    failures = [Failure(name, f"{name} has no mask of the same stem in {location}.") for name in lacking]
    if len(failures) == len(pairs):
        raise InputError(failures[0].reason)
    return [ObjectsInput(origin, mask) for origin, mask in pairs if mask is not None], failures


def _method(settings: ObjectsSettings, model: PictureModel | None, scaling: Scaling) -> Method:
    if model:
        parameters = fetch_network(model.parameters_for(settings.channels))
        return Method.of(settings, parameters, scaling)._replace(prototypes=model.prototypes)
    return Method.of(settings, None if settings.preview else fetch_network(FeatureParameters.of(settings)), scaling)


def _with_method(
    model: PictureModel, method: Method, settings: ObjectsSettings, reference_model: PictureModel | None
) -> PictureModel:
    """The model with what was chosen for finding, so that `apply` finds the same things."""
    chosen = model.settings | {"segmenter": method.settings.segmenter}
    needed = reference_model if "size" in model.all_parts else None
    return replace(
        model, settings=chosen, prototypes=method.prototypes, from_masks=bool(settings.mask), reference_model=needed
    )


def _find(
    inputs: list[ObjectsInput],
    labels: PlacedLabels,
    method: Method,
    work: FileWork,
    sources: ScaleSources,
    settings: ObjectsSettings,
) -> tuple[Pictures, Method, list[str], list[Failure]]:
    """The objects of each picture, with the labels applied; how they were found; and the inputs that failed."""
    if method.scaling:
        inputs = [item._replace(scales=own) for item, own in zip(inputs, sources.given, strict=True)]
    files, method, notes = segment_all(inputs, labels, method, work, for_lengths=bool(settings.reference))
    failures: list[Failure] = []
    pictures = _pictures(inputs, files, labels, failures)
    correct(list(pictures.values()), [labels.get(place, []) for place in pictures], method, work)
    return pictures, method, notes, failures


def _find_references(
    model: PictureModel | None, pictures: Pictures, settings: ObjectsSettings, work: FileWork, sources: ScaleSources
) -> tuple[PictureModel, list[str]]:
    """Sort without sizes, and give each picture that has a reference its scale."""
    assert settings.reference
    trial, scales = [copy(picture) for picture in pictures.values()], replace(sources.of(pictures), are_final=False)
    if model and model.reference_model:
        model, scales = model.reference_model, replace(scales, scaling=replace(scales.scaling, compared_in=None))
    sorting = _sort(model, trial, settings, work, scales)
    return sorting.model, sources.add_references(settings.reference, dict(zip(pictures, trial, strict=True)), sorting)


def _pictures(
    inputs: list[ObjectsInput], files: list[Answer], labels: PlacedLabels, failures: list[Failure]
) -> Pictures:
    """The pages that could be read, by the position of their input and their own."""
    pictures: Pictures = {}
    for at, (item, pages) in enumerate(zip(inputs, files, strict=True)):
        if isinstance(pages, InputError):
            failures.append(Failure(item.name, str(pages)))
            continue
        if len(pages) > 1 and (vague := [x for x in labels.get((at, 0), []) if not x.image.endswith(" page 1")]):
            raise InputError(f"The label on line {vague[0].line} must name a page, such as {pages[0].name!r}.")
        pictures |= {(at, page): Corrected(item.origin, page, found, [found]) for page, found in enumerate(pages)}
    if not pictures:
        raise InputError(failures[-len(inputs)].reason)
    return pictures


def _sort(
    model: PictureModel | None,
    pictures: list[Corrected],
    settings: ObjectsSettings,
    work: FileWork,
    scales: Scales,
    strangers: bool = True,
) -> Sorting:
    count = sum(len(picture.found.ids) for picture in pictures)
    if count and not settings.preview:
        description = joined([picture.found.description for picture in pictures if len(picture.found.ids)])
        description, settings = scales.compared(description, settings, model)
        if model:
            sorting = predict(model, description, settings, work.runtime, strangers)
        else:
            deep = partial(deep_description, pictures, FeatureParameters.of(settings), work)
            sorting = fit("objects", description, settings, work.runtime, _labelled(pictures), deep)
        ends = np.cumsum([len(picture.found.ids) for picture in pictures])
        for picture, ignored in zip(pictures, np.split(sorting.ignored, ends[:-1]), strict=True):
            picture.drop(ignored, "ignored, or like one that is")
        return sorting
    if model:
        return unsorted(count, len(model.centres), model)
    if not settings.preview and settings.k != "auto":
        raise InputError(f"No objects were found, so there cannot be {settings.k} classes.")
    empty = PictureModel(task="objects", settings=inherited_settings(settings), centres=np.empty((0, 1)))
    return unsorted(count, min(count, 1), empty)


def _labelled(pictures: list[Corrected]) -> Labelled:
    labels, first = [], 0
    for picture in pictures:
        rows = {own: first + at for at, own in enumerate(picture.found.ids.tolist())} if picture.labelled else {}
        labels += [(rows[own], label.name, label.line) for label, own in picture.labelled if own in rows]
        first += len(picture.found.ids)
    return Labelled.of(labels)


def _scenes(pictures: list[Corrected], kept: KeptWork, scales: Scales) -> list[Scene]:
    # The pages of a file must go on sharing one origin.
    origins = {id(picture.origin): kept.with_checksum(picture.origin) for picture in pictures}
    scenes = []
    for picture, end in zip(pictures, accumulate(len(picture.found.ids) for picture in pictures), strict=True):
        found, origin = picture.found, origins[id(picture.origin)]
        rows = range(end - len(found.ids), end)
        scenes.append(
            Scene(found.name, found.stem, origin, picture.page, rows, found.outlines, found.dropped, found.doubt)
        )
    pairs = zip(scenes, scales.scales, strict=True)
    return [scene._replace(pixel_size=size, unit=scales.unit if size else PIXELS) for scene, (size, _) in pairs]


def _measurements(findings: list[Finding]) -> dict[str, np.ndarray]:
    """All pictures' columns, left empty where a picture lacks the channel."""
    names = dict.fromkeys(name for found in findings for name in found.columns)
    return {
        name: np.concatenate([found.columns.get(name, np.full(len(found.ids), np.nan)) for found in findings])
        for name in names
    }
