"""The three phases, with the real network, on scenes whose objects are known."""

import os
import pickle
import subprocess
import sys
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from scipy import ndimage
from skimage import draw

from cso_ray import apply_model, cluster_objects
from cso_ray.cli.main import run
from cso_ray.networks import sam
from cso_ray.segmentation.sam.examples import Example
from cso_ray.segmentation.sam.masks import without_pinholes
from cso_ray.segmentation.sam.proposals import propose
from cso_ray.segmentation.sam.prototypes import Prototypes, choose
from cso_ray.segmentation.sam.selection import select

BALLS = [(90 + 130 * row + 17 * column, 90 + 150 * column) for row in range(3) for column in range(3)]
BARS = [(100 + 120 * row, 620 + 30 * row) for row in range(3)]


def wood(shape):
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), (1.5, 30))
    return np.array([150, 105, 65]) * (1 + 0.14 * grain / grain.std())[..., None]


def paint(rgb, truth, pixels, colour):
    shade = np.linspace(1, 0.75, len(pixels[0]))[:, None]
    rgb[pixels], truth[pixels] = shade * colour, truth.max() + 1


@pytest.fixture(scope="module")
def scene():
    """Nine blue balls, each with a spot, and three green bars, on wood."""
    rgb, truth = wood((500, 760)), np.zeros((500, 760), int)
    for centre in BALLS:
        paint(rgb, truth, draw.disk(centre, 34), [70, 120, 230])
        rgb[draw.disk(centre, 6)] = 30
    for centre in BARS:
        paint(rgb, truth, draw.ellipse(*centre, 22, 52, rotation=0.4), [110, 220, 90])
    rgb = rgb.astype(np.uint8)
    return rgb, truth, propose(rgb)


def find(rgb, proposals, examples=()):
    return select(proposals, choose([proposals], [examples]), rgb, examples)


def outlined(labels, truth, least=0.9):
    """The true objects that some label matches."""
    both = np.zeros((truth.max() + 1, labels.max() + 1))
    np.add.at(both, (truth, labels), 1)
    overlap = both / (both.sum(0) + both.sum(1, keepdims=True) - both)
    return set((np.flatnonzero(overlap[1:, 1:].max(1, initial=0) > least) + 1).tolist())


def test_both_kinds_are_found_without_their_spots_or_the_grain(scene):
    rgb, truth, proposals = scene
    found = find(rgb, proposals)
    assert (found.labels.max(), outlined(found.labels, truth)) == (12, set(range(1, 13)))
    assert not found.doubtful


def test_pinholes_are_filled_but_not_a_washers_hole_or_a_cut_corner():
    washer = np.ones((40, 40), bool)
    washer[15:25, 15:25] = washer[0, 0] = False
    specked = washer.copy()
    specked[5, 5] = specked[30:32, 8:11] = False
    np.testing.assert_array_equal(without_pinholes(specked), washer)


def test_what_is_stored_finds_the_same(scene):
    rgb, _, proposals = scene
    stored = Prototypes(
        *(np.array(field.tolist(), np.float32).reshape(field.shape) for field in astuple(choose([proposals])))
    )
    sent = pickle.dumps(proposals)
    assert len(sent) < 1_000_000
    np.testing.assert_array_equal(select(pickle.loads(sent), stored, rgb).labels, find(rgb, proposals).labels)


def test_ignore_takes_its_like(scene):
    rgb, truth, proposals = scene
    labels = find(rgb, proposals, [Example("object", *np.add(BALLS[4], 15)), Example("ignore", *BARS[0])]).labels
    assert (labels.max(), outlined(labels, truth)) == (9, set(range(1, 10)))


def test_boxes_around_parts_make_the_parts_the_objects(scene):
    rgb = scene[0]
    examples = [Example("object", row, column, (row - 6, column - 6, row + 6, column + 6)) for row, column in BALLS[:3]]
    labels = find(rgb, propose(rgb, examples, taught=True), examples).labels
    areas = np.bincount(labels.ravel())
    assert all(70 < areas[labels[centre]] < 170 for centre in BALLS)


def test_a_point_beside_an_object_does_not_make_the_background_one(scene):
    rgb, truth, _ = scene
    examples = [Example("object", *BALLS[0]), Example("object", 20, 480)]
    labels = find(rgb, propose(rgb, examples, taught=True), examples).labels
    assert outlined(labels, truth) >= set(range(1, 10)) and np.mean(labels > 0) < 0.3


