#!/usr/bin/env python3
"""Draw the samples of `table` and `pixels` in configs/samples: made-up seeds, and a made-up sunset."""

from pathlib import Path

import numpy as np
from PIL import Image

from cso_ray.io.encode import csv_bytes

SAMPLES = Path(__file__).parent.parent / "configs" / "samples"
# Typical length, width and thickness, in millimetres.
SEEDS = {"lentil": (6.0, 5.8, 2.4), "pea": (7.6, 7.2, 6.8), "bean": (14.5, 7.8, 5.6)}


def draw_seeds(random: np.random.Generator, count: int = 90) -> None:
    kinds = random.choice(list(SEEDS), count)
    sizes = (np.array([SEEDS[kind] for kind in kinds]) + random.normal(0, 0.45, (count, 3))).round(1)
    table = {"id": [f"{n:03}" for n in range(1, count + 1)], "tray": random.choice(["north", "south"], count)}
    table |= dict(zip(("length", "width", "thickness"), sizes.T, strict=True))
    (SAMPLES / "seeds.csv").write_bytes(csv_bytes(table))
    (SAMPLES / "seeds.truth.csv").write_bytes(csv_bytes({"class": kinds}))


def draw_sunset(random: np.random.Generator, height: int = 200, width: int = 320) -> None:
    y, x = np.indices((height, width)) / height
    sky = [(38, 48, 110), (150, 84, 140), (246, 140, 84), (255, 208, 120)]
    pixels = np.dstack([np.interp(y, (0, 0.28, 0.5, 0.66), channel) for channel in zip(*sky, strict=True)])

    def paint(cover: np.ndarray, colour: tuple[int, int, int]) -> None:
        pixels[:] += (colour - pixels) * cover.clip(0, 1)[..., None]

    from_sun = np.hypot(y - 0.48, x - 1.05)
    paint(0.6 * np.exp(-from_sun / 0.15), (255, 220, 150))
    paint((0.09 - from_sun) * height, (255, 246, 214))
    for level, colour in ((0.62, (122, 72, 104)), (0.74, (58, 74, 88)), (0.87, (22, 52, 46))):
        ridge = level + sum(0.04 / n * np.sin(4 * n * x + random.uniform(0, 6)) for n in (1, 2, 5))
        paint((y - ridge) * height, colour)
        paint((y - ridge) * 1.5, (10, 20, 30))
    Image.fromarray(pixels.round().astype(np.uint8)).save(SAMPLES / "sunset.png", optimize=True)


if __name__ == "__main__":
    draw_seeds(np.random.default_rng(0))
    draw_sunset(np.random.default_rng(1))
