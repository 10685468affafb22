"""The work on one file of `objects`, wherever it runs: find, measure and describe, and keep little else."""

import io
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from cso_ray.errors import InputError
from cso_ray.files.decoders import upright
from cso_ray.files.encode import label_tiff_bytes, tiff_bytes
from cso_ray.files.masks import Mask, read_masks
from cso_ray.files.pictures import Picture, read_pictures
from cso_ray.files.sources import Source
from cso_ray.segmentation.grid import GridSegmenter
from cso_ray.segmentation.postprocess import reading_order
from cso_ray.segmentation.regions import Regions
from cso_ray.segmentation.threshold import ThresholdSegmenter
from cso_ray.settings.objects import ObjectsSettings
from cso_ray.settings.segmentation import MAX_OBJECTS
from cso_ray.vision.deep import deep_features
from cso_ray.vision.describe import Description, describe, wanted_features
from cso_ray.vision.masks import fits_better, objects_of
from cso_ray.vision.measure import measure
from cso_ray.workflows.outcome import Failure


@dataclass(frozen=True)
class Finding:
    """The objects of one picture."""

    name: str
    stem: str
    columns: dict[str, np.ndarray]
    description: Description
    label_tiff: bytes
    dropped: dict[str, int]
    notes: list[str]
    picture: Picture | bytes | None  # whole, as a TIFF to show, or None if it is the first page of its file

    def __len__(self) -> int:
        return len(self.columns["object"])

    def labels(self) -> np.ndarray:
        return _from_tiff(self.label_tiff)

    def display(self, origin: Source | Picture) -> np.ndarray:
        if isinstance(self.picture, bytes):
            return _from_tiff(self.picture)
        return (self.picture or (next(read_pictures(origin)) if isinstance(origin, Source) else origin)).display()


def find_objects(
    settings: ObjectsSettings, keep: bool, item: tuple[Source | Picture, Source | None]
) -> list[Finding] | Failure:
    """The findings of each page of a file, given with its mask. `keep` saves decoding its first page again."""
    origin, mask = item
    try:
        if settings.mask and not mask:
            raise InputError(f"{origin.name} has no mask of the same stem in {settings.mask}.")
        pictures = read_pictures(origin) if isinstance(origin, Source) else [origin]
        findings: list[Finding] = []
        for picture, labels in zip_longest(pictures, read_masks(mask) if mask else ()):
            if mask and (picture is None or labels is None):
                raise InputError(f"The mask {mask.name} and {origin.name} differ in their number of pages.")
            # Reaching a later page again would mean decoding all before it.
            kept = tiff_bytes(picture.display()) if findings else picture if keep else None
            findings.append(_find(picture, labels, settings, kept))
    except InputError as error:
        return Failure(origin.name, str(error))
    return findings


def boxes_of(columns: dict[str, np.ndarray]) -> np.ndarray:
    return np.column_stack([columns[side] for side in ("top", "left", "bottom", "right")])


def surroundings(display: np.ndarray, box: np.ndarray) -> np.ndarray:
    """A square of the picture that holds the box with a little room, as far as the picture goes."""
    centre, half = (box[:2] + box[2:]) / 2, 0.55 * (box[2:] - box[:2]).max() + 1
    (top, left), (bottom, right) = np.maximum(centre - half, 0).astype(int), np.ceil(centre + half).astype(int)
    return display[top:bottom, left:right]


def check_count(count: int, where: str) -> None:
    if count > MAX_OBJECTS:
        raise InputError(f"There are more than {MAX_OBJECTS:,} objects, which is the limit, in {where}.")


def _find(picture: Picture, mask: Mask | None, settings: ObjectsSettings, kept: Picture | bytes | None) -> Finding:
    pixels = picture.opaque()
    if mask is None:
        labels, places, notes, _ = (GridSegmenter if settings.cells else ThresholdSegmenter)(settings)(pixels)
        dropped = {reason: len(boxes) for reason, boxes in places.items()}
    else:
        (labels, notes), dropped = _mask_labels(mask, picture), {}
    columns = measure(labels, pixels, settings.pixel_size)
    ids, boxes = columns["object"], boxes_of(columns)
    check_count(len(ids), picture.name)
    description = {}
    if len(ids) and not settings.preview:
        description = describe(pixels, labels, ids, boxes, settings) | {"depth": depth_rows(picture, len(ids))}
        if "size" in description:
            description["size"] += np.log(settings.pixel_size)
        if "deep" in wanted_features(settings):
            display = picture.display()
            description["deep"] = deep_features(surroundings(display, box) for box in boxes)
    return Finding(picture.name, picture.stem, columns, description, label_tiff_bytes(labels), dropped, notes, kept)


def _mask_labels(mask: np.ndarray, picture: Picture) -> tuple[np.ndarray, list[str]]:
    height, width = picture.pixels.shape[:2]
    if mask.shape != (height, width):
        raise InputError(
            f"The mask is {mask.shape[1]} x {mask.shape[0]} pixels, but {picture.name} is {width} x {height}."
        )
    top = mask.max()
    if top in (1, 255, 65535) and ((mask == top) | (mask == 0)).all():
        pieces, count = label(mask, np.ones((3, 3)))
        if count > 1:
            blobs = Regions(pieces)
            return blobs.to_image(reading_order(blobs)), ["The mask has two values, so each piece of it is an object."]
    return mask, []


def _from_tiff(content: bytes) -> np.ndarray:
    import tifffile

    return tifffile.imread(io.BytesIO(content), maxworkers=1)
