"""Awkward numbers, through the estimator."""

import naive
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

from cso_ray import CatSwarmClustering

ALGORITHMS = ["cso", "paper", "ga", "aco", "pso"]


def same_partition(one, other):
    return len(set(zip(one, other, strict=True))) == len(set(one)) == len(set(other))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("rows", "k", "distinct"), [(np.arange(17)[:, None] % 9 / 10, 10, 9), (np.ones((9000, 3)), 2, 1)]
)
def test_fewer_distinct_rows_than_classes(rows, k, distinct, algorithm):
    with pytest.warns(ConvergenceWarning, match=f"only {distinct} distinct"):
        model = CatSwarmClustering(k, algorithm=algorithm).fit(rows)
    assert model.cost_ == 0
    assert len(np.unique(model.cluster_centers_, axis=0)) == distinct


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([[0], [1]], "only 2 samples"),
        ([[0], [1], [np.nan], [3]], "NaN"),
        ([[0], [1], [-np.inf], [3]], "infinity"),
        ([[0], [1e200], [2e200], [3e200]], "too extreme"),
        ([[0], [1e-200], [2e-200], [3e-200]], "too extreme"),
    ],
)
def test_impossible_input_names_the_cause(rows, cause):
    with pytest.raises(ValueError, match=cause):
        CatSwarmClustering(3).fit(rows)


def test_one_nan_among_many_rows_is_found():
    rows = naive.blobs(400_000, 6, 3)
    rows[123_457, 4] = np.nan
    with pytest.raises(ValueError, match=r"NaN at index \[123457, 4\]"):
        CatSwarmClustering(3).fit(rows)


@pytest.mark.parametrize("objective", ["squared", "distance"])
@pytest.mark.parametrize("light", [1e-8, 0])
def test_extreme_weights(light, objective):
    model = CatSwarmClustering(2, objective=objective)
    model.fit([[1], [1], [5], [5], [100], [100]], sample_weight=[1e8] * 4 + [light] * 2)
    assert sorted(model.cluster_centers_.ravel()) == pytest.approx([1, 5])
    assert len(model.labels_) == 6


def test_weights_are_repeats():
    rows, repeats = naive.blobs(90, 3, 4), np.arange(90) % 4
    weighted = CatSwarmClustering(4).fit(rows, sample_weight=repeats)
    assert weighted.cost_ == pytest.approx(CatSwarmClustering(4).fit(rows.repeat(repeats, axis=0)).cost_)


def test_float32_far_from_the_origin():
    rows = naive.blobs(2000, 4, 6).astype(np.float32)
    near, far = (CatSwarmClustering(6).fit(rows + np.float32(shift)).labels_ for shift in (0, 100_000))
    assert same_partition(near, far)


@pytest.mark.parametrize("scale", [1e-120, 1e120])
def test_very_large_and_small_units(scale):
    rows = naive.blobs(300, 2, 4)
    assert CatSwarmClustering(4).fit(rows * scale).cost_ == pytest.approx(
        CatSwarmClustering(4).fit(rows).cost_ * scale**2, rel=1e-9, abs=0
    )


def test_structure_finer_than_float32():
    places = np.array([0, 10, 20, 1e10, 1e10 + 10, 1e10 + 20])
    rows = (places.repeat(50) + np.random.default_rng(0).normal(size=300))[:, None]
    assert same_partition(CatSwarmClustering(6).fit(rows).labels_, np.arange(300) // 50)


def test_thirty_million_terms():
    rows = np.random.default_rng(0).random((3_000_000, 10), np.float32)
    model = CatSwarmClustering(2, effort="quick").fit(rows)
    true = sum(((rows[model.labels_ == j] - model.cluster_centers_[j].astype(float)) ** 2).sum() for j in range(2))
    assert model.cost_ == pytest.approx(true, rel=1e-11)


@pytest.mark.parametrize("d", [2, 8])
def test_a_rare_distant_group_gets_its_class(d):
    rows = np.concatenate([naive.blobs(600_000, d, 3), np.full((3, d), 5000.0)])
    labels = CatSwarmClustering(4).fit(rows).labels_
    assert (labels == labels[-1]).sum() == 3


def test_medians_land_on_data_points():
    model = CatSwarmClustering(1, objective="distance").fit([[0], [0], [0], [10], [20]])
    assert (model.cluster_centers_.tolist(), model.cost_) == ([[0]], 30)
    model = CatSwarmClustering(2, objective="distance").fit([[7, 7]] * 5 + [[100, 0], [101, 0], [102, 0]])
    assert sorted(model.cluster_centers_.tolist()) == [[7, 7], [101, 0]]


def locked(rows):
    rows = rows.copy()
    rows.flags.writeable = False
    return rows


@pytest.mark.parametrize(
    "form",
    [
        lambda rows: rows.astype(np.int64),
        lambda rows: rows.astype(np.int16),
        lambda rows: rows.astype(">f8"),
        np.asfortranarray,
        lambda rows: rows.repeat(2, axis=1)[:, ::2],
        locked,
        pd.DataFrame,
    ],
)
def test_the_form_of_an_array_does_not_matter(form):
    rows = (naive.blobs(500, 3, 5, spread=3) * 10).round()
    given = form(rows)
    model, expected = CatSwarmClustering(8).fit(given), CatSwarmClustering(8).fit(rows)
    np.testing.assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    np.testing.assert_array_equal(given, rows)
