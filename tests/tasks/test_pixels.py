import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from cso_ray import InputError, apply_model, cluster_pixels
from cso_ray.search import shards
from cso_ray.tasks import pixel_samples as colours


@pytest.fixture(scope="module")
def sunset(letters):
    return np.asarray(Image.open(letters.with_name("sunset.png")))[::2, ::2]


def quantized(result, folder, stem="picture", mode="RGB"):
    result.save(folder / "out")
    return np.asarray(Image.open(folder / f"out/{stem}.quantized.png").convert(mode))


@given(arrays(np.uint16, array_shapes(min_dims=2, max_dims=2, max_side=40)))
def test_merging_agrees_with_sorting(values):
    values = values[:, :3] % 3
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(colours, "_FIRST_SLOTS", 4)
        distinct, counts, index = colours.merge_equal(values)
    np.testing.assert_array_equal(distinct[index], values)
    np.testing.assert_array_equal(counts, np.bincount(index))
    assert len(distinct) == len(np.unique(values, axis=0))


@pytest.mark.parametrize("k", [8, 256, 300])
def test_each_pixel_gets_the_nearest_written_colour(sunset, tmp_path, k):
    result = cluster_pixels(sunset, k, effort="quick")
    written = quantized(result, tmp_path).astype(int)
    least = np.square(sunset[:, :, None] - result.palette.astype(np.int32)).sum(axis=3).min(axis=2)
    np.testing.assert_array_equal(np.square(written - sunset).sum(axis=2), least)
    assert result.cost == least.sum() and len(np.unique(result.palette, axis=0)) == k
    assert Image.open(tmp_path / "out/picture.quantized.png").mode == ("P" if k <= 256 else "RGB")
    classes = tifffile.imread(tmp_path / "out/picture.classes.tif")
    np.testing.assert_array_equal(result.palette[classes - 1], written)
    np.testing.assert_array_equal(np.bincount(classes.ravel())[1:], result.table["pixels"])
    if k <= 256:
        rival = np.asarray(Image.fromarray(sunset).quantize(k).convert("RGB"), int)
        assert result.cost < np.square(rival - sunset).sum()


def test_confidence_falls_towards_the_border_between_classes(tmp_path):
    model = cluster_pixels(np.uint8([[0, 100]]), 2)
    apply_model(model, np.uint8([[0, 20, 50, 100]])).save(tmp_path)
    assert np.asarray(Image.open(tmp_path / "picture.confidence.png")).tolist() == [[255, 191, 0, 255]]


@pytest.mark.parametrize("faint", [255, 90])
@pytest.mark.parametrize("position", [0, 0.1])
def test_transparent_pixels_stay_so_and_do_not_count(tmp_path, faint, position):
    picture = np.uint8([[[9, 9, 9, 255], [0, 255, 0, 0], [200, 0, 0, faint]]])
    result = cluster_pixels(picture, 2, position=position)
    assert result.cost == pytest.approx(0) and result.label_image().tolist() == [[1, 0, 2]]
    np.testing.assert_array_equal(quantized(result, tmp_path, mode="RGBA"), picture * (picture[..., 3:] > 0))
    with pytest.raises(InputError, match="transparent"):
        cluster_pixels(picture[:, 1:2], 2)


def test_a_flat_picture_has_one_class():
    result = cluster_pixels(np.full((9, 9), 7, np.uint8), 2)
    assert (result.k, result.cost) == (1, 0) and "fewer classes" in result.notes[0]


def test_deep_and_many_channelled_pictures_keep_their_values(tmp_path):
    halves = np.arange(64).reshape(8, 8) // 32
    deep = np.uint16([[400, 401, 402], [3000, 60_000, 7]])[halves]
    cluster_pixels(deep, 2).save(tmp_path)
    np.testing.assert_array_equal(imagecodecs.imread(tmp_path / "picture.quantized.png"), deep)
    bands = np.float32([[1, 1, 1, 1, 0.25], [1, 1, 1, 1, -3]])[halves]
    for values in (bands, bands[..., 2:], bands[..., 4], bands[..., 3:].astype(np.int16)):
        cluster_pixels(values, 2).save(tmp_path)
        np.testing.assert_array_equal(tifffile.imread(tmp_path / "picture.quantized.tif"), values)


def test_position_parts_equal_colours_and_lab_follows_the_eye(sunset):
    assert cluster_pixels(np.zeros((2, 8), np.uint8), 2, position=1).label_image().tolist() == [[1] * 4 + [2] * 4] * 2
    # The greens differ most in value, the greys most in appearance.
    picture = np.uint8([[[0, 255, 0], [60, 255, 0], [100, 100, 100], [130, 100, 100]]])
    assert cluster_pixels(picture, 3).label_image().tolist() == [[1, 2, 3, 3]]
    in_lab = cluster_pixels(picture, 3, space="lab")
    assert in_lab.label_image().tolist() == [[1, 1, 2, 3]] and in_lab.palette[2].tolist() == [130, 100, 100]
    np.testing.assert_array_equal(apply_model(in_lab, picture).label_image(), in_lab.label_image())


@pytest.mark.parametrize("held", [True, False])
def test_several_pictures_share_one_palette(sunset, tmp_path, monkeypatch, held):
    if not held:
        monkeypatch.setattr(shards, "HELD_CELLS", 10)
        monkeypatch.setattr(shards, "CORESET_CELLS", 8000)
    originals = {"a": sunset[:50], "b": sunset[50:, :, 1], "c.page1": sunset[60:], "c.page2": sunset[:40]}
    Image.fromarray(originals["a"]).save(tmp_path / "a.png")
    Image.fromarray(originals["b"]).save(tmp_path / "b.png")
    tifffile.imwrite(tmp_path / "c.tif", np.stack([originals["c.page1"], originals["c.page2"]]), photometric="rgb")
    (tmp_path / "d.png").write_bytes(b"broken")
    tifffile.imwrite(tmp_path / "e.tif", np.ones((40, 40, 5), np.float32))
    result = cluster_pixels(tmp_path, 6, effort="quick")
    assert [failure.name for failure in result.failures] == ["d.png", "e.tif"]
    errors = [
        quantized(result, tmp_path, stem) - np.atleast_3d(pixels).astype(int) for stem, pixels in originals.items()
    ]
    assert result.cost == sum(np.square(error).sum() for error in errors)
    np.testing.assert_array_equal(
        apply_model(tmp_path / "out", originals["c.page2"]).label_image(), result.label_image(3)
    )


def test_k_is_chosen_by_the_kind_of_picture(sunset):
    random = np.random.default_rng(0)
    regions = np.uint8([[200, 30, 30], [30, 200, 30], [30, 30, 200], [220, 220, 220]])[random.integers(0, 4, (60, 60))]
    noise = random.normal(0, 5, regions.shape)
    drawing = regions.copy()
    drawing[0, 0] = 199, 30, 30
    assert cluster_pixels(drawing).k == cluster_pixels([drawing] * 9).k == 5
    assert cluster_pixels((regions + noise).astype(np.uint8)).k == 4
    assert cluster_pixels((128 + noise).astype(np.uint8)).k == 1
    assert 4 <= cluster_pixels(sunset).k <= 16
