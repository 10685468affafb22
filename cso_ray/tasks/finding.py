"""The work on one file of `objects`, wherever it runs: segment, measure and describe, and keep little else."""

import ctypes
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from cso_ray.errors import InputError
from cso_ray.features.extract import describe
from cso_ray.features.measure import measure
from cso_ray.features.parameters import Description, FeatureParameters
from cso_ray.io.array_file import storable
from cso_ray.io.labels import Label
from cso_ray.io.masks import Mask, read_masks
from cso_ray.io.pictures import Header, Origin, Picture, pages_of
from cso_ray.io.sources import Source
from cso_ray.segmentation.outlines import Outlines
from cso_ray.segmentation.regions import Regions
from cso_ray.segmentation.registry import outliner_for, segmenter_for
from cso_ray.segmentation.segmenter import Quality, Segmentation, Segmenter
from cso_ray.settings.segmentation import MAX_OBJECTS, SegmentationSettings
from cso_ray.tasks.scale import GivenScales, Scaling

storable(Header)
storable(Quality)

_LEAST_SHARE_LEFT = 0.5  # an object that loses more to an added one is replaced by it
_CROWDED = 50_000  # objects in a picture, from which finding them leaves hundreds of megabytes freed


class Method(NamedTuple):
    """All that decides the objects of a run's pictures and their descriptions."""

    settings: SegmentationSettings
    parameters: FeatureParameters | None  # None for a preview
    prototypes: dict[str, np.ndarray] | None = None  # sam: what was chosen
    scaling: Scaling | None = None  # only for area limits, since all else is done in pixels
    is_taught: bool = False  # sam: whether the prototypes are to be chosen with examples

    @classmethod
    def of(cls, settings: SegmentationSettings, parameters: FeatureParameters | None, scaling: Scaling) -> "Method":
        finding = settings.model_dump(include=SegmentationSettings.model_fields.keys() - {"pixel_size", "unit"})
        has_limits = settings.min_area or settings.max_area
        return cls(SegmentationSettings.checked(**finding), parameters, scaling=scaling if has_limits else None)

    def view(self, picture: Picture) -> np.ndarray:
        """The pixels in which objects are found."""
        return picture.only(self.settings.segment_channel).opaque()


class Guide(NamedTuple):
    """What labels tell the segmenter of one page."""

    region: str | None = None
    examples: tuple[Label, ...] = ()


class ObjectsInput(NamedTuple):
    origin: Origin
    mask: Source | Mask | None = None
    guides: tuple[Guide, ...] = ()  # by page, as far as the last that has one
    scales: GivenScales = {}  # only for area limits

    @property
    def name(self) -> str:
        return self.origin.name

    def guided(self, page: int, picture: Picture, method: Method) -> tuple[SegmentationSettings, tuple[Label, ...]]:
        """The settings and the examples for the segmenter of one page. Its area limits are in pixels."""
        settings = method.settings
        if scaling := method.scaling:
            scale = scaling.scale_of(picture.header(), self.scales, page)
            settings = scaling.limits_in_pixels(settings, picture.name, scale)
        region, examples = self.guides[page] if page < len(self.guides) else Guide()
        return settings.changed(region=region) if region else settings, examples


class Hints(NamedTuple):
    """What saves time without changing an answer."""

    cache: dict[str, Any] | None = None  # the driver's, for the only file of a run on threads
    threads: int = 1
    proposals: dict[int, Any] | None = None  # sam: by page, if they were made already

    def pages(self, origin: Origin) -> Iterator[Picture]:
        if self.cache and "picture" in self.cache:
            yield self.cache["picture"]
            return
        for number, picture in enumerate(pages_of(origin)):  # noqa: B007
            yield picture
        if self.cache is not None and not number:
            self.cache["picture"] = picture


@storable
class Finding(NamedTuple):
    """The objects of one picture, by rising id."""

    name: str
    stem: str
    header: Header
    outlines: Outlines
    columns: dict[str, np.ndarray]
    description: Description
    dropped: dict[str, np.ndarray]  # by reason, the boxes of the candidates that were left out
    notes: list[str]
    doubt: str
    quality: Quality | None

    @property
    def ids(self) -> np.ndarray:
        return self.columns["object"]

    @property
    def boxes(self) -> np.ndarray:
        return np.column_stack([self.columns[side] for side in ("top", "left", "bottom", "right")])


@storable
class Addition(NamedTuple):
    changed: Finding  # the new objects, and what they have left of their neighbours
    touched: np.ndarray  # the ids of those neighbours
    ids: list[int]  # for each label, its object, or 0


