"""Channels: their names, and a view in which each of them shows."""

import colorsys
from collections.abc import Sequence

import numpy as np

from cso_ray.errors import InputError

_SAMPLE_SIDE = 256
_BLACK_PERCENTILE = 1
_LEAST_RANGE = 20  # in steps between neighbouring pixels, so that an empty channel does not show as bright noise
_GREEN_AND_MAGENTA = ((0, 1, 0), (1, 0, 1))  # the pair that colour-blind readers can tell apart


def default_names(count: int) -> list[str]:
    return {1: ["grey"], 3: ["red", "green", "blue"]}.get(count) or numbered(count)


def numbered(count: int) -> list[str]:
    return [f"channel_{number}" for number in range(1, count + 1)]


def tidy_names(labels: Sequence[str]) -> tuple[str, ...]:
    """A distinct name for each channel: its label, or else its position."""
    names: dict[str, str] = {}
    for number, (label, fallback) in enumerate(zip(labels, numbered(len(labels)), strict=True), 1):
        name = " ".join(label.split()) or fallback
        while name.casefold() in names:
            name += f"_{number}"
        names[name.casefold()] = name
    return tuple(names.values())


def positions(names: Sequence[str], wanted: str, picture: str) -> list[int]:
    """Where each wanted channel lies. A word is a name, in any letter case, or else a position from 1."""
    places = {str(place + 1): place for place in range(len(names))}
    places |= {name.casefold(): place for place, name in enumerate(names)}
    for word in wanted.split(","):
        if word.casefold() not in places:
            raise InputError(f"{picture} has no channel {word}; it has {', '.join(names)}.")
    return list(dict.fromkeys(places[word.casefold()] for word in wanted.split(",")))


def matched(names: Sequence[str], wanted: Sequence[str]) -> list[int] | None:
    """Where each of another picture's channels lies among these: by name or, if they share none, by position."""
    places = {name.casefold(): place for place, name in enumerate(names)}
    found = [places[name.casefold()] for name in wanted if name.casefold() in places]
    if len(found) == len(wanted):
        return found
    return list(range(len(names))) if not found and len(names) == len(wanted) else None


def display_ranges(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each channel of a picture, the values that show as black and at full strength."""
    step = 1 + max(pixels.shape[:2]) // _SAMPLE_SIDE
    sample = pixels[::step, ::step].astype(np.float32)
    beside = pixels[::step, 1::step] if pixels.shape[1] > 1 else sample
    noise = np.median(np.abs(sample[:, : beside.shape[1]] - beside), axis=(0, 1))
    black = np.percentile(sample, _BLACK_PERCENTILE, axis=(0, 1))
    return black, np.maximum(pixels.max(axis=0).max(axis=0), black + _LEAST_RANGE * noise)


def composite(values: np.ndarray, blacks: np.ndarray, whites: np.ndarray) -> np.ndarray:
    """Values of shape (..., C) as 8-bit RGB, each channel in a hue and at a contrast of its own."""
    count = values.shape[-1]
    hues = _GREEN_AND_MAGENTA if count == 2 else [colorsys.hsv_to_rgb(turn / count, 1, 1) for turn in range(count)]
    rgb = np.zeros((3, *values.shape[:-1]), np.uint8)
    for channel, (hue, black, white) in enumerate(zip(hues, blacks, whites, strict=True)):
        shades = np.subtract(values[..., channel], black, dtype=np.float32)
        shades *= 255 / (float(white) - float(black) or 1)
        shades.clip(0, 255, out=shades)
        for plane, share in zip(rgb, hue, strict=True):
            if share:  # the brightest channel wins, since a sum of many would be white
                np.maximum(plane, (shades * share + 0.5).astype(np.uint8), out=plane)
    return np.stack(list(rgb), axis=-1)
