"""The memory that very many objects take, beside their descriptions."""

import tracemalloc

import numpy as np
import pytest
from scipy import ndimage
from segmentation.scenes import draw_scene, find

from cso_ray.features.extract import describe
from cso_ray.features.parameters import FeatureParameters
from cso_ray.io.array_file import array_file_chunks, read_array_file
from cso_ray.io.encode import csv_bytes
from cso_ray.io.pictures import picture_from_array
from cso_ray.model import dendrogram
from cso_ray.model.novelty import NoveltyModel
from cso_ray.segmentation.regions import Regions
from cso_ray.segmentation.threshold import touching
from cso_ray.settings.objects import ObjectsSettings


def with_peak(function):
    """What the function returns, and the most bytes that it held."""
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def rows():
    return np.random.default_rng(0).random((60_000, 150), np.float32)


def test_a_description_is_held_once(monkeypatch):
    monkeypatch.setattr("cso_ray.features.extract._CHUNK", 16)
    dots = np.tile(np.pad(np.ones((3, 3), np.uint8), 1), (45, 45))
    picture, regions = picture_from_array(dots), Regions(ndimage.label(dots)[0])
    parameters = FeatureParameters.of(ObjectsSettings.checked(by="shape"))

    def first(count):
        return describe(picture, regions.labels, regions.ids[:count], regions.boxes[:count], parameters)

    first(1)  # loads the kernels
    description, peak = with_peak(lambda: first(None))
    assert peak < 1.3 * sum(part.nbytes for part in description.values())


def test_sorting_copies_no_features(rows, monkeypatch):
    monkeypatch.setattr(dendrogram, "_BLOCK", 1000)
    scales = np.ones(rows.shape[1], np.float32)
    dendrogram.Dendrogram(rows[:400], scales).groups(2)  # loads the kernel
    groups, peak = with_peak(lambda: dendrogram.Dendrogram(rows, scales).groups(2))
    assert peak < rows.nbytes / 2
    assert with_peak(lambda: NoveltyModel.fit(rows, scales, groups))[1] < rows.nbytes


def test_a_large_array_is_stored_without_a_copy(rows):
    assert with_peak(lambda: sum(map(len, array_file_chunks(rows))))[1] < rows.nbytes / 2
    odd = rows[1:, 1:]
    assert all(np.array_equal(each, odd) for each in read_array_file(b"".join(array_file_chunks([odd, odd]))))


def test_a_long_table_takes_little_more_than_its_file():
    content, peak = with_peak(lambda: csv_bytes({"n": np.arange(100_000)}))
    assert content.decode().split() == ["n", *map(str, range(100_000))]
    assert peak < 4 * len(content)


def test_touching_objects_are_cut_alike_in_bands(monkeypatch):
    pixels, truth = draw_scene(spacing=0.9)
    whole = find(pixels).labels
    assert whole.max() == truth.max() > ndimage.label(truth)[1]
    monkeypatch.setattr(touching, "BAND_PIXELS", truth.size // 10)
    assert np.mean(find(pixels).labels != whole) < 0.001  # a flood may reach a pixel from two sides at once


def test_hulls_are_the_same_in_blocks(monkeypatch):
    labels = ndimage.label(np.random.default_rng(0).random((60, 60)) < 0.4)[0]
    whole = Regions(labels).solidity
    monkeypatch.setattr("cso_ray.segmentation.regions._HULLS", 7)
    assert np.array_equal(Regions(labels).solidity, whole) and whole.min() < 1
