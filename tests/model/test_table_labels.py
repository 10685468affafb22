import numpy as np
import pandas as pd
import pytest

from cso_ray import apply_model, cluster_table
from cso_ray.errors import InputError
from cso_ray.search import shards

CENTRES = np.array([[0, 0], [12, 0], [24, 0], [12, 15]])


def blobs(seed=0, count=200):
    kinds = np.arange(count) % 4
    return pd.DataFrame(CENTRES[kinds] + np.random.default_rng(seed).normal(size=(count, 2)), columns=["x", "y"]), kinds


def labels(**rows):
    return pd.DataFrame([(row + 1, name) for name, own in rows.items() for row in own], columns=["row", "class"])


def test_naming_one_class_changes_none():
    table, kinds = blobs()
    result = cluster_table(table, 4, labels=labels(left=[0, 4])).table
    assert result["class"].tolist() == (kinds + 1).tolist()
    assert result["name"].tolist() == np.where(kinds == 0, "left", "").tolist()


@pytest.mark.parametrize("k", [3, "auto"])
def test_one_name_merges_groups_that_lie_apart_and_the_model_remembers(tmp_path, k):
    table, kinds = blobs()
    result = cluster_table(table, k, labels=labels(ends=[0, 4, 2, 6]))
    assert result.table["class"].tolist() == np.array([1, 2, 1, 3])[kinds].tolist()
    result.save(tmp_path)
    assert pd.read_csv(tmp_path / "centres.csv")["x"].tolist() == pytest.approx(
        table.groupby(result.classes)["x"].mean()
    )
    applied = apply_model(tmp_path, blobs(seed=1)[0]).table
    assert applied["name"].tolist() == np.where(kinds % 2, "", "ends").tolist()


def test_a_moved_row_ends_in_its_class_and_is_counted_there():
    table, kinds = blobs()
    result = cluster_table(table, 4, labels=labels(left=[0, 4, 8, 12, 16, 3]))
    assert result.table["name"][3] == "left" and sorted(result.counts) == sorted(result.table["class"].value_counts())
    assert np.mean((result.table["name"] == "left") == (kinds == 0)) > 0.9


@pytest.mark.parametrize("noisy", [5, 60])
def test_labels_find_the_column_that_matters(noisy):
    random, kinds = np.random.default_rng(0), np.arange(300) % 2
    table = np.column_stack([random.normal(size=(300, noisy)) * 100, (kinds + random.normal(size=300) / 8) / 1000])
    result = cluster_table(table, 2, labels=labels(even=range(0, 20, 2), odd=range(1, 20, 2)))
    assert np.mean((result.table["name"] == "odd") == kinds) > 0.95


def test_ignore_leaves_out_a_group_and_remove_one_row():
    table, kinds = blobs()
    result = cluster_table(table, 3, labels=labels(ignore=[3], remove=[0]))
    assert np.flatnonzero(result.table["class"] == 0).tolist() == [0, *np.flatnonzero(kinds == 3)]
    assert result.counts.tolist() == [50, 50, 49]
    assert np.array_equal(apply_model(result, blobs(seed=1)[0]).table["class"] == 0, kinds == 3)


def test_rows_are_counted_over_gaps_and_shards_too_large_to_hold(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "HELD_CELLS", 100)
    table, kinds = blobs()
    table.loc[1, "x"] = np.nan
    table.assign(name="own").iloc[:90].to_parquet(tmp_path / "a.parquet")
    table.assign(name="own").iloc[90:].to_parquet(tmp_path / "b.parquet")
    result = cluster_table(tmp_path, 3, labels=labels(ends=[100, 102, 104, 106, 1], top=[103, 107, 111, 115, 119, 121]))
    expected = np.array(["ends", "", "ends", "top"])[kinds]
    assert result.table["name_2"][121] == "top" and np.mean(result.table["name_2"] == expected) > 0.97
    assert result.table["class"][1] == 0 and any("with a gap: 6" in note for note in result.notes)


@pytest.mark.parametrize(
    ("given", "message"),
    [(labels(a=[0], b=[1, 0]), "lines 2 and 4 disagree"), (labels(a=[200]), "line 2 names row 201")],
)
def test_wrong_labels_are_refused_by_line(given, message):
    with pytest.raises(InputError, match=message):
        cluster_table(blobs()[0], 2, labels=given)


@pytest.mark.parametrize("algorithm", ["cso", "paper", "pso"])
def test_labels_hold_even_on_equal_rows_and_raise_k(algorithm):
    table = np.repeat([[0.0], [9.0]], 10, axis=0)
    result = cluster_table(table, 2, labels=labels(a=[0], b=[1], c=[10]), algorithm=algorithm, effort="quick")
    assert result.table["name"][[0, 1, 10, 11]].tolist() == ["a", "b", "c", "c"]
