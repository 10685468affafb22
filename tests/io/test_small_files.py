"""Models, truth files, CSV and JSON."""

import io
import json
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cso_ray import apply_model, cluster_objects
from cso_ray.errors import InputError
from cso_ray.io.encode import csv_bytes, json_bytes
from cso_ray.io.sources import Source
from cso_ray.io.truth import read_truth
from cso_ray.model import stored as models
from cso_ray.model.accuracy import accuracy, match_points
from cso_ray.model.models import TableModel
from cso_ray.model.stored import model_bytes, read_model

MODEL = TableModel(
    task="table",
    settings={"header": True},
    centres=np.arange(600.0).reshape(2, -1),
    columns=["å"],
    scale=np.ones(300),
    vector_lengths={"å": 300},
)


def source(content):
    return Source("f", "f", "f", content if isinstance(content, bytes) else content.encode())


def test_a_model_comes_back_from_its_file_or_its_folder(tmp_path):
    (tmp_path / "model.npz").write_bytes(model_bytes(MODEL))
    for location in (tmp_path, tmp_path / "model.npz"):
        model = read_model(location)
        assert (model.task, model.settings, model.columns) == (MODEL.task, MODEL.settings, MODEL.columns)
        np.testing.assert_array_equal(model.centres, MODEL.centres)
    assert dict(np.load(tmp_path / "model.npz", allow_pickle=False)).keys() == {"cso_ray", "centres", "scale"}


def test_wrong_damaged_and_newer_models_are_told_apart(monkeypatch):
    sound, foreign = model_bytes(MODEL), io.BytesIO()
    np.savez(foreign, a=np.ones(2))
    with monkeypatch.context() as patch:
        patch.setattr(models, "FORMAT_VERSION", 3)
        newer = model_bytes(MODEL)
    for content, message in [
        (b"a,b", "not a model"),
        (foreign.getvalue(), "not a model"),
        (sound[:-40], "damaged"),
        (sound[:3000] + b"\1" + sound[3001:], "damaged"),
        (newer, "version 3, newer"),
    ]:
        with pytest.raises(InputError, match=message):
            read_model(source(content))


def test_a_model_from_before_a_field_or_an_option_was_added_still_opens(letters, tmp_path):
    cluster_objects(letters, 4).save(tmp_path)
    arrays = dict(np.load(tmp_path / "model.npz"))
    header = json.loads(arrays.pop("cso_ray").item())
    del header["from_masks"], header["settings"]["border"], header["parameters"]["grid"]
    np.savez(tmp_path / "older.npz", cso_ray=json.dumps(header), **arrays)
    assert apply_model(tmp_path / "older.npz", letters).classes.tolist() == [1, 2, 3, 4, 2, 3, 4, 1, 3, 4, 1, 2]
    np.savez(tmp_path / "newer.npz", cso_ray=json.dumps(header | {"lighting": 1}), **arrays)
    with pytest.raises(InputError, match="lighting, which is newer; upgrade"):
        read_model(tmp_path / "newer.npz")


def test_csv_text_is_never_a_formula_and_numbers_stay_numbers():
    columns = {"=h": ["=1+1.png", "@a", "-x", "-2.5", "a,b"], "v": np.array([0.1, -1, np.nan, 2, 3], np.float32)}
    assert csv_bytes(columns) == b"'=h,v\n'=1+1.png,0.1\n'@a,-1.0\n'-x,\n-2.5,2.0\n\"a,b\",3.0\n"
    assert read_truth(source(csv_bytes({"class": columns["=h"]})), ["class"])["class"].tolist() == columns["=h"]


def test_csv_text_cannot_start_a_cell_after_another_separator():
    assert csv_bytes({"a": ["x;=1", "y\r=1", "z\t=1"], "b": [1, 2, 3]}) == b'a,b\n"x;=1",1\n"y\r=1",2\n"z\t=1",3\n'


def test_json_is_strict():
    value = {np.int64(3): np.array([1, np.nan]), "a": (np.float32("inf"), "字")}
    assert json.loads(json_bytes(value)) == {"3": [1, None], "a": [None, "字"]}


@pytest.mark.parametrize(
    "text",
    [
        "row,col,class\n10,2000,cat\n30,40,dog\n5,6,cat\n",
        "\ufeffMy truth;;\r\n;;\r\nClass ;COL;Row\r\ncat;2.000,0;10,2\r\n\r\ndog;40;30\r\nCAT.;6;5\r\n;;\r\n",
        'row\tcol\tclass\tnote\t\r10\t"2,000.0"\t cat\r30\t4e1\tdog\tsure\r5\t6\tcat',
    ],
)
def test_a_truth_file_reads_the_same_however_it_was_saved(text):
    truth = {name: column.tolist() for name, column in read_truth(source(text), ["row", "col", "class"]).items()}
    assert truth == {"row": [10, 30, 5], "col": [2000, 40, 6], "class": ["cat", "dog", "cat"]}


def test_capital_and_small_letters_are_different_classes():
    assert read_truth(source("class\nA\na\n1\n1.0\n"), ["class"])["class"].tolist() == ["A", "a", "1", "1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("row,class\n1,a", "needs a header"), ("row,col\n1,2\n3,x", "line 3, column col"), ("row,col", "no rows")],
)
def test_a_bad_truth_file_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        read_truth(source(text), ["row", "col"])


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30))
def test_accuracy_is_that_of_the_best_pairing(pairs):
    truth, found = np.array(pairs).T
    assert accuracy(truth, found) == max(np.mean(np.take(order, truth) == found) for order in permutations(range(4)))


def test_points_match_near_objects_unless_two_claim_one():
    labels = np.zeros((100, 100), int)
    labels[10:14, 10:14], labels[50:90, 50:54] = 7, 9
    assert match_points(labels, np.array([[16, 12], [52, 51], [88, 51], [10, 90], [-50, 500]])).tolist() == [
        7,
        0,
        0,
        0,
        0,
    ]
