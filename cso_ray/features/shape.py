"""Shape: of upright marks, and of things that lie at any angle."""

from functools import cache
from typing import NamedTuple

import numpy as np

from cso_ray.features.crops import SIDE, Objects, ink_of
from cso_ray.features.parameters import Description, FeatureParameters
from cso_ray.kernels.compile import kernel
from cso_ray.vectors import unit_rows

NOTICEABLE = {"upright": 0.25, "harmonics": 0.12}
PATCH = 22  # the side of a normalised patch; its gradient is two pixels smaller
CELLS = 6
RINGS = 5
HARMONICS = 9
EDGES = 8 * CELLS**2  # the first columns of `upright`; the body's follow

_WIDTH_WEIGHT, _BODY_WEIGHT = 0.22, 0.19


class ImageMoments(NamedTuple):
    """The mass, centre and covariance of each square."""

    mass: np.ndarray
    y: np.ndarray
    x: np.ndarray
    yy: np.ndarray
    xx: np.ndarray
    xy: np.ndarray

    @classmethod
    def of(cls, squares: np.ndarray) -> "ImageMoments":
        powers = np.vander(np.arange(SIDE, dtype=np.float32), 3, increasing=True)
        sums = (powers.T @ squares @ powers).astype(float)
        mass = np.maximum(sums[:, 0, 0], 1e-9)
        means = sums / mass[:, None, None]
        y, x = means[:, 1, 0], means[:, 0, 1]
        pixel = 1 / 12  # a pixel's own variance, which keeps a line from having no width
        return cls(mass, y, x, means[:, 2, 0] - y * y + pixel, means[:, 0, 2] - x * x + pixel, means[:, 1, 1] - x * y)

    @property
    def fullness(self) -> np.ndarray:
        """The share of its moment ellipse that each fills: 1 for a disc, 0.83 for a triangle, 0.4 for a letter."""
        return self.mass / (4 * np.pi * np.sqrt(self.yy * self.xx - self.xy**2))


def describe(objects: Objects, parameters: FeatureParameters) -> Description:
    found = {}
    if parameters.rotation != "any":
        found["upright"] = upright(ink_of(objects.crops), parameters.upright_span)
    if parameters.rotation != "upright":
        found["harmonics"] = harmonics(objects.crops.own, parameters.round_span)
    return found


def upright(ink: np.ndarray, span: float) -> np.ndarray:
    """The strokes of each mark, and the body that they enclose."""
    ink = np.sqrt(ink)  # a faint stroke counts nearly as much as a bold one
    return np.hstack([_edges(ink, span), *_body(ink)])


def _edges(ink: np.ndarray, span: float) -> np.ndarray:
    """Where edges of each of eight directions lie, once place, size, slant and most of the aspect ratio are undone."""
    moments = ImageMoments.of(ink)
    slant = moments.xy / np.maximum(moments.yy, moments.xx)  # that of a flat mark would be mere noise
    spreads = np.sqrt([moments.yy, moments.xx - 2 * slant * moments.xy + slant**2 * moments.yy])
    # A letter may be written wide or narrow; a solid's proportions, or those of a lone stroke, are its own.
    aspect_kept = np.clip(0.6 * moments.fullness, 0.25, 0.5)
    steps = spreads * (spreads.max(axis=0) / spreads) ** aspect_kept * span / (PATCH - 2)
    down, across = _gradient(_patches(ink, moments, steps[0], steps[1], slant))
    # Each gradient is the sum of one along an axis and one along the diagonal next to it.
    edges = []
    for one, other in ((down, across), (across, -down), (-down, -across), (-across, down)):
        edges += [one - np.abs(other), np.float32(2**0.5) * np.minimum(one, other)]
    pooled = np.hstack([np.maximum(edge, 0, out=edge) @ _cells(PATCH - 2) for edge in edges])
    return unit_rows(np.sqrt(pooled))


