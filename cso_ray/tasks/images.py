"""`images`: whole pictures, sorted into classes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple, cast

import numpy as np

from cso_ray.errors import Failure, InputError, some_of
from cso_ray.features.crops import thumbnail
from cso_ray.features.duplicates import originals
from cso_ray.features.extract import fetch_network, joined
from cso_ray.features.parameters import Description, FeatureParameters
from cso_ray.features.whole_image import TONES, Tile, describe_tiles, downscale, has_plain_background
from cso_ray.io.array_file import storable
from cso_ray.io.class_folders import class_folders
from cso_ray.io.encode import csv_bytes, tiff_bytes
from cso_ray.io.fields import files_of
from cso_ray.io.labels import read_labels
from cso_ray.io.pictures import Header, Origin, first_page, origins_of, pages_of
from cso_ray.io.publish import Content
from cso_ray.io.truth import read_truth
from cso_ray.model.dendrogram import draw
from cso_ray.model.fit import fit, predict
from cso_ray.model.labels import Labelled
from cso_ray.model.models import PictureModel
from cso_ray.parallel.parts import Parts, sources_in
from cso_ray.parallel.pool import Pool
from cso_ray.parallel.runtime import Runtime
from cso_ray.settings.images import ImagesSettings
from cso_ray.tasks.channel_notes import reading_notes, weight_notes
from cso_ray.tasks.job import Job
from cso_ray.tasks.kept import KeptWork
from cso_ray.tasks.matching import Names
from cso_ray.tasks.outcome import Outcome, Samples, Scene, with_pictures
from cso_ray.tasks.scale import Scales, scaling_of
from cso_ray.tasks.scoring import score_images

MAX_IMAGES = 1_000_000

_USUAL_GROUP, _LARGEST_GROUP, _SMALL_FILE = 64, 256, 8192  # files described together; bytes
_SAMPLED_FOR_BACKGROUND = 7
_MOST_KEPT_THUMBNAILS = 1000
_DECODED_SIDE = 256
_decoding_small_files = Lock()  # it is nearly all the interpreter's work, so two threads only hinder each other


@dataclass(kw_only=True, eq=False)
class ImagesOutcome(Outcome):
    settings: ImagesSettings
    pictures: list[Scene]  # one for each row
    kept_thumbnails: dict[int, np.ndarray]  # by row

    def files(self, pool: Pool) -> Iterator[tuple[str, Content]]:
        yield "images.csv", csv_bytes(self.columns)
        if self.settings.folders == "none":
            return
        pages, folders = Counter(id(scene.origin) for scene in self.pictures), class_folders(self.names)
        for (scene, picture), number in zip(with_pictures(self.pictures), self.samples.classes, strict=True):
            origin, stem = scene.origin, f"classes/{folders[number]}/{scene.stem}"
            if files_of(origin) and pages[id(origin)] == 1:
                for file in files_of(origin):
                    is_linked = self.settings.folders == "link" and file.is_on_disk
                    name = f"classes/{folders[number]}/{file.stem}{Path(file.location).suffix}"
                    yield name, Path(file.location) if is_linked else file.read()
            else:  # a page or an array is no file of its own
                page = first_page(picture)
                yield f"{stem}.tif", tiff_bytes(page.opaque(), page.pixels.shape[2] == 3 and not page.channels)

    def pictures_of_rows(self) -> tuple[list[Scene], np.ndarray]:
        return self.pictures, np.arange(len(self.pictures))

    def thumbnails(self, rows: np.ndarray) -> list[np.ndarray]:
        missing = sorted(set(rows.tolist()) - self.kept_thumbnails.keys())
        pictures = (first_page(page, _DECODED_SIDE) for _, page in with_pictures(self.pictures[row] for row in missing))
        made = {row: thumbnail(picture.display()) for row, picture in zip(missing, pictures, strict=True)}
        return [made[row] if row in made else self.kept_thumbnails[row] for row in rows.tolist()]


storable(Header)
storable(Failure)


@storable
class _File(NamedTuple):
    """What comes back of one file, beside its description."""

    pages: list[tuple[Header, str]]  # with their stems
    thumbnails: list[np.ndarray]


def run(job: Job, runtime: Runtime) -> ImagesOutcome:
    settings: ImagesSettings = job.settings
    model, origins = cast(PictureModel | None, job.model), origins_of(job.inputs)
    _check_count(len(origins))
    truth = read_truth(job.side_inputs["truth"][0], ("image", "class")) if settings.truth else None

    plain = model.plain_background if model else _mostly_plain(origins, settings.channels, runtime)
    # The frame of a scene has no shape or size of its own.
    described = settings.changed(by="colour,texture") if settings.by == "auto" and not plain else settings
    parameters = model.parameters_for(settings.channels) if model else FeatureParameters.of(described)
    describe = partial(_describe_all, origins, plain, kept := KeptWork.after(job.earlier), runtime)
    scenes, headers, thumbnails, description, failures = describe(parameters)
    names, scales = [scene.name for scene in scenes], _scales(job, [origin.name for origin in origins], scenes, headers)
    description, used = scales.compared(description, settings, model)
    labelled, notes = _labelled(job, names)
    if model:
        sorting = predict(model, description, used, runtime, job.strangers)
    else:
        deep = replace(parameters, by="deep")
        sorting = fit("images", description, used, runtime, labelled, lambda: describe(deep)[3])
    sorting = sorting.with_ignored()

    columns = {"image": np.array(names, object), "class": sorting.classes, "confidence": sorting.confidence}
    copies = originals(description["signature"], description["aspect"])
    if count := np.count_nonzero(copies >= 0):
        notes.append(f"Duplicates or near duplicates of earlier pictures: {count:,}; see duplicate_of in images.csv.")
    traits = dict(zip(TONES, description["tones"].T, strict=True))
    outcome = ImagesOutcome(
        settings=settings,
        solution=sorting.solution,
        model=model or replace(scales.stored_in(sorting.model), plain_background=plain),
        counts=sorting.counts,
        samples=Samples(sorting.classes, sorting.confidence, sorting.features, traits),
        columns=columns | sorting.named_columns() | {"duplicate_of": np.array([*names, ""], object)[copies]},
        pictures=scenes,
        kept_thumbnails=thumbnails,
        choice=sorting.choice,
        notes=sorting.notes + notes + weight_notes(sorting.model) + reading_notes(headers, not settings.channels),
        failures=failures,
        facts=sorting.facts,
        kept=kept,
    )
    if "size" in description or (scales.are_mixed and "size" in parameters.names):
        outcome.notes += scales.notes(settings, model)
    if settings.by == "grid":
        outcome.facts["label_string"] = " ".join(map(str, sorting.classes))
    if truth:
        outcome.accuracy, known = score_images(truth, names, sorting.classes)
        if known < len(names):
            outcome.notes.append(f"The accuracy covers the {known:,} of {len(names):,} pictures that the truth names.")
    return outcome


def _labelled(job: Job, names: list[str]) -> tuple[Labelled, list[str]]:
    """The labels by row, and a note on those that name no picture."""
    labels = read_labels(job.side_inputs["labels"][0], "images") if job.settings.labels else []
    find = Names(names if labels else []).find
    placed = [(find(label.image), label.name, label.line) for label in labels]
    lost = [str(line) for row, _, line in placed if row is None]
    notes = [f"No picture of this run is named by the labels on these lines: {some_of(lost)}."] * bool(lost)
    return Labelled.of([(row, name, line) for row, name, line in placed if row is not None]), notes


def _scales(job: Job, files: list[str], scenes: list[Scene], headers: list[Header]) -> Scales:
    scaling, given = scaling_of(job, files)
    by_file = dict(zip(files, given, strict=True))
    pairs = zip(scenes, headers, strict=True)
    scales = [scaling.scale_of(header, by_file[scene.origin.name], scene.page) for scene, header in pairs]
    return Scales(scaling, headers, scales, [1] * len(scenes))


def _check_count(count: int) -> None:
    if count > MAX_IMAGES:
        raise InputError(f"There are more than {MAX_IMAGES:,} pictures, which is the limit.")


def _mostly_plain(origins: list[Origin], channels: str | None, runtime: Runtime) -> bool:
    some = Parts([origins[at] for at in draw(len(origins), _SAMPLED_FOR_BACKGROUND)], runtime, always_on_pool=True)
    votes = [vote for vote in some.map("Reading pictures", partial(_is_plain, channels)) if vote is not None]
    return sum(votes) > len(votes) / 2


def _is_plain(channels: str | None, _: int, origin: Origin) -> bool | None:
    try:
        return has_plain_background(downscale(first_page(origin, _DECODED_SIDE).only(channels).opaque())[0])
    except InputError:
        return None


def _describe_all(
    origins: list[Origin], plain: bool, kept: KeptWork, runtime: Runtime, parameters: FeatureParameters
) -> tuple[list[Scene], list[Header], dict[int, np.ndarray], Description, list[Failure]]:
    # Groups do not depend on the number of workers, so that no rounding does.
    size = min(1 + len(origins) // 16, _LARGEST_GROUP if _are_small(origins) else _USUAL_GROUP)
    groups = [tuple(origins[first : first + size]) for first in range(0, len(origins), size)]
    stage = "Describing pictures" if parameters.by == "deep" else "Reading pictures"
    work = partial(kept.map, stage, _describe_group, (fetch_network(parameters), plain))
    answers = work(groups, runtime, hints=[at < _MOST_KEPT_THUMBNAILS // size for at in range(len(groups))])
    scenes: list[Scene] = []
    thumbnails: dict[int, np.ndarray] = {}
    headers, descriptions, failures = [], [], []
    for group, answer in zip(groups, answers, strict=True):
        if isinstance(answer, InputError):  # one file cannot be opened, so each is done alone
            pairs = zip(group, work([(origin,) for origin in group], runtime), strict=True)
            parts: list[Any] = [
                ([Failure(x.name, str(one))], []) if isinstance(one, InputError) else one for x, one in pairs
            ]
            answer = [files[0] for files, _ in parts], [each for _, described in parts for each in described]
        descriptions += answer[1]
        for origin, file in zip(group, answer[0], strict=True):
            if isinstance(file, Failure):
                failures.append(file)
                continue
            thumbnails.update(zip(range(len(scenes), _MOST_KEPT_THUMBNAILS), file.thumbnails, strict=False))
            origin = kept.with_checksum(origin)
            scenes += [Scene(header.name, stem, origin, page) for page, (header, stem) in enumerate(file.pages)]
            headers += [header for header, _ in file.pages]
        _check_count(len(scenes))
    if not scenes:
        raise InputError(failures[0].reason)
    return scenes, headers, thumbnails, joined(descriptions), failures


def _are_small(origins: Sequence[Origin]) -> bool:
    sources = sources_in(tuple(origins[:: len(origins) // _USUAL_GROUP + 1]))
    return all(source.version and source.version.size < _SMALL_FILE for source in sources)


def _describe_group(
    parameters: FeatureParameters, plain: bool, origins: tuple[Origin, ...], is_shown: bool = False
) -> tuple[list[_File | Failure], list[Description]]:
    """Describe the pictures of a few inputs. One is at full size at a time."""
    files: list[_File | Failure] = []
    tiles: list[Tile] = []
    with _decoding_small_files if _are_small(origins) else nullcontext():
        for origin in origins:
            try:
                pictures = pages_of(origin, None if "size" in parameters.by else _DECODED_SIDE)
                own = [Tile.of(picture, parameters) for picture in pictures]
                small = [thumbnail(tile.rgb) for tile in own] if is_shown else []
                files.append(_File([(tile.header, tile.stem) for tile in own], small))
                tiles += own
            except InputError as error:
                files.append(Failure(origin.name, str(error)))
    firsts = range(0, len(tiles), _LARGEST_GROUP)
    return files, [describe_tiles(tiles[first : first + _LARGEST_GROUP], plain, parameters) for first in firsts]
