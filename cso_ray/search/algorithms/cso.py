"""The tuned cat swarm: the paper's cats, modes and memory pool, with moves that fit clustering."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from cso_ray.kernels.cat import Cat, Workspace
from cso_ray.kernels.moves import SEEK, START, TRACE, Turn, take_turn
from cso_ray.kernels.random import rng_state_from
from cso_ray.kernels.repair import StopCriteria
from cso_ray.kernels.seeding import seed_centres
from cso_ray.search.algorithms.protocol import Epoch
from cso_ray.search.coordinator import Elite
from cso_ray.search.levels import in_cells
from cso_ray.search.problem import Problem
from cso_ray.settings.search import Effort

# The most and the fewest passes over the rows that an island may spend, and the work of a pass at which they fall.
_BUDGETS = {"quick": (7, 4, 2e8), "normal": (300, 20, 7e6), "thorough": (16_000, 200, 3e6)}
_CATS = {"quick": 1, "normal": 1, "thorough": 2}  # on an island
_ISLANDS = {"quick": 1, "normal": 2, "thorough": 4}
# An island's age is counted in passes too.
_AGE_PER_CAT = 100
_GREEDY_AGE = 30  # until about this age, seeking is greedy
_TEMPERATURE = 0.06  # the mean worsening that a cat accepts at its hottest, as a share of one cluster's cost
# The same in a region. Its cats are new in each epoch, so their greed goes by the age of the whole search.
_REGION_GREEDY_AGE, _REGION_TEMPERATURE = 150, 0.05
_TRACING_MOVES = 8
_LONGEST_TURN = 3e9
_CALL_WORK = 2e6  # the interpreter, around one turn


@dataclass
class Swarm:
    """Positions are in the samples' own coordinates. The per-row state of a cat follows from its centres."""

    positions: np.ndarray  # cats x k x d
    costs: np.ndarray
    best: np.ndarray  # C_gd, as far as this island knows
    best_cost: float


@dataclass
class _Cache:
    """The per-row state of the cats that have moved in this epoch, and their scratch."""

    trial: Cat
    space: Workspace
    rng_state: np.ndarray
    cats: dict[int, Cat] = field(default_factory=dict)


