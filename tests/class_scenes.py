"""Pictures with known classes, drawn or cut from public sheets."""

import csv

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

RED, GREEN, BLUE, YELLOW, BLACK = (200, 30, 30), (30, 150, 50), (40, 60, 200), (225, 190, 30), (30, 30, 30)


def polygon(corners, inner=None):
    radii = [1] * corners if inner is None else [1, inner] * corners
    return np.array(radii) * np.exp(2j * np.pi * np.arange(len(radii)) / len(radii))


OUTLINES = {
    "disc": polygon(60),
    "triangle": polygon(3),
    "square": polygon(4),
    "pentagon": polygon(5),
    "hexagon": polygon(6),
    "star": polygon(5, 0.45),
    "ellipse": polygon(60).real + 0.5j * polygon(60).imag,
    "bar": np.array([1 + 0.3j, -1 + 0.3j, -1 - 0.3j, 1 - 0.3j]),
    "ell": np.array([0, 1.4, 1.4 + 0.5j, 0.5 + 0.5j, 0.5 + 1.4j, 1.4j]) - 0.7 - 0.7j,
    "tee": np.array([-4 - 3j, 4 - 3j, 4 - 1j, 1 - 1j, 1 + 4j, -1 + 4j, -1 - 1j, -4 - 1j]) / 5,
}


def solid(random, kind="disc", colour=BLACK, radius=26, jitter=0.15, turn=True, stretch=0.0, pattern=None, cell=80):
    """One filled outline on white."""
    points = OUTLINES[kind] * radius * random.uniform(1 - jitter, 1 + jitter)
    points = points.real + 1j * points.imag * random.uniform(1 - stretch, 1 + stretch)
    angle = random.uniform(0, 2 * np.pi) if turn else 0
    points = 2 * (points * np.exp(1j * angle) + (cell / 2 + random.uniform(-1, 1)) * (1 + 1j))
    cover = Image.new("L", (2 * cell, 2 * cell))
    ImageDraw.Draw(cover).polygon([(point.real, point.imag) for point in points], 255)
    cover = np.asarray(cover.reduce(2))[..., None] / 255
    y, x = np.indices((cell, cell))
    patterns = {
        None: 0 * x,
        "stripes": np.sin(x * np.cos(angle) + y * np.sin(angle)),
        "grain": random.normal(0, 0.6, x.shape),
        "blotches": gaussian_filter(random.normal(0, 6, x.shape), 2.5),
    }
    paint = np.add(colour, random.normal(0, 4, 3)) + 35 * patterns[pattern][..., None]
    return (255 + cover * (paint - 255)).clip(0, 255).astype(np.uint8)


def sheet(tiles, ground=255, gap=0, random=None):
    """Tiles in rows, or shifted at random within the gap between them; and the centre of each."""
    cell = len(tiles[0]) + gap
    across = int(np.ceil(len(tiles) ** 0.5))
    pixels = np.full((-(-len(tiles) // across) * cell, across * cell, *tiles[0].shape[2:]), ground, np.uint8)
    corners = np.column_stack(np.divmod(np.arange(len(tiles)), across)) * cell
    corners += random.integers(0, gap * 3 // 4, corners.shape) if random else gap // 2
    for tile, (top, left) in zip(tiles, corners, strict=True):
        pixels[top : top + len(tile), left : left + len(tile)] = tile
    return pixels, corners + len(tiles[0]) // 2


def cells(shared_data, name, cell):
    """A public sheet's cells, their classes, and where the truth's point lies in each."""
    pixels = np.asarray(Image.open(shared_data / "images" / f"{name}.png").convert("L"))
    with (shared_data / "images" / f"{name}.truth.csv").open() as file:
        lines = list(csv.DictReader(file))
    points = np.array([[int(line["row"]), int(line["col"])] for line in lines])
    tiles = np.array([pixels[top : top + cell, left : left + cell] for top, left in points // cell * cell])
    return tiles, np.array([line["class"] for line in lines]), points % cell


def pick(classes, sizes, random):
    """Shuffled rows with the given number of each class."""
    rows = [random.choice(np.flatnonzero(classes == name), size, replace=False) for name, size in sizes.items()]
    return random.permutation(np.concatenate(rows))


def photographs(names, each, random):
    """Crops of scikit-image's sample photographs, of random size and place, mirrored and dimmed at random."""
    from skimage import data

    pictures, classes = [], []
    for name in names:
        whole = getattr(data, name)()
        for _ in range(each):
            height, width = (np.array(whole.shape[:2]) * random.uniform(0.45, 0.8, 2)).astype(int)
            top, left = random.integers(whole.shape[0] - height), random.integers(whole.shape[1] - width)
            crop = whole[top : top + height, left : left + width][:, :: random.choice([1, -1])]
            pictures.append((crop * random.uniform(0.8, 1)).astype(np.uint8))
            classes.append(name)
    return pictures, np.array(classes)
