import numpy as np
import pytest
import shapely

from cso_ray.segmentation.contours import trace
from cso_ray.segmentation.outlines import Outlines
from cso_ray.segmentation.regions import Regions


def polygons(labels):
    contours = trace(Outlines.of(Regions(np.array(labels))))
    return contours.polygons(contours.points.tolist())


@pytest.mark.parametrize("seed", range(60))
def test_polygons_are_valid_and_equal_the_union_of_their_pixels(seed):
    random = np.random.default_rng(seed)
    shares = random.dirichlet([1, 3, 0.5])
    labels = random.choice([0, 7, 2**31 - 1], random.integers(1, 20, 2), p=shares)
    for number, parts in zip(np.unique(labels[labels > 0]), polygons(labels), strict=True):
        shape = shapely.MultiPolygon([(rings[0], rings[1:]) for rings in parts])
        rows, cols = np.nonzero(labels == number)
        assert shape.is_valid, shapely.is_valid_reason(shape)
        assert shape.equals(shapely.union_all(shapely.box(cols, rows, cols + 1, rows + 1)))
        assert all(part.exterior.is_ccw and not any(hole.is_ccw for hole in part.interiors) for part in shape.geoms)


def test_a_rectangle_has_four_corners_and_an_empty_picture_none():
    [[[ring]]] = polygons([[0, 1, 1], [0, 1, 1], [0, 1, 1]])
    assert sorted(ring) == [[1, 0], [1, 3], [3, 0], [3, 3]]
    assert polygons([[0, 0]]) == []
