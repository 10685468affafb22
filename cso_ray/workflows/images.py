"""`images`: whole pictures, sorted into classes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cso_ray.analysis.tree import draw
from cso_ray.errors import InputError
from cso_ray.files.encode import csv_bytes, tiff_bytes
from cso_ray.files.model import Model
from cso_ray.files.pictures import PICTURE_SUFFIXES, Picture, read_pictures, to_rgb
from cso_ray.files.publish import Content
from cso_ray.files.sources import Source
from cso_ray.files.storage import is_url
from cso_ray.files.truth import read_truth
from cso_ray.search.blas import one_blas_thread
from cso_ray.search.runtime import Runtime
from cso_ray.settings.images import ImagesSettings
from cso_ray.vision import deep
from cso_ray.vision.describe import Description, joined
from cso_ray.vision.subjects import TONES, describe_tiles, has_plain_ground, shrink, tones
from cso_ray.workflows.gallery import data_frame, origins_of, sendable, thumbnail
from cso_ray.workflows.levels import depth_rows
from cso_ray.workflows.outcome import Exhibit, Failure, Outcome
from cso_ray.workflows.scoring import score_images
from cso_ray.workflows.sorting import sort, sort_like

SUFFIXES = PICTURE_SUFFIXES
MAX_IMAGES = 1_000_000

Origin = Source | Picture

_LARGEST_GROUP = 64
_GLANCED_AT = 7
_MOST_KEPT_THUMBNAILS = 4000
_DECODED_SIDE = 256


class Entry(NamedTuple):
    """One picture: a file, or a page of one."""

    name: str
    stem: str
    origin: int  # its place among the inputs
    thumbnail: np.ndarray | None


class Look(NamedTuple):
    """All that is kept of a picture once it is decoded."""

    entry: Entry
    tile: np.ndarray
    factor: float  # by which the tile is smaller than the stored picture
    depth: np.ndarray
    rgb: np.ndarray  # the tile as it is shown
    square: np.ndarray | None  # what the deep model sees


def cluster(inputs: Sequence[Any], settings: ImagesSettings, runtime: Runtime) -> Outcome:
    return _run(None, origins_of(inputs), settings, runtime)


def apply(model: Model, inputs: Sequence[Any], settings: ImagesSettings, runtime: Runtime) -> Outcome:
    return _run(model, origins_of(inputs), settings, runtime)


@one_blas_thread()
def _run(model: Model | None, origins: list[Origin], settings: ImagesSettings, runtime: Runtime) -> Outcome:
    if "deep" in settings.by:
        deep.require_deep()
    _check_count(len(origins))
    truth = read_truth(settings.truth, ("image", "class")) if settings.truth else None
    plain = bool(model.facts.get("plain")) if model else _mostly_plain(origins, runtime)
    photographs = settings.by == "auto" and not plain
    used = settings.changed(by="colour,texture") if photographs else settings
    entries, description, failures = _survey(origins, used, plain, runtime)
    if model:
        sorting = sort_like(model, description, used, runtime)
    else:
        sorting = sort("images", description, used, runtime)
        model = replace(sorting.model, facts=sorting.model.facts | {"plain": plain})
    notes, facts, accuracy = sorting.notes, sorting.facts, None
    if photographs:
        notes = ["Sorted by colour and texture, as these are photographs; --by deep sorts by what they show.", *notes]
    if settings.by == "grid":
        facts = facts | {"label_string": " ".join(map(str, sorting.classes))}
    names = [entry.name for entry in entries]
    if truth:
        accuracy, known = score_images(truth, names, sorting.classes)
        if known < len(names):
            notes = [*notes, f"The accuracy covers the {known:,} of {len(names):,} pictures that the truth names."]
    columns = {"image": np.array(names, object), "class": sorting.classes, "confidence": sorting.confidence}

    def files() -> Iterator[tuple[str, Content]]:
        yield "images.csv", csv_bytes(columns)
        if settings.folders != "none":
            yield from _class_folders(origins, entries, sorting.classes, link=settings.folders == "link")

    traits = dict(zip(TONES, description["tones"].T, strict=True))
    thumbnails = partial(_thumbnails, origins, entries)
    return Outcome(
        task="images",
        settings=settings,
        inputs=[],
        solution=sorting.solution,
        model=model,
        counts=sorting.counts,
        exhibit=Exhibit(sorting.classes, sorting.confidence, sorting.features, traits, columns, thumbnails),
        table=partial(data_frame, columns),
        files=files,
        choice=sorting.choice,
        accuracy=accuracy,
        notes=notes,
        failures=failures,
        facts=facts,
    )


def _check_count(count: int) -> None:
    if count > MAX_IMAGES:
        raise InputError(f"There are more than {MAX_IMAGES:,} pictures, which is the limit.")


def _pages(origin: Origin, at_least: int | None = _DECODED_SIDE) -> Iterator[Picture]:
    return read_pictures(origin, at_least=at_least) if isinstance(origin, Source) else iter([origin])


def _mostly_plain(origins: list[Origin], runtime: Runtime) -> bool:
    some = [sendable(origins[index], runtime) for index in draw(len(origins), _GLANCED_AT)]
    votes = [vote for vote in runtime.pool.map(_is_plain, some) if vote is not None]
    return sum(votes) > len(votes) / 2


def _is_plain(origin: Origin) -> bool | None:
    try:
        return has_plain_ground(shrink(next(_pages(origin)).opaque())[0])
    except InputError:
        return None


def _survey(
    origins: list[Origin], settings: ImagesSettings, plain: bool, runtime: Runtime
) -> tuple[list[Entry], Description, list[Failure]]:
    # Groups do not depend on the number of workers, so that no rounding does.
    size = min(1 + len(origins) // 16, _LARGEST_GROUP)
    firsts = range(0, len(origins), size)
    groups = ((first, *(sendable(origin, runtime) for origin in origins[first : first + size])) for first in firsts)
    entries, descriptions, failures = [], [], []
    for done, (found, description, failed) in enumerate(runtime.pool.map(_describe_group, groups, settings, plain), 1):
        runtime.progress("Reading pictures", done / len(firsts))
        entries += found
        descriptions += description
        failures += failed
        _check_count(len(entries))
    if not entries:
        raise InputError(failures[0].reason)
    return entries, joined(descriptions), failures


def _describe_group(
    settings: ImagesSettings, plain: bool, group: tuple[Any, ...]
) -> tuple[list[Entry], list[Description], list[Failure]]:
    """Describe the pictures of a few inputs, which follow the place of the first. One is at full size at a time."""
    first, *origins = group
    entries: list[Entry] = []
    descriptions, failures, looks = [], [], []
    for place, origin in enumerate(origins, first):
        try:
            pictures = _pages(origin, None if "size" in settings.by else _DECODED_SIDE)
            pages = [_look(picture, place, page, "deep" in settings.by) for page, picture in enumerate(pictures)]
        except InputError as error:
            failures.append(Failure(origin.name, str(error)))
            continue
        looks += pages
    for start in range(0, len(looks), _LARGEST_GROUP):
        some, tiles, factors, depths, shown, squares = zip(*looks[start : start + _LARGEST_GROUP], strict=True)
        description = describe_tiles(tiles, plain, settings) | {"tones": tones(shown), "depth": np.concatenate(depths)}
        if "size" in description:
            description["size"] += np.log(factors, dtype=np.float32)[:, None]
        if "deep" in settings.by:
            description["deep"] = deep.deep_features(squares)
        entries += some
        descriptions.append(description)
    return entries, descriptions, failures


def _look(picture: Picture, place: int, page: int, for_deep: bool) -> Look:
    tile, factor = shrink(picture.opaque())
    rgb = to_rgb(tile, *picture.value_range())
    # Reaching a later page again would mean decoding all before it.
    small = thumbnail(rgb) if page or place < _MOST_KEPT_THUMBNAILS else None
    square = deep.square(picture.display()) if for_deep else None
    return Look(
        Entry(picture.name, picture.stem, place, small),
        tile,
        factor * picture.reduction,
        depth_rows(picture, 1),
        rgb,
        square,
    )


def _thumbnails(origins: list[Origin], entries: list[Entry], rows: np.ndarray) -> list[np.ndarray]:
    return [
        thumbnail(next(_pages(origins[entry.origin])).display()) if entry.thumbnail is None else entry.thumbnail
        for entry in (entries[row] for row in rows)
    ]


def _class_folders(
    origins: list[Origin], entries: list[Entry], classes: np.ndarray, *, link: bool
) -> Iterator[tuple[str, Content]]:
    """Each file under classes/CLASS/. A page or an array, which is no file of its own, is written as a TIFF."""
    row = 0
    for place, count in zip(*np.unique([entry.origin for entry in entries], return_counts=True), strict=True):
        origin = origins[place]
        if isinstance(origin, Source) and count == 1:
            on_disk = origin.content is None and not is_url(origin.location)
            name = f"classes/{classes[row]}/{origin.stem}{Path(origin.location).suffix}"
            yield name, Path(origin.location) if link and on_disk else origin.read()
        else:
            for at, picture in enumerate(islice(_pages(origin, None), count), row):
                yield f"classes/{classes[at]}/{picture.stem}.tif", tiff_bytes(picture.opaque())
        row += count
