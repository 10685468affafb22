import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import cso_ray
from cso_ray.comparison.lettering import draw_sheet
from cso_ray.model.stored import model_bytes, read_model

CLASSES = [1, 2, 3, 4, 2, 3, 4, 1, 3, 4, 1, 2]


def test_a_picture_may_come_in_any_form(letters):
    image = Image.open(letters)
    palette = image.convert("RGB").quantize(16)
    for given in (letters, str(letters), [letters], iter([letters]), image, palette, np.asarray(image) / 255, [image]):
        assert cso_ray.cluster_objects(given, k=np.int64(4)).classes.tolist() == CLASSES


def test_a_saved_result_is_the_commands(cli, letters):
    truth = letters.with_suffix(".truth.csv")
    result = cso_ray.cluster_objects(letters, 4, truth=truth)
    result.save("saved")
    run = cli("objects", letters, "-k", 4, "--truth", truth)
    for name in ("objects.csv", "letters.annotated.png", "letters.objects.tif"):
        assert (run.folder.parent / "saved" / name).read_bytes() == (run.folder / name).read_bytes()
    pd.testing.assert_frame_equal(result.table, run.csv("objects.csv"), check_dtype=False)
    assert json.loads(json.dumps(result.summary)).keys() == run.result.keys()
    assert (result.k, result.accuracy, result.cost) == (4, 1, run.result["cost"])
    assert repr(result) == "<Result: 12 objects in 4 classes>"
    assert np.unique(result.label_image()).tolist() == list(range(13))


def test_a_stack_is_many_images():
    stack = draw_sheet(columns=1).pixels.reshape(12, 160, 160)
    assert cso_ray.cluster_images(stack, k=4).table["class"].tolist() == CLASSES
    with pytest.raises(cso_ray.InputError, match="shape"):
        cso_ray.cluster_images(stack[0], k=4)


def test_palette_and_label_image_rebuild_a_picture_of_few_colours():
    picture = np.array([[(255, 0, 0), (0, 0, 9)], [(0, 0, 9), (1, 2, 3)]], np.uint8)
    result = cso_ray.cluster_pixels(picture, k=3)
    assert np.array_equal(result.palette[result.label_image() - 1], picture)


def test_tables_are_lists_arrays_or_frames_and_stay_unchanged():
    rows = [[0.5, 1], [0.25, 1], [9.5, 7], [9.25, 7]]
    frame = pd.DataFrame(rows, columns=["x", "y"]).assign(**{"class": list("abab")})
    for given in (rows, np.array(rows), frame):
        result = cso_ray.cluster_table(given, k=2)
        assert result.classes.tolist() == [1, 1, 2, 2]
    assert list(frame) == ["x", "y", "class"] and result.table["class"].tolist() == list("abab")
    assert cso_ray.apply_model(result, frame[::-1]).classes.tolist() == [2, 2, 1, 1]


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ([], {}, "No input"),
        (None, {}, "a path or an array"),
        ([[1], [1, 2]], {}, "unequal"),
        ([[1]], {"sead": 1}, "seed"),
    ],
)
def test_bad_input_is_a_value_error_that_names_the_cause(inputs, options, message):
    with pytest.raises(ValueError, match=message):
        cso_ray.cluster_table(inputs, **options)


def test_a_model_cannot_choose_a_cluster_or_files_to_read(letters, tmp_path):
    cso_ray.cluster_objects(letters, k=4).save(tmp_path)
    model = read_model(tmp_path)
    for name, value in {"truth": "missing.csv", "mask": "missing.tif", "workers": 77, "address": "host:1"}.items():
        (tmp_path / "model.npz").write_bytes(model_bytes(replace(model, settings=model.settings | {name: value})))
        with pytest.raises(cso_ray.InputError, match=f"'{name}'.*does not take from a model"):
            cso_ray.apply_model(tmp_path, letters)
