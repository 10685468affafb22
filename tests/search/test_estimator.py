import threading

import naive
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from cso_ray import CatSwarmClustering
from cso_ray.parallel.pool import usable_cores

# scikit-learn excuses its own KMeans from this one: weights change the random draws.
EXCUSED = {"check_sample_weight_equivalence_on_dense_data": "as for KMeans"}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([CatSwarmClustering(effort="quick")], expected_failed_checks=lambda _: EXCUSED)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline_in_a_grid_search():
    rows = naive.blobs(300, 4, 3)
    pipeline = make_pipeline(StandardScaler(), CatSwarmClustering())
    search = GridSearchCV(pipeline, {"catswarmclustering__n_clusters": [2, 3]}, scoring="adjusted_rand_score", cv=3)
    search.fit(rows, np.arange(300) % 3)
    assert (search.best_params_["catswarmclustering__n_clusters"], search.best_score_) == (3, 1)


def test_transform_and_score():
    rows = naive.blobs(200, 3, 4)
    model = CatSwarmClustering(4, objective="distance").fit(rows)
    np.testing.assert_allclose(model.transform(rows) ** 2, naive.squared_distances(rows, model.cluster_centers_))
    assert model.score(rows) == -model.cost_
    assert model.inertia_ == pytest.approx(naive.cost(rows, model.cluster_centers_))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"effort": "most"}, "effort cannot be 'most'"),
        ({"n_clusters": 2.5}, "whole number"),
        ({"mr": 2}, "mr cannot"),
        ({"init": "best"}, "init cannot"),
        ({"init": [[0, 0]]}, "init has the shape"),
        ({"init": "random", "algorithm": "ga"}, "own start"),
        ({"n_init": 2, "restarts": 3}, "disagree"),
        ({"max_iter": 0}, "max_iter cannot"),
        ({"tol": -1}, "tol cannot"),
    ],
)
def test_bad_parameters(options, cause):
    with pytest.raises(ValueError, match=cause):
        CatSwarmClustering(**options).fit(naive.blobs(20, 2, 2))


@pytest.mark.skipif(usable_cores() < 2, reason="one core starts no threads in any case")
@pytest.mark.parametrize(
    ("limits", "n_jobs", "threaded"),
    [(1, None, False), ({"openmp": 1}, None, False), ({"blas": 1}, None, True), (2, None, True), (1, 2, True)],
)
def test_it_obeys_threadpool_limits_unless_given_n_jobs(limits, n_jobs, threaded, monkeypatch):
    rows, started, start = naive.blobs(150_000, 8, 4), [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (started.append(thread), start(thread)))
    model = CatSwarmClustering(20, effort="quick", n_jobs=n_jobs)
    with threadpool_limits(2), threadpool_limits(limits):
        for call in (model.fit, model.predict, model.score):
            started.clear()
            call(rows)
            assert bool(started) == threaded


PLAIN = np.random.default_rng(0).random((2000, 2))


def test_it_starts_from_init():
    best = CatSwarmClustering(40).fit(PLAIN)
    for init in (best.cluster_centers_, lambda X, k, random_state: best.cluster_centers_):
        assert CatSwarmClustering(40, init=init, max_iter=1, random_state=3).fit(PLAIN).cost_ <= best.cost_ * (1 + 1e-9)
    drawn = CatSwarmClustering(40, init="random", n_init=3, max_iter=1).fit(PLAIN)
    assert len({record.cost for record in drawn.history_ if record.generation == record.island == 0}) == 3
    assert drawn.cost_ > best.cost_


@pytest.mark.parametrize("k", [40, 200])
def test_max_iter_and_tol_end_the_search_early(k):
    full, capped, rough = (
        CatSwarmClustering(k, effort="thorough" if limit else "normal", **limit).fit(PLAIN)
        for limit in ({}, {"max_iter": 2}, {"tol": 0.5})
    )
    assert capped.n_iter_ == 2 < full.n_iter_ and capped.work_ < full.work_
    assert rough.n_iter_ <= 16
    assert CatSwarmClustering(k, max_iter=10**6).fit(PLAIN).cost_ == full.cost_


def test_verbose_prints_each_epoch(capsys):
    CatSwarmClustering(5).fit(PLAIN)
    assert not capsys.readouterr().out
    model = CatSwarmClustering(5, verbose=1).fit(PLAIN)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("Generation ") and lines[-1] == f"Final cost {model.cost_:.8g}."


@pytest.mark.parametrize("k", [30, 200])
def test_float32_centres_give_the_labels_and_the_cost(k):
    rows = (PLAIN + 1000).astype(np.float32)
    model = CatSwarmClustering(k).fit(rows)
    assert model.cluster_centers_.dtype == model.transform(rows).dtype == np.float32
    np.testing.assert_array_equal(model.predict(rows), model.labels_)
    assert model.score(rows) == pytest.approx(-model.cost_, rel=1e-12)


def test_transform_has_a_column_per_cluster_with_few_distinct_rows():
    rows = PLAIN[:3].repeat(4, axis=0)
    with pytest.warns(ConvergenceWarning):
        model = CatSwarmClustering(5).fit(rows)
    assert model.transform(rows).shape == (12, 5) and len(model.get_feature_names_out()) == 5
    np.testing.assert_array_equal(model.predict(rows), model.labels_)