def test_examples_count_for_more_when_they_would_be_missed(scene):
    rgb, (row, column) = scene[0], BALLS[0]
    ball, spot = ([Example("object", row, column, (row - r, column - r, row + r, column + r))] for r in (34, 6))
    proposals = propose(rgb, ball + spot, taught=True)
    assert choose([proposals]).trust == 0 < choose([proposals], [ball]).trust < choose([proposals], [spot]).trust


def test_a_model_that_examples_taught_finds_the_same_again(scene, tmp_path):
    rgb = scene[0]
    boxes = [(row, column, row - 6, column - 6, row + 6, column + 6) for row, column in BALLS[:3]]
    labels = pd.DataFrame(boxes, columns=["row", "col", "top", "left", "bottom", "right"]).assign(**{"class": ""})
    result = cluster_objects(rgb, k=1, segmenter="sam", labels=labels)
    result.save(tmp_path / "out")
    again = apply_model(tmp_path / "out", rgb).label_image()
    assert all(70 < np.count_nonzero(again == again[centre]) < 170 for centre in BALLS)


def test_an_example_is_added_where_nothing_was_proposed():
    rgb = np.full((300, 300, 3), 128, np.uint8)
    example = Example("object", 150, 150, (120, 120, 180, 180))
    assert find(rgb, propose(rgb), [example]).labels.max() == 0
    assert find(rgb, propose(rgb, [example]), [example]).labels.max() == 1


def test_tiny_dim_objects_in_a_large_picture():
    rng = np.random.default_rng(1)
    rgb, truth = rng.normal(8, 1, (1800, 1800, 1)).repeat(3, 2), np.zeros((1800, 1800), int)
    for centre in np.indices((8, 8)).reshape(2, -1).T * 60 + 150 + rng.integers(-15, 15, (64, 2)):
        paint(rgb, truth, draw.disk(tuple(centre), 9), [40, 40, 40])
    rgb = rgb.astype(np.uint8)
    labels = find(rgb, propose(rgb)).labels
    assert labels.max() == len(outlined(labels, truth, 0.8)) == 64


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (300, 400)])
def test_noise_holds_no_objects(shape):
    rgb = np.random.default_rng(2).normal(120, 2, (*shape, 3)).astype(np.uint8)
    labels = find(rgb, propose(rgb)).labels
    assert (labels.shape, labels.max()) == (shape, 0)


def test_a_run_chooses_sam_and_then_needs_it_only_for_new_pictures(scene, tmp_path, monkeypatch, capsys):
    rgb, truth, _ = scene
    monkeypatch.chdir(tmp_path)
    Image.fromarray(rgb).save("a.png")
    assert run(["objects", "a.png", "-k", "2", "--by", "colour", "-o", "out"]) == 0
    assert "SAM was chosen, because" in capsys.readouterr().out
    first = tifffile.imread("out/a.objects.tif")
    assert outlined(first, truth) == set(range(1, 13))
    assert np.array_equal(apply_model("out", rgb, workers=1).label_image(), first)
    monkeypatch.setattr(sam, "encode", pytest.fail)
    (tmp_path / "labels.csv").write_text(f"row,col,class\n{BALLS[0][0]},{BALLS[0][1]},ball\n")
    assert run(["objects", "a.png", "-k", "3", "--by", "colour", "--labels", "labels.csv", "-o", "out"]) == 0


def test_deep_pictures_regions_and_added_objects(scene):
    rgb, truth, _ = scene
    deep = rgb[..., 2].astype(np.uint16) * 8
    deep[0, 0] = 65535
    labels = pd.DataFrame({"row": [BARS[2][0]], "col": [BARS[2][1]], "class": "bar"})
    result = cluster_objects(deep, segmenter="sam", region="0,0,500,480", labels=labels, preview=True)
    assert outlined(result.label_image(), truth, 0.8) == {*range(1, 10), 12} and result.summary["segmenter"] == "sam"


def test_without_its_weights_a_run_stops_and_names_both_ways_out(scene, tmp_path):
    Image.fromarray(scene[0]).save(tmp_path / "a.png")
    offline = os.environ | {"CSO_RAY_MODELS": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-m", "cso_ray", "objects", "a.png", "-o", "out"]
    done = subprocess.run(command, cwd=tmp_path, env=offline, capture_output=True, text=True)
    assert done.returncode == 2 and "cso-ray download" in done.stderr and "--segmenter threshold" in done.stderr
    assert not (tmp_path / "out/result.json").exists()
