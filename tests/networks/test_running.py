import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import numpy as np
import pytest
from skimage import data

from cso_ray.errors import InputError
from cso_ray.networks import dino, sam, weights


def test_a_crop_does_not_depend_on_its_batch_or_thread():
    crops = data.astronaut()[:280, 200:256].reshape(5, 56, 56, 3)
    with ThreadPoolExecutor(2) as threads:
        alone = [classes[0] for classes, _ in threads.map(dino.embed, crops[:, None])]
    np.testing.assert_array_equal(dino.embed(crops)[0], alone)


def test_no_crops():
    classes, patches = dino.embed(np.zeros((0, 28, 42, 3), np.uint8))
    assert (classes.shape, patches.shape) == ((0, 384), (0, 2, 3, 384))


def test_threads_do_not_change_an_encoding():
    picture = data.astronaut()[:320]
    np.testing.assert_array_equal(sam.encode(picture).embedding, sam.encode(picture, threads=2).embedding)


def test_a_window_outlines_a_small_object_in_its_place():
    rows, columns = np.indices((256, 384)) + 0.5
    disc = np.hypot(rows - 150, columns - 270) < 24
    encoding = sam.encode(np.where(disc[..., None], [200, 40, 40], 230).astype(np.uint8))
    decoded = sam.decode(encoding, np.array([[150.0, 270]]), np.array([[5, 12]]), (8, 10))
    found = decoded.logits[0, decoded.quality[0].argmax()] > 0
    true = disc[82:208:4, 194:352:4]
    assert (found & true).sum() / (found | true).sum() > 0.85


def test_cached_weights_cause_no_request(monkeypatch):
    files = weights.download()
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)
    assert weights.download() == files


def test_offline_names_both_ways_out(monkeypatch, tmp_path):
    monkeypatch.setenv("CSO_RAY_MODELS", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="cso-ray download.*--segmenter threshold"):
        weights.weights_file(weights.SAM)


def test_a_stored_graph_gives_the_same_without_being_built_again(tmp_path):
    file = weights.weights_file(weights.DINO)
    copy = tmp_path / file.relative_to(file.parents[3])
    copy.parent.mkdir(parents=True)
    copy.symlink_to(file)
    script = (
        "import sys, numpy; from cso_ray.networks import dino;"
        "print(dino.embed(numpy.ones((1, 14, 14, 3), 'B'))[0].sum(), 'onnx' in sys.modules)"
    )
    environment = os.environ | {"CSO_RAY_MODELS": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    first, second = (subprocess.check_output([sys.executable, "-c", script], env=environment).split() for _ in range(2))
    assert (first[1], second) == (b"True", [first[0], b"False"])
