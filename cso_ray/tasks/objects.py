"""`objects`: the things in one or more pictures, sorted into one set of classes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from cso_ray.errors import Failure, InputError
from cso_ray.features.crops import square_around, thumbnail
from cso_ray.features.extract import joined
from cso_ray.features.parameters import FeatureParameters
from cso_ray.io.encode import csv_bytes, label_tiff_bytes
from cso_ray.io.pictures import Origin, first_page, origins_of, with_checksum
from cso_ray.io.publish import Content
from cso_ray.io.truth import read_truth
from cso_ray.model.fit import Sorting, fit, predict, unsorted
from cso_ray.model.models import PictureModel, inherited_settings
from cso_ray.parallel.parts import Parts
from cso_ray.parallel.pool import Pool
from cso_ray.parallel.runtime import Runtime
from cso_ray.settings.objects import ObjectsSettings
from cso_ray.tasks.finding import Finding, ObjectsInput, check_count, find_objects
from cso_ray.tasks.job import Job
from cso_ray.tasks.matching import match_masks
from cso_ray.tasks.outcome import Outcome, Samples, Scene
from cso_ray.tasks.scoring import score_objects

BOX = ("top", "left", "bottom", "right")
_PLACES = ("object", "row", "col", *BOX)
_MOST_NOTES = 8


@dataclass(kw_only=True, eq=False)
class ObjectsOutcome(Outcome):
    def files(self, pool: Pool) -> Iterator[tuple[str, Content]]:
        yield "objects.csv", csv_bytes(self.columns)
        yield "counts.csv", csv_bytes(self._counts_by_picture())
        tiffs = pool.map(lambda scene: label_tiff_bytes(self.label_image(scene)), self.scenes)
        yield from zip((f"{scene.stem}.objects.tif" for scene in self.scenes), tiffs, strict=True)

    def label_image(self, scene: Scene, picture: Origin | None = None) -> np.ndarray:
        assert scene.outlines
        return scene.outlines.to_image()

    def thumbnails(self, rows: np.ndarray) -> list[np.ndarray]:
        homes = np.searchsorted([scene.rows.stop for scene in self.scenes], rows, side="right")
        made = {}
        for scene, picture in self.with_pictures(self.scenes[home] for home in np.unique(homes)):
            display = first_page(picture).display()
            for row in rows[(rows >= scene.rows.start) & (rows < scene.rows.stop)]:
                made[row] = thumbnail(square_around(display, np.array([self.columns[side][row] for side in BOX])))
        return [made[row] for row in rows]

    def _counts_by_picture(self) -> dict[str, Any]:
        classes, slots = self.samples.classes, len(self.counts) + 1
        table = np.array([np.bincount(classes[s.rows.start : s.rows.stop], minlength=slots) for s in self.scenes])
        per_class = {f"class_{number}": table[:, number] for number in range(1, slots)}
        return {"image": [scene.name for scene in self.scenes], "count": table.sum(axis=1), **per_class}


def run(job: Job, runtime: Runtime) -> ObjectsOutcome:
    settings: ObjectsSettings = job.settings
    model = cast(PictureModel | None, job.model)
    truth = read_truth(job.side_inputs["truth"][0], ("row", "col", "class")) if settings.truth else None
    inputs = _with_masks(job)
    failures: list[Failure] = []
    cache: dict[str, Any] = {}

    parameters = model.parameters if model else FeatureParameters.of(settings)
    findings, scenes = _find_all(inputs, settings, parameters, runtime, failures, cache)
    sorting = _sort(model, findings, settings, runtime)

    measured = _measurements(findings)
    images = np.repeat(np.array([found.name for found in findings], object), [found.size for found in findings])
    classes = {"class": sorting.classes, "confidence": sorting.confidence}
    columns = {"image": images, "object": measured["object"]} | classes | measured
    traits = {name: column for name, column in measured.items() if name not in _PLACES and np.isfinite(column).all()}
    dropped = sum((Counter({why: len(boxes) for why, boxes in f.dropped.items()}) for f in findings), Counter())
    outcome = ObjectsOutcome(
        settings=settings,
        solution=sorting.solution,
        model=model or replace(sorting.model, from_masks=bool(settings.mask)),
        counts=sorting.counts,
        samples=Samples(sorting.classes, sorting.confidence, sorting.features, traits),
        columns=columns,
        scenes=scenes,
        choice=sorting.choice,
        notes=_notes(job, len(inputs), findings, dropped) + sorting.notes,
        failures=failures,
        facts=sorting.facts | {"objects": len(images), "dropped": dict(dropped), "unit": settings.unit},
        cache=cache,
    )
    if settings.by == "grid" and not settings.preview:
        outcome.facts["label_string"] = " ".join(map(str, sorting.classes))
    if truth:
        accuracy, counts = score_objects(truth, scenes, columns)
        outcome.accuracy, outcome.facts["truth"] = None if settings.preview else accuracy, counts
        outcome.notes.append("Of {objects} true objects, {matched} were found (F1 {f1:.3f}).".format(**counts))
    return outcome


def _with_masks(job: Job) -> list[ObjectsInput]:
    origins = origins_of(job.inputs)
    if not job.settings.mask:
        return list(map(ObjectsInput, origins))
    return list(map(ObjectsInput._make, match_masks(origins, job.side_inputs["mask"], job.settings.mask)))


def _find_all(
    inputs: list[ObjectsInput],
    settings: ObjectsSettings,
    parameters: FeatureParameters,
    runtime: Runtime,
    failures: list[Failure],
    cache: dict[str, Any],
) -> tuple[list[Finding], list[Scene]]:
    keep = len(inputs) == 1 and runtime.pool.backend == "local"
    parts, files, count = Parts(inputs, runtime, always_on_pool=True), [], 0
    for file in parts.sift("Finding objects", partial(find_objects, settings, parameters, keep), failures):
        files.append(file)
        check_count(count := count + sum(found.size for found in file.pages), "these pictures")
    scenes, count = [], 0
    for item, file in zip(parts.items, files, strict=True):
        origin = with_checksum(item.origin, file.checksum)
        for page, found in enumerate(file.pages):
            scenes.append(Scene(found.name, found.stem, origin, page, range(count, count + found.size), found.outlines))
            count += found.size
    if files[0].picture:
        cache["picture"] = files[0].picture
    return [found for file in files for found in file.pages], scenes


def _sort(model: PictureModel | None, findings: list[Finding], settings: ObjectsSettings, runtime: Runtime) -> Sorting:
    count = sum(found.size for found in findings)
    if count and not settings.preview:
        description = joined([found.description for found in findings if found.size])
        return (
            predict(model, description, settings, runtime) if model else fit("objects", description, settings, runtime)
        )
    if model:
        return unsorted(count, len(model.centres), model)
    if not settings.preview and settings.k != "auto":
        raise InputError(f"No objects were found, so there cannot be {settings.k} classes.")
    empty = PictureModel(task="objects", settings=inherited_settings(settings), centres=np.empty((0, 1)))
    return unsorted(count, min(count, 1), empty)


def _measurements(findings: list[Finding]) -> dict[str, np.ndarray]:
    """All pictures' columns, left empty where a picture lacks the channel."""
    names = dict.fromkeys(name for found in findings for name in found.columns)
    return {
        name: np.concatenate([found.columns.get(name, np.full(found.size, np.nan)) for found in findings])
        for name in names
    }


def _notes(job: Job, pictures: int, findings: list[Finding], dropped: Counter[str]) -> list[str]:
    settings = job.settings
    notes = list(dict.fromkeys(note for found in findings for note in found.notes))[:_MOST_NOTES]
    if beside := len(job.inputs) - pictures:
        notes.append(f"Inputs that are masks of the others, or were saved with those masks: {beside:,}.")
    if getattr(job.model, "from_masks", False) and not settings.mask:
        notes.append("The model's objects came from a mask, but these were segmented; --mask gives them one too.")
    if dropped or not settings.mask:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
        notes.append(f"Candidates dropped: {reasons or 'none'}.")
    if blank := [found.name for found in findings if not found.size]:
        notes.append(f"No objects were found in {blank[0]}" + (f" and {len(blank) - 1} more." if blank[1:] else "."))
    if settings.preview:
        notes.append("This is a preview: the objects were found, but not sorted.")
    return notes
