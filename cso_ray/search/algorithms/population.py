"""What the paper's swarm and its three rivals share: one fitness, one count of work and one budget."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cso_ray.errors import InputError
from cso_ray.kernels.fitness import TiledSamples, draw_means, evaluate
from cso_ray.kernels.random import rng_state_from
from cso_ray.search.algorithms.protocol import Epoch
from cso_ray.search.coordinator import Elite
from cso_ray.search.problem import Problem
from cso_ray.settings.search import Effort

MAX_NUMBERS = 50_000_000  # in any one array of an island

# Work beside the passes over the samples, in the unit of `Problem.pass_work`.
_GENE_WORK = 300  # changing one value of a candidate
CALL_WORK = 2e6  # the interpreter, around one population

_EVALUATIONS = {"quick": 1_500, "normal": 9_000, "thorough": 90_000}  # the paper's swarm makes 295 a generation
_WORK_PER_CALL = 2e10  # Ctrl-C is heard only between calls of a kernel
_EVEN_ODDS = np.empty((0, 0))
_NO_LABELS = np.empty((0, 0), np.uint16)


@dataclass
class Population:
    positions: np.ndarray  # members x k x d
    costs: np.ndarray  # 1 / fitness, which stays finite when the fit is perfect
    best: np.ndarray  # C_gd
    best_cost: float

    def note_best(self) -> None:
        fittest = self.costs.argmin()
        if self.costs[fittest] < self.best_cost:
            self.best, self.best_cost = self.positions[fittest].copy(), float(self.costs[fittest])


@dataclass(frozen=True)
class PopulationSearch:
    effort: Effort = "normal"
    population: int = 50
    islands: int = 1
    migration_interval: int = 10

    def budget(self, problem: Problem) -> tuple[float, float]:
        self.check_size(problem)
        return _EVALUATIONS[self.effort] * (_evaluation_work(problem) + CALL_WORK / 50), np.inf

    def check_size(self, problem: Problem) -> None:
        check_numbers("population x k x features", self.population * problem.k * problem.samples.shape[1])

    def elite(self, state: Population) -> Elite:
        # Its cost is that of the partition before the centres moved, so the nearest assignment can only be better.
        return Elite(state.best, state.best_cost)

    def receive(self, epoch: Epoch, state: Any, migrant: Elite) -> None:
        """The migrant becomes C_gd and takes the place of the least fit member."""
        worst = state.costs.argmax()
        state.positions[worst], state.costs[worst] = migrant.centres, migrant.cost
        state.note_best()


def check_numbers(what: str, count: int) -> None:
    if count > MAX_NUMBERS:
        raise InputError(f"This algorithm holds {what} numbers, here {count:,}, above the limit of {MAX_NUMBERS:,}.")


def evaluated(epoch: Epoch, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The fields of a `Population` that starts at these positions."""
    costs = fitness(epoch, positions)
    return positions, costs, positions[costs.argmin()].copy(), float(costs.min())


def fitness(epoch: Epoch, candidates: np.ndarray, labels: np.ndarray = _NO_LABELS) -> np.ndarray:
    """Give samples to their nearest centres, move the centres to the means, in place, and return the costs.

    `labels`, of uint16, takes each candidate's partition.
    """
    problem, costs = epoch.problem, np.empty(len(candidates))
    size = int(_WORK_PER_CALL // problem.pass_work) + 1
    for first in range(0, len(candidates), size):
        part = slice(first, first + size)
        evaluate(_tiled(epoch), problem.squared, candidates[part], labels[part], costs[part])
    epoch.work += len(candidates) * _evaluation_work(problem) + CALL_WORK
    return costs


def relative_fitness(costs: np.ndarray) -> np.ndarray:
    """Each fitness as a share of the highest. A perfect fit has 1, and leaves the others 0."""
    return np.divide(costs.min(), costs, out=np.ones_like(costs), where=costs > costs.min())


def random_samples(epoch: Epoch, count: int) -> np.ndarray:
    """Candidates whose centres are k different samples each, dealt from as many shuffles as it takes."""
    samples, k = epoch.problem.samples, epoch.problem.k
    hands = len(samples) // k
    decks = epoch.rng.permuted(np.tile(np.arange(len(samples)), (-(-count // hands), 1)), axis=1)
    epoch.work += 500 * decks.size + CALL_WORK
    return samples[decks[:, : hands * k].reshape(-1, k)[:count]].astype(np.float64, copy=False)


def random_means(
    epoch: Epoch, count: int, favourites: np.ndarray = _NO_LABELS, greed: float = 0, odds: np.ndarray = _EVEN_ODDS
) -> np.ndarray:
    """Candidates at the means of classes drawn as `draw_means` says. An empty class starts on a random sample."""
    samples, k = epoch.problem.samples, epoch.problem.k
    n, d = samples.shape
    candidates = samples[epoch.rng.integers(n, size=(count, k))].astype(np.float64, copy=False)
    draw_means(_tiled(epoch), favourites, float(greed), odds, rng_state_from(epoch.rng), candidates)
    epoch.work += count * n * (300 + 12 * d + 100 * odds.shape[1]) + CALL_WORK
    return candidates


def speed_limit(epoch: Epoch) -> np.ndarray:
    """Each feature's range: a longer step would leave the samples' box from anywhere in it."""
    lowest, highest = _tiled(epoch).box
    return highest - lowest


def _evaluation_work(problem: Problem) -> float:
    return problem.pass_work + _GENE_WORK * problem.k * problem.samples.shape[1]


def _tiled(epoch: Epoch) -> TiledSamples:
    if epoch.scratch is None:
        problem = epoch.problem
        dtype = np.float64 if problem.precise else np.float32
        epoch.scratch = TiledSamples.of(problem.samples, problem.weights, problem.k, problem.frame, dtype)
    return epoch.scratch
