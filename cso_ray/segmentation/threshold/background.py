"""The background under uneven light, modelled on a coarse grid of samples."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cso_ray.segmentation.morphology import blur, components, dilate, erode, find_holes
from cso_ray.segmentation.threshold.colour import colour_distance, departure, may_be_shadow, rms
from cso_ray.settings.segmentation import SegmentationSettings

GRID = 96  # samples along each side of the picture
TOLERANCE = 0.06  # how far background may stray from its model, as a share of the picture's range
RANGE_QUANTILES = 0.002, 0.998  # of the samples: the ends of that range
NOISE_QUANTILE, NOISE_TOLERANCE = 0.3, 5  # the tolerance is at least so many times this quantile of the samples' steps
START_QUANTILES = {"auto": (0.5, 0.15, 0.85), "light": (0.15,), "dark": (0.85,)}  # of brightness, by foreground
BORDER_FROM, BORDER_VOTES = 0.9, 5  # samples this far from the centre count more, since objects crowd the middle
RIDGE = 1e-4 * np.array([1e-9, 1, 1, 3, 3, 3])  # the penalty per sample on each term of the quadratic
SLACKS = (1.5,) * 8 + (1, 1)  # the tolerance in each round of the quadratic's fit
BEND_ROUNDS, BEND_SIGMA, LEAST_WEIGHT = 6, 4, 0.03  # the local fit that follows it; sigma is in samples
CLEAR_OBJECT, LIGHT_DISCOUNT = 3, 3  # in tolerances: a sure object; how much further light may go the other way
BARE_WEIGHT, FULL_WEIGHT_QUANTILE = 0.1, 0.95  # a bare sample has this share of a full weight
DISH_AREA, DISH_SHARE, DISH_CONVEXITY = 0.12, 0.7, 0.92  # a dish's least share of the picture and of all that is off it
DISH_RIM, DISH_CONTRAST, DISH_OBJECTS = 2, 2, 4  # its rim in samples; its objects' tolerances, and their least number
PAGE_CONVEXITY, WELL_OBJECTS = 0.97, 2  # a heap is less convex than a page; the least objects for each well
SHADOW_AREA, SHADOW_RIM_QUANTILE, SHADOW_RIM = 0.02, 0.3, 2  # a broad shadow's least share; its rim, in tolerances
SHADOW_QUANTILE, SHADOW_LIMIT = 0.25, 1.3  # what is so much darker than this quantile of a shadow is an object in it
SHADOW_SIGMA, BRIDGE_WEIGHT = 0.7, 0.005  # the blur of a shadow, and the weight of a wide blur that bridges objects


class Background(NamedTuple):
    colours: np.ndarray  # (channels, rows, columns) of the grid
    shape: tuple[int, ...]  # of the picture that the grid spans
    bare_rows: np.ndarray  # some pixels that show only background
    bare_cols: np.ndarray

    def strips(self, strips: list[np.ndarray], cols: np.ndarray) -> Iterator[np.ndarray]:
        """The background at these columns of the picture, for one set of rows after another."""
        wide = _interpolated(self.colours.swapaxes(1, 2), cols, self.shape[1]).swapaxes(1, 2).copy()
        return (_interpolated(wide, rows, self.shape[0]) for rows in strips)

    def near(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """The background at the samples nearest to some pixels."""
        _, down, across = self.colours.shape
        return self.colours[:, rows * down // self.shape[0], cols * across // self.shape[1]]


def normalised(pixels: np.ndarray) -> np.ndarray:
    """Scale floats to at most 1, because later stages square them in float32."""
    return pixels / (max(pixels.max(), -pixels.min()) or 1) if pixels.dtype.kind == "f" else pixels


def fit_background(pixels: np.ndarray, settings: SegmentationSettings) -> Background:
    """Fit the smooth surface that the objects lie on."""
    rows, cols, samples = _sample(pixels)
    span = rms(np.ptp(np.quantile(samples, RANGE_QUANTILES, axis=(1, 2)), axis=0))
    noise = np.quantile(rms(samples - np.roll(samples, 1, axis=2)), NOISE_QUANTILE)
    fit = _Fit(samples, max(TOLERANCE * span, NOISE_TOLERANCE * noise, 1e-9))
    surface = fit.with_lighting(fit.widest_quadratic(settings.foreground))
    max_share = (settings.max_area or np.inf) / pixels[..., 0].size
    if (dish := fit.dish_on(surface, max_share)) is not None:
        surface = fit.with_lighting(dish)
    weights = fit.weights(surface)
    bare = weights >= BARE_WEIGHT * np.quantile(weights, FULL_WEIGHT_QUANTILE)
    return Background(surface.astype(np.float32), pixels.shape[:2], rows[bare], cols[bare])


def _sample(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The median of nine pixels in each cell, at a random place so that a regular pattern cannot alias."""
    height, width, _ = pixels.shape
    grid = min(height, GRID), min(width, GRID)
    places = np.indices(grid) + np.random.default_rng(0).random((2, *grid))
    rows, cols = (places * np.divide((height, width), grid)[:, None, None]).astype(int)
    down, across = np.indices((3, 3)).reshape(2, 9, 1, 1) - 1
    around = pixels[(rows + down).clip(0, height - 1), (cols + across).clip(0, width - 1)]
    return rows, cols, np.moveaxis(np.sort(around, axis=0)[4], 2, 0).astype(float, order="C")


