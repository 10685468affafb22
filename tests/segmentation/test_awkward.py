"""Faults of cameras, scanners and experiments that must neither hide objects nor make any."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter
from segmentation.scenes import draw_scene, find, overlaps

from cso_ray.comparison.lettering import draw_sheet

SEEDS = range(4)
SHAPE = 360, 480
ROWS, COLS = np.indices(SHAPE)


def dim_cells(seed):
    truth = draw_scene(seed=seed, count=20, radii=(10, 15), spacing=1.6)[1]
    return 110 + 150 * gaussian_filter(1.0 * (truth > 0), 1.2) + np.random.default_rng(seed).normal(0, 6, SHAPE), truth


def assert_all_found(pixels, truth, extra=0, **options):
    labels = find(pixels, **options).labels
    assert overlaps(truth, labels).min() > 0.6
    assert labels.max() <= truth.max() + extra


def jpeg(pixels, quality):
    saved = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(saved, "JPEG", quality=quality)
    return np.array(Image.open(saved))


@pytest.mark.parametrize(("count", "value", "channels"), [(1, 65535, 1), (30, 65535, 1), (5, 4095, 1), (3, 65535, 3)])
def test_hot_pixels(count, value, channels):
    for seed in SEEDS:
        pixels, truth = dim_cells(seed)
        pixels = np.dstack([pixels] * channels)
        pixels.ravel()[np.random.default_rng(seed).choice(pixels.size, count)] = value
        assert_all_found(pixels.astype(np.uint16), truth)


@pytest.mark.parametrize(("radius", "value", "count"), [(9, 6000, 1), (3, 60000, 1), (6, 3000, 3), (16, 20000, 1)])
def test_bright_specks(radius, value, count):
    for seed in SEEDS:
        pixels, truth = dim_cells(seed)
        taken = 1.0 * (truth > 0)
        for _ in range(count):
            row, col = np.unravel_index(gaussian_filter(taken, 15, mode="constant", cval=1).argmin(), SHAPE)
            speck = np.hypot(ROWS - row, COLS - col) < radius
            pixels += value * gaussian_filter(1.0 * speck, 1.2)
            taken += 5 * speck
        assert_all_found(pixels.astype(np.uint16), truth, extra=count)


@pytest.mark.parametrize("margin", [5, 60, 300, ((0, 0), (200, 200)), ((90, 0), (90, 0))], ids=str)
@pytest.mark.parametrize("form", ["black", "inverted", "turned", "jpeg"])
def test_a_margin_around_a_page(margin, form):
    page = np.pad(draw_sheet().pixels, margin)
    turned = np.array(Image.fromarray(page).rotate(4, Image.Resampling.BICUBIC, expand=True))
    assert (
        find({"black": page, "inverted": 255 - page, "turned": turned, "jpeg": jpeg(page, 80)}[form]).labels.max() == 12
    )


@pytest.mark.parametrize(
    ("level", "noise", "quality", "channels"),
    [(225, 2, 75, ()), (225, 1.5, 75, ()), (225, 3, 50, ()), (30, 2, 75, ()), (200, 3, 75, (3,)), (128, 4, 30, (3,))],
)
def test_a_blank_jpeg(level, noise, quality, channels):
    for seed in SEEDS:
        assert not find(jpeg(np.random.default_rng(seed).normal(level, noise, SHAPE + channels), quality)).labels.any()


@pytest.mark.parametrize(
    ("width", "strength", "noise"), [(6, 10, 12), (3, 10, 12), (15, 20, 12), (6, 30, 5), (25, 8, 3)]
)
def test_haze_in_an_empty_well(width, strength, noise):
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        haze = gaussian_filter(random.normal(size=SHAPE), width)
        assert not find(random.normal(300 + strength * haze / haze.std(), noise).astype(np.uint16)).labels.any()


@pytest.mark.parametrize(("rows", "columns"), [(2, 3), (1, 2), (3, 4)])
@pytest.mark.parametrize(
    ("table", "agar", "colony"),
    [((25,), (170, 140, 80), (245, 240, 220)), ((240,), (170,), (60,))],
    ids=["light", "dark"],
)
def test_colonies_in_several_wells(rows, columns, table, agar, colony):
    well = np.hypot(*(np.indices((260, 260)) - 130)) < 115
    colonies = np.pad(draw_scene(seed=rows, size=(150, 150), count=8, radii=(6,), spacing=1.8)[1], 55)
    pixels = np.where(colonies[..., None], colony, np.where(well[..., None], agar, table))
    pixels = gaussian_filter(1.0 * np.tile(pixels, (rows, columns, 1)), (1, 1, 0))
    pixels = np.random.default_rng(0).normal(pixels, 2).clip(0, 255).astype(np.uint8)
    assert find(pixels, max_area=1000).labels.max() == 8 * rows * columns


def printed(seed, size, words, leading):
    """A page of running text, and its number of letters."""
    page, font = Image.new("L", (36 * size, int(14 * leading * size)), 250), ImageFont.load_default(size)
    lines = [" ".join(line) for line in np.random.default_rng(seed).choice(words.split(), (12, 8))]
    for n, line in enumerate(lines):
        ImageDraw.Draw(page).text((size, (n + 1) * leading * size), line, 20, font)
    return np.array(page), sum(map(len, "".join(lines).split()))


@pytest.mark.parametrize(("size", "leading"), [(24, 1.4), (36, 1.4), (36, 1.15), (60, 1.3)])
@pytest.mark.parametrize(
    "words", ["some men had seen a mouse under one shed", "nine lions did sip soda, in bold Spain; all is done!"]
)
def test_running_text_is_cut_into_letters(size, leading, words):
    pages = [printed(seed, size, words, leading) for seed in SEEDS]
    assert [find(page).labels.max() for page, _ in pages] == pytest.approx([count for _, count in pages], rel=0.02)
