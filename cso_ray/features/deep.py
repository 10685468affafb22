"""Features from DINOv2, a pretrained vision transformer: the mean of the patches that show the object."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageFilter

from cso_ray.features.crops import Objects, rim_median, square_around
from cso_ray.features.parameters import Description, FeatureParameters
from cso_ray.vectors import unit_rows

NOTICEABLE = {"deep": 0.19}

_FORMAT_1_SIDE = 224
_GREY = (124, 116, 104)  # the mean colour of the pictures that the network was trained on
_ROOM, _LEAST_MARGIN = 1.1, 3  # a crop's side is so many times the object's, and so many pixels more
_HALO = 5  # the mask grows by a square of this side, so that the object's edge stays
_MIDDLE = 0.36  # the radius, in sides, of the part of a whole picture whose patches count


def describe(objects: Objects, parameters: FeatureParameters) -> Description:
    """Each object is seen twice: as it lies, and alone on grey. Either view alone sorts less well."""
    display = objects.cutter.display
    if parameters.deep_view == "class token":
        return {"deep": _class_tokens([square_around(display, box) for box in objects.boxes])}
    crops = [_crop(display, objects.cutter.labels, *each) for each in zip(objects.ids, objects.boxes, strict=True)]
    large, small = parameters.deep_sides
    as_they_lie = [(_resized(rgb, large), _resized(own, large)) for rgb, own in crops]
    alone = [_alone(_resized(rgb, small), _resized(own, small)) for rgb, own in crops]
    return {"deep": unit_rows(_pooled(as_they_lie) + _pooled(alone))}


def views_of(rgb: np.ndarray, parameters: FeatureParameters) -> list[Image.Image]:
    """All that the network needs of a whole picture, which is padded to a square with the colour of its rim."""
    if parameters.deep_view == "class token":
        return [_resized(Image.fromarray(rgb), _FORMAT_1_SIDE)]
    colour, views = tuple(rim_median(rgb.transpose(2, 0, 1)).tolist()), []
    for side in parameters.deep_sides:
        height, width = (max(round(length * side / max(rgb.shape[:2])), 1) for length in rgb.shape[:2])
        views.append(Image.new("RGB", (side, side), colour))
        smaller = Image.fromarray(rgb).resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2)
        views[-1].paste(smaller, ((side - width) // 2, (side - height) // 2))
    return views


def describe_views(pictures: Sequence[list[Image.Image]], plain: bool, parameters: FeatureParameters) -> np.ndarray:
    """A row for each picture's views. The subject of a scene may lie anywhere, so there the class token counts too."""
    if parameters.deep_view == "class token":
        return _class_tokens([np.asarray(views[0]) for views in pictures])
    rows = []
    for views in zip(*pictures, strict=True):
        tokens, patches = _embed(views)
        offsets = (np.indices(patches.shape[1:3]) + 0.5) / patches.shape[1] - 0.5
        middle = unit_rows(patches[:, np.hypot(*offsets) < _MIDDLE].mean(axis=1))
        rows.append(middle if plain else middle + unit_rows(tokens))
    return unit_rows(np.sum(rows, axis=0))


def _crop(display: np.ndarray, labels: np.ndarray, number: int, box: np.ndarray) -> tuple[Image.Image, Image.Image]:
    """A square around an object, grey beyond the picture's edge, and the object's mask in it."""
    side = round(_ROOM * (box[2:] - box[:2]).max()) + _LEAST_MARGIN - 1
    top, left = ((box[:2] + box[2:] - side) // 2).tolist()
    window, corner = np.s_[max(top, 0) : top + side, max(left, 0) : left + side], (max(-left, 0), max(-top, 0))
    rgb, own = Image.new("RGB", (side, side), _GREY), Image.new("L", (side, side))
    rgb.paste(Image.fromarray(display[window]), corner)
    own.paste(Image.fromarray((labels[window] == number) * np.uint8(255)), corner)
    return rgb, own


def _resized(image: Image.Image, side: int) -> Image.Image:
    return image.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=2)


def _alone(rgb: Image.Image, own: Image.Image) -> tuple[Image.Image, Image.Image]:
    shown = own.filter(ImageFilter.MaxFilter(_HALO)).filter(ImageFilter.GaussianBlur(1))
    return Image.composite(rgb, Image.new("RGB", rgb.size, _GREY), shown), own


def _pooled(crops: list[tuple[Image.Image, Image.Image]]) -> np.ndarray:
    """The mean of each crop's patches, each counted by the object's share of it."""
    patches = _embed([rgb for rgb, _ in crops])[1]
    shares = np.array([own.reduce(own.width // patches.shape[1]) for _, own in crops], np.float32) + 1e-3
    return unit_rows(np.einsum("nij,nijd->nd", shares, patches))


def _class_tokens(pictures: list[np.ndarray]) -> np.ndarray:
    """The features of models of format 1."""
    return unit_rows(_embed([_resized(Image.fromarray(rgb), _FORMAT_1_SIDE) for rgb in pictures], int8=False)[0])


def _embed(images: Sequence[Image.Image], *, int8: bool = True) -> tuple[np.ndarray, np.ndarray]:
    from cso_ray.networks.dino import embed

    return embed(np.array(images), int8=int8)
