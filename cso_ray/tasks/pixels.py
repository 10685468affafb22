"""`pixels`: one palette for the colours or channel values of one or more pictures."""

from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, cast

import numpy as np

from cso_ray.errors import Failure, InputError
from cso_ray.features.colour_space import CAMERA_TYPES, ColourSpace
from cso_ray.features.depth import Depth, Whites
from cso_ray.io.pictures import Header, Origin, checksum_of, origins_of, pages_of, with_checksum
from cso_ray.model.choose_k import choose_palette_size
from cso_ray.model.classify import classify
from cso_ray.model.models import PixelsModel, inherited_settings
from cso_ray.parallel.parts import Parts
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.shards import Shards
from cso_ray.search.statistics import evaluate
from cso_ray.settings.pixels import PixelsSettings
from cso_ray.tasks.channel_notes import reading_notes
from cso_ray.tasks.drawn_samples import drawn_samples
from cso_ray.tasks.job import Job
from cso_ray.tasks.outcome import Scene
from cso_ray.tasks.pixel_outputs import PixelsOutcome
from cso_ray.tasks.pixel_samples import Colours, blocks_of

_COLUMNS = ("class", "pixels", "share", "hex")  # of palette.csv, beside the channels


class _PageFacts(NamedTuple):
    header: Header
    stem: str
    channels: int
    declared: tuple[str, ...]  # their names
    black: float
    white: float
    depth: Depth


def run(job: Job, runtime: Runtime) -> PixelsOutcome:
    settings: PixelsSettings = job.settings
    model, origins = cast(PixelsModel | None, job.model), origins_of(job.inputs, "picture_", settings.channels)
    failures: list[Failure] = []
    cache: dict[str, Any] = {}

    runtime.progress("Reading", None)
    # A lone picture stays in memory. Several are read again for each pass.
    if len(origins) == 1 and len(pictures := list(islice(pages_of(origins[0]), 2))) == 1:
        cache["picture"] = pictures[0]
    parts = Parts([*cache.values()] or origins, runtime)
    files = list(parts.sift("Reading", _inspect, failures))
    known = dict(zip(map(id, parts.items), files, strict=True))
    pages = [page for _, file in files for page in file]
    space, notes = _with_depths(model.space if model else _common_space(pages, settings), pages, model)
    if cache:
        parts.items = [cache.setdefault("colours", Colours.of(cache["picture"], space))]
    shards = Shards.survey(parts, partial(blocks_of, space), failures)
    if not shards.moments.rows:
        raise InputError("Every pixel is transparent.")

    coreset, choice = shards.rows_to_search(0 if settings.k == "auto" else settings.k, settings.seed), None
    if model:
        solution, totals = evaluate(shards, model.centres.astype(float), settings.squared)
    else:
        choose_k = partial(choose_palette_size, 100 if space.lab else space.full)
        solution, totals, choice, found = classify(shards, coreset, settings, choose_k, snap=space.snapped)
        notes += found
        model = PixelsModel(task="pixels", settings=inherited_settings(settings), centres=solution.centres, space=space)

    counts, palette = totals.mass.round().astype(np.int64), space.palette(solution.centres)
    shown = space.shown(palette)
    columns = {"class": np.arange(1, len(counts) + 1), "pixels": counts, "share": (counts / counts.sum()).round(6)}
    columns |= {
        f"{name}_value" if name in _COLUMNS else name: own
        for name, own in zip(space.channel_names, palette.T, strict=True)
    }
    columns["hex"] = np.array(["#" + colour.tobytes().hex() for colour in shown])
    read = [(origins[0], (checksum_of(origins[0]), pages))] if cache else [(at, known[id(at)]) for at in parts.items]
    is_plain = not space.lab and not space.position
    return PixelsOutcome(
        settings=settings,
        solution=solution,
        model=model,
        counts=counts,
        samples=drawn_samples(coreset, solution.centres, totals.mass, shards.moments, space.names),
        class_moments=totals.means_and_deviations(solution.centres, counts),
        columns=columns,
        scenes=[scene for origin, file in read for scene in _scenes(origin, *file)],
        palette=shown,
        space=space,
        choice=choice,
        notes=notes + reading_notes([page.header for page in pages], is_compared=False),
        failures=failures,
        facts={"mean_squared_error": solution.inertia / counts.sum() / space.channels} if is_plain else {},
        cache=cache,
    )


def _inspect(_: int, origin: Origin) -> tuple[str, list[_PageFacts]]:
    pages = [
        _PageFacts(p.header(), p.stem, p.pixels.shape[2], p.channels, *p.value_range(), Depth(*p.depth()))
        for p in pages_of(origin)
    ]
    return checksum_of(origin), pages


def _scenes(origin: Origin, checksum: str, pages: list[_PageFacts]) -> list[Scene]:
    origin = with_checksum(origin, checksum)
    return [Scene(page.header.name, page.stem, origin, number) for number, page in enumerate(pages)]


def _common_space(pages: list[_PageFacts], settings: PixelsSettings) -> ColourSpace:
    """The commonest kind of picture decides; grey and RGB are one kind, and so are 8 and 16 bits."""

    def kind(page: _PageFacts) -> tuple[int, str]:
        family = {"uint16": "uint8", "float64": "float32"}.get(page.depth.dtype, page.depth.dtype)
        return 3 if page.channels == 1 else page.channels, family

    commonest = Counter(map(kind, pages)).most_common(1)[0][0]
    pages = [page for page in pages if kind(page) == commonest]
    channels, dtype = max(page.channels for page in pages), np.result_type(*{page.depth.dtype for page in pages}).name
    if settings.space == "lab" and channels not in (1, 3):
        raise InputError(f"Lab needs grey or RGB pictures, but {pages[0].header.name} has {channels} channels.")
    whites, full_scale, factors = Whites(), 0.0, [1.0] * len(pages)
    if dtype in CAMERA_TYPES:
        whites = whites.including(page.depth for page in pages)
        scales = [whites.of(page.depth.dtype, page.depth.declared) for page in pages]
        # Pictures of one depth keep their values. Several depths meet at 16 bits.
        full_scale = scales[0] if len(set(scales)) == 1 else 65535
        factors = [full_scale / scale for scale in scales]
    black = min(page.black * factor for page, factor in zip(pages, factors, strict=True))
    white = max(page.white * factor for page, factor in zip(pages, factors, strict=True))
    declared = Counter(page.declared for page in pages if page.channels == channels).most_common(1)[0][0]
    is_lab = settings.space == "lab"
    return ColourSpace(channels, dtype, black, white, is_lab, settings.position, full_scale, whites, declared)


def _with_depths(space: ColourSpace, pages: list[_PageFacts], model: Any) -> tuple[ColourSpace, list[str]]:
    """The space with a white for each bit depth among these pages, and notes on those that were assumed."""
    if not space.whites or space.dtype not in CAMERA_TYPES:
        return space, []
    depths = [page.depth for page in pages if page.depth.dtype in CAMERA_TYPES]
    whites = space.whites.including(depths)
    return replace(space, whites=whites), whites.notes(depths, space.whites if model else None)
