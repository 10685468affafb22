"""A whole search: which levels of a problem are searched, and in which order."""

from dataclasses import replace

import numpy as np

from cso_ray.search.coreset import Sensitivities, agrees, sampling_error
from cso_ray.search.labelling import Labelling, few_distinct_rows, label_rows, recentred, with_every_class
from cso_ray.search.level_search import LevelSearch, Starts
from cso_ray.search.levels import Level, in_cells, is_faithful, level_sizes, rows_needed
from cso_ray.search.outliers import with_outliers_served
from cso_ray.search.problem import Problem
from cso_ray.search.projection import Projection, is_worth_projecting
from cso_ray.search.solution import Solution

_BRIEF_PASSES = 30  # spent on a lower level
_FEWEST_PASSES = 25  # a level is worth searching only if the budget buys this many passes over it
_HIDDEN_SHARE = 0.02  # of the cost: a row that loses this much in a projection may deserve a centre
# A uniform sample is a poor start if its cost is far off, or if the costliest few rows carry a share of it.
_GROSS_ERROR, _OUTLIERS_SHARE = 0.5, 0.02
_OUTLIERS_PER_CLASS = 8


def solve_by_levels(search: LevelSearch, given: Starts) -> Solution:
    labelling = few_distinct_rows(search.whole, search.threads) or _search(search, given)
    labelling = with_every_class(search.whole, labelling, search.threads)
    moves = {
        move: {count: search.moves[move, count] for count in ("tried", "accepted")}
        for move in ("seeking", "tracing", "migration")
    }
    search.count(search.passes.work, search.passes.span)
    backend, resolved = search.runtime.pool.backend, dict(vars(search.algorithm))
    return Solution(*labelling[:5], backend, search.history, moves, search.work, resolved, search.span)


def _search(search: LevelSearch, given: Starts) -> Labelling:
    whole, restarts = search.whole, search.settings.restarts
    search.runtime.progress("Searching", None)
    climbed = _climb(search, given)
    if isinstance(climbed, Labelling):
        return climbed
    level, starts = climbed
    labelling, estimate = _search_level(search, level, starts)
    while not (search.stopping.ends(labelling) or _confirms(whole, labelling, estimate, level.size)):
        # A larger coreset, drawn by the rows' costs under the best centres so far.
        sensitivities = Sensitivities.of(whole, labelling.centres, labelling.labels)
        size = min(4 * level.size, len(whole.samples))
        top = level.top if level.top and level.top > size else None
        level = Level(search.coreset(size, sensitivities), size, top, sensitivities)
        found, estimate = _search_level(search, level, [labelling.centres] * restarts)
        labelling = min(labelling, found, key=lambda found: found.cost)
    if search.tuned and not whole.precise and search.limits.target < labelling.cost <= level.problem.floor:
        # The classes are too tight for float32 to have told them apart.
        search.whole = replace(whole, precise=True)
        return min(labelling, _search(search, given), key=lambda found: found.cost)
    return labelling


def _search_level(search: LevelSearch, level: Level, starts: Starts) -> tuple[Labelling, float]:
    if _projects(search, level.problem):
        projection = Projection.of(level, starts[0], np.random.default_rng(search.settings.seed), search.threads)
        search.count(2 * level.problem.pass_work)
        labelling, estimate = search.fully(projection, starts)
        # The search goes on in all columns if it has no budget, or if the axes hid a row that may deserve a centre.
        goes_on = search.limits.work == np.inf or projection.largest_loss > _HIDDEN_SHARE * labelling.cost
        if search.stopping.ends(labelling) or not goes_on:
            return labelling, estimate
        starts = [labelling.centres] * len(starts)
    return search.fully(level, starts)


