"""The work on one file of `objects`, wherever it runs: segment, measure and describe, and keep little else."""

from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from cso_ray.errors import InputError
from cso_ray.features.extract import describe
from cso_ray.features.measure import measure
from cso_ray.features.parameters import Description, FeatureParameters
from cso_ray.io.masks import Mask, read_masks
from cso_ray.io.pictures import Origin, Picture, checksum_of, pages_of
from cso_ray.io.sources import Source
from cso_ray.segmentation.mask import MaskSegmenter
from cso_ray.segmentation.outlines import Outlines
from cso_ray.segmentation.regions import Regions
from cso_ray.segmentation.registry import segmenter_for
from cso_ray.settings.objects import ObjectsSettings
from cso_ray.settings.segmentation import MAX_OBJECTS


class ObjectsInput(NamedTuple):
    origin: Origin
    mask: Source | Mask | None = None

    @property
    def name(self) -> str:
        return self.origin.name


class Finding(NamedTuple):
    """The objects of one picture."""

    name: str
    stem: str
    outlines: Outlines
    columns: dict[str, np.ndarray]
    description: Description
    dropped: dict[str, np.ndarray]  # by reason, the boxes of the candidates that were left out
    notes: list[str]

    @property
    def size(self) -> int:
        return len(self.columns["object"])


class FileFindings(NamedTuple):
    pages: list[Finding]
    checksum: str
    picture: Picture | None  # on request, if it is the only one


def find_objects(
    settings: ObjectsSettings, parameters: FeatureParameters, keep: bool, _: int, item: ObjectsInput
) -> FileFindings:
    if settings.mask and item.mask is None:
        raise InputError(f"{item.name} has no mask of the same stem in {settings.mask}.")
    masks = read_masks(item.mask) if isinstance(item.mask, Source) else [item.mask] * bool(item.mask)
    pages = []
    for picture, mask in zip_longest(pages_of(item.origin), masks):
        if item.mask and (picture is None or mask is None):
            raise InputError(f"The mask {item.mask.name} and {item.name} differ in their number of pages.")
        assert picture
        pages.append(find_in_picture(picture, mask, settings, parameters))
    return FileFindings(pages, checksum_of(item.origin), picture if keep and len(pages) == 1 else None)


def find_in_picture(
    picture: Picture, mask: Mask | None, settings: ObjectsSettings, parameters: FeatureParameters
) -> Finding:
    pixels = picture.opaque()
    segmenter = MaskSegmenter(settings, mask, picture.name, picture.orientation) if mask else segmenter_for(settings)
    found = segmenter(pixels)
    regions = Regions(found.labels)
    check_count(len(regions), picture.name)
    columns = measure(regions, pixels, settings.pixel_size)
    description = {}
    if len(regions) and not settings.preview:
        description = describe(picture, found.labels, regions.ids, regions.boxes, parameters, settings.pixel_size)
    return Finding(picture.name, picture.stem, Outlines.of(regions), columns, description, found.dropped, found.notes)


def check_count(count: int, where: str) -> None:
    if count > MAX_OBJECTS:
        raise InputError(f"There are more than {MAX_OBJECTS:,} objects, which is the limit, in {where}.")
