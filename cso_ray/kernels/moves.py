"""A cat's turn: seeking relocates one centre at a time, tracing takes a region of centres towards C_gd."""

from typing import NamedTuple

import numpy as np

from cso_ray.kernels.cat import Cat, PackedData, Workspace, copy_cat, cost_of, list_members
from cso_ray.kernels.centres import ERROR, MASS
from cso_ray.kernels.compile import inner, kernel
from cso_ray.kernels.random import draw, uniform
from cso_ray.kernels.repair import StopCriteria, displaced, settle
from cso_ray.kernels.rows import add_offset, squared_distance
from cso_ray.kernels.simd import copy_into
from cso_ray.kernels.tiles import BATCH, blank_spare_lanes, rank

START, SEEK, TRACE = range(3)

# The mix of seeking moves.
_NUDGES = 0.4  # of a cat level with the best: a small step, which finds the best of many almost equal optima
_LOCAL_MOVES = 0.45  # within the centre's own cluster, or
_TO_A_NEIGHBOUR = 0.3  # its neighbour's
_SPLITS = 0.3  # of moves to another cluster: land SRD from its centre, and so halve it, instead of on a row
_MERGES = 0.2  # of moves to another cluster: the rows left behind go to one cluster together
_GAIN_OF_A_SPLIT = 0.3  # the share of a cluster's error that a second centre is expected to remove


class Turn(NamedTuple):
    mode: int
    moves: int
    smp: int
    srd: float
    c: float
    greed: float  # the chance that a seeking move fills its whole memory pool
    heat: float  # the mean worsening that is accepted, as a share of the cost
    length: float  # no move begins after this much work


@kernel
def take_turn(
    data: PackedData,
    cat: Cat,
    trial: Cat,
    space: Workspace,
    turn: Turn,
    stop: StopCriteria,
    guide: np.ndarray,
    rng_state: np.ndarray,
    best: np.ndarray,
    best_cost: float,
) -> tuple[int, int, float, float]:
    """Make up to `turn.moves` moves. START settles a new cat at `guide`, and TRACE steps towards it.

    Centres that cost less than `best_cost` go to `best`. Returns moves tried and accepted, the cat's cost and the
    best cost.
    """
    cost = np.inf if turn.mode == START else cost_of(cat)
    tried = accepted = 0
    copy_cat(trial, cat, space)
    while tried < turn.moves:
        if turn.mode == START:
            copy_into(trial.centres, guide)
            for j in range(len(guide)):
                space.changed[j] = True
        elif best_cost <= stop.target or space.work[0] >= turn.length:
            break
        elif turn.mode == SEEK:
            _seek(data, trial, space, turn, rng_state, cost <= best_cost * (1 + 1e-5))
        elif not _trace(trial, space, turn, guide, rng_state):
            break
        tried += 1
        bar = cost * (1 - turn.heat * np.log(1 - uniform(rng_state)))
        outcome = settle(data, trial, space, bar, stop)
        if outcome >= bar:
            copy_cat(trial, cat, space)
            continue
        accepted += abs(outcome - cost) > 1e-9 * outcome
        cost = outcome
        copy_cat(cat, trial, space)
        if cost < best_cost:
            best_cost = cost
            copy_into(best, cat.centres)
    return tried, accepted, cost, best_cost


@inner
def _seek(data: PackedData, cat: Cat, space: Workspace, turn: Turn, rng_state: np.ndarray, leading: bool) -> None:
    """Put one centre (the mover) on or towards a row of some cluster (the host)."""
    k, width = cat.centres.shape
    errors, cheapness, neighbours = cat.totals[ERROR], space.odds[:k], space.odds[k : 2 * k]
    mover = host = int(uniform(rng_state) * k)
    greedy, share = uniform(rng_state) < turn.greed, 1.0
    if not greedy and leading and uniform(rng_state) < _NUDGES:
        share = turn.srd * uniform(rng_state)
    else:
        _price_centres(data, cat, space, cheapness, neighbours)
        if greedy or uniform(rng_state) > _LOCAL_MOVES:
            # The memory pool: variants are judged by an estimate, and only the most promising one is settled.
            # Later pools are mostly small, as the obvious variants have been tried.
            best_gain = -np.inf
            for _ in range(turn.smp if greedy else 1 + int(uniform(rng_state) ** 4 * turn.smp)):
                spare, crowded = draw(cheapness, rng_state), draw(errors, rng_state)
                gain = _GAIN_OF_A_SPLIT * errors[crowded] - 1 / cheapness[spare]
                if spare != crowded and gain > best_gain:
                    mover, host, best_gain = spare, crowded, gain
                space.work[0] += 250 * k
        elif uniform(rng_state) < _TO_A_NEIGHBOUR:
            host = int(neighbours[mover])
        if mover != host and uniform(rng_state) < _SPLITS:
            share = turn.srd

    space.changed[host] = True
    members = space.rows[: list_members(cat, space)]
    space.changed[host] = False
    if len(members):
        for place in range(len(members)):
            square = squared_distance(data.points, np.intp(members[place]), cat.centres, host)
            space.odds[place] = data.weights[members[place]] * (square if data.squared else np.sqrt(square))
        if mover != host and not greedy and uniform(rng_state) < _MERGES:
            _merge_away(cat, space, mover, host)
        row = np.intp(members[draw(space.odds[: len(members)], rng_state)])
        for f in range(width):
            cat.centres[mover, f] = cat.centres[host, f]
        add_offset(data.points, row, cat.centres, mover, share, cat.centres)
        space.work[0] += len(members) * (250 + 8 * width)
    displaced(cat, space, mover)