def _body(ink: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The width at each height, and where ink lies on all four sides. These tell an a from a d; edges hardly do."""
    ink = np.maximum(ink[:, ::2], ink[:, 1::2])
    ink = np.maximum(ink[..., ::2], ink[..., 1::2])

    def between(axis: int) -> np.ndarray:
        backwards = np.flip(np.maximum.accumulate(np.flip(ink, axis), axis), axis)
        return np.minimum(np.maximum.accumulate(ink, axis), backwards)

    spanned = between(2)
    widths = spanned.sum(axis=2)
    widths /= np.maximum(widths.max(axis=1, keepdims=True), 1e-6)
    enclosed = np.minimum(spanned, between(1)).reshape(len(ink), -1)
    return _WIDTH_WEIGHT * widths @ _bins(SIDE // 2, 2 * CELLS), _BODY_WEIGHT * enclosed @ _cells(SIDE // 2)


def harmonics(silhouettes: np.ndarray, span: float) -> np.ndarray:
    """The outline's Fourier coefficients around each of a few rings, with HARMONICS values to a group.

    Turning an object by an angle a multiplies harmonic h by exp(iha), so the magnitudes ignore the angle.
    """
    down, across = _gradient(_round_patches(silhouettes, silhouettes, span))
    sine, cosine, waves = _rings()
    outward, around = down * sine + across * cosine, down * cosine - across * sine
    fields = (outward, 2 * around, np.abs(around))
    return unit_rows(np.hstack([field @ waves for field in fields])).view(np.complex64)


def ring_magnitudes(squares: np.ndarray, silhouettes: np.ndarray, span: float) -> np.ndarray:
    """The magnitudes of the Fourier coefficients of any values, around the same rings."""
    patches, waves = _round_patches(squares, silhouettes, span)[:, 1:-1, 1:-1], _rings()[2].view(np.complex64)
    return np.abs(patches.reshape(len(patches), -1) @ (waves / np.linalg.norm(waves, axis=0)))


def _round_patches(squares: np.ndarray, silhouettes: np.ndarray, span: float) -> np.ndarray:
    moments = ImageMoments.of(silhouettes)
    step = np.sqrt(moments.yy + moments.xx) * span / (PATCH - 2)
    return _patches(squares, moments, step, step, np.zeros(len(step)))


def _patches(
    squares: np.ndarray, moments: ImageMoments, step_y: np.ndarray, step_x: np.ndarray, slant: np.ndarray
) -> np.ndarray:
    """Each square resampled around its centre of mass, in these steps and with this slant undone."""
    patches = np.zeros((len(squares), PATCH, PATCH), np.float32)
    _warp(np.ascontiguousarray(squares), np.column_stack([moments.y, moments.x, step_y, step_x, slant]), patches)
    return patches


def _gradient(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sobel's gradient of each patch, downwards and across, a row per object."""
    down, across = patches[:, 2:] - patches[:, :-2], patches[..., 2:] - patches[..., :-2]
    down = down[..., :-2] + 2 * down[..., 1:-1] + down[..., 2:]
    across = across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]
    return down.reshape(len(patches), -1), across.reshape(len(patches), -1)


@kernel
def _warp(squares: np.ndarray, frames: np.ndarray, patches: np.ndarray) -> None:
    for index in range(len(squares)):
        for row in range(PATCH):
            drop = (row - (PATCH - 1) / 2) * frames[index, 2]
            y = frames[index, 0] + drop
            for column in range(PATCH):
                x = frames[index, 1] + (column - (PATCH - 1) / 2) * frames[index, 3] + drop * frames[index, 4]
                if 0 <= y < SIDE - 1 and 0 <= x < SIDE - 1:
                    r, c = int(y), int(x)
                    upper = (c + 1 - x) * squares[index, r, c] + (x - c) * squares[index, r, c + 1]
                    lower = (c + 1 - x) * squares[index, r + 1, c] + (x - c) * squares[index, r + 1, c + 1]
                    patches[index, row, column] = (r + 1 - y) * upper + (y - r) * lower


def _bumps(places: np.ndarray, count: int) -> np.ndarray:
    """The weight of each place, from 0 to 1, in each of `count` overlapping bins."""
    return np.exp(-2.5 * (places[:, None] * count - np.arange(count) - 0.5) ** 2)


@cache
def _bins(length: int, count: int) -> np.ndarray:
    """Averages a line of pixels into overlapping bins."""
    bumps = _bumps((np.arange(length) + 0.5) / length, count)
    return (bumps / bumps.sum(axis=0).max()).astype(np.float32)


@cache
def _cells(side: int) -> np.ndarray:
    return np.kron(_bins(side, CELLS), _bins(side, CELLS))


@cache
def _rings() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pixel's bearing from the centre (sine, cosine), and its weights, real and imaginary by turns."""
    y, x = (np.indices((PATCH - 2,) * 2).reshape(2, -1) + 0.5) / (PATCH / 2 - 1) - 1
    angle = np.arctan2(y, x)
    waves = _bumps(np.hypot(y, x), RINGS)[:, :, None] * np.exp(1j * angle[:, None, None] * np.arange(HARMONICS))
    pairs = waves.reshape(len(angle), -1).astype(np.complex64).view(np.float32)
    return np.sin(angle).astype(np.float32), np.cos(angle).astype(np.float32), pairs
