"""`pixels`: one palette for the colours or channel values of one or more pictures."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cso_ray.analysis.choose_k import choose_palette_size
from cso_ray.errors import InputError
from cso_ray.files.encode import csv_bytes
from cso_ray.files.model import Model
from cso_ray.files.pictures import Picture, picture_from_array, read_pictures, to_rgb
from cso_ray.files.publish import Content
from cso_ray.files.sources import Source
from cso_ray.files.storage import blaming
from cso_ray.files.suffixes import PICTURE_SUFFIXES
from cso_ray.search.runtime import Runtime
from cso_ray.search.solution import Solution
from cso_ray.settings.pixels import PixelsSettings
from cso_ray.vision.depth import Depth, Whites
from cso_ray.workflows.classify import classify, fewer_classes, range_searched
from cso_ray.workflows.colours import CAMERA_TYPES, Colours, Part, Space, blocks_of, pictures_of
from cso_ray.workflows.exhibit import exhibit
from cso_ray.workflows.outcome import Failure, Outcome, Scene
from cso_ray.workflows.painter import Painter, display
from cso_ray.workflows.parts import Parts
from cso_ray.workflows.shards import Block, Shards
from cso_ray.workflows.tally import Tally, evaluate, refine

if TYPE_CHECKING:
    from pandas import DataFrame

SUFFIXES = PICTURE_SUFFIXES


def cluster(inputs: list[Any], settings: PixelsSettings, runtime: Runtime) -> Outcome:
    job = _Job(inputs, settings, runtime)
    summary = job.shards.summary(0 if settings.k == "auto" else settings.k, settings.seed)
    choice = None
    if settings.k == "auto":
        runtime.progress("Choosing k", None)
        choice = choose_palette_size(*summary, 100 if job.space.lab else job.space.full, settings.seed)
    k = choice.k if choice else int(settings.k)
    found = classify(
        summary.samples, settings.changed(k=min(k, len(summary.samples))), runtime, weights=summary.weights
    )
    solution, tally = refine(job.shards, found.solution, k, settings, snap=job.space.snapped)
    notes = range_searched(choice) + fewer_classes(len(solution.centres), k)
    return replace(job.outcome(solution, tally, summary), choice=choice, notes=job.notes + notes)


def apply(model: Model, inputs: list[Any], settings: PixelsSettings, runtime: Runtime) -> Outcome:
    with blaming("The model is damaged"):
        stored = model.facts["space"]
        space = Space(**stored | {"whites": Whites(**stored["whites"]) if "whites" in stored else None})
        centres = model.array("centres", None, len(space.names)).astype(float)
    job = _Job(inputs, settings, runtime, space)
    solution, tally = evaluate(job.shards, centres, settings.squared)
    return replace(job.outcome(solution, tally, job.shards.summary(0, settings.seed)), model=model, notes=job.notes)


class _Page(NamedTuple):
    name: str
    stem: str
    channels: int
    dtype: str
    black: float
    white: float
    depth: Depth


def _inspect(_: int, part: Part) -> list[_Page]:
    return [
        _Page(p.name, p.stem, p.pixels.shape[2], p.pixels.dtype.name, *p.value_range(), Depth(*p.depth()))
        for p in pictures_of(part)
    ]


def _common_space(pages: list[_Page], settings: PixelsSettings) -> Space:
    """The commonest kind of picture decides; grey and RGB are one kind, and so are 8 and 16 bits."""

    def kind(page: _Page) -> tuple[int, str]:
        family = {"uint16": "uint8", "float64": "float32"}.get(page.dtype, page.dtype)
        return 3 if page.channels == 1 else page.channels, family

    commonest = Counter(map(kind, pages)).most_common(1)[0][0]
    pages = [page for page in pages if kind(page) == commonest]
    channels, dtype = max(page.channels for page in pages), np.result_type(*{page.dtype for page in pages}).name
    if settings.space == "lab" and channels not in (1, 3):
        raise InputError(f"Lab needs grey or RGB pictures, but {pages[0].name} has {channels} channels.")
    whites, full_scale, factors = Whites(), 0.0, [1.0] * len(pages)
    if dtype in CAMERA_TYPES:
        whites = whites.including(page.depth for page in pages)
        scales = [whites.of(page.dtype, page.depth.declared) for page in pages]
        # Pictures of one depth keep their values. Several depths meet at 16 bits.
        full_scale = scales[0] if len(set(scales)) == 1 else 65535
        factors = [full_scale / scale for scale in scales]
    black = min(page.black * factor for page, factor in zip(pages, factors, strict=True))
    white = max(page.white * factor for page, factor in zip(pages, factors, strict=True))
    return Space(channels, dtype, black, white, settings.space == "lab", settings.position, full_scale, whites)


class _Job:
    """Pictures that have been read and found sound. A lone picture stays in memory; several are read again."""

    def __init__(
        self, inputs: list[Any], settings: PixelsSettings, runtime: Runtime, space: Space | None = None
    ) -> None:
        self.settings, self.runtime = settings, runtime
        self.failures: list[Failure] = []
        parts = Parts(_parts(inputs), runtime)
        pages = list(parts.sift("Reading", _inspect, self.failures))
        self.space = space or _common_space([page for part in pages for page in part], settings)
        self.notes: list[str] = []
        if self.space.whites and self.space.dtype in CAMERA_TYPES:
            depths = [page.depth for part in pages for page in part if page.dtype in CAMERA_TYPES]
            whites = self.space.whites.including(depths)
            self.notes = whites.notes(depths, space.whites if space else None)
            self.space = replace(self.space, whites=whites)
        if len(pages) == 1 and isinstance(parts.items[0], Picture):
            parts.items = [Colours.of(parts.items[0], self.space)]
        self.pages = dict(zip(map(id, parts.items), pages, strict=True))
        self.shards = Shards.survey(parts, partial(blocks_of, self.space), self.failures)
        if not self.shards.moments.rows:
            raise InputError("Every pixel is transparent.")

    def outcome(self, solution: Solution, tally: Tally, summary: Block) -> Outcome:
        centres, space, counts = solution.centres, self.space, tally.mass.round().astype(np.int64)
        palette = space.palette(centres)
        shown = to_rgb(palette, space.black, space.white)
        painter = Painter(space, centres, palette, shown, self.shards.parts.items, self.runtime)
        columns = {"class": np.arange(1, len(counts) + 1), "pixels": counts, "share": (counts / counts.sum()).round(6)}
        columns |= dict(zip(space.channel_names, palette.T, strict=True))
        columns["hex"] = np.array(["#" + colour.tobytes().hex() for colour in shown])

        def files() -> Iterator[tuple[str, Content]]:
            yield "palette.csv", csv_bytes(columns)
            yield from painter.files()

        def table() -> "DataFrame":
            import pandas as pd

            return pd.DataFrame(columns)

        scenes = [
            Scene(page.name, page.stem, range(0), partial(display, part, at), partial(painter.classes, part, at))
            for part in self.shards.parts.items
            for at, page in enumerate(self.pages[id(part)])
        ]
        stored = self.settings.model_dump(mode="json")
        is_plain = not space.lab and not space.position
        return Outcome(
            task="pixels",
            settings=self.settings,
            inputs=[],
            solution=solution,
            model=Model("pixels", stored, {"centres": centres, "palette": palette}, {"space": asdict(space)}),
            counts=counts,
            exhibit=exhibit(summary, centres, tally.mass, self.shards.moments, space.names),
            table=table,
            files=files,
            scenes=scenes,
            palette=shown,
            failures=self.failures,
            facts={"mean_squared_error": solution.inertia / counts.sum() / space.channels} if is_plain else {},
        )


def _parts(inputs: list[Any]) -> list[Any]:
    if not isinstance(inputs[0], Source):
        names = ["picture"] if len(inputs) == 1 else [f"picture_{n}" for n in range(1, len(inputs) + 1)]
        return [picture_from_array(array, name) for array, name in zip(inputs, names, strict=True)]
    if len(inputs) == 1 and len(pages := list(islice(read_pictures(inputs[0]), 2))) == 1:
        return pages
    return inputs
