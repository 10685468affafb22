import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from segmentation import scenes

from cso_ray.comparison.lettering import draw_sheet
from cso_ray.model.accuracy import match_points

SHEET = draw_sheet()
ROWS, COLS = np.indices(SHEET.pixels.shape)


def find(pixels):
    return scenes.find(pixels).labels


def assert_read_in_order(pixels, truth):
    labels = find(pixels)
    assert match_points(labels, np.column_stack([truth["row"], truth["col"]])).tolist() == list(
        range(1, labels.max() + 1)
    )


def noise(deviation, seed, shape=ROWS.shape):
    return np.random.default_rng(seed).normal(0, deviation, shape)


def ruled(sheet, lines):
    return np.minimum(sheet, np.where(lines, 120, 255)).astype(np.uint8)


FORMS = {
    "inverted": lambda sheet: 255 - sheet,
    "narrow 16-bit": lambda sheet: (400 + sheet / 255 * 2600).astype(np.uint16),
    "tiny floats": lambda sheet: sheet * 1e-30,
    "huge negative floats": lambda sheet: sheet * 1e200 - 3e202,
    "zeros and ones": lambda sheet: (sheet < 128).astype(np.uint8),
    "fifth channel only": lambda sheet: np.dstack([np.full_like(sheet, 90)] * 4 + [sheet]),
    "lined": lambda sheet: ruled(sheet, ROWS % 40 == 20),
    "squared": lambda sheet: ruled(sheet, (ROWS % 40 == 20) | (COLS % 40 == 15)),
    "squared askew": lambda sheet: ruled(sheet, ((ROWS + COLS // 30) % 40 == 20) | ((COLS - ROWS // 30) % 40 == 15)),
    "half in shadow": lambda sheet: (20 + 0.8 * sheet) * (1 - 0.5 / (1 + np.exp((COLS + ROWS / 2 - 350) / 12))),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_sheet_in_any_form(form):
    assert_read_in_order(FORMS[form](SHEET.pixels), SHEET.truth)


@pytest.mark.parametrize("seed", range(8))
def test_the_sheet_in_noise(seed):
    assert_read_in_order(SHEET.pixels * 0.6 + noise(20, seed), SHEET.truth)
    assert_read_in_order(SHEET.pixels * (noise(1, seed) < 2.8), SHEET.truth)


def test_a_page_on_a_desk():
    truth = {side: SHEET.truth[side] + 150 for side in ("row", "col")}
    assert_read_in_order(np.pad(SHEET.pixels, 150, constant_values=70), truth)


def test_black_lines_leave_the_strokes_that_cross_them():
    labels = find(SHEET.pixels * (ROWS % 40 != 20))
    assert labels.max() == 12
    assert np.mean(labels[SHEET.pixels < 100] > 0) > 0.98


@pytest.mark.parametrize("cell", [48, 160])
@pytest.mark.parametrize("text", ["iiiiiiii", "ijijijij", "aceiacei", "i!?=%:ABCDgj", "OO00oo88"])
def test_the_parts_of_a_mark_are_one_object(text, cell):
    sheet = draw_sheet(text, cell=cell)
    assert_read_in_order(*sheet)
    assert find(sheet.pixels)[sheet.pixels < 100].all()


def test_broken_strokes_are_one_object():
    broken = np.where(ROWS % 160 // 3 == 26, 255, SHEET.pixels)
    assert ndimage.label(broken < 128)[1] >= 24
    labels = find(broken)
    np.testing.assert_array_equal(labels[broken < 100], (ROWS // 160 * 4 + COLS // 160 + 1)[broken < 100])


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("level", "deviation"), [(240, 0), (240, 0.4), (240, 3), (128, 25), (258, 3), (0, 5)])
def test_a_blank_page_has_no_objects(level, deviation, channels):
    for seed in range(5):
        page = (level + noise(deviation, seed, (400, 500, channels))).clip(0, 255).round().astype(np.uint8)
        assert not find(page).any()


@pytest.mark.parametrize(("side", "pitch"), [(1, 3), (2, 4), (3, 6)])
def test_every_one_of_many_dots_has_its_own_id(side, pitch):
    cell = np.full((pitch, pitch), 255, np.uint8)
    cell[1 : 1 + side, 1 : 1 + side] = 0
    labels = find(np.tile(cell, (260, 260)))
    np.testing.assert_array_equal(labels[1::pitch, 1::pitch].ravel(), np.arange(1, 67_601))


@given(arrays(np.uint8, array_shapes(min_dims=3, max_dims=3, max_side=24)))
def test_any_small_picture_gets_unbroken_numbers(pixels):
    labels = find(pixels)
    assert labels.shape == pixels.shape[:2]
    assert set(labels[labels > 0]) == set(range(1, labels.max() + 1))


def test_a_sheet_needs_no_heavy_import(letters):
    code = f"""
import sys, numpy, PIL.Image
from cso_ray.settings.segmentation import SegmentationSettings
from cso_ray.segmentation.threshold import ThresholdSegmenter
pixels = numpy.atleast_3d(PIL.Image.open({str(letters)!r}))
print(ThresholdSegmenter(SegmentationSettings())(pixels).labels.max())
print(*{{"skimage", "numba", "scipy"}} & set(sys.modules))
"""
    subprocess.check_output([sys.executable, "-c", code])  # compiles the kernels
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["12"]
