"""`images`: whole pictures, sorted into classes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from cso_ray.errors import Failure, InputError
from cso_ray.features.crops import thumbnail
from cso_ray.features.extract import joined
from cso_ray.features.parameters import Description, FeatureParameters
from cso_ray.features.whole_image import TONES, Tile, describe_tiles, downscale, has_plain_background
from cso_ray.io.encode import csv_bytes, tiff_bytes
from cso_ray.io.pictures import Origin, checksum_of, first_page, origins_of, pages_of, with_checksum
from cso_ray.io.publish import Content
from cso_ray.io.sources import Source
from cso_ray.io.truth import read_truth
from cso_ray.model.dendrogram import draw
from cso_ray.model.fit import fit, predict
from cso_ray.model.models import PictureModel
from cso_ray.parallel.parts import Parts
from cso_ray.parallel.pool import Pool
from cso_ray.parallel.runtime import Runtime
from cso_ray.settings.images import ImagesSettings
from cso_ray.tasks.job import Job
from cso_ray.tasks.outcome import Outcome, Samples, Scene, with_pictures
from cso_ray.tasks.scoring import score_images

MAX_IMAGES = 1_000_000

_LARGEST_GROUP = 64
_SAMPLED_FOR_BACKGROUND = 7
_MOST_KEPT_THUMBNAILS = 4000
_DECODED_SIDE = 256


@dataclass(kw_only=True, eq=False)
class ImagesOutcome(Outcome):
    settings: ImagesSettings
    pictures: list[Scene]  # one for each row
    kept_thumbnails: dict[int, np.ndarray]  # by row

    def files(self, pool: Pool) -> Iterator[tuple[str, Content]]:
        yield "images.csv", csv_bytes(self.columns)
        if self.settings.folders == "none":
            return
        pages = Counter(id(scene.origin) for scene in self.pictures)
        for (scene, picture), number in zip(with_pictures(self.pictures), self.samples.classes, strict=True):
            origin, stem = scene.origin, f"classes/{number}/{scene.stem}"
            if isinstance(origin, Source) and pages[id(origin)] == 1:
                is_linked = self.settings.folders == "link" and origin.is_on_disk
                yield stem + Path(origin.location).suffix, Path(origin.location) if is_linked else origin.read()
            else:  # a page or an array is no file of its own
                yield f"{stem}.tif", tiff_bytes(first_page(picture).opaque())

    def thumbnails(self, rows: np.ndarray) -> list[np.ndarray]:
        missing = sorted(set(rows.tolist()) - self.kept_thumbnails.keys())
        pictures = (first_page(page, _DECODED_SIDE) for _, page in with_pictures(self.pictures[row] for row in missing))
        made = {row: thumbnail(picture.display()) for row, picture in zip(missing, pictures, strict=True)}
        return [made[row] if row in made else self.kept_thumbnails[row] for row in rows.tolist()]


class _Described(NamedTuple):
    """What comes back of one file."""

    names: list[tuple[str, str]]  # each page's name and stem
    checksum: str
    thumbnails: list[np.ndarray]


def run(job: Job, runtime: Runtime) -> ImagesOutcome:
    settings: ImagesSettings = job.settings
    model, origins = cast(PictureModel | None, job.model), origins_of(job.inputs)
    _check_count(len(origins))
    truth = read_truth(job.side_inputs["truth"][0], ("image", "class")) if settings.truth else None

    plain = model.plain_background if model else _mostly_plain(origins, runtime)
    photographs = settings.by == "auto" and not plain
    used = settings.changed(by="colour,texture") if photographs else settings
    parameters = model.parameters if model else FeatureParameters.of(used)
    scenes, thumbnails, description, failures = _describe_all(origins, parameters, plain, runtime)
    sorting = predict(model, description, used, runtime) if model else fit("images", description, used, runtime)

    names = [scene.name for scene in scenes]
    traits = dict(zip(TONES, description["tones"].T, strict=True))
    outcome = ImagesOutcome(
        settings=settings,
        solution=sorting.solution,
        model=replace(sorting.model, plain_background=plain),
        counts=sorting.counts,
        samples=Samples(sorting.classes, sorting.confidence, sorting.features, traits),
        columns={"image": np.array(names, object), "class": sorting.classes, "confidence": sorting.confidence},
        pictures=scenes,
        kept_thumbnails=thumbnails,
        choice=sorting.choice,
        notes=sorting.notes,
        failures=failures,
        facts=sorting.facts,
    )
    if photographs:
        note = "Sorted by colour and texture, as these are photographs; --by deep sorts by what they show."
        outcome.notes.insert(0, note)
    if settings.by == "grid":
        outcome.facts["label_string"] = " ".join(map(str, sorting.classes))
    if truth:
        outcome.accuracy, known = score_images(truth, names, sorting.classes)
        if known < len(names):
            outcome.notes.append(f"The accuracy covers the {known:,} of {len(names):,} pictures that the truth names.")
    return outcome


def _check_count(count: int) -> None:
    if count > MAX_IMAGES:
        raise InputError(f"There are more than {MAX_IMAGES:,} pictures, which is the limit.")


def _mostly_plain(origins: list[Origin], runtime: Runtime) -> bool:
    some = Parts([origins[at] for at in draw(len(origins), _SAMPLED_FOR_BACKGROUND)], runtime, always_on_pool=True)
    votes = [vote for vote in some.map("Reading pictures", _is_plain) if vote is not None]
    return sum(votes) > len(votes) / 2


def _is_plain(_: int, origin: Origin) -> bool | None:
    try:
        return has_plain_background(downscale(first_page(origin, _DECODED_SIDE).opaque())[0])
    except InputError:
        return None


def _describe_all(
    origins: list[Origin], parameters: FeatureParameters, plain: bool, runtime: Runtime
) -> tuple[list[Scene], dict[int, np.ndarray], Description, list[Failure]]:
    # Groups do not depend on the number of workers, so that no rounding does.
    size = min(1 + len(origins) // 16, _LARGEST_GROUP)
    groups = [tuple(origins[first : first + size]) for first in range(0, len(origins), size)]
    describe = partial(_describe_group, parameters, plain, _MOST_KEPT_THUMBNAILS // size)
    answers = Parts(groups, runtime, always_on_pool=True).map("Reading pictures", describe)
    scenes: list[Scene] = []
    thumbnails: dict[int, np.ndarray] = {}
    descriptions, failures = [], []
    for group, (files, described) in zip(groups, answers, strict=True):
        descriptions += described
        for origin, file in zip(group, files, strict=True):
            if isinstance(file, Failure):
                failures.append(file)
                continue
            thumbnails.update(zip(range(len(scenes), _MOST_KEPT_THUMBNAILS), file.thumbnails, strict=False))
            origin = with_checksum(origin, file.checksum)
            scenes += [Scene(name, stem, origin, page) for page, (name, stem) in enumerate(file.names)]
        _check_count(len(scenes))
    if not scenes:
        raise InputError(failures[0].reason)
    return scenes, thumbnails, joined(descriptions), failures


def _describe_group(
    parameters: FeatureParameters, plain: bool, groups_shown: int, index: int, origins: tuple[Origin, ...]
) -> tuple[list[_Described | Failure], list[Description]]:
    """Describe the pictures of a few inputs. One is at full size at a time."""
    files: list[_Described | Failure] = []
    tiles: list[Tile] = []
    for origin in origins:
        try:
            pictures = pages_of(origin, None if "size" in parameters.by else _DECODED_SIDE)
            own = [Tile.of(picture, parameters) for picture in pictures]
            small = [thumbnail(tile.rgb) for tile in own] if index < groups_shown else []
            files.append(_Described([(tile.name, tile.stem) for tile in own], checksum_of(origin), small))
            tiles += own
        except InputError as error:
            files.append(Failure(origin.name, str(error)))
    firsts = range(0, len(tiles), _LARGEST_GROUP)
    return files, [describe_tiles(tiles[first : first + _LARGEST_GROUP], plain, parameters) for first in firsts]
