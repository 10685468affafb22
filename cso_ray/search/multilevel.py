"""A whole search: islands on the rows, or on a ladder of ever larger summaries of them, then exact labels."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cso_ray.parallel.pool import LocalPool, Pool
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.algorithms.registry import algorithm_for
from cso_ray.search.archipelago import Archipelago
from cso_ray.search.checkpoint import Bookmark
from cso_ray.search.coreset import Sensitivities, agrees, sampling_error
from cso_ray.search.island import Limits
from cso_ray.search.labelling import Labelling, check_values, few_distinct_rows, label_rows, recentred, with_every_class
from cso_ray.search.outliers import with_outliers_served
from cso_ray.search.problem import Problem
from cso_ray.search.projection import Shadow, casts_shadow
from cso_ray.search.solution import Record, Solution
from cso_ray.search.stopping import Judge
from cso_ray.search.summary import in_cells, is_faithful, ladder, rows_needed, summarise
from cso_ray.settings.search import SearchSettings

_BRIEF_PASSES = 30  # spent on a lower rung
_FEWEST_PASSES = 25  # a rung is worth searching only if the budget buys this many passes over it
_GAIN_AFTER_SHADOW = 5e-4  # about the most that settling in all columns takes off the cost
_HIDDEN_SHARE = 0.02  # of the cost: a row that loses this much in a shadow may deserve a centre
# A uniform sample is a poor start if its cost is far off, or if the costliest few rows carry a share of it.
_GROSS_ERROR, _OUTLIERS_SHARE = 0.5, 0.02
_OUTLIERS_PER_CLASS = 8


class Home(NamedTuple):
    """The rung on which the budget is spent."""

    problem: Problem
    starts: list[np.ndarray | None]
    size: int  # on the ladder
    top: int | None = None  # the size of the ladder's last rung, if this is not it
    sensitivities: Sensitivities | None = None
    shadow: Shadow | None = None  # if `problem` is one


class Campaign:
    def __init__(self, problem: Problem, settings: SearchSettings, runtime: Runtime, threads: Pool) -> None:
        self.whole, self.settings, self.runtime, self.threads = problem, settings, runtime, threads
        self.algorithm = algorithm_for(settings)
        # The paper's method and its rivals get the rows as they are, and their answer is left as it is.
        self.tuned = settings.algorithm == "cso"
        self.limits = self._limits_for(problem)
        self.judge = Judge(problem, self.limits, threads)
        self.work, self.checked = 0.0, False
        self.moves: Counter[tuple[str, str]] = Counter()
        self.history: list[Record] = []

    def solve(self, start: np.ndarray | None) -> Solution:
        labelling = few_distinct_rows(self.whole, self.threads) or self._search(start)
        labelling = with_every_class(self.whole, labelling, self.threads)
        moves = {
            move: {count: self.moves[move, count] for count in ("tried", "accepted")}
            for move in ("seeking", "tracing", "migration")
        }
        work = self.work + self.judge.work
        return Solution(
            *labelling[:5], self.runtime.pool.backend, self.history, moves, work, dict(vars(self.algorithm))
        )

    def _search(self, start: np.ndarray | None) -> Labelling:
        home = self._climb([start] * self.settings.restarts)
        if isinstance(home, Labelling):
            return home
        labelling, estimate = self._search_rung(home)
        while not (self.judge.ends(labelling) or self._confirms(labelling, estimate, home.size)):
            home = self._above(home, labelling)
            found, estimate = self._search_rung(home)
            labelling = min(labelling, found, key=lambda found: found.cost)
        if self.tuned and not self.whole.precise and self.limits.target < labelling.cost <= home.problem.floor:
            # The classes are too tight for float32 to have told them apart.
            self.whole = self.judge.problem = replace(self.whole, precise=True)
            return min(labelling, self._search(start), key=lambda found: found.cost)
        return labelling

    def _search_rung(self, home: Home) -> tuple[Labelling, float]:
        """The result on all rows, and the cost that the rung promised."""
        if not self._casts_shadow(home.problem):
            return self._settle_down(home)
        shadow = Shadow.of(home.problem, home.starts[0], np.random.default_rng(self.settings.seed), self.threads)
        labelling, estimate = self._settle_down(self._narrowed(home, shadow))
        # The search goes on in all columns if it has no budget, or if the axes hid a row that may deserve a centre.
        goes_on = self.limits.work == np.inf or shadow.largest_loss > _HIDDEN_SHARE * labelling.cost
        if goes_on and not self.judge.ends(labelling):
            return self._settle_down(home._replace(starts=[labelling.centres] * len(home.starts)))
        return labelling, estimate

    def _confirms(self, labelling: Labelling, estimate: float, size: int) -> bool:
        """Whether the cost on all rows agrees with that on the rung of this size, if any rows were left out of it."""
        rows = rows_needed(self.whole, size)
        return rows == len(self.whole.samples) or agrees(estimate, labelling.cost, sampling_error(self.whole.k, rows))

    def _is_poor_start(self, labelling: Labelling, sensitivities: Sensitivities, estimate: float, size: int) -> bool:
        """Whether a uniform sample missed so much that many centres are in the wrong place."""
        if rows_needed(self.whole, size) == len(self.whole.samples):
            return False
        outliers = sensitivities.totals.excess_of_costliest(_OUTLIERS_PER_CLASS * self.whole.k)
        return outliers > _OUTLIERS_SHARE * labelling.cost or not agrees(estimate, labelling.cost, _GROSS_ERROR)

    def _above(self, home: Home, labelling: Labelling) -> Home:
        """A larger coreset, drawn by the rows' costs under the best centres so far."""
        sensitivities, size = self._sensitivities(labelling), min(4 * home.size, len(self.whole.samples))
        top = home.top if home.top and home.top > size else None
        starts: list[np.ndarray | None] = [labelling.centres] * len(home.starts)
        return Home(self._summary(size, sensitivities), starts, size, top, sensitivities)

    def _sensitivities(self, labelling: Labelling) -> Sensitivities:
        return Sensitivities.of(self.whole, labelling.centres, labelling.labels)

    def _climb(self, given: list[np.ndarray | None], sensitivities: Sensitivities | None = None) -> Home | Labelling:
        """Short searches on the lower rungs give the next one a good start, and may be all that is asked.

        Those rungs are uniform samples at first. If they prove a poor start, the climb begins again on coresets.
        """
        starts, is_uniform = given, sensitivities is None
        whole, n = self.whole, len(self.whole.samples)
        size, *higher = ladder(whole) if self.tuned else [n]
        if self._casts_shadow(whole) and n <= 16 * size:  # the shadow of all rows is as cheap as the first rungs
            size, higher = n, []
        problem, at_home = self._summary(size, sensitivities), not higher
        while not at_home:
            islands = self._islands(problem, starts)
            brief = min(_BRIEF_PASSES * problem.pass_work, self.limits.work / 4)
            if not is_uniform:  # a few rows decide the cost, and moves among them are cheapest here
                brief = min(2 * self.algorithm.budget(problem)[0], self.limits.work / 4)
            elif not in_cells(whole):  # little of what is gained on a few drawn rows carries over
                brief = min(brief, max(whole.pass_work / 2, 1.5e8))
            self._run(islands, self.limits._replace(work=brief))
            self._add_up(islands)
            if labelling := self.judge.verdict(islands.best.centres):
                return labelling
            too_dear = self.limits.work < _FEWEST_PASSES * problem.pass_work * higher[0] / size
            stay = too_dear or is_faithful(whole, size, problem, islands.best.cost)
            searched, size = size, size if stay else higher.pop(0)
            at_home, bests = stay or not higher, {restart: elite.centres for restart, elite in islands.bests.items()}
            if at_home and any(rows_needed(whole, rung) < n for rung in (searched, size, *higher[-1:])):
                labelling = self.judge.label(islands.best.centres)
                sensitivities = self._sensitivities(labelling)
                if is_uniform and self._is_poor_start(labelling, sensitivities, islands.best.cost, searched):
                    return self._climb(given, sensitivities)
                bests[islands.best.restart] = with_outliers_served(labelling.centres, sensitivities)
            if not stay or rows_needed(whole, size) < n:
                problem = self._summary(size, sensitivities)
            starts = [self._approach(problem, centres) for centres in bests.values()]
            if not in_cells(whole) and starts[0] is not None and (labelling := self.judge.verdict(starts[0])):
                return labelling
        return Home(problem, starts, size, higher[-1] if higher else None, sensitivities)

    def _casts_shadow(self, problem: Problem) -> bool:
        """A thorough search stays in all columns, for the last hundredth of a per cent."""
        return self.tuned and self.settings.effort != "thorough" and casts_shadow(problem)

    def _narrowed(self, home: Home, shadow: Shadow) -> Home:
        self.work += 2 * home.problem.pass_work
        starts = [None if start is None else shadow.lower(start) for start in home.starts]
        return home._replace(problem=shadow.problem, starts=starts, top=home.top or home.size, shadow=shadow)

    def _approach(self, problem: Problem, centres: np.ndarray) -> np.ndarray:
        """In many dimensions a cat's first sweeps skip almost nothing, so all cores make them as Lloyd's steps."""
        for _ in range(0 if in_cells(self.whole) else 1 if self._casts_shadow(problem) else 3):
            if problem is self.whole:
                labelling = self.judge.label(centres)
                if self.judge.ends(labelling):
                    break
            else:
                labelling = label_rows(problem, centres, self.threads)
                self.work += problem.pass_work
            centres = recentred(problem, labelling)
        return centres

    def _settle_down(self, home: Home) -> tuple[Labelling, float]:
        """Spend the budget. On a summary, only a look at all rows can tell whether a target is met."""
        islands, limits = self._islands(home.problem, home.starts), self._limits_for(home.problem)
        store = self.runtime.checkpoints
        if home.shadow:  # once it is made, it is worth a few passes in all columns; but never a long search
            work = max(self.algorithm.budget(home.problem)[0], 4 * home.shadow.source.pass_work)
            limits, store = limits._replace(work=work, generations=np.inf), None
        bookmark = None if store is None else Bookmark(store, islands, limits)
        self.judge.began -= bookmark.restore() if bookmark else 0

        def after_epoch() -> None:
            seconds, first = self.judge.seconds, islands.islands[0, 0]
            self.runtime.progress("Searching", limits.share_used(first.work, first.generation, seconds))
            if bookmark:
                bookmark.save_if_due(seconds)

        looks = limits.target and home.problem is not self.whole
        next_look = self.whole.pass_work * (0.5 if home.shadow else 2) if looks else np.inf
        seen, labelling = np.inf, None
        while True:
            stint = self._aimed(home.problem, limits._replace(work=min(next_look, limits.work)))
            islands.run(stint, self.algorithm.islands, self.runtime.pool, self.judge.began, after_epoch)
            crew, best = islands.islands.values(), islands.best
            spent = best.cost <= stint.target or all(
                limits.reached(island.work, island.generation, self.judge.seconds, np.inf) for island in crew
            )
            # A look is dear, so it waits for a gain that may close the gap to the target.
            if labelling is None or spent or seen - best.cost > (labelling.cost - limits.target) / 2:
                seen, labelling = best.cost, self._finish(best.centres, home, last=spent)
            if spent or labelling.cost <= limits.target:
                self._add_up(islands)
                return labelling, best.cost
            next_look = 1.6 * max(island.work for island in crew)

    def _finish(self, centres: np.ndarray, home: Home, *, last: bool) -> Labelling:
        """Let the centres settle on the last rung, then on all rows in float64."""
        if home.shadow:
            centres = home.shadow.lift(centres, self.threads)
            if not last and home.shadow.source is self.whole:
                lifted = self.judge.label(centres)
                if lifted.cost > (1 + _GAIN_AFTER_SHADOW) * self.limits.target:
                    return lifted
        if home.top:
            if labelling := self.judge.verdict(centres):
                return labelling
            islands = self._islands(self._summary(home.top, home.sensitivities), [centres])
            work = self.algorithm.budget(islands.problem)[0] / 2
            self._run(islands, self.limits._replace(work=work, generations=0))
            centres, self.work = islands.best.centres, self.work + islands.work
        passes = np.clip(self.algorithm.budget(self.whole)[0] / 10 / self.whole.pass_work, 1, 200)
        tolerance = 1e-7 if self.whole.squared else 1e-12
        if not last:  # steps too small to reach the target can wait
            tolerance = max(tolerance, (1 - self.limits.target / (self.judge.label(centres).cost or 1)) / 10)
        return self.judge.refine(centres, int(passes) if self.tuned else 0, tolerance)

    def _limits_for(self, problem: Problem) -> Limits:
        settings, (work, generations) = self.settings, self.algorithm.budget(problem)
        if generations and (settings.max_time or settings.generations):
            work, generations = np.inf, settings.generations or np.inf
        return Limits(work, generations, settings.max_time or np.inf, settings.target_cost or 0)

    def _aimed(self, problem: Problem, limits: Limits) -> Limits:
        """A cost on a summary says too little about the target, and one below the floor is mostly rounding."""
        target = limits.target if problem is self.whole else 0
        return limits._replace(target=max(target, problem.floor if self.tuned else 0))

    def _summary(self, size: int, sensitivities: Sensitivities | None) -> Problem:
        whole = self.whole
        if size == len(whole.samples):
            if not self.checked:
                check_values(whole.samples)
            self.checked = True
            return whole
        if in_cells(whole):
            self.work += rows_needed(whole, size) * (2500 + 250 * whole.samples.shape[1])
        return summarise(whole, size, sensitivities, np.random.default_rng([self.settings.seed, size]))

    def _islands(self, problem: Problem, starts: list[np.ndarray | None]) -> Archipelago:
        return Archipelago(problem, self.algorithm, self.settings.seed, starts, staggered=self.tuned)

    def _run(self, islands: Archipelago, limits: Limits) -> None:
        """One island per restart. A lone one stays in this process, which spares sending its rows to a worker."""
        pool = self.runtime.pool if len(islands.starts) > 1 else LocalPool(1)
        limits = self._aimed(islands.problem, limits)
        islands.run(limits, 1, pool, self.judge.began, lambda: self.runtime.progress("Searching", None))

    def _add_up(self, islands: Archipelago) -> None:
        """Costs on different rungs do not compare, so the history is the last one's."""
        self.history = islands.history
        self.work += islands.work
        self.moves += islands.moves
