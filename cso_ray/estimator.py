"""The solver as a scikit-learn estimator."""

import numbers
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from cso_ray.errors import InputError
from cso_ray.parallel.backend import open_runtime
from cso_ray.parallel.pool import LocalPool, usable_cores
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.level_search import Controls
from cso_ray.search.solution import Solution
from cso_ray.search.solve import as_problem, assign, solve
from cso_ray.settings.search import SearchSettings


class CatSwarmClustering(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """Centre-based clustering by Cat Swarm Optimization; it stands in for KMeans.

    Parameters
    ----------
    n_clusters : int
    init : "k-means++", "random", an array of n_clusters centres, or callable(X, n_clusters, random_state)
        Where the search starts.
    n_init : int or "auto"
        KMeans's name for `restarts`.
    max_iter : int, optional
        At most this many generations on a level, within the effort's budget.
    tol : float
        End after an epoch that gains less than this share of the cost. With 0 the whole budget is spent.
    verbose : int
        Print the cost after each epoch.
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
        Labels count from 0. The centres are float32 if X is.
    cost_, inertia_
        The objective's value, and the sum of squared distances.
    history_ : list of Record
        Each island's best cost as it fell.
    moves_ : dict
        Seeking moves, tracing moves and migrations, tried and accepted.
    n_iter_ : int
        The generations of the level that was searched last, and at least 1.
    work_, span_ : float
        The counted work of the search, and that along its longest chain of steps.
    """

    cluster_centers_: np.ndarray
    _squared: bool

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int | None = None,
        tol: float = 0.0,
        verbose: int = 0,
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
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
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
        """Search for the centres of X's rows. `y` is ignored."""
        k, seed = _whole_number("n_clusters", self.n_clusters), self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        settings, samples = self._settings(int(seed)), self._samples(X, reset=True)
        weights, dtype = _weights(sample_weight, len(samples)), np.float32 if samples.dtype == np.float32 else float
        max_iter = np.inf if self.max_iter is None else _whole_number("max_iter", self.max_iter)
        controls, start = Controls(max_iter, self._after_epoch(), dtype), self._start(samples, weights, k, settings)
        with open_runtime(settings) as runtime:
            workers = self._local_runtime() if runtime.pool.backend == "local" else runtime
            solution = solve(samples, k, settings, workers, weights=weights, start=start, controls=controls)
        found = len(solution.centres)
        if found < k:
            message = f"There are only {found} distinct samples, so there are fewer classes than n_clusters={k}."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        if self.verbose:
            print(f"Final cost {solution.cost:.8g}.")
        # As in KMeans, centres that have no member repeat another.
        self.cluster_centers_ = solution.centres[np.minimum(np.arange(k), found - 1)].astype(dtype)
        self.labels_, self.cost_, self.inertia_ = solution.labels, solution.cost, solution.inertia
        self.history_, self.moves_ = solution.history, solution.moves
        self.work_, self.span_ = solution.work, solution.span
        self.n_iter_ = max([1, *(record.generation for record in solution.history)])
        self._squared, self._n_features_out = settings.squared, k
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

    def _settings(self, seed: int) -> SearchSettings:
        options = {name: value for name, value in vars(self).items() if name in SearchSettings.model_fields}
        if self.n_init != "auto":
            options["restarts"] = _whole_number("n_init", self.n_init)
            if self.restarts not in (1, self.n_init):
                raise InputError(f"n_init={self.n_init} and restarts={self.restarts} disagree; give only one of them.")
        return SearchSettings.checked(seed=seed, workers=self._workers(), **options | (self.algorithm_params or {}))

    def _start(self, samples: np.ndarray, weights: np.ndarray | None, k: int, settings: SearchSettings) -> Any:
        """The first centres of each restart, or None to leave them to the search."""
        init = self.init
        if isinstance(init, str) and init not in ("k-means++", "random"):
            raise InputError(f"init cannot be {init!r}: it should be 'k-means++', 'random', an array or a function.")
        if (isinstance(init, str) and init == "k-means++") or k > len(samples):
            return None
        if settings.algorithm != "cso":
            raise InputError(f"The algorithm {settings.algorithm!r} has its own start, so it takes no init.")
        rng = np.random.RandomState(settings.seed % 2**32)
        if isinstance(init, str):
            odds = as_problem(samples, weights, k, True).weights if weights is not None else 1.0
            with np.errstate(divide="ignore"):
                draws = [(rng.exponential(size=len(samples)) / odds).argsort()[:k] for _ in range(settings.restarts)]
            return samples[np.array(draws)]
        given = [init(samples, k, random_state=rng) for _ in range(settings.restarts)] if callable(init) else [init]
        starts, shape = np.array([check_array(start, input_name="init") for start in given]), (k, samples.shape[1])
        if starts.shape[1:] != shape:
            raise InputError(f"init has the shape {starts.shape[1:]}, but n_clusters and X ask for {shape}.")
        return starts

    def _after_epoch(self) -> Callable[[int, float], bool]:
        if not isinstance(self.tol, numbers.Real) or not self.tol >= 0:
            raise InputError(f"tol cannot be {self.tol!r}: it should be a number from 0.")
        earlier = 0, np.inf

        def has_converged(generation: int, cost: float) -> bool:
            nonlocal earlier
            if self.verbose:
                print(f"Generation {generation}, cost {cost:.8g}.")
            # Generations count from 0 again on each level, and costs on different levels do not compare.
            gain, earlier = earlier[1] - cost if generation > earlier[0] else np.inf, (generation, cost)
            return bool(self.tol and gain < self.tol * cost)

        return has_converged

    def _assign(self, X: Any, sample_weight: Any) -> Solution:
        check_is_fitted(self)
        samples, runtime = self._samples(X, reset=False), self._local_runtime()
        weights = _weights(sample_weight, len(samples))
        return assign(samples, self.cluster_centers_, runtime, weights=weights, squared=self._squared)

    def _samples(self, X: Any, reset: bool) -> np.ndarray:
        # The solver finds NaN and infinity in a pass that it makes anyway.
        is_plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and X.size > 0
        return validate_data(self, X, reset=reset, skip_check_array=is_plain, dtype="numeric", ensure_all_finite=False)

    def _local_runtime(self) -> Runtime:
        return Runtime(LocalPool(_thread_limit() if self.n_jobs is None else self._workers()))

    def _workers(self) -> int | None:
        if isinstance(self.n_jobs, numbers.Integral) and self.n_jobs < 0:
            return None if self.n_jobs == -1 else max(usable_cores() + 1 + self.n_jobs, 1)
        return self.n_jobs


def _whole_number(name: str, value: Any) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < 1:
        raise InputError(f"{name} cannot be {value!r}: it should be a whole number from 1.")
    return int(value)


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
