import pickle

import numpy as np
import pytest
from scipy import ndimage
from segmentation.scenes import draw_scene, find

from cso_ray.comparison.lettering import draw_sheet
from cso_ray.errors import InputError
from cso_ray.segmentation import morphology
from cso_ray.segmentation.grid import GridSegmenter
from cso_ray.segmentation.threshold import ThresholdSegmenter, pipeline
from cso_ray.settings.segmentation import SegmentationSettings


def areas(pixels, **options):
    return np.bincount(find(pixels, **options).labels.ravel())[1:].tolist()


@pytest.fixture
def squares():
    """From the left: a dark one on the border, a light one, a pale dark one, and a dark speck."""
    pixels = np.full((200, 300), 128, np.uint8)
    pixels[80:120, :40], pixels[85:115, 80:110], pixels[88:113, 150:175], pixels[99:102, 250:253] = 10, 240, 100, 10
    return pixels


@pytest.mark.parametrize(
    ("options", "kept", "dropped"),
    [
        ({}, [1600, 900, 625], {"too small": 1}),
        ({"threshold": 0.5}, [1600, 900], {"too small": 1}),
        ({"foreground": "light"}, [900], {}),
        ({"foreground": "dark"}, [1600, 625], {"too small": 1}),
        ({"border": "drop"}, [900, 625], {"too small": 1, "on the border": 1}),
        ({"min_area": 0}, [1600, 900, 625, 9], {}),
        ({"min_area": 900, "max_area": 900}, [900], {"too small": 2, "too large": 1}),
        ({"region": "50,60,150,200"}, [900, 625], {}),
        ({"region": [50, 60, 9999, 100]}, [600], {}),
    ],
)
def test_controls_choose_the_objects_and_count_the_rest(squares, options, kept, dropped):
    assert areas(squares, **options) == kept
    assert {reason: len(boxes) for reason, boxes in find(squares, **options).dropped.items()} == dropped


def test_a_region_keeps_the_picture_s_coordinates(squares):
    np.testing.assert_array_equal(find(squares, region="50,60,150,130").labels, squares == 240)


def test_dropped_boxes_are_places_in_the_whole_picture():
    pixels = np.full((2400, 2400), 200, np.uint8)
    pixels[600:900, 600:900] = pixels[1200:1212, 1500:1512] = 0
    assert find(pixels, region="300,150,2400,2400").dropped["too small"].tolist() == [[1200, 1500, 1212, 1512]]


@pytest.mark.parametrize("kind", [ThresholdSegmenter, GridSegmenter])
def test_a_segmenter_survives_pickling(kind, squares):
    segmenter = pickle.loads(pickle.dumps(kind(SegmentationSettings(cells="1x2", foreground="light"))))
    np.testing.assert_array_equal(segmenter(squares[..., None]).labels, squares == 240)


def test_a_least_area_keeps_small_objects_in_a_large_picture():
    pixels = np.full((2400, 2400), 200, np.uint8)
    pixels[100:500, 100:500] = pixels[1000:1002, 1000:1002] = 0
    assert areas(pixels, min_area=4) == [160_000, 4]


def test_a_greatest_area_keeps_what_would_be_taken_for_the_table(squares):
    squares[:, :60] = 128
    squares[:30] = 10
    assert find(squares).dropped["in the surroundings"].tolist() == [[0, 0, 30, 300]]
    assert areas(squares, max_area=10_000)[0] == 9000


@pytest.mark.parametrize(("holes", "kept"), [("auto", [1200, 1600]), ("fill", [1600, 1600]), ("keep", [1200, 1584])])
def test_holes(holes, kept):
    pixels = np.full((200, 300), 255, np.uint8)
    pixels[80:120, 40:80] = pixels[80:120, 200:240] = 0
    pixels[90:110, 50:70] = pixels[90:94, 210:214] = 255
    assert areas(pixels, holes=holes) == kept


def test_splitting_can_be_forced_or_forbidden():
    peanuts, pair = draw_scene(["peanut"], count=8)[0], draw_scene(count=2, spacing=0.9)[0]
    assert [len(areas(peanuts, split=split)) for split in ("auto", "always")] == [8, 16]
    assert [len(areas(pair, split=split)) for split in ("auto", "never")] == [2, 1]


def test_joining_can_be_forbidden():
    sheet = draw_sheet("====").pixels
    assert [len(areas(sheet, join=join)) for join in ("auto", "never")] == [4, 8]


def test_cells_hold_one_object_each_however_their_contents_touch():
    pixels = np.zeros((90, 120), np.uint8)
    pixels[10:20] = pixels[35:38, 2:8] = pixels[50:55, 20:28] = 200
    labels, dropped, *_ = find(pixels, cells="3x4")
    assert np.bincount(labels.ravel())[1:].tolist() == [300, 300, 300, 300, 58]
    assert dropped["blank"].tolist()[::6] == [[30, 30, 60, 60], [60, 90, 90, 120]]


@pytest.mark.parametrize("region", ["1,2,30,40", " 1, 2, 30, 40", "1 2 30 40", "[1,2,30,40]", (1, 2, 30, 40)])
@pytest.mark.parametrize("cells", ["3x4", "3 X 4", "3×4", [3, 4]])
def test_region_and_cells_as_people_write_them(region, cells):
    options = SegmentationSettings.checked(region=region, cells=cells)
    assert (options.region_box, options.cell_grid) == ((1, 2, 30, 40), (3, 4))
    assert SegmentationSettings.checked(**options.model_dump()) == options


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"region": "1,2,3"}, "TOP,LEFT,BOTTOM,RIGHT"),
        ({"region": "-1,2,30,40"}, "TOP,LEFT,BOTTOM,RIGHT"),
        ({"region": "30,2,1,40"}, "TOP less than BOTTOM"),
        ({"region": "200,0,300,50"}, "200 rows and 300 columns"),
        ({"cells": 30}, "ROWSxCOLUMNS"),
        ({"cells": "0x3"}, "from 1 to"),
        ({"cells": "201x3"}, "do not fit"),
        ({"min_area": 5, "max_area": 4}, "cannot exceed"),
    ],
)
def test_bad_controls_are_named(squares, options, message):
    with pytest.raises(InputError, match=message):
        find(squares, **options)


def test_too_many_blobs_are_refused(squares, monkeypatch):
    monkeypatch.setattr(pipeline, "MAX_OBJECTS", 3)
    with pytest.raises(InputError, match="the limit is 3"):
        find(squares)


@pytest.mark.parametrize("radii", [(0, 1), (2, 2), (5, 0), (7, 30)])
def test_box_filters_agree_with_scipy(radii):
    image = np.random.default_rng(0).integers(0, 256, (23, 17), np.uint8)
    size = [2 * radius + 1 for radius in radii]
    np.testing.assert_array_equal(morphology.dilate(image, *radii), ndimage.maximum_filter(image, size, mode="nearest"))
    np.testing.assert_array_equal(morphology.erode(image, *radii), ndimage.minimum_filter(image, size, mode="nearest"))
