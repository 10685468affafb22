"""`objects`: the things in one or more pictures, sorted into one set of classes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from cso_ray.errors import InputError
from cso_ray.files.discovery import find_inputs
from cso_ray.files.encode import csv_bytes
from cso_ray.files.model import Model
from cso_ray.files.pictures import PICTURE_SUFFIXES, Picture
from cso_ray.files.sources import Source
from cso_ray.search.blas import one_blas_thread
from cso_ray.search.runtime import Runtime
from cso_ray.settings.objects import ObjectsSettings
from cso_ray.vision.deep import require_deep
from cso_ray.vision.describe import joined
from cso_ray.workflows.finding import Finding, boxes_of, check_count, find_objects, surroundings
from cso_ray.workflows.gallery import data_frame, origins_of, sendable, thumbnail
from cso_ray.workflows.matching import match_masks
from cso_ray.workflows.outcome import Exhibit, Failure, Outcome, Scene
from cso_ray.workflows.scoring import read_object_truth, score_objects
from cso_ray.workflows.sorting import Sorting, sort, sort_like, unsorted

SUFFIXES = PICTURE_SUFFIXES

_PLACES = ("object", "row", "col", "top", "left", "bottom", "right")
_MOST_NOTES = 8


def cluster(inputs: Sequence[Any], settings: ObjectsSettings, runtime: Runtime) -> Outcome:
    return _run(None, inputs, settings, runtime)


def apply(model: Model, inputs: Sequence[Any], settings: ObjectsSettings, runtime: Runtime) -> Outcome:
    if not model.arrays:
        raise InputError("The model has no classes: its run was a preview, or found no objects.")
    return _run(model, inputs, settings, runtime)


@one_blas_thread()
def _run(model: Model | None, inputs: Sequence[Any], settings: ObjectsSettings, runtime: Runtime) -> Outcome:
    if "deep" in settings.by:
        require_deep()
    truth = read_object_truth(settings.truth) if settings.truth else None
    origins = origins_of(inputs)
    pairs: list[tuple[Source | Picture, Source | None]] = [(origin, None) for origin in origins]
    if settings.mask:
        pairs = match_masks(origins, find_inputs([settings.mask], SUFFIXES, results=True), settings.mask)
    findings, scenes, failures = _survey(pairs, settings, runtime)
    sorting = _sort(model, findings, settings, runtime)
    measured = _measurements(findings)
    columns = {
        "image": np.repeat(np.array([found.name for found in findings], object), list(map(len, findings))),
        "object": measured["object"],
        "class": sorting.classes,
        "confidence": sorting.confidence,
    } | measured
    traits = {name: column for name, column in measured.items() if name not in _PLACES and np.isfinite(column).all()}
    dropped = sum((Counter(found.dropped) for found in findings), Counter())
    facts: dict[str, Any] = sorting.facts | {
        "objects": len(sorting.classes),
        "dropped": dict(dropped),
        "unit": settings.unit,
    }
    if settings.by == "grid" and not settings.preview:
        facts["label_string"] = " ".join(map(str, sorting.classes))
    notes = _notes(findings, dropped, settings) + sorting.notes
    if beside := len(origins) - len(pairs):
        notes.append(f"Inputs that are masks of the others, or were saved with those masks: {beside:,}.")
    accuracy = None
    if truth:
        accuracy, facts["truth"] = score_objects(truth, scenes, columns)
        notes.append("Of {objects} true objects, {matched} were found (F1 {f1:.3f}).".format(**facts["truth"]))

    def files() -> Iterator[tuple[str, bytes]]:
        yield "objects.csv", csv_bytes(columns)
        yield "counts.csv", csv_bytes(_counts(scenes, sorting))
        yield from ((f"{found.stem}.objects.tif", found.label_tiff) for found in findings)

    thumbnails = partial(_thumbnails, scenes, boxes_of(measured))
    return Outcome(
        task="objects",
        settings=settings,
        inputs=[],
        solution=sorting.solution,
        model=sorting.model,
        counts=sorting.counts,
        exhibit=Exhibit(sorting.classes, sorting.confidence, sorting.features, traits, columns, thumbnails),
        table=partial(data_frame, columns),
        files=files,
        scenes=scenes,
        choice=sorting.choice,
        accuracy=None if settings.preview else accuracy,
        notes=notes,
        failures=failures,
        facts=facts,
    )


def _survey(
    pairs: list[tuple[Source | Picture, Source | None]], settings: ObjectsSettings, runtime: Runtime
) -> tuple[list[Finding], list[Scene], list[Failure]]:
    origins = [origin for origin, _ in pairs]
    items = ((sendable(origin, runtime), sendable(mask, runtime)) for origin, mask in pairs)
    keep = len(origins) == 1 and runtime.pool.backend == "local"
    results = runtime.pool.map(find_objects, list(items) if keep else items, settings, keep)
    findings, scenes, failures, count = [], [], [], 0
    for done, (origin, result) in enumerate(zip(origins, results, strict=True), 1):
        runtime.progress("Finding objects", done / len(origins))
        if isinstance(result, Failure):
            failures.append(result)
            continue
        for found in result:
            rows = range(count, count := count + len(found))
            findings.append(found)
            scenes.append(Scene(found.name, found.stem, rows, partial(found.display, origin), found.labels))
        check_count(count, "these pictures")
    if not findings:
        raise InputError(failures[0].reason)
    return findings, scenes, failures


def _sort(model: Model | None, findings: list[Finding], settings: ObjectsSettings, runtime: Runtime) -> Sorting:
    count = sum(map(len, findings))
    if count and not settings.preview:
        description = joined([found.description for found in findings if len(found)])
        for found in findings:
            found.description.clear()
        return (
            sort_like(model, description, settings, runtime)
            if model
            else sort("objects", description, settings, runtime)
        )
    if model:
        return unsorted(count, len(model.array("centres", None, None)), model)
    if not settings.preview and settings.k != "auto":
        raise InputError(f"No objects were found, so there cannot be {settings.k} classes.")
    return unsorted(count, min(count, 1), Model("objects", settings.model_dump(mode="json"), {}))


def _measurements(findings: list[Finding]) -> dict[str, np.ndarray]:
    """All pictures' columns, left empty where a picture lacks the channel."""
    names = dict.fromkeys(name for found in findings for name in found.columns)
    return {
        name: np.concatenate([found.columns.get(name, np.full(len(found), np.nan)) for found in findings])
        for name in names
    }


