"""Crops, features and the tools of analysis, each against a plain version or a relation that must hold."""

import numpy as np
import pytest
from class_scenes import solid
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import block_diag, random_array

from cso_ray.errors import InputError
from cso_ray.features import shape
from cso_ray.features.crops import SIDE, Cutter
from cso_ray.features.extract import describe
from cso_ray.features.parameters import FeatureParameters
from cso_ray.io.pictures import Picture
from cso_ray.model import embedding
from cso_ray.model.accuracy import accuracy
from cso_ray.model.dendrogram import Dendrogram, agglomerate, squared_distances
from cso_ray.segmentation.regions import Regions
from cso_ray.settings.features import FeatureSettings
from cso_ray.tasks.matching import Names


def described(pixels, labels, by="shape,colour,size,texture,grid", **options):
    regions = Regions(labels)
    return describe(Picture("", "", pixels), labels, regions.ids, regions.boxes, FeatureParameters(by, **options))


def of_tile(tile, **options):
    return described(tile, (tile[..., 0] < 140).astype(np.int32), **options)


def test_a_reduced_crop_is_the_mean_of_its_pixels():
    random = np.random.default_rng(0)
    pixels, labels = random.integers(0, 256, (96, 96, 2), np.uint8), random.integers(0, 3, (96, 96))
    crops = Cutter(Picture("", "", pixels), labels).cut(np.array([2]), np.array([[6, 6, 90, 90]]))
    assert np.allclose(crops.channels[0], pixels.T.reshape(2, SIDE, 3, SIDE, 3).mean(axis=(2, 4)).mT / 255, atol=1e-5)
    assert np.allclose(crops.own[0], (labels == 2).reshape(SIDE, 3, SIDE, 3).mean(axis=(1, 3)), atol=1e-5)


def test_an_enlarged_crop_is_bilinear():
    pixels = np.random.default_rng(0).random((14, 14, 1))
    crops = Cutter(Picture("", "", pixels), np.ones((14, 14), int)).cut(np.array([1]), np.array([[0, 0, 14, 14]]))
    places = 6.5 + (np.indices((SIDE, SIDE)) + 0.5 - SIDE / 2) / 2
    expected = ndimage.map_coordinates(pixels[..., 0], places, order=1, mode="nearest")
    assert np.allclose(crops.channels[0, 0], expected, atol=1e-5)


def test_the_warp_is_bilinear():
    square = np.random.default_rng(0).random((1, SIDE, SIDE), np.float32)
    patch = np.zeros((1, shape.PATCH, shape.PATCH), np.float32)
    shape._warp(square, np.array([[15.2, 14.7, 1.1, 0.8, 0.3]]), patch)
    down, across = np.indices(patch.shape[1:]) - (shape.PATCH - 1) / 2
    places = 15.2 + 1.1 * down, 14.7 + 0.8 * across + 0.3 * 1.1 * down
    assert np.allclose(patch[0], ndimage.map_coordinates(square[0], places, order=1), atol=1e-5)


def test_the_grid_is_the_covered_share_of_each_cell():
    labels = np.zeros((80, 60), np.int32)
    labels[10:66, 10:24] = labels[52:66, 10:38] = labels[10:17, 24:38] = 1
    grid = described(labels[..., None].astype(np.uint8), labels, "grid", grid=2)["grid"]
    assert np.allclose(grid, [[1, 0.25, 1, 0.5]], atol=0.03)


def test_harmonics_ignore_the_angle_and_upright_shape_does_not():
    random = np.random.default_rng(3)
    one, turned, other = (of_tile(solid(random, kind)) for kind in ("ell", "ell", "tee"))
    near, far = (np.linalg.norm(abs(one["harmonics"]) - abs(each["harmonics"])) for each in (turned, other))
    assert near < far / 4
    assert np.linalg.norm(one["upright"] - turned["upright"]) > 0.5


def test_shape_ignores_size_and_polarity():
    tile = solid(np.random.default_rng(0), "tee", turn=False)
    labels = (tile[..., 0] < 140).astype(np.int32)
    small = described(tile, labels)
    large = described(255 - tile.repeat(3, 0).repeat(3, 1), labels.repeat(3, 0).repeat(3, 1))
    assert np.linalg.norm(small["upright"] - large["upright"]) < 0.05
    assert large["size"] - small["size"] == pytest.approx(np.log(3), abs=0.02)


