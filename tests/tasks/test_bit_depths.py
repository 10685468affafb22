"""One scene is sorted alike at any bit depth, and a dim picture stays dim."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile

from cso_ray import apply_model, cluster_images, cluster_objects, cluster_pixels
from cso_ray.model.stored import model_bytes, read_model

DISC = np.hypot(*np.ogrid[-24:24, -24:24]) < 12
CELLS = [0.1 + DISC * level for level in (0.4, 0.8)]
SCENE = np.block([CELLS * 2, CELLS * 2])
DEPTHS = {
    "8": lambda path, shares: tifffile.imwrite(path, (shares * 255).round().astype("u1")),
    "12": lambda path, shares: tifffile.imwrite(path, (shares * 4095).round().astype("u2"), bitspersample=12),
    "PGM": lambda path, shares: path.write_bytes(
        b"P5 %d %d 4095\n" % shares.shape[::-1] + (shares * 4095).round().astype(">u2").tobytes()
    ),
    **{
        f"{bits} in 16": lambda path, shares, bits=bits: tifffile.imwrite(path, (shares * (2**bits - 1)).astype("u2"))
        for bits in (10, 12, 14, 16)
    },
    "floats to 1": lambda path, shares: tifffile.imwrite(path, shares.astype("f4")),
    "floats to 255": lambda path, shares: tifffile.imwrite(path, shares.astype("f4") * 255),
}
INTEGERS = [depth for depth in DEPTHS if "floats" not in depth]


@pytest.fixture
def saved(tmp_path):
    def save(depth, shares=SCENE):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.tif"
        DEPTHS[depth](path, shares)
        return path

    return save


def classes(result):
    return result.table["class"].tolist()


@pytest.mark.parametrize("depth", DEPTHS)
def test_objects_and_images(saved, depth):
    result = cluster_objects([saved("8"), saved(depth)], 2)
    assert classes(result) == [1, 2] * 8
    assert any("taken as white" in note for note in result.notes) == (depth not in ("8", "12", "PGM"))
    assert classes(cluster_images([saved(each, cell) for each in ("8", depth) for cell in CELLS], 2)) == [1, 2] * 2


@pytest.mark.parametrize("depth", INTEGERS)
@pytest.mark.parametrize("space", ["rgb", "lab"])
def test_pixels(saved, depth, space):
    result = cluster_pixels([saved("8"), saved(depth)], 3, **({"space": space} if space == "lab" else {}))
    np.testing.assert_array_equal(result.label_image(0), result.label_image(1))
    assert result.table["pixels"].tolist()[1:] == [8 * DISC.sum()] * 2


@pytest.mark.parametrize(("first", "later"), [("8", "12 in 16"), ("12 in 16", "8"), ("PGM", "16 in 16"), ("8", "12")])
def test_a_model_serves_other_depths(saved, first, later):
    assert classes(apply_model(cluster_objects(saved(first), 2), saved(later))) == [1, 2] * 4
    result = cluster_pixels(saved(first), 3)
    np.testing.assert_array_equal(apply_model(result, saved(later)).label_image(), result.label_image())


@pytest.mark.parametrize("depth", ["8", "12", "12 in 16", "16 in 16", "floats to 1"])
@pytest.mark.parametrize("dimmed", [4, 16])
def test_a_dim_picture_of_the_same_depth_stays_dim(saved, depth, dimmed):
    bright, dim = (saved(depth, np.tile(CELLS[1], (2, 2)) / factor) for factor in (1, dimmed))
    for cluster, count in ((cluster_objects, 4), (cluster_images, 1)):
        result = cluster([bright, dim], 2, by="colour")
        assert classes(result) == [1] * count + [2] * count
        assert classes(apply_model(result, dim)) == [2] * count
    result = cluster_pixels([bright, dim], 4)
    assert result.label_image(0)[24, 24] != result.label_image(1)[24, 24]
    np.testing.assert_array_equal(apply_model(result, dim).label_image(), result.label_image(1))


@pytest.mark.parametrize(("depth", "stored"), [("12", "u2"), ("12 in 16", "u2"), ("PGM", "i4")])
def test_a_model_without_whites_keeps_its_classes(saved, tmp_path, monkeypatch, depth, stored):
    """Format 1 held colours as shares of the type, and had a deep PGM stretched to 65,535 in int32."""
    monkeypatch.setattr("cso_ray.features.depth.Whites.of", lambda _, dtype, declared: np.iinfo(dtype).max)
    as_read = (SCENE * (65535 if stored == "i4" else 4095)).round().astype(stored)
    objects, pixels = cluster_objects(as_read, 2, by="colour"), cluster_pixels(as_read, 3)
    monkeypatch.undo()
    for name, result in {"objects": objects, "pixels": pixels}.items():
        result.save(tmp_path / name)
        model = read_model(tmp_path / name)
        if name == "pixels":
            model = replace(model, space=replace(model.space, whites=None, full_scale=0))
        (tmp_path / f"{name}.npz").write_bytes(model_bytes(replace(model, whites=None) if name == "objects" else model))
    assert classes(apply_model(tmp_path / "objects.npz", saved(depth))) == [1, 2] * 4
    np.testing.assert_array_equal(
        apply_model(tmp_path / "pixels.npz", saved(depth)).label_image(), pixels.label_image()
    )
