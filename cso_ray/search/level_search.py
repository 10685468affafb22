"""Islands on one level of a problem, and the way from their best centres to the labels of all rows."""

from collections import Counter

import numpy as np

from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Runtime, threads
from cso_ray.search.algorithms.registry import algorithm_for
from cso_ray.search.archipelago import Archipelago
from cso_ray.search.checkpoint import Checkpoint
from cso_ray.search.coreset import Sensitivities
from cso_ray.search.island import Limits
from cso_ray.search.labelling import Labelling, check_values, refine
from cso_ray.search.levels import Level, in_cells, make_coreset, rows_needed
from cso_ray.search.problem import Problem
from cso_ray.search.projection import Projection
from cso_ray.search.solution import Record
from cso_ray.search.stopping import Stopping
from cso_ray.settings.search import SearchSettings

Starts = list[np.ndarray | None]  # one per restart
_GAIN_AFTER_PROJECTION = 5e-4  # about the most that settling in all columns takes off the cost


class LevelSearch:
    """It adds up the work and the moves of all the levels that it searches."""

    def __init__(self, whole: Problem, settings: SearchSettings, runtime: Runtime) -> None:
        self.whole, self.settings, self.runtime, self.threads = whole, settings, runtime, threads(runtime)
        self.algorithm = algorithm_for(settings)
        # The paper's method and its rivals get the rows as they are, and their answer is left as it is.
        self.tuned = settings.algorithm == "cso"
        self.limits = self._limits_for(whole)
        self.stopping = Stopping(whole, self.limits, self.threads)
        self.work, self._checked = 0.0, False
        self.moves: Counter[tuple[str, str]] = Counter()
        self.history: list[Record] = []  # of the last level: costs on different levels do not compare

    def coreset(self, size: int, sensitivities: Sensitivities | None) -> Problem:
        whole = self.whole
        if size == len(whole.samples):
            if not self._checked:
                check_values(whole.samples)
            self._checked = True
            return whole
        if in_cells(whole):
            self.work += rows_needed(whole, size) * (2500 + 250 * whole.samples.shape[1])
        return make_coreset(whole, size, sensitivities, np.random.default_rng([self.settings.seed, size]))

    def briefly(self, problem: Problem, starts: Starts, limits: Limits) -> Archipelago:
        """One island per restart. A lone one stays in this process, which spares sending its rows to a worker."""
        islands, pool = self._islands(problem, starts), self.runtime.pool if len(starts) > 1 else LocalPool(1)
        limits = self._with_target(problem, limits)
        islands.run(limits, 1, pool, self.stopping.began, lambda: self.runtime.progress("Searching", None))
        self.work, self.moves = self.work + islands.work, self.moves + islands.moves
        return islands

    def fully(self, level: Level, starts: Starts) -> tuple[Labelling, float]:
        """Spend the budget. Return the result on all rows, and its cost on the level."""
        problem, stopping, store = level.problem, self.stopping, self.runtime.checkpoints
        islands = self._islands(problem, [None if start is None else level.enter(start) for start in starts])
        limits, passes_before_check = self._limits_for(problem), 2.0
        if isinstance(level, Projection):  # it is worth a few passes in all columns, but never a long search
            work = max(self.algorithm.budget(problem)[0], 4 * level.source.pass_work)
            limits, store, passes_before_check = limits._replace(work=work, generations=np.inf), None, 0.5
        checkpoint = None if store is None else Checkpoint(store, islands, limits)
        stopping.began -= checkpoint.restore() if checkpoint else 0

        def after_epoch() -> None:
            seconds, first = stopping.seconds, islands.islands[0, 0]
            self.runtime.progress("Searching", limits.share_used(first.work, first.generation, seconds))
            if checkpoint:
                checkpoint.save_if_due(seconds)

        # Only a pass over all rows can tell whether a target is met, so the search pauses for such checks.
        pauses = limits.target and problem is not self.whole
        next_check, checked, labelling = passes_before_check * self.whole.pass_work if pauses else np.inf, np.inf, None
        while True:
            stint = self._with_target(problem, limits._replace(work=min(next_check, limits.work)))
            islands.run(stint, self.algorithm.islands, self.runtime.pool, stopping.began, after_epoch)
            members, best = islands.islands.values(), islands.best
            spent = best.cost <= stint.target or all(
                limits.reached(island.work, island.generation, stopping.seconds, np.inf) for island in members
            )
            # A check is costly, so it waits for a gain that may close the gap to the target.
            if labelling is None or spent or checked - best.cost > (labelling.cost - limits.target) / 2:
                checked, labelling = best.cost, self._finish(best.centres, level, last=spent)
            if spent or labelling.cost <= limits.target:
                break
            next_check = 1.6 * max(island.work for island in members)
        self.work, self.moves, self.history = self.work + islands.work, self.moves + islands.moves, islands.history
        return labelling, best.cost

    def _finish(self, centres: np.ndarray, level: Level, *, last: bool) -> Labelling:
        """Let the centres settle on the top level, then on all rows in float64."""
        stopping, target, centres = self.stopping, self.limits.target, level.leave(centres, self.threads)
        is_near_exact = isinstance(level, Projection) and level.source is self.whole
        if is_near_exact and not last and stopping.label(centres).cost > (1 + _GAIN_AFTER_PROJECTION) * target:
            return stopping.label(centres)
        if level.top:
            if labelling := stopping.final_labels(centres):
                return labelling
            top = self.coreset(level.top, level.sensitivities)
            limits = self.limits._replace(work=self.algorithm.budget(top)[0] / 2, generations=0)
            centres = self.briefly(top, [centres], limits).best.centres
        labelling = stopping.label(centres)
        passes = np.clip(self.algorithm.budget(self.whole)[0] / 10 / self.whole.pass_work, 1, 200)
        tolerance = 1e-7 if self.whole.squared else 1e-12
        if not last:  # steps too small to reach the target can wait
            tolerance = max(tolerance, (1 - target / (labelling.cost or 1)) / 10)
        return refine(labelling, stopping.lloyd_step, int(passes) if self.tuned else 0, tolerance, target)

    def _limits_for(self, problem: Problem) -> Limits:
        settings, (work, generations) = self.settings, self.algorithm.budget(problem)
        if generations and (settings.max_time or settings.generations):
            work, generations = np.inf, settings.generations or np.inf
        return Limits(work, generations, settings.max_time or np.inf, settings.target_cost or 0)

    def _with_target(self, problem: Problem, limits: Limits) -> Limits:
        """A cost on a coreset says too little about the target, and one below the floor is mostly rounding."""
        target = limits.target if problem is self.whole else 0
        return limits._replace(target=max(target, problem.floor if self.tuned else 0))

    def _islands(self, problem: Problem, starts: Starts) -> Archipelago:
        return Archipelago(problem, self.algorithm, self.settings.seed, starts, staggered=self.tuned)