def find_objects(method: Method, item: ObjectsInput, hints: Hints) -> list[Finding]:
    masks = read_masks(item.mask) if isinstance(item.mask, Source) else [item.mask] * bool(item.mask)
    findings: list[Finding] = []
    for page, (picture, mask) in enumerate(zip_longest(hints.pages(item.origin), masks)):
        if item.mask and (picture is None or mask is None):
            hint = " --z each keeps the slices of a stack apart." * any(one.header.slices > 1 for one in findings)
            raise InputError(f"The mask {item.mask.name} and {item.name} differ in their number of pages.{hint}")
        assert picture
        settings, examples = item.guided(page, picture, method)
        if mask:
            from cso_ray.segmentation.mask import MaskSegmenter

            segmenter: Segmenter = MaskSegmenter(settings, mask, picture.name, picture.orientation)
        elif method.prototypes:
            proposals, _ = (hints.proposals or {}).get(page, (None, ()))
            segmenter = segmenter_for(settings, method.prototypes, examples, proposals, hints.threads)
        else:
            segmenter = segmenter_for(settings)
        findings.append(_described(picture, segmenter(method.view(picture)), method, hints.threads))
    return findings


def propose_outlines(method: Method, item: ObjectsInput, hints: Hints) -> dict[int, Any]:
    """SAM's proposals, with their examples, for the first page and for those that have examples."""
    from cso_ray.segmentation.sam.segmenter import propose_in

    pages = {0, *(page for page, guide in enumerate(item.guides) if guide.examples)}
    return {
        page: propose_in(method.view(picture), *item.guided(page, picture, method), method.is_taught, hints.threads)
        for page, picture in _some_pages(item.origin, pages, hints)
    }


def add_objects(method: Method, item: tuple[Origin, int, Outlines, tuple[Label, ...]], hints: Hints) -> Addition:
    """Outline an object at each label. One with a box may take pixels from its neighbours."""
    origin, page, outlines, missed = item
    ((_, picture),) = _some_pages(origin, [page], hints)
    before, pixels, outline = Regions(outlines.to_image()), method.view(picture), outliner_for(method.settings)
    labels = before.labels.astype(np.promote_types(before.labels.dtype, np.int32))
    first, ids = int(before.ids.max(initial=0)) + 1, []
    for label in missed:
        if not label.box and labels[label.row, label.col] >= first:
            ids.append(int(labels[label.row, label.col]))
        elif found := outline(pixels, label.row, label.col, label.box):
            window = labels[found[0]]
            ids.append(max([first - 1, *ids]) + 1)
            window[found[1] & ((window < first) if label.box else (window == 0))] = ids[-1]
        else:
            ids.append(0)
    after = Regions(labels)
    areas = dict(zip(after.ids.tolist(), after.area.tolist(), strict=True))
    left = np.array([areas.get(own, 0) for own in before.ids.tolist()]) / before.area
    changed = after.subset(
        (after.ids >= first) | np.isin(after.ids, before.ids[(left < 1) & (left > _LEAST_SHARE_LEFT)])
    )
    # Named features are all computed, so that these objects lack none that the others have.
    named = method.parameters and replace(method.parameters, by=",".join(method.parameters.names))
    finding = _described(
        picture, Segmentation(changed.labels, {}, []), method._replace(parameters=named), hints.threads
    )
    return Addition(finding, before.ids[left < 1], [own * (own in areas) for own in ids])


def describe_again(
    parameters: FeatureParameters, item: tuple[Origin, tuple[tuple[int, Outlines], ...]], hints: Hints
) -> list[Description]:
    """Further features of the objects on some pages."""
    origin, outlines = item[0], dict(item[1])
    described = []
    for page, picture in _some_pages(origin, outlines, hints):
        regions = Regions(outlines[page].to_image())
        described.append(describe(picture, regions.labels, regions.ids, regions.boxes, parameters, hints.threads))
    return described


def check_count(count: int, where: str) -> None:
    if count > MAX_OBJECTS:
        raise InputError(f"There are more than {MAX_OBJECTS:,} objects, which is the limit, in {where}.")


def _described(picture: Picture, found: Segmentation, method: Method, threads: int) -> Finding:
    regions, description = Regions(found.labels), {}
    check_count(len(regions), picture.name)
    columns = measure(regions, picture.opaque(), picture.channels)
    ids, boxes, outlines = regions.ids, regions.boxes, Outlines.of(regions)
    del regions  # it lists every pixel of every object
    if len(ids) >= _CROWDED:
        _return_freed_memory()
    if len(ids) and method.parameters:
        description = describe(picture, found.labels, ids, boxes, method.parameters, threads)
    return Finding(picture.name, picture.stem, picture.header(), outlines, columns, description, *found[1:])


def _return_freed_memory() -> None:
    """glibc keeps what many small arrays have freed, though the large ones of a description cannot use it."""
    if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "malloc_trim"):
        library.malloc_trim(0)


def _some_pages(origin: Origin, pages: Iterable[int], hints: Hints) -> Iterator[tuple[int, Picture]]:
    wanted = set(pages)
    # One page more than is wanted tells whether the file has only one, which may then be kept.
    numbered = zip(range(max(wanted) + 1 + (hints.cache is not None)), hints.pages(origin), strict=False)
    return ((page, picture) for page, picture in numbered if page in wanted)
