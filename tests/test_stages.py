"""The public stages, and a Result as plain data."""

import inspect
import os
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import cso_ray
from cso_ray import InputError, cluster_objects, extract_features, measure_objects, segment_objects


def test_the_stages_give_what_the_task_does(letters):
    picture = np.asarray(Image.open(letters))
    labels, result = segment_objects(picture), cluster_objects(picture, 4)
    assert labels.dtype == np.int32 and np.array_equal(labels, result.label_image())
    table = measure_objects(picture, labels)
    pd.testing.assert_frame_equal(table, result.table[table.columns])
    features = extract_features(picture, labels, by="shape")
    assert features.dtype == np.float32 and len(features) == len(result.features) == 12
    found = cso_ray.CatSwarmClustering(4).fit_predict(features)
    assert len(set(zip(found, result.classes, strict=True))) == 4
    assert np.array_equal(cluster_objects(picture, 4, mask=labels).classes, result.classes)


def test_masks_in_memory():
    labels = np.zeros((30, 40), int)
    labels[2:9, 2:9], labels[15:25, 15:35] = 70_000, 4
    picture = (labels > 0) * 200.0
    assert cluster_objects([picture] * 2, 2, mask=[labels, labels > 0]).table["object"].tolist() == [4, 70_000, 1, 2]
    for mask, message in [([labels] * 3, "3 masks for 2"), (-labels, "whole numbers"), (labels[0], "shape")]:
        with pytest.raises(InputError, match=message):
            cluster_objects([picture] * 2, 2, mask=mask)
    with pytest.raises(InputError, match="shape"):
        measure_objects(picture, labels.T)
    assert len(measure_objects(picture, 0 * labels)) == len(extract_features(picture, 0 * labels)) == 0


@pytest.mark.parametrize("task", ["objects", "pixels", "images", "table"])
@pytest.mark.parametrize("in_memory", [False, True])
def test_a_result_pickles_and_saves_the_same_files(letters, tmp_path, task, in_memory):
    pages = np.asarray(Image.open(letters)).reshape(3, 160, 640)
    frame = pd.DataFrame({"x": [1.5, 2, 8, 9]})
    tifffile.imwrite(tmp_path / "in.tif", pages, photometric="minisblack")
    frame.to_csv(tmp_path / "in.csv", index=False)
    data, file = (frame, "in.csv") if task == "table" else (list(pages), "in.tif")
    result = getattr(cso_ray, f"cluster_{task}")(data if in_memory else tmp_path / file, 2)
    pickle.loads(pickle.dumps(result)).save(tmp_path / "copy")
    result.save(tmp_path / "own")
    for path in (tmp_path / "own").glob("[!.]*"):
        assert path.read_bytes() == (tmp_path / "copy" / path.name).read_bytes(), path.name
    assert ("<img" in result._repr_html_()) == (task in ("objects", "pixels"))


def test_a_pickled_result_knows_its_picture_by_its_checksum(letters, tmp_path):
    picture = shutil.copy(letters, tmp_path)
    pickled = pickle.dumps(cluster_objects(picture, 4))
    assert len(pickled) < 480 * 640 / 2
    os.utime(picture, (0, 0))
    pickle.loads(pickled).save(tmp_path / "touched")
    Image.open(letters).rotate(180).save(picture)
    with pytest.raises(InputError, match="has changed"):
        pickle.loads(pickled).save(tmp_path / "changed")


def test_signatures_name_every_option():
    assert {"k", "min_area", "effort", "mask"} <= inspect.signature(cluster_objects).parameters.keys()
    assert inspect.signature(segment_objects).parameters["border"].default == "keep"