def _notes(findings: list[Finding], dropped: Counter[str], settings: ObjectsSettings) -> list[str]:
    notes = list(dict.fromkeys(note for found in findings for note in found.notes))[:_MOST_NOTES]
    if dropped or not settings.mask:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
        notes.append(f"Candidates dropped: {reasons or 'none'}.")
    if blank := [found.name for found in findings if not len(found)]:
        notes.append(f"No objects were found in {blank[0]}" + (f" and {len(blank) - 1} more." if blank[1:] else "."))
    if settings.preview:
        notes.append("This is a preview: the objects were found, but not sorted.")
    return notes


def _counts(scenes: list[Scene], sorting: Sorting) -> dict[str, Any]:
    labels, k = sorting.solution.labels, len(sorting.solution.centres)
    table = np.array([np.bincount(labels[scene.rows.start : scene.rows.stop], minlength=k) for scene in scenes])
    per_class = {f"class_{number}": column for number, column in enumerate(table.T, 1)}
    return {"image": [scene.name for scene in scenes], "count": table.sum(axis=1), **per_class}


def _thumbnails(scenes: list[Scene], boxes: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    homes = np.searchsorted([scene.rows.stop for scene in scenes], rows, side="right")
    made: dict[int, np.ndarray] = {}
    for home in np.unique(homes):
        display = scenes[home].display()
        made |= {row: thumbnail(surroundings(display, boxes[row])) for row in rows[homes == home]}
    return [made[row] for row in rows]
