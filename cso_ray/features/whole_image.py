"""Whole pictures as objects: each is downscaled to a tile, and tiles are described together as one sheet."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from cso_ray.features import deep, duplicates
from cso_ray.features.crops import rim_median
from cso_ray.features.depth import depth_of, depth_rows
from cso_ray.features.extract import compared_view, describe, joined
from cso_ray.features.parameters import Description, FeatureParameters
from cso_ray.io.pictures import Header, Picture
from cso_ray.segmentation.regions import rim

TILE = 128
TONES = ("lightness", "contrast", "red over green", "blue over yellow")

_LEAST_CONTRAST = 0.1  # as a share of the tile's greatest
_PLAIN_RIM = 0.6


class Tile(NamedTuple):
    """All that is kept of a picture once it is decoded."""

    header: Header
    stem: str
    channels: tuple[str, ...]  # the names of those that are compared, if they have any
    aspect: float
    pixels: np.ndarray
    factor: float  # by which it is smaller than the stored picture
    depth: tuple[Any, ...]
    rgb: np.ndarray  # as it is shown
    views: list[Image.Image]  # for the network

    @classmethod
    def of(cls, picture: Picture, parameters: FeatureParameters) -> "Tile":
        view = compared_view(picture, parameters)
        pixels, factor = downscale(view.opaque())
        rgb = picture.shown(downscale(picture.opaque())[0] if parameters.channels else pixels)
        views = deep.views_of(view.display(), parameters) if "deep" in parameters.names else []
        aspect, reduced = view.pixels.shape[1] / view.pixels.shape[0], factor * picture.reduction
        depth = depth_of(view)
        return cls(picture.header(), picture.stem, view.channels, aspect, pixels, reduced, depth, rgb, views)


def downscale(pixels: np.ndarray) -> tuple[np.ndarray, int]:
    """The picture within TILE pixels a side, and the whole factor by which it shrank."""
    factor = -(-max(pixels.shape[:2]) // TILE)
    if factor == 1:
        return pixels, 1
    rows, columns = (np.arange(max(side // factor, 1)) * factor for side in pixels.shape[:2])
    taps = np.linspace(0, factor, min(factor, 6), endpoint=False).astype(int)
    tall = np.mean([pixels.take(rows + tap, axis=0, mode="clip") for tap in taps], axis=0, dtype=np.float32)
    tile = np.mean([tall.take(columns + tap, axis=1, mode="clip") for tap in taps], axis=0)
    return (tile if pixels.dtype.kind == "f" else tile.round()).astype(pixels.dtype), factor


def has_plain_background(tile: np.ndarray) -> bool:
    """Whether the picture shows something against a background of one colour, as a scanned mark does."""
    contrast = _contrast(tile[None])[1]
    return bool((rim(contrast) <= 0.6 * _LEAST_CONTRAST * contrast.max()).mean() >= _PLAIN_RIM)


def describe_tiles(tiles: Sequence[Tile], plain: bool, parameters: FeatureParameters) -> Description:
    """Describe what stands out from each tile's background if that is `plain`, and else the whole tile."""
    *_, factors, depths, shown, views = zip(*tiles, strict=True)
    runs = groupby(tiles, key=lambda tile: (tile.channels, tile.pixels.dtype, tile.pixels.shape[2]))
    on_sheet = replace(parameters, by=parameters.by.replace("deep", "size"))  # the network sees the whole picture
    description = joined(
        [_describe_sheet([tile.pixels for tile in run], kind[0], plain, on_sheet) for kind, run in runs]
    )
    if "size" in description:
        description["size"] += np.log(factors, dtype=np.float32)[:, None]
    if "deep" in parameters.names:
        description["deep"] = deep.describe_views(views, plain, parameters)
    if not plain:
        description.pop("background", None)
    places, stacks = zip(*_stacks(shown), strict=True)
    description["signature"] = np.vstack(list(map(duplicates.signatures_of, stacks)))[np.concatenate(places).argsort()]
    description["aspect"] = np.array([tile.aspect for tile in tiles])
    return description | {"tones": tones(shown), "depth": depth_rows(depths)}


def _describe_sheet(
    tiles: list[np.ndarray], channels: tuple[str, ...], plain: bool, parameters: FeatureParameters
) -> Description:
    side = max(max(tile.shape[:2]) for tile in tiles)
    pad = side * 2 // 3 + 1  # a square crop around something at the tile's edge stays in the tile's slot
    slot = side + 2 * pad
    pixels = np.zeros((len(tiles), slot, side + 2, tiles[0].shape[2]), tiles[0].dtype)
    labels = np.zeros(pixels.shape[:3], np.int32)
    boxes = np.empty((len(tiles), 4), int)
    for at, stack in _stacks(tiles):
        height, width = stack.shape[1:3]
        foreground = np.ones(stack.shape[:3], bool)
        if plain:
            backgrounds, contrast = _contrast(stack)
            bar = np.maximum(_LEAST_CONTRAST * contrast.max(axis=(1, 2)), 6 * rim_median(contrast))
            pixels[at], foreground = backgrounds[:, None, None], contrast > bar[:, None, None]
            foreground[~foreground.any(axis=(1, 2))] = True
        place = np.s_[at, pad : pad + height, 1 : 1 + width]
        pixels[place], labels[place] = stack, foreground * (at[:, None, None] + 1)
        rows, columns, top = foreground.max(axis=2), foreground.max(axis=1), at * slot + pad
        boxes[at, 0], boxes[at, 2] = top + rows.argmax(axis=1), top + height - rows[:, ::-1].argmax(axis=1)
        boxes[at, 1], boxes[at, 3] = 1 + columns.argmax(axis=1), 1 + width - columns[:, ::-1].argmax(axis=1)
    ids = np.arange(1, len(tiles) + 1)
    sheet = Picture("", "", np.concatenate(pixels), channels=channels)
    parameters = replace(parameters, channels=None, by_channel=parameters.is_by_channel(channels))  # already chosen
    return describe(sheet, np.concatenate(labels), ids, boxes, parameters)


def tones(tiles: Sequence[np.ndarray]) -> np.ndarray:
    """The TONES of each RGB tile."""
    found = np.empty((len(tiles), len(TONES)), np.float32)
    for at, stack in _stacks(tiles):
        colours = stack[:, ::2, ::2].reshape(len(at), -1, 3).transpose(2, 0, 1).astype(np.float32, order="C")
        red, green, blue = colours.mean(axis=2)
        found[at] = np.transpose(
            [(red + green + blue) / 3, colours[1].std(axis=1), red - green, blue - (red + green) / 2]
        )
    return found


def _stacks(tiles: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Tiles of one shape as one array, with their places. Threads that make many small numpy calls block each other."""
    places = defaultdict(list)
    for place, tile in enumerate(tiles):
        places[tile.shape].append(place)
    for alike in places.values():
        yield np.array(alike), np.array([tiles[place] for place in alike])


def _contrast(stack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median colour of each tile's rim, and each pixel's distance from it."""
    planes = stack.transpose(0, 3, 1, 2)
    backgrounds = rim_median(planes)
    return backgrounds, np.abs(np.subtract(planes, backgrounds[..., None, None], dtype=np.float32, order="C")).max(
        axis=1
    )