def _climb(
    search: LevelSearch, given: Starts, sensitivities: Sensitivities | None = None
) -> tuple[Level, Starts] | Labelling:
    """Search the lower levels briefly. Return the level that gets the budget, or labels if the search may end.

    The lower levels are uniform samples at first. If they prove a poor start, the climb begins again on coresets.
    """
    whole, limits, stopping = search.whole, search.limits, search.stopping
    starts, is_uniform, n = given, sensitivities is None, len(whole.samples)
    size, *higher = level_sizes(whole, search.regions(whole) > 1) if search.tuned else [n]
    if _projects(search, whole) and n <= 16 * size:  # the projection of all rows is as cheap as the first levels
        size, higher = n, []
    problem, arrived = search.coreset(size, sensitivities), not higher
    while not arrived:
        work = _BRIEF_PASSES * search.island_pass(problem)
        if not is_uniform:  # a few rows decide the cost, and moves among them are cheapest here
            work = 2 * search.budget(problem)
        elif not in_cells(whole):  # little of what is gained on a few drawn rows carries over
            work = min(work, max(search.island_pass(whole) / 2, 1.5e8))
        islands = search.briefly(problem, starts, limits._replace(work=min(work, limits.work / 4)))
        search.history = islands.history
        if labelling := stopping.final_labels(islands.best.centres):
            return labelling
        too_costly = limits.work < _FEWEST_PASSES * search.island_pass(problem) * higher[0] / size
        stay = too_costly or is_faithful(whole, size, problem, islands.best.cost)
        searched, size = size, size if stay else higher.pop(0)
        arrived, bests = stay or not higher, {restart: elite.centres for restart, elite in islands.bests.items()}
        if arrived and any(rows_needed(whole, level) < n for level in (searched, size, *higher[-1:])):
            labelling = search.passes.label(islands.best.centres)
            sensitivities = Sensitivities.of(whole, labelling.centres, labelling.labels)
            if is_uniform and _is_poor_start(labelling, sensitivities, islands.best.cost, searched):
                return _climb(search, given, sensitivities)
            bests[islands.best.restart] = with_outliers_served(labelling.centres, sensitivities)
        if not stay or rows_needed(whole, size) < n:
            problem = search.coreset(size, sensitivities)
        starts = [_after_lloyd_steps(search, problem, centres) for centres in bests.values()]
        if not in_cells(whole) and starts[0] is not None and (labelling := stopping.final_labels(starts[0])):
            return labelling
    return Level(problem, size, higher[-1] if higher else None, sensitivities), starts


def _after_lloyd_steps(search: LevelSearch, problem: Problem, centres: np.ndarray) -> np.ndarray:
    """In many dimensions a cat's first sweeps skip almost nothing, so all cores make them as Lloyd's steps."""
    for _ in range(
        0 if in_cells(search.whole) or search.regions(problem) > 1 else 1 if _projects(search, problem) else 3
    ):
        if problem is search.whole:
            labelling = search.passes.label(centres)
            if search.stopping.ends(labelling):
                break
        else:
            labelling = label_rows(problem, centres, search.threads)
            search.count(labelling.work, labelling.span)
        centres = recentred(problem, labelling)
    return centres


def _projects(search: LevelSearch, problem: Problem) -> bool:
    """A thorough search stays in all columns, for the last hundredth of a per cent."""
    return search.tuned and search.settings.effort != "thorough" and is_worth_projecting(problem)


def _confirms(whole: Problem, labelling: Labelling, estimate: float, size: int) -> bool:
    """Whether the cost on all rows agrees with that on the level of this size, if any rows were left out of it."""
    rows = rows_needed(whole, size)
    return rows == len(whole.samples) or agrees(estimate, labelling.cost, sampling_error(whole.k, rows))


def _is_poor_start(labelling: Labelling, sensitivities: Sensitivities, estimate: float, size: int) -> bool:
    """Whether a uniform sample missed so much that many centres are in the wrong place."""
    whole = sensitivities.problem
    if rows_needed(whole, size) == len(whole.samples):
        return False
    outliers = sensitivities.totals.excess_of_costliest(_OUTLIERS_PER_CLASS * whole.k)
    return outliers > _OUTLIERS_SHARE * labelling.cost or not agrees(estimate, labelling.cost, _GROSS_ERROR)