@dataclass(frozen=True)
class CatSwarm:
    effort: Effort = "normal"
    population: int = 0  # by effort
    mr: float = 0.15
    smp: int = 12
    srd: float = 0.2
    c: float = 2.0
    islands: int = 0  # by effort
    migration_interval: int = 8

    state_type: ClassVar[type[Swarm]] = Swarm

    def __post_init__(self) -> None:
        object.__setattr__(self, "population", self.population or _CATS[self.effort])
        object.__setattr__(self, "islands", self.islands or _ISLANDS[self.effort])

    def budget(self, problem: Problem) -> tuple[float, float]:
        most, fewest, knee = _BUDGETS[self.effort]
        work = problem.pass_work * max(most * min(1, (knee / problem.pass_work) ** 0.6), fewest)
        if self.effort == "quick" and not in_cells(problem):  # in many columns, settling alone takes more passes
            work *= min(max(problem.samples.shape[1] / 48, 2), 4)
        # Medians take longer to settle than means. One class has one optimum, and settling finds it.
        return max(work, most * 5e5, 4e7) * (1 if problem.squared else 3), np.inf if problem.k > 1 else 0

    def start(self, epoch: Epoch, centres: np.ndarray | None) -> Swarm:
        k, d = epoch.problem.k, epoch.problem.samples.shape[1]
        swarm = Swarm(np.empty((0, k, d)), np.empty(0), np.empty((k, d)), np.inf)
        self._add_cat(epoch, swarm, centres)
        return swarm

    def step(self, epoch: Epoch, swarm: Swarm) -> None:
        age = epoch.work / epoch.problem.pass_work
        if len(swarm.costs) < min(self.population, age / _AGE_PER_CAT):
            self._add_cat(epoch, swarm, None)
        for cat in range(len(swarm.costs)):
            if swarm.costs[cat] > swarm.best_cost and epoch.rng.random() < self.mr:
                self._turn(epoch, swarm, cat, TRACE)
            # Tracing is brief, so a cat then seeks as well. Epochs of equal work keep all workers busy.
            self._turn(epoch, swarm, cat, SEEK)

    def elite(self, swarm: Swarm) -> Elite:
        return Elite(swarm.best, swarm.best_cost)

    def receive(self, epoch: Epoch, swarm: Swarm, migrant: Elite) -> None:
        """The leading cat jumps to C_gd, and takes back each region in which the island's own best was better."""
        own, leader = swarm.best, int(swarm.costs.argmin())
        swarm.best, swarm.best_cost, swarm.positions[leader] = migrant.centres, migrant.cost, migrant.centres
        self._turn(epoch, swarm, leader, TRACE, own)

    def _cache(self, epoch: Epoch) -> _Cache:
        if epoch.scratch is None:
            data, k = epoch.problem.packed, epoch.problem.k
            epoch.scratch = _Cache(Cat.empty(data, k), Workspace.empty(data, k), rng_state_from(epoch.rng))
        return epoch.scratch

    def _add_cat(self, epoch: Epoch, swarm: Swarm, given: np.ndarray | None) -> None:
        problem, data = epoch.problem, epoch.problem.packed
        if given is None or len(given) < problem.k:
            known = problem.frame.enter(problem.samples[:0] if given is None else given)
            rng_state = self._cache(epoch).rng_state
            seeds = seed_centres(data.points, data.weights, data.d, known, problem.k, problem.squared, rng_state)
            given = problem.frame.leave(seeds, data.d)
            epoch.work += 4 * len(data.points) * problem.k * (data.d + 12)
        swarm.positions = np.concatenate([swarm.positions, given[None]])
        swarm.costs = np.append(swarm.costs, np.inf)
        self._turn(epoch, swarm, len(swarm.costs) - 1, START)

    def _turn(self, epoch: Epoch, swarm: Swarm, index: int, mode: int, donor: np.ndarray | None = None) -> None:
        """With a `donor`, tracing goes all the way, and towards that instead of C_gd."""
        problem, cache = epoch.problem, self._cache(epoch)
        frame, data, unit = problem.frame, problem.packed, problem.cost_unit
        if mode == START:
            cache.cats[index] = Cat.empty(data, problem.k)
        elif index not in cache.cats:
            self._turn(epoch, swarm, index, START)
        guide, turn = swarm.best if mode == TRACE else swarm.positions[index], self._plan(epoch, mode)
        if donor is not None:
            guide, turn = donor, turn._replace(c=np.inf)
        cat, guide = cache.cats[index], frame.enter(guide)
        target = (epoch.target - problem.excess) / unit * (1 - 1e-10)
        # Means settle in a few more sweeps, so a new cat finishes the job; medians would creep on and on.
        tolerance = (1e-6 if mode == START and problem.squared else 1e-4) / problem.k
        stop = StopCriteria(tolerance, target, epoch.work_limit - epoch.work)
        best, to_beat = guide.copy(), (swarm.best_cost - problem.excess) / unit * (1 - 1e-10)
        cache.space.work[0] = 0
        tried, accepted, cost, lowest = take_turn(
            data, cat, cache.trial, cache.space, turn, stop, guide, cache.rng_state, best, to_beat
        )
        epoch.work += float(cache.space.work[0]) + _CALL_WORK
        swarm.positions[index], swarm.costs[index] = frame.leave(cat.centres, data.d), cost * unit + problem.excess
        if lowest < to_beat:
            swarm.best, swarm.best_cost = frame.leave(best, data.d), lowest * unit + problem.excess
        if mode != START:
            epoch.count("seeking" if mode == SEEK else "tracing", tried, accepted)

    def _plan(self, epoch: Epoch, mode: int) -> Turn:
        problem = epoch.problem
        age = epoch.work / problem.pass_work
        # Cats cool once in every doubling of the age, so the search needs no horizon.
        cooling = 1 - math.log2(age + 1) % 1 if mode == SEEK else 0.0
        # Turns lengthen with the search, so that exchanging C_gd stays a small part of it on a cluster too.
        length = epoch.turn_work or max(8 * problem.pass_work, 2e7, epoch.work / 100)
        in_region = epoch.turn_work > 0
        return Turn(
            mode=mode,
            moves={START: 1, TRACE: _TRACING_MOVES, SEEK: 1 << 30}[mode],
            smp=self.smp,
            srd=float(self.srd),
            c=float(self.c),
            greed=1 / (1 + (epoch.earlier_passes + age) / (_REGION_GREEDY_AGE if in_region else _GREEDY_AGE)),
            heat=(_REGION_TEMPERATURE if in_region else _TEMPERATURE) / problem.k * cooling,
            length=min(length, _LONGEST_TURN, epoch.work_limit - epoch.work),
        )


ALGORITHM = CatSwarm
