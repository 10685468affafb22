"""The solver as a scikit-learn estimator."""

import numbers
import warnings
from functools import cache
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from cso_ray.errors import InputError
from cso_ray.parallel.backend import open_runtime
from cso_ray.parallel.pool import LocalPool, usable_cores
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.solution import Solution
from cso_ray.search.solve import assign, solve
from cso_ray.settings.search import SearchSettings


class CatSwarmClustering(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """Centre-based clustering by Cat Swarm Optimization; it stands in for KMeans.

    Parameters
    ----------
    n_clusters : int
    algorithm : "cso", "paper", "ga", "aco" or "pso"
    objective : "squared" (as k-means) or "distance" (the centres are geometric medians)
    effort : "quick", "normal" or "thorough"
        The budget of counted work.
    max_time : float, optional
        Seconds to search for, instead of the effort's budget.
    target_cost : float, optional
        End as soon as this cost is reached.
    backend : "auto", "local" or "ray"
    n_jobs : int, optional
        Threads or Ray workers. -1 uses every core, and -2 all but one. None uses every core that
        `threadpoolctl.threadpool_limits` and OMP_NUM_THREADS allow, as KMeans does.
    random_state : int, RandomState or None
    address, islands, restarts, migration_interval, population, generations, mr, smp, srd, c
        As the commands' options of these names. None takes the algorithm's default.
    algorithm_params : dict, optional
        Any other option of an algorithm, such as {"crossover": 0.8}.

    Attributes
    ----------
    cluster_centers_, labels_
        Labels count from 0.
    cost_, inertia_
        The objective's value, and the sum of squared distances.
    history_ : list of Record
        Each island's best cost as it fell.
    moves_ : dict
        Seeking moves, tracing moves and migrations, tried and accepted.
    work_ : float
        The counted work of the search.
    """

    cluster_centers_: np.ndarray
    _squared: bool

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        algorithm: str = "cso",
        objective: str = "squared",
        effort: str = "normal",
        max_time: float | None = None,
        target_cost: float | None = None,
        backend: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
        address: str | None = None,
        islands: int | None = None,
        restarts: int = 1,
        migration_interval: int | None = None,
        population: int | None = None,
        generations: int | None = None,
        mr: float | None = None,
        smp: int | None = None,
        srd: float | None = None,
        c: float | None = None,
        algorithm_params: dict[str, Any] | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.algorithm = algorithm
        self.objective = objective
        self.effort = effort
        self.max_time = max_time
        self.target_cost = target_cost
        self.backend = backend
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.address = address
        self.islands = islands
        self.restarts = restarts
        self.migration_interval = migration_interval
        self.population = population
        self.generations = generations
        self.mr = mr
        self.smp = smp
        self.srd = srd
        self.c = c
        self.algorithm_params = algorithm_params

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        if not isinstance(self.n_clusters, numbers.Integral) or int(self.n_clusters) < 1:
            raise InputError(f"n_clusters cannot be {self.n_clusters!r}: it should be a whole number from 1.")
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        options = {name: value for name, value in vars(self).items() if name in SearchSettings.model_fields}
        options |= self.algorithm_params or {}
        settings = SearchSettings.checked(seed=int(seed), workers=self._workers(), **options)
        samples = self._samples(X, reset=True)
        with open_runtime(settings) as runtime:
            weights = _weights(sample_weight, len(samples))
            workers = self._local_runtime() if runtime.pool.backend == "local" else runtime
            solution = solve(samples, int(self.n_clusters), settings, workers, weights=weights)
        if len(solution.centres) < self.n_clusters:
            message = f"There are only {len(solution.centres)} distinct samples, so there are fewer classes than"
            warnings.warn(f"{message} n_clusters={self.n_clusters}.", ConvergenceWarning, stacklevel=2)
        self.cluster_centers_, self.labels_ = solution.centres, solution.labels
        self.cost_, self.inertia_ = solution.cost, solution.inertia
        self.history_, self.moves_, self.work_ = solution.history, solution.moves, solution.work
        self._squared, self._n_features_out = settings.squared, len(solution.centres)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's nearest centre."""
        return self._assign(X, None).labels

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The cost of X, negated so that higher is better."""
        return -self._assign(X, sample_weight).cost

    def transform(self, X: Any) -> np.ndarray:
        """Each row's distance to every centre."""
        check_is_fitted(self)
        samples = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        return cdist(samples, self.cluster_centers_).astype(samples.dtype, copy=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _assign(self, X: Any, sample_weight: Any) -> Solution:
        check_is_fitted(self)
        samples, runtime = self._samples(X, reset=False), self._local_runtime()
        weights = _weights(sample_weight, len(samples))
        return assign(samples, self.cluster_centers_, runtime, weights=weights, squared=self._squared)

    def _samples(self, X: Any, reset: bool) -> np.ndarray:
        # The solver finds NaN and infinity in a pass that it makes anyway.
        return validate_data(self, X, dtype="numeric", ensure_all_finite=False, reset=reset)

    def _local_runtime(self) -> Runtime:
        return Runtime(LocalPool(_thread_limit() if self.n_jobs is None else self._workers()))

    def _workers(self) -> int | None:
        if isinstance(self.n_jobs, numbers.Integral) and self.n_jobs < 0:
            return None if self.n_jobs == -1 else max(usable_cores() + 1 + self.n_jobs, 1)
        return self.n_jobs


def _thread_limit() -> int:
    """The cores, or the lower OpenMP limit that `threadpool_limits` or OMP_NUM_THREADS has set."""
    return min([usable_cores(), *(library["num_threads"] for library in _openmp_libraries().info())])


@cache
def _openmp_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _weights(sample_weight: Any, count: int) -> np.ndarray | None:
    if isinstance(sample_weight, numbers.Real):
        return np.full(count, sample_weight)
    return None if sample_weight is None else np.asarray(sample_weight)