@given(
    arrays(np.int32, (9, 40), elements=st.integers(0, 3)),
    st.sampled_from([np.uint8, np.uint16, np.int16, np.float64]),
    st.sampled_from([1, 2, 3, 5]),
    st.sampled_from([0, 1, 100]),
)
def test_features_are_finite_for_any_mask(labels, dtype, channels, contrast):
    labels[0, 0] = 4
    pixels = (np.random.default_rng(0).random((*labels.shape, channels)) * contrast).astype(dtype)
    assert all(np.isfinite(part).all() for name, part in described(pixels, labels).items() if name != "depth")


def test_the_tree_is_scipys_average_linkage():
    samples = np.random.default_rng(0).normal(size=(90, 4))
    tree, expected = Dendrogram(samples), linkage(samples, "average")
    for k in (2, 7, 30):
        assert tree.gap(k) == pytest.approx(expected[1 - k, 2], rel=1e-4)
        assert accuracy(fcluster(expected, k, "maxclust"), tree.cut(k)) == 1


def test_ward_merges_are_scipys():
    samples = np.random.default_rng(0).normal(size=(60, 3))
    costs = [cost for _, _, cost in agglomerate(squared_distances(samples, samples) / 2, np.ones(60), ward=True)]
    assert np.allclose(costs, linkage(samples, "ward")[:, 2] ** 2 / 2)


def test_the_tree_finds_one_odd_sample_among_many():
    samples = np.random.default_rng(0).normal(size=(20_000, 3))
    samples[12_345] += 30
    assert sorted(np.bincount(Dendrogram(samples).groups(2))) == [1, 19_999]


def test_eigenvalues_of_a_graph_in_pieces_are_all_found():
    links = block_diag([random_array((60, 60), density=0.12, rng=seed) for seed in range(7)], format="csr")
    links = embedding._normalised(links + links.T)
    assert np.allclose(embedding._top_eigen(links, 9)[0][-9:], np.linalg.eigvalsh(links.toarray())[-9:], atol=1e-4)


def test_the_embedding_follows_chains_that_centres_cannot():
    angles = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    rings = np.vstack([radius * np.column_stack([np.cos(angles), np.sin(angles)]) for radius in (10, 20)])
    places = embedding.NeighbourGraph(rings).places(2)
    assert np.array_equal(places @ places[0] > 0.5, np.arange(800) < 400)


def test_copies_go_however_many_there_are():
    assert list(embedding.without_copies(np.tile(np.eye(5) * 3, (40, 1)))) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("typed", "meant"), [("Color, SHAPE", "shape,colour"), (["size", "grid"], "size,grid"), (" Auto", "auto")]
)
def test_features_may_be_typed_in_any_order_and_case(typed, meant):
    assert FeatureSettings.checked(by=typed).by == meant


@pytest.mark.parametrize("typed", ["", "weight", "auto,shape", []])
def test_unknown_features_are_refused(typed):
    with pytest.raises(InputError, match="shape, colour, size"):
        FeatureSettings.checked(by=typed)


def test_names_match_with_other_folders_case_and_suffix():
    names = Names(["a/1.png", "b/1.png", "Two.TIF", "three_mask.png"], masks=True)
    asked = ["data/b/1.png", "a\\1", "two.jpg", "three.png", "4.png"]
    assert [names.find(name) for name in asked] == [1, 0, 2, 3, None]
    with pytest.raises(InputError, match="could go with"):
        names.find("1.png")


def die(pips, angle, face, ink):
    """A square face with pips, on grey, and its mask."""
    places = {1: [(0, 0)], 2: [(-1, -1), (1, 1)], 4: [(-1, -1), (1, 1), (-1, 1), (1, -1)]}
    turned = ((np.indices((80, 80)) - 39.5).T @ [1, 1j]) * np.exp(1j * angle)
    inside = np.maximum(abs(turned.real), abs(turned.imag)) < 22
    pixels = np.where(inside, face, 128)
    for row, column in places.get(pips) or places[4] + places[1]:
        pixels[abs(turned - 10 * (row + 1j * column)) < 4] = ink
    return pixels[..., None].astype(np.uint8), inside.astype(np.int32)


def test_markings_tell_pips_at_any_angle_light_or_dark():
    looks = (0, 230, 30), (0.5, 40, 220), (2.1, 170, 120)
    rows = np.vstack([described(*die(pips, *look), "markings")["markings"] for pips in (1, 2, 4, 5) for look in looks])
    distances, alike = squared_distances(rows, rows), np.kron(np.eye(4), np.ones((3, 3))) > 0
    assert distances[alike].max() < distances[~alike].min() / 2
