import threading

import naive
import numpy as np
import pytest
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
    [({"effort": "most"}, "effort cannot be 'most'"), ({"n_clusters": 2.5}, "whole number"), ({"mr": 2}, "mr cannot")],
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
