"""Drawn photographs of objects, with their true labels."""

import numpy as np
from scipy import ndimage

from cso_ray.segmentation.grid import GridSegmenter
from cso_ray.segmentation.threshold import ThresholdSegmenter
from cso_ray.settings.segmentation import SegmentationSettings

# Whether a point lies in each shape, whose radius is about 1.
SHAPES = {
    "disc": lambda y, x: np.hypot(y, x) < 1,
    "seed": lambda y, x: np.hypot(y / 0.6, x / 1.2) < 1,
    "rod": lambda y, x: np.hypot(y / 0.3, x / 1.3) < 1,
    "square": lambda y, x: np.maximum(abs(y), abs(x)) < 0.85,
    "triangle": lambda y, x: (y > -0.6) & (y + 1.73 * abs(x) < 1.2),
    "star": lambda y, x: np.hypot(y, x) < 0.9 + 0.35 * np.cos(5 * np.arctan2(y, x)),
    "cross": lambda y, x: (np.minimum(abs(y), abs(x)) < 0.4) & (np.maximum(abs(y), abs(x)) < 1.2),
    "corner": lambda y, x: (np.maximum(abs(y), abs(x)) < 0.9) & (np.minimum(y, x) < -0.1),
    "ring": lambda y, x: abs(np.hypot(y, x) - 0.75) < 0.25,
    "peanut": lambda y, x: np.hypot(y, abs(x) - 0.5) < 0.7,
}
SWEETS = [(200, 40, 40), (40, 150, 60), (40, 70, 190), (230, 190, 40), (60, 40, 30)]


def draw_scene(
    shapes=("disc",), *, seed=0, count=24, size=(360, 480), radii=(18,), spread=0.12, spacing=1.4, colours=SWEETS,
    ground=(225, 220, 210), light=0.0, shade=0.0, shadows=0.0, glints=False, texture=0.0, dust=0, noise=2.0, blur=0.7,
):  # fmt: skip
    """Return 8-bit pixels and labels. Centres keep `spacing` times the sum of their radii apart, so 1 may touch."""
    random = np.random.default_rng(seed)
    rows, cols = np.indices(size, float)
    labels, paint, placed = np.zeros(size, np.int32), np.zeros((*size, len(ground))), np.zeros((0, 3))
    for n in range(count):
        radius = radii[n % len(radii)] * random.uniform(1 - spread, 1 + spread)
        spots = random.uniform(1.4 * radius, np.array(size) - 1.4 * radius, (2000, 2))
        room = (np.linalg.norm(spots[:, None] - placed[:, :2], axis=2) / (placed[:, 2] + radius)).min(1, initial=9)
        free = np.flatnonzero(room >= spacing)
        row, col = spots[free[room[free].argmin() if spacing <= 1 and n % 4 else 0]]
        placed = np.vstack([placed, (row, col, radius)])
        box = tuple(slice(int(middle - 1.4 * radius), int(middle + 1.4 * radius)) for middle in (row, col))
        offset = ((cols[box] - col) + 1j * (rows[box] - row)) / radius
        turned = offset * np.exp(1j * random.uniform(0, 7))
        inside = SHAPES[shapes[n % len(shapes)]](turned.imag, turned.real)
        labels[box][inside], paint[box][inside] = n + 1, colours[random.integers(len(colours))]
        paint[box][inside & (abs(offset + 0.3 + 0.3j) < 0.2 * glints)] = 255
    paint *= 1 + 5 * texture * ndimage.gaussian_filter(random.normal(size=size), 1.5)[..., None]
    cast = ndimage.gaussian_filter(ndimage.shift(1.0 * (labels > 0), radii[0] // 3, order=0), radii[0] / 5)
    pixels = np.where(labels[..., None] > 0, paint, (1 - shadows * cast)[..., None] * ground)
    for row, col, side in random.uniform(0, (*size, 1), (dust, 3)):
        pixels[int(row) :, int(col) :][: 1 + int(4 * side**3), : 1 + int(4 * side**3)] = colours[-1]
    lamp = 1 - light * np.hypot(rows / size[0] - 0.2, cols / size[1] - 0.3) ** 1.5
    hand = 1 - shade / (1 + np.exp((np.hypot(rows / size[0] - 1, cols / size[1] - 0.8) - 0.5) * 60))
    pixels = ndimage.gaussian_filter(pixels * (lamp * hand)[..., None], (blur, blur, 0))
    return (pixels + random.normal(0, noise, pixels.shape)).clip(0, 255).round().astype(np.uint8), labels


def find(pixels, **options):
    settings = SegmentationSettings.checked(**options)
    return (GridSegmenter if settings.cells else ThresholdSegmenter)(settings)(np.atleast_3d(pixels))


def overlaps(truth, found):
    """For each true object, its best intersection over union with a found one."""
    shared = np.zeros((truth.max() + 1, found.max() + 1))
    np.add.at(shared, (truth, found), 1)
    union = shared.sum(0) + shared.sum(1)[:, None] - shared
    return (shared / np.maximum(union, 1))[1:, 1:].max(axis=1, initial=0)
