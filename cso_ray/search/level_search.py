"""Islands on one level of a problem, and the way from their best centres to the labels of all rows."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Runtime, threads
from cso_ray.search.algorithms.registry import algorithm_for
from cso_ray.search.archipelago import Archipelago
from cso_ray.search.checkpoint import Checkpoint
from cso_ray.search.coreset import Sensitivities
from cso_ray.search.divided import DividedArchipelago
from cso_ray.search.island import Limits
from cso_ray.search.labelling import Labelling, check_values, refine
from cso_ray.search.levels import Level, in_cells, make_coreset, rows_needed
from cso_ray.search.passes import Passes
from cso_ray.search.problem import Problem
from cso_ray.search.projection import Projection
from cso_ray.search.regions import count_regions, default_islands, typical_region
from cso_ray.search.solution import Record
from cso_ray.search.stopping import Stopping
from cso_ray.settings.search import SearchSettings

Starts = list[np.ndarray | None]  # one per restart
_BUDGET_OF_A_REGION = 1.5  # times that of a problem of its size, which has no borders to settle again
_GAIN_AFTER_PROJECTION = 5e-4  # about the most that settling in all columns takes off the cost


class Controls(NamedTuple):
    """What the estimator asks of a search, beside its settings."""

    max_generations: float = np.inf  # unlike the setting `generations`, it leaves the budget in place
    # Called after each epoch with the generations so far and C_gd's cost. The search ends if it returns true.
    callback: Callable[[int, float], bool] | None = None
    dtype: Any = np.float64  # of the centres


class LevelSearch:
    """It adds up the work and the moves of all the levels that it searches."""

    def __init__(self, whole: Problem, settings: SearchSettings, runtime: Runtime, controls: Controls) -> None:
        self.whole, self.settings, self.runtime, self.controls = whole, settings, runtime, controls
        self.algorithm = algorithm_for(settings)
        # The paper's method and its rivals get the rows as they are, and their answer is left as it is.
        self.tuned = settings.algorithm == "cso"
        if self.tuned and not settings.islands:
            islands = max(self.algorithm.islands, default_islands(whole.k, settings.effort))
            self.algorithm = algorithm_for(settings.changed(islands=islands))
        self.limits, self.threads = self._limits_for(whole), threads(runtime)
        self.passes = Passes(whole, runtime, controls.dtype)
        self.stopping = Stopping(self.passes, self.limits, self.threads)
        self.work, self.span, self._checked = 0.0, 0.0, False
        self.moves: Counter[tuple[str, str]] = Counter()
        self.history: list[Record] = []  # of the last level: costs on different levels do not compare

    def count(self, work: float, span: float | None = None) -> None:
        self.work, self.span = self.work + work, self.span + (work if span is None else span)

    def regions(self, problem: Problem) -> int:
        return count_regions(problem, self.algorithm.islands) if self.tuned else 1

    def island_pass(self, problem: Problem) -> float:
        """The work of a pass over all that one island searches."""
        return typical_region(problem, self.regions(problem)).pass_work * self._regions_per_island(problem)

    def budget(self, problem: Problem) -> float:
        """The work that the effort allows one island."""
        work = self.algorithm.budget(typical_region(problem, regions := self.regions(problem)))[0]
        return work if regions == 1 else work * self._regions_per_island(problem) * _BUDGET_OF_A_REGION

    def coreset(self, size: int, sensitivities: Sensitivities | None) -> Problem:
        whole = self.whole
        if size == len(whole.samples):
            if not self._checked:
                check_values(whole.samples)
            self._checked = True
            return whole
        if in_cells(whole):
            self.count(whole.cutting_work * rows_needed(whole, size) / len(whole.samples))
        return make_coreset(whole, size, sensitivities, np.random.default_rng([self.settings.seed, size]))

    def briefly(self, problem: Problem, starts: Starts, limits: Limits) -> Archipelago:
        """An undivided level gets one island per restart. A lone one stays here, which spares sending its rows."""
        islands, width = self._islands(problem, starts), 1 if self.regions(problem) == 1 else self.algorithm.islands
        pool, limits = (
            self.runtime.pool if width * len(starts) > 1 else LocalPool(1),
            self._with_target(islands, limits),
        )
        islands.run(limits, width, pool, self.stopping.began, lambda: self.runtime.progress("Searching", None))
        self._add_up(islands)
        return islands

    def fully(self, level: Level, starts: Starts) -> tuple[Labelling, float]:
        """Spend the budget. Return the result on all rows, and its cost on the level."""
        problem, stopping, store = level.problem, self.stopping, self.runtime.checkpoints
        islands = self._islands(problem, [None if start is None else level.enter(start) for start in starts])
        limits, passes_before_check = self._limits_for(problem), 2.0
        if isinstance(level, Projection):  # it is worth a few passes in all columns, but never a long search
            work = max(self.budget(problem), 4 * self.island_pass(level.source))
            limits, store, passes_before_check = (
                limits._replace(work=work, generations=self.controls.max_generations),
                None,
                0.5,
            )
        checkpoint = None if store is None else Checkpoint(store, islands, limits)
        stopping.began -= checkpoint.restore() if checkpoint else 0

        callback, called_off = self.controls.callback, False

        def after_epoch() -> bool:
            nonlocal called_off
            self.runtime.progress("Searching", limits.share_used(*islands.age, stopping.seconds))
            if checkpoint:
                checkpoint.save_if_due(stopping.seconds)
            called_off = bool(callback and callback(islands.age[1], islands.best.cost))
            return called_off

        # Only a pass over all rows can tell whether a target is met, so the search pauses for such checks.
        pauses = limits.target and problem is not self.whole
        next_check = passes_before_check * self.whole.pass_work / self.regions(problem) if pauses else np.inf
        checked, labelling = np.inf, None
        while True:
            stint = self._with_target(islands, limits._replace(work=min(next_check, limits.work)))
            islands.run(stint, self.algorithm.islands, self.runtime.pool, stopping.began, after_epoch)
            best = islands.best
            spent = called_off or islands.is_spent(limits._replace(target=stint.target), stopping.seconds)
            # A check is costly, so it waits for a gain that may close the gap to the target.
            if labelling is None or spent or checked - best.cost > (labelling.cost - limits.target) / 2:
                checked, labelling = best.cost, self._finish(best.centres, level, last=spent)
            if spent or labelling.cost <= limits.target:
                break
            next_check = 1.6 * islands.age[0]
        self._add_up(islands)
        self.history = islands.history
        return labelling, best.cost

    def _finish(self, centres: np.ndarray, level: Level, *, last: bool) -> Labelling:
        """Let the centres settle on the top level, then on all rows in float64."""
        stopping, target, centres = self.stopping, self.limits.target, level.leave(centres, self.threads)
        is_near_exact = isinstance(level, Projection) and level.source is self.whole
        if is_near_exact and not last and self.passes.label(centres).cost > (1 + _GAIN_AFTER_PROJECTION) * target:
            return self.passes.label(centres)
        if level.top:
            if labelling := stopping.final_labels(centres):
                return labelling
            top = self.coreset(level.top, level.sensitivities)
            limits = self.limits._replace(work=self.budget(top) / 2, generations=0)
            centres = self.briefly(top, [centres], limits).best.centres
        labelling = self.passes.label(centres)
        budget = self.budget(self.whole) * min(self.regions(self.whole), self.algorithm.islands)
        passes = np.clip(budget / 10 / self.whole.pass_work, 1, min(200, self.controls.max_generations))
        tolerance = 1e-7 if self.whole.squared else 1e-12
        if not last:  # steps too small to reach the target can wait
            tolerance = max(tolerance, (1 - target / (labelling.cost or 1)) / 10)
        return refine(labelling, self.passes.lloyd_step, int(passes) if self.tuned else 0, tolerance, target)

    def _regions_per_island(self, problem: Problem) -> int:
        return math.ceil(self.regions(problem) / self.algorithm.islands)

    def _limits_for(self, problem: Problem) -> Limits:
        settings, work, generations = self.settings, self.budget(problem), self.algorithm.budget(problem)[1]
        if generations and (settings.max_time or settings.generations):
            work, generations = np.inf, settings.generations or np.inf
        generations = min(generations, self.controls.max_generations)
        return Limits(work, generations, settings.max_time or np.inf, settings.target_cost or 0)

    def _with_target(self, islands: Archipelago, limits: Limits) -> Limits:
        """A cost on a coreset says too little about the target, and one below the floor is mostly rounding."""
        target = limits.target if islands.problem is self.whole else 0
        has_floor = self.tuned and not isinstance(islands, DividedArchipelago)  # each region has its own
        return limits._replace(target=max(target, islands.problem.floor if has_floor else 0))

    def _islands(self, problem: Problem, starts: Starts) -> Archipelago:
        if self.regions(problem) == 1:
            return Archipelago(problem, self.algorithm, self.settings.seed, starts, staggered=self.tuned)
        passes = self.passes if problem is self.whole else Passes(problem, self.runtime)
        return DividedArchipelago(
            problem, self.algorithm, self.settings.seed, starts, passes=passes, threads=self.threads
        )

    def _add_up(self, islands: Archipelago) -> None:
        self.count(islands.work, islands.span)
        self.moves += islands.moves
        if isinstance(islands, DividedArchipelago) and islands.passes is not self.passes:
            self.count(islands.passes.work, islands.passes.span)
