import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import regionprops
from skimage.morphology import convex_hull_image

from cso_ray.features.measure import measure, scaled
from cso_ray.segmentation.regions import Regions

PROPERTIES = {
    "object": "label",
    "area": "area",
    "perimeter": "perimeter",
    "major_axis": "axis_major_length",
    "minor_axis": "axis_minor_length",
    "eccentricity": "eccentricity",
    "solidity": "solidity",
}


def smooth_blobs(random):
    return ndimage.label(ndimage.gaussian_filter(random.normal(size=(90, 120)), 2) > 0.03)[0]


def abutting_and_scattered(random):
    return random.choice([0, 3, 7, 1000, 2**20], (12, 9)).repeat(random.integers(1, 4, 12), 0).repeat(2, 1)


def points_and_lines(random):
    labels = np.zeros((20, 20), np.uint16)
    labels[0, 0], labels[3, 2:], labels[5:, 19] = 3, 7, 1000
    labels[range(6, 16), range(2, 12)] = 9
    return labels


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("draw", [smooth_blobs, abutting_and_scattered, points_and_lines])
def test_measurements_agree_with_regionprops(draw, seed):
    random = np.random.default_rng(seed)
    labels = draw(random)
    pixels = random.integers(0, 256, (*labels.shape, 3), np.uint8)
    found, regions = measure(Regions(labels), pixels), regionprops(labels, pixels)
    for column, name in PROPERTIES.items():
        np.testing.assert_allclose(found[column], [region[name] for region in regions], atol=1e-6, err_msg=column)
    for columns, name in [
        ("row col", "centroid"),
        ("top left bottom right", "bbox"),
        ("mean_red mean_green mean_blue", "intensity_mean"),
    ]:
        together = np.column_stack([found[column] for column in columns.split()])
        np.testing.assert_allclose(together, [region[name] for region in regions], err_msg=name)


def test_pixel_size_scales_sizes_but_not_positions():
    labels = smooth_blobs(np.random.default_rng(0))
    plain = measure(Regions(labels), labels[..., None])
    halved = scaled(plain, 0.5)
    powers = {"area": 2, "perimeter": 1, "major_axis": 1, "minor_axis": 1}
    for column in plain:
        np.testing.assert_allclose(halved[column], plain[column] * 0.5 ** powers.get(column, 0), err_msg=column)


def test_no_objects_give_empty_columns():
    columns = measure(Regions(np.zeros((4, 5), int)), np.zeros((4, 5, 5)))
    assert "mean_channel_5" in columns
    assert {len(values) for values in columns.values()} == {0}


def test_convexity_matches_the_hull_of_pixel_centres():
    labels = smooth_blobs(np.random.default_rng(0))
    blobs = Regions(labels)
    stout = np.flatnonzero(blobs.axes[1] > 2)
    hulls = [convex_hull_image(labels == blobs.ids[at], offset_coordinates=False).sum() for at in stout]
    assert len(stout) > 10
    np.testing.assert_allclose(blobs.convexity[stout], blobs.area[stout] / hulls)
