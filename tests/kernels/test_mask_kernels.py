"""The kernels for masks, against SciPy."""

import numpy as np
import pytest
from scipy import ndimage

from cso_ray.segmentation.morphology import blur, components, distances

SHAPES = [(1, 1), (1, 40), (40, 1), (2, 2), (37, 53), (90, 31)]


def masks(shape):
    noise = np.random.default_rng(0).random(shape)
    yield from (noise < share for share in (0, 0.1, 0.45, 0.6, 0.97, 1))
    yield (noise < 0.5).T  # not contiguous


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("corners", [False, True])
def test_components_are_scipys(shape, corners):
    for mask in masks(shape):
        expected, regions = (
            ndimage.label(mask, np.ones((3, 3)) if corners else None)[0],
            components(mask, corners=corners),
        )
        np.testing.assert_array_equal(regions.labels, expected, strict=True)
        np.testing.assert_array_equal(regions.subset(regions.ids % 2 == 0).labels, expected * (expected % 2 == 0))


@pytest.mark.parametrize("shape", SHAPES)
def test_distances_are_scipys(shape):
    for mask in masks(shape):
        if not mask.all():
            np.testing.assert_array_equal(distances(mask), ndimage.distance_transform_edt(mask))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("sigma", [1, 2.5, 12])
def test_the_blur_is_scipys(shape, sigma):
    grids = np.random.default_rng(0).random((2, *shape))
    np.testing.assert_allclose(blur(grids, sigma), ndimage.gaussian_filter(grids, sigma, axes=(1, 2)))