@inner
def _merge_away(cat: Cat, space: Workspace, mover: int, host: int) -> None:
    """Put the centre that Ward's cost would merge with the mover at their common mean.

    Left alone, the mover's rows go to the nearest centre. In many columns that is the largest cluster's, whose mean
    lies nearer to everything.
    """
    masses, partner, least, share = cat.totals[MASS], mover, np.inf, 0.0
    for j in range(len(masses)):
        step = masses[mover] / (masses[j] + masses[mover] + 1e-300)
        cost = step * masses[j] * squared_distance(cat.centres, j, cat.centres, mover)
        if j != mover and j != host and cost < least:
            partner, least, share = j, cost, step
    add_offset(cat.centres, mover, cat.centres, partner, share, cat.centres)
    displaced(cat, space, partner)
    space.work[0] += len(masses) * (150 + 8 * cat.centres.shape[1])


@inner
def _price_centres(data: PackedData, cat: Cat, space: Workspace, cheapness: np.ndarray, neighbours: np.ndarray) -> None:
    """Find each centre's nearest neighbour, and 1 / Ward's cost of merging the two."""
    (k, width), masses = cat.centres.shape, cat.totals[MASS]
    for start in range(0, k, BATCH):
        count = min(BATCH, k - start)
        for lane in range(count):
            space.ranking.starts[lane] = (start + lane) * width
        blank_spare_lanes(space.ranking, count)
        rank(cat.seen, count, data.d, cat.seen, cat.factors, space.ranking)
        for lane in range(count):
            j, other = start + lane, min(np.intp(space.ranking.labels[1, lane]), k - 1)
            gap = np.float64(space.ranking.distances[1, lane])
            merged = masses[j] * masses[other] / (masses[j] + masses[other] + 1e-300)
            cheapness[j], neighbours[j] = 1 / (merged * (gap * gap if data.squared else gap) + 1e-100), other
    space.work[0] += k * (600 + k * (data.d + 4))


@inner
def _trace(cat: Cat, space: Workspace, turn: Turn, guide: np.ndarray, rng_state: np.ndarray) -> bool:
    """Pair the cat's centres with C_gd's, and step towards them around a place where the two differ."""
    k = len(guide)
    gaps, partners, taken = space.odds[:k], space.odds[k : 2 * k], space.odds[2 * k : 3 * k]
    for j in range(k):
        gaps[j], partners[j], taken[j] = -1.0, -1.0, -1.0
    # Greedy matching: each free centre of C_gd bids for its nearest free partner, and the nearest bidder wins.
    free = k
    while free:
        for j in range(k):
            if partners[j] < 0:
                nearest, gaps[j] = 0, np.inf
                for mine in range(k):
                    if taken[mine] < k:
                        square = squared_distance(guide, j, cat.centres, mine)
                        if square < gaps[j]:
                            nearest, gaps[j] = mine, square
                if taken[nearest] < 0 or gaps[j] < gaps[int(taken[nearest])]:
                    taken[nearest] = j
        space.work[0] += free * (40 * k + free * (100 + 8 * guide.shape[1]))
        for mine in range(k):
            if 0 <= taken[mine] < k:
                partners[int(taken[mine])], taken[mine] = mine, k
                free -= 1
    differ = False
    for j in range(k):
        mine = int(partners[j])
        if gaps[j] * cat.totals[MASS, mine] < 1e-4 * cat.totals[ERROR, mine] or gaps[j] < 1e-24:
            gaps[j] = 0.0
        differ |= gaps[j] > 0
        gaps[j] = np.sqrt(gaps[j])
    if not differ:
        return False
    pivot = draw(gaps, rng_state)
    # The region reaches to the nearest of a few random centres, so small regions are the common ones.
    reach = np.inf
    for _ in range(1 + int(uniform(rng_state) * np.sqrt(k) * 6)):
        reach = min(reach, squared_distance(guide, int(uniform(rng_state) * k), guide, pivot))
    step = min(turn.c * uniform(rng_state), 1.0)
    for j in range(k):
        if gaps[j] > 0 and squared_distance(guide, j, guide, pivot) <= reach:
            add_offset(guide, j, cat.centres, int(partners[j]), step, cat.centres)
            displaced(cat, space, int(partners[j]))
    return True
