"""The inputs of the solver benchmarks, made from a data folder that holds points/ and images/."""

import csv
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

# No default was tuned on these.
HELD_OUT = {"d15112", "page_blocks", "pima", "cancer", "letter", "skin"}
HELD_OUT |= {"beads", "beads4x4", "beads8x16", "beads28x28", "beads_sample", "s1", "tray2x2"}
TUNED = {("d15112", 500), ("letter", 400)}  # but the regions were, at these k


class Case(NamedTuple):
    name: str
    k: int
    load: Callable[[], np.ndarray]
    lowest_seen: float = np.nan
    hgmeans: float = np.inf

    @property
    def title(self) -> str:
        return f"{self.name}{'*' * (self.name in HELD_OUT and (self.name, self.k) not in TUNED)} k={self.k}"


def reference_cases(data: Path, objective: str) -> list[Case]:
    def loader(name: str) -> Callable[[], np.ndarray]:
        return cache(lambda: np.loadtxt(data / "points" / f"{name}.csv", delimiter=","))

    with (data / "points" / "reference.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["objective"] == objective]
    return [
        Case(
            row["dataset"],
            int(row["k"]),
            loader(row["dataset"]),
            float(row["lowest_seen"]),
            float(row["hgmeans"] or "inf"),
        )
        for row in rows
    ]


def divided_cases(data: Path) -> list[Case]:
    """Sets with 400 centres or more. The last two have 16 columns, the others 2 to 4."""

    def points(name: str, k: int) -> Case:
        return Case(name, k, cache(lambda: np.loadtxt(data / "points" / f"{name}.csv", delimiter=",")))

    def beads() -> np.ndarray:
        pixels = np.asarray(Image.open(data / "images" / "beads.jpg")).reshape(-1, 3)
        return np.random.default_rng(0).choice(pixels, 30_000).astype(np.float32)

    return [
        points("d15112", 500),
        points("pcb3038", 400),
        points("a3", 500),
        Case("beads_sample", 512, cache(beads)),
        points("pla85900", 1000),
        points("birch1", 400),
        points("unbalance", 400),
        points("s1", 600),
        Case("tray2x2", 800, cache(partial(grey_patches, data / "images" / "isopods.jpg", 40_000, (2, 2)))),
        points("letter", 400),
        points("pendigits", 400),
    ]


def grey_patches(picture: Path, count: int, shape: tuple[int, int]) -> np.ndarray:
    windows = sliding_window_view(np.asarray(Image.open(picture).convert("L")), shape)
    places = np.random.default_rng(0).choice(windows.shape[0] * windows.shape[1], count, replace=False)
    return windows[np.divmod(places, windows.shape[1])].reshape(count, -1).astype(np.float32)


def deep_cases(data: Path, store: Path) -> list[Case]:
    """DINOv2's features of 162,000 patches of the pictures in images/. They are made once, and kept in `store`."""

    @cache
    def features() -> np.ndarray:
        if not store.exists():
            np.save(store, _deep_patches(sorted((data / "images").glob("*.jpg"))))
        return np.load(store)

    # SuperKMeans trains on a sample up to 100,000 rows, and by coarse clusters above that.
    sizes = (50_000, 1024), (100_000, 4096), (162_000, 1024), (162_000, 4096), (162_000, 16_384)
    return [Case(f"deep{n // 1000}k", k, lambda n=n: features()[:n]) for n, k in sizes]


def _deep_patches(pictures: list[Path], count: int = 2000, side: int = 126) -> np.ndarray:
    from cso_ray.networks.dino import WIDTH, embed

    rng, crops = np.random.default_rng(0), []
    for path, share in zip(pictures, np.array_split(np.arange(count), len(pictures)), strict=True):
        picture = Image.open(path).convert("RGB")
        for size in min(picture.size) * rng.uniform(0.1, 0.5, len(share)):
            left, top = rng.uniform(0, np.array(picture.size) - size)
            crops.append(picture.resize((side, side), box=(left, top, left + size, top + size), reducing_gap=2))
    return rng.permutation(embed(np.array(crops))[1].reshape(-1, WIDTH))


def far_groups(rng: np.random.Generator, shape: tuple[int, int], groups: int = 20, members: int = 5) -> np.ndarray:
    """Gaussian rows, a few of which are moved far away in small groups."""
    rows = rng.normal(size=shape)
    moved = rng.choice(len(rows), groups * members, replace=False)
    rows[moved] += np.repeat(rng.normal(0, len(rows) ** 0.5, (groups, shape[1])), members, axis=0)
    return rows


TAILS: dict[str, Callable[[np.random.Generator, tuple[int, int]], np.ndarray]] = {
    "lognormal": lambda rng, shape: rng.lognormal(0, 3, shape),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "pareto": lambda rng, shape: rng.pareto(1, shape),
    "student": lambda rng, shape: rng.standard_t(2.5, shape),
    "far_groups": far_groups,
}


def tail_cases() -> list[Case]:
    """Generated sets in which a few rows carry much of the cost."""

    def case(name: str, shape: tuple[int, int], k: int) -> Case:
        return Case(name, k, cache(lambda: TAILS[name](np.random.default_rng(0), shape)))

    return [
        case("lognormal", (60_000, 1), 50),
        case("cauchy", (200_000, 2), 100),
        case("pareto", (300_000, 3), 30),
        case("student", (100_000, 24), 20),
        case("far_groups", (300_100, 2), 21),
    ]


def large_cases(data: Path) -> list[Case]:
    """All float32, which is what the peers are fastest with."""
    images = data / "images"

    def pixels(picture: str) -> np.ndarray:
        return np.asarray(Image.open(images / picture), np.float32).reshape(-1, 3)

    def mixture() -> np.ndarray:
        rng = np.random.default_rng(0)
        shares = rng.dirichlet(np.full(100, 3.0))
        members = rng.choice(100, 1_000_000, p=shares)
        return (rng.normal(size=(100, 16))[members] + 0.8 * rng.normal(size=(len(members), 16))).astype(np.float32)

    def patches(picture: str, count: int, shape: tuple[int, int]) -> np.ndarray:
        return grey_patches(images / picture, count, shape)

    def digits() -> np.ndarray:
        sheet = np.asarray(Image.open(images / "digits.png").resize((2800, 1400)), np.float32)
        return sheet.reshape(50, 28, 100, 28).swapaxes(1, 2).reshape(5000, 784)

    return [
        Case("beans", 16, partial(pixels, "beans.jpg")),
        Case("beans", 256, partial(pixels, "beans.jpg")),
        Case("mixture", 100, mixture),
        Case("clothes8x16", 100, partial(patches, "fashion.png", 100_000, (8, 16))),
        Case("clothes8x16", 1000, partial(patches, "fashion.png", 100_000, (8, 16))),
        Case("digits", 10, digits),
        Case("tray4x4", 100, partial(patches, "isopods.jpg", 1_000_000, (4, 4))),
        Case("tray8x16", 100, partial(patches, "isopods.jpg", 100_000, (8, 16))),
        Case("tray28x28", 10, partial(patches, "isopods.jpg", 5000, (28, 28))),
        Case("beads", 16, partial(pixels, "beads.jpg")),
        Case("beads4x4", 100, partial(patches, "beads.jpg", 1_000_000, (4, 4))),
        Case("beads8x16", 100, partial(patches, "beads.jpg", 100_000, (8, 16))),
        Case("beads28x28", 10, partial(patches, "beads.jpg", 5000, (28, 28))),
    ]
