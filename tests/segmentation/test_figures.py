"""The documented figures on the public pictures."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from segmentation import scenes

from cso_ray.model.accuracy import match_points

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "scripts/benchmarks" / "benchmark_pictures.py"))
LEAST_F1 = {"beans": 0.9, "isopods": 0.9, "nuclei16": 0.9, "sudoku": 0.95}
COUNT_SLACK = {"letters_az520": 2, "digits": 10}


def cases(names):
    return [(name, variant) for name in BENCHMARK[names] for variant in BENCHMARK["VARIANTS"][name]]


def find(shared_data, name, variant):
    pixels, points, _, options = BENCHMARK["load"](shared_data / "images", name, variant)
    labels = scenes.find(pixels, **options).labels
    return labels, match_points(labels, points)


@pytest.mark.parametrize(("name", "variant"), cases("PHOTOS"))
def test_photographs(shared_data, name, variant):
    labels, ids = find(shared_data, name, variant)
    slack = 0 if variant == "plain" else 0.05
    if name == "blood":  # its truth omits cells
        assert np.mean(ids > 0) >= 20 / 24 - slack
        assert labels.max() <= 40
    else:
        assert 2 * np.count_nonzero(ids) / (len(ids) + labels.max()) >= LEAST_F1.get(name, 1) - slack
    if name == "nuclei16":
        assert BENCHMARK["mean_overlap"](shared_data / "images", name, variant, labels, ids) >= 0.75 - slack


@pytest.mark.parametrize(("name", "variant"), [case for case in cases("SHEETS") if case != ("letters_az520", "300%")])
def test_handwriting(shared_data, name, variant):
    labels, ids = find(shared_data, name, variant)
    assert abs(labels.max() - len(ids)) <= COUNT_SLACK.get(name, 0)
    assert np.mean(ids > 0) >= 0.995
    if variant == "plain":
        assert (np.diff(ids[ids > 0]) > 0).all(), "the truth is in reading order"


def test_grey_objects_are_not_taken_for_shadows(shared_data):
    pixels, points, *_ = BENCHMARK["load"](shared_data / "images", "coins", "plain")
    labels = scenes.find(255 - pixels).labels
    assert sorted(match_points(labels, points)) == list(range(1, labels.max() + 1))


def test_every_garment_has_its_cell(shared_data):
    pixels = np.array(Image.open(shared_data / "images" / "fashion.png").convert("RGB"))
    assert scenes.find(pixels, cells="30x30").labels.max() == 900
