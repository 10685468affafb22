import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from cso_ray.features.measure import measure
from cso_ray.report import annotate as annotating
from cso_ray.report.annotate import annotate
from cso_ray.report.colours import CLASS_COLOURS, UNKNOWN
from cso_ray.report.text import SHADES, glyphs, write_numbers
from cso_ray.report.thumbnails import object_thumbnail
from cso_ray.segmentation.regions import Regions


def drawn(labels, classes, background=(255, 255, 255), names=()):
    display = np.where(labels[..., None] > 0, 125, background).astype(np.uint8)
    objects = measure(Regions(labels), display)
    objects["class"] = np.resize(classes, len(objects["object"]))
    return annotate(display, labels, objects, names).marked.rgb()


@pytest.mark.parametrize("background", [(255, 255, 255), (255, 250, 240)], ids=["grey", "colour"])
def test_number_is_at_the_upper_right_and_class_below_in_the_outline_colour(background):
    labels = np.zeros((500, 500), np.int32)
    labels[200:300, 150:250] = 1000
    picture = drawn(labels, [3], background)
    coloured, black = (picture == CLASS_COLOURS[2]).all(2), picture.max(2) < 40
    assert coloured[[199, 300], 150:250].all() and coloured[200:300, [149, 250]].all()
    assert not coloured[200:300, 150:250].any()
    assert np.nonzero(coloured[306:])[1].mean() == pytest.approx(200, abs=3)
    rows, cols = np.nonzero(black[:290])
    assert rows.mean() < 200 and cols.min() > 250 and np.ptp(cols) > 3 * np.ptp(rows) * 0.7


def test_touching_objects_each_get_their_own_side_of_the_border():
    labels = np.zeros((500, 500), np.int32)
    labels[200:300, 100:200], labels[200:300, 200:300] = 3, 7
    assert (drawn(labels, [1, 2])[250, 199:201] == CLASS_COLOURS[:2]).all()


@pytest.mark.parametrize("number", [0, 7, 10, 409, 1234567890])
def test_stamped_numbers_look_like_typeset_ones(number):
    _, height, width = glyphs(20).shape
    canvas = np.zeros((height, 200), np.uint8)
    write_numbers(canvas, np.array([number]), np.zeros(1, np.uint8), np.array([0]), np.array([10]), 20)
    font, typeset = ImageFont.load_default(20), Image.new("L", (200, height))
    for place, digit in enumerate(str(number)):
        ImageDraw.Draw(typeset).text((10 + place * width, 2 - font.getbbox("0")[1]), digit, 255, font)
    assert np.array_equal(canvas, np.asarray(typeset) // (256 // SHADES))


def test_crowded_sheets_grow_and_large_photos_shrink():
    crowded = np.kron(np.arange(1, 1601).reshape(40, 40), np.pad(np.ones((12, 12), np.int32), 4)).astype(np.int32)
    assert drawn(crowded, [1]).shape[0] / 40 >= 4 * glyphs(annotating.SMALLEST_FONT).shape[2] + 12
    photo = np.zeros((3000, 4000), np.int32)
    photo[1000:1400, 1000:1400] = 1
    assert drawn(photo, [1]).shape == (1500, 2000, 3)


def test_numbers_that_would_overlap_are_left_out_before_classes(monkeypatch):
    monkeypatch.setattr(annotating, "MOST_PIXELS", 1_500_000)
    dots = np.kron(np.arange(1, 1601).reshape(40, 40), np.pad(np.ones((4, 4), np.int32), 3)).astype(np.int32)
    picture = drawn(dots, [1])  # class 1 is written in white, and numbers in black
    assert picture.max(2).min() > 100
    assert (picture[23:30] == CLASS_COLOURS[0]).all(2).any()


@given(st.integers(1, 30_000), st.integers(1, 30_000), st.floats(1, 3000), st.integers(0, 1_000_000))
def test_output_size_is_bounded(height, width, size, count):
    step, zoom = annotating._scale((height, width), size, count)
    assert min(step, zoom) == 1
    assert height * width * (zoom / step) ** 2 <= annotating.MOST_PIXELS


@given(arrays(np.int32, st.tuples(st.integers(1, 9), st.integers(1, 9)), elements=st.sampled_from([0, 3, 2**31 - 1])))
def test_any_labels_give_a_picture_of_the_same_proportions(labels):
    height, width, _ = drawn(labels, [1, 500]).shape
    assert height * labels.shape[1] == width * labels.shape[0]


def test_no_caption_covers_another_object():
    labels = np.zeros((600, 600), np.int32)
    labels[100:200, 100:200], labels[204:300, 100:200], labels[60:200, 204:300] = 1, 2, 3
    picture = drawn(labels, [1, 2, 3], (255, 250, 240))
    inside = ndimage.binary_erosion(labels > 0, iterations=4)
    assert (picture[inside] == 125).all()
    assert (picture[305:330] == CLASS_COLOURS[1]).all(2).any()  # there is room below the second


def test_captions_in_running_text_do_not_overlap():
    labels = np.zeros((1600, 1600), np.int32)
    labels[800:840, 400:720] = np.arange(320) // 8 + 1
    coloured = (drawn(labels, [12], (255, 250, 240))[843:] == CLASS_COLOURS[11]).all(2)
    assert 0 < coloured.any(0).sum() <= 2 * glyphs(annotating.SMALLEST_FONT).shape[2] + 6


@pytest.mark.parametrize("background", [(255, 255, 255), (255, 250, 240)], ids=["grey", "colour"])
def test_named_classes_get_a_legend_below_the_picture(background):
    labels = np.zeros((500, 500), np.int32)
    labels[100:200, 100:200], labels[300:400, 300:400] = 1, 2
    short, long = (drawn(labels, [2, 0], background, ["unknown", "absent", name]) for name in ("ω", "ω" * 12))
    assert np.array_equal(short[:500], drawn(labels, [2, 0], background))
    widths = [(legend[500:] == CLASS_COLOURS[1]).all(2).any(0).sum() for legend in (short, long)]
    assert widths[1] > 2 * widths[0] > 0
    assert (short[500:] == UNKNOWN).all(2).any() and not (short[500:] == CLASS_COLOURS[0]).all(2).any()


def test_a_thumbnail_shows_its_object_and_not_the_neighbour():
    labels = np.zeros((100, 100), np.int32)
    labels[30:70, 45:55], labels[30:70, 57:70] = 1, 2
    display = np.array([(200, 200, 200), (255, 0, 0), (0, 0, 255)], np.uint8)[labels]
    thumbnail = object_thumbnail(display, labels, 1, np.array([30, 45, 70, 55]), 64)
    assert thumbnail[32, 32].tolist() == [255, 0, 0] and (thumbnail[:, 42:] == 200).all()