class _Fit(NamedTuple):
    """The steps of the fit. Each takes or gives a surface, which has the shape of the samples."""

    samples: np.ndarray
    tolerance: float

    def distance(self, surface: np.ndarray) -> np.ndarray:
        return colour_distance(*departure(self.samples, surface)) / self.tolerance

    def widest_quadratic(self, foreground: str) -> np.ndarray:
        """Of the surfaces grown from a middling, a dark and a light colour, the one that holds most of the picture."""
        colours = self.samples.reshape(len(self.samples), -1)
        by_brightness = np.argsort(colours.sum(axis=0), kind="stable")
        ranks = START_QUANTILES[foreground]
        surfaces = [self.quadratic(colours[:, by_brightness[int(rank * len(by_brightness))]]) for rank in ranks]
        y, x = self._places()
        votes = np.where(np.maximum(abs(y), abs(x)) > BORDER_FROM, BORDER_VOTES, 1)
        return max(surfaces, key=lambda surface: (votes * _closeness(self.distance(surface))).sum())

    def quadratic(self, colour: np.ndarray, within: np.ndarray | bool = True) -> np.ndarray:
        """Grow a quadratic surface from one colour, over the samples that stay near it."""
        y, x = self._places()
        terms = np.stack([np.ones_like(x), y, x, y * y, x * y, x * x]).reshape(6, -1)
        ridge = np.diag(RIDGE) * x.size
        surface = flat = colour[:, None, None]
        changes = (self.samples - flat).reshape(len(colour), -1)
        for slack in SLACKS:
            weighted = terms * (_closeness(self.distance(surface) / slack) * within).ravel()
            factors = np.linalg.solve(weighted @ terms.T + ridge, weighted @ changes.T)
            surface = flat + (factors.T @ terms).reshape(self.samples.shape)
        return surface

    def dish_on(self, table: np.ndarray, max_share: float) -> np.ndarray | None:
        """Where the table holds a plain dish or page with things on it, or wells too large to be objects, fit that."""
        off_table = self.distance(table) > 1
        things = components(off_table | (find_holes(off_table).mask()))
        large = things.area > min(DISH_SHARE * things.area.sum(), max_share * off_table.size)
        area = things.area[large].sum()
        if area <= max(DISH_AREA * off_table.size, DISH_SHARE * things.area.sum()):
            return None
        convexity, within = np.median(things.convexity[large]), things.to_image(large)
        if convexity < DISH_CONVEXITY:
            return None
        dish = self.quadratic(np.median(self.samples[:, within], axis=1), within)
        inner, distance = erode(within, DISH_RIM), self.distance(dish)
        held = components(inner & (distance > DISH_CONTRAST))
        plain = np.count_nonzero(inner & (distance < 1)) > np.count_nonzero(inner) / 2
        # What has the table's colour may be a gap in a heap or a hole in a button, so it counts half or not at all.
        count = np.where(held.mean(off_table) > 0.5, 1, (convexity > PAGE_CONVEXITY) / 2).sum()
        return dish if plain and count >= max(DISH_OBJECTS, WELL_OBJECTS * large.sum()) else None

    def weights(self, surface: np.ndarray) -> np.ndarray:
        """The weight of each sample as background. Those beside an object count for little: they hold its blur."""
        lighter, hue = departure(self.samples, surface)
        # If most objects are darker than the surface, a slightly lighter sample is uneven light, and vice versa.
        sides = np.sign(lighter[abs(lighter) > CLEAR_OBJECT * self.tolerance])
        if abs(sides.sum()) > len(sides) / 2:
            lighter = np.where(lighter * sides.sum() < 0, lighter / LIGHT_DISCOUNT, lighter)
        near = _closeness(colour_distance(lighter, hue) / self.tolerance)
        return near * (LEAST_WEIGHT + erode(near, 1))

    def with_lighting(self, surface: np.ndarray) -> np.ndarray:
        """Add the light and shade that no quadratic describes."""
        return self.bend(self.add_shadows(self.bend(surface)))

    def bend(self, surface: np.ndarray) -> np.ndarray:
        """Bend the surface towards the samples that are near it."""
        for _ in range(BEND_ROUNDS):
            weight = self.weights(surface)
            surface = surface + blur(weight * (self.samples - surface), BEND_SIGMA) / (
                blur(weight, BEND_SIGMA) + LEAST_WEIGHT
            )
        return surface

    def add_shadows(self, surface: np.ndarray) -> np.ndarray:
        """Darken the surface under broad, soft shadows that reach in from outside, such as the photographer's."""
        lighter, hue = departure(self.samples, surface)
        bare = colour_distance(lighter, hue) < self.tolerance / 2
        patches = components(~bare & may_be_shadow(lighter, hue, surface))
        for patch in patches.ids[patches.on_border & (patches.area > SHADOW_AREA * bare.size)]:
            inside = patches.labels == patch
            rim = lighter[inside & dilate(bare, 1)]
            soft = max(np.median(lighter[inside]) / 2, -SHADOW_RIM * self.tolerance)
            if len(rim) and np.quantile(rim, SHADOW_RIM_QUANTILE) > soft:
                shadow = inside & (lighter > SHADOW_LIMIT * np.quantile(lighter[inside], SHADOW_QUANTILE))
                known, change = 1.0 * (shadow | bare), (self.samples - surface) * shadow
                pull, weight = (
                    blur(grid, SHADOW_SIGMA) + BRIDGE_WEIGHT * blur(grid, BEND_SIGMA) for grid in (change, known)
                )
                surface = surface + pull / (weight + 1e-9)
        return surface

    def _places(self) -> tuple[np.ndarray, ...]:
        return np.meshgrid(*(np.linspace(-1, 1, count) for count in self.samples.shape[1:]), indexing="ij")


def _closeness(distance: np.ndarray) -> np.ndarray:
    """Tukey's biweight: 1 on the surface, 0 from a distance of 1 on."""
    return np.maximum(1 - distance**2, 0) ** 2


def _interpolated(grid: np.ndarray, places: np.ndarray, length: int) -> np.ndarray:
    """Linear interpolation along axis 1, whose cells together span `length` pixels."""
    count = grid.shape[1]
    place = (places + 0.5) * count / length - 0.5
    before = place.astype(int).clip(0, max(count - 2, 0))
    start, end = grid.take(before, axis=1), grid.take(before + 1, axis=1, mode="clip")
    return start + (end - start) * (place - before).astype(np.float32)[:, None]
