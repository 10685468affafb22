import numpy as np
import pytest

from cso_ray.segmentation.postprocess import fill_holes, postprocess, region_window
from cso_ray.segmentation.segmenter import Segmentation
from cso_ray.settings.segmentation import SegmentationSettings


@pytest.fixture
def mask():
    """From the left: 70 on the border, 9, a speck 5, and 8."""
    labels = np.zeros((20, 60), np.uint16)
    labels[5:15, :10], labels[5:15, 15:25], labels[9:11, 30:32], labels[5:15, 40:50] = 70, 9, 5, 8
    return labels


@pytest.mark.parametrize(
    ("numbering", "ids"), [("reading", [0, 1, 0, 2]), ("ascending", [0, 2, 0, 1]), ("keep", [0, 9, 0, 8])]
)
def test_limits_and_numbering(mask, numbering, ids):
    settings = SegmentationSettings(min_area=5, border="drop", region="2,4,18,55")
    found = Segmentation(mask[region_window(mask.shape, settings)], {}, ["A note."], "A doubt.")
    labels, dropped, *words = postprocess(found, mask.shape, settings, numbering)
    assert labels[10, [5, 20, 30, 45]].tolist() == ids
    assert {reason: boxes.tolist() for reason, boxes in dropped.items()} == {
        "on the border": [[5, 4, 15, 10]],
        "too small": [[9, 30, 11, 32]],
    }
    assert words == [["A note."], "A doubt.", None]


def test_holes_are_filled_but_not_gaps_between_objects_or_objects_within(mask):
    mask[5:15, 10:15] = 70
    mask[8:12, 13:17] = 0
    mask[9:11, 44:46] = 3
    filled = mask.copy()
    mask[7:13, 42:48] *= mask[7:13, 42:48] == 3
    np.testing.assert_array_equal(fill_holes(mask), filled)
    assert mask[7, 42] == 0, "the caller's array is left alone"
