"""Settling a cat after some of its centres have moved, at the cost of the rows that this can affect.

Each row remembers its own cluster, its runner-up and its slack: how much nearer its own is. A centre
that moves eats into the slack of rows that name it, and only rows with none left are ranked again. The slack is an
estimate, not a bound: a missed row leaves a partition that is a little worse, and whose cost is still stated truly.
"""

from typing import NamedTuple

import numpy as np

from cso_ray.kernels.cat import BLOCK, RATIO, STEP, Cat, PackedData, Workspace, bit, cost_of, list_members
from cso_ray.kernels.centres import ERROR, MASS, MEMBERS, Clusters, recentre
from cso_ray.kernels.compile import inline, inner
from cso_ray.kernels.rows import add_offset, squared_distance
from cso_ray.kernels.tiles import BATCH, blank_spare_lanes, rank

_SWEEPS_AHEAD = 9  # a variant is dropped if this many more sweeps like its last would not save it


class StopCriteria(NamedTuple):
    """Settling ends at the first of these."""

    tolerance: float  # the share of the cost that a sweep must gain
    target: float
    work: float


@inner
def _refresh(data: PackedData, cat: Cat, space: Workspace) -> None:
    """Recompute the changed clusters from their members."""
    members = space.rows[: list_members(cat, space)]
    clusters = Clusters(cat.centres, cat.totals, space.offsets)
    recentre(data.points, data.weights, cat.labels, members, space.changed, clusters, data.squared)
    space.work[0] += len(members) * (200 + 16 * data.d) * (1 if data.squared else 2)


@inner
def _publish(data: PackedData, cat: Cat, space: Workspace, still_moving: float) -> None:
    """Copy the changed centres to `seen`, and note their steps. Those of over `still_moving` radii stay marked."""
    for j in range(len(cat.centres)):
        if not space.changed[j]:
            continue
        moved = np.sqrt(squared_distance(cat.seen, j, cat.centres, j))
        for f in range(cat.centres.shape[1]):
            cat.seen[j, f] = cat.centres[j, f]
        mass = cat.totals[MASS, j]
        radius, ratio = cat.totals[ERROR, j] / mass if mass else 0.0, 1.0
        if data.squared and mass:
            cat.factors[j] = max(mass / (mass + 1), 0.5)
            radius, ratio = np.sqrt(radius), np.sqrt(mass / max(mass - 1, mass / 2) / cat.factors[j])
        # In many dimensions, most of a step is at right angles to any one row of a large cluster. In few, a step
        # counts for more than its length: it stands in for those of the centres that the row does not name.
        effect = 2.5 / np.sqrt(data.d) + 3 / np.sqrt(cat.totals[MEMBERS, j] + 1)
        cat.notes[STEP, j] += moved * min(effect, 2.0) + radius * abs(ratio - cat.notes[RATIO, j])
        cat.notes[RATIO, j] = ratio
        space.changed[j] = still_moving == 0 or moved > still_moving * radius
        space.work[0] += 1500 + 30 * data.d


@inner
def _rows_without_slack(cat: Cat, space: Workspace) -> np.intp:
    """Take the centres' steps from the slacks, and list the rows that have none left."""
    steps, moved, count, looked = cat.notes[STEP], np.uint64(0), np.uintp(0), 0
    for j in range(len(steps)):
        if steps[j] > 0:
            moved |= bit(j)
    for block in range(len(cat.named)):
        if cat.named[block] & moved:
            for i in range(np.uintp(block * BLOCK), np.uintp(min((block + 1) * BLOCK, len(cat.labels)))):
                slack = cat.slack[i] - np.float32(steps[cat.labels[i]] + steps[cat.runners_up[i]])
                cat.slack[i] = slack
                space.rows[count] = i
                count += np.uintp(slack < 0)
            looked += BLOCK
    for j in range(len(steps)):
        steps[j] = 0.0
    space.work[0] += 60 * looked + 30 * len(cat.named) + 100 * len(steps)
    return np.intp(count)


@inline
def _transfer(data: PackedData, cat: Cat, i: int, own: int, other: int) -> bool:
    """Hartigan's move: give a row to another cluster if that lowers the cost once both means have followed."""
    totals, weight = cat.totals, data.weights[i]
    left, joined = totals[MASS, own] - weight, totals[MASS, other] + weight
    if totals[MEMBERS, own] < 2 or left < 1e-6 * weight:
        return False
    leave, join = weight / left, weight / joined
    saved = leave * totals[MASS, own] * squared_distance(data.points, i, cat.centres, own)
    added = join * totals[MASS, other] * squared_distance(data.points, i, cat.centres, other)
    if added >= saved * (1 - 1e-9):
        return False
    add_offset(data.points, i, cat.centres, own, -leave, cat.centres)
    add_offset(data.points, i, cat.centres, other, join, cat.centres)
    totals[MASS, own], totals[MASS, other] = left, joined
    totals[ERROR, own] = max(totals[ERROR, own] - saved, 0.0)
    totals[ERROR, other] += added
    totals[MEMBERS, own] -= 1
    totals[MEMBERS, other] += 1
    return True


@inner
def _sweep(data: PackedData, cat: Cat, space: Workspace, hartigan: bool) -> None:
    """Rank the rows without slack again, and move them: by Hartigan's rule, or else to the nearest centre."""
    stale, ranking, width = _rows_without_slack(cat, space), space.ranking, data.points.shape[1]
    weighed = 0
    for start in range(0, stale, BATCH):
        rows = space.rows[start : min(start + BATCH, stale)]
        for lane in range(len(rows)):
            ranking.starts[lane] = rows[lane] * width
        blank_spare_lanes(ranking, len(rows))
        rank(data.points, len(rows), data.d, cat.seen, cat.factors, ranking)
        for lane in range(len(rows)):
            i = rows[lane]
            own, best, runner_up = cat.labels[i], ranking.labels[0, lane], ranking.labels[1, lane]
            slack = ranking.distances[1, lane] - ranking.distances[0, lane] * cat.notes[RATIO, best]
            if best != own or (hartigan and slack < 0):
                other = runner_up if best == own else best
                weighed += hartigan
                if not hartigan or _transfer(data, cat, np.intp(i), np.intp(own), np.intp(other)):
                    space.changed[own] = space.changed[other] = True
                    cat.labels[i] = other
                    if other != best:
                        runner_up = own
                else:
                    runner_up, slack = other, 0.0
            cat.runners_up[i], cat.slack[i] = runner_up, max(slack, 0.0)
            cat.named[i // np.uint32(BLOCK)] |= bit(best) | bit(runner_up)
    space.work[0] += stale * (250 + 8 * data.d + len(cat.seen) * (data.d + 4))
    space.work[0] += 5000 + weighed * (1200 + 40 * data.d)


@inner
def displaced(cat: Cat, space: Workspace, j: int) -> None:
    """After a move of centre j, its rows and those of the cluster that it landed in must be ranked again."""
    host, least = j, np.inf
    for other in range(len(cat.centres)):
        square = squared_distance(cat.seen, other, cat.centres, j)
        if square < least:
            host, least = other, square
    space.changed[j] = True
    cat.notes[STEP, j] = cat.notes[STEP, host] = np.inf
    space.work[0] += len(cat.centres) * (100 + 8 * cat.centres.shape[1])


@inner
def settle(data: PackedData, cat: Cat, space: Workspace, bar: float, stop: StopCriteria) -> float:
    """Sweep until a stop criterion is met or the cost `bar` is out of reach. Return the cost."""
    cost, gain, still_moving, hartigan = np.inf, np.inf, 0.0, False
    while True:
        done = not gain > 0 or gain < stop.tolerance * cost or cost - _SWEEPS_AHEAD * gain > bar
        done |= cost <= stop.target or (gain < np.inf and space.work[0] >= stop.work)
        _publish(data, cat, space, np.inf if done else still_moving)
        if done:
            return cost
        _sweep(data, cat, space, hartigan)
        if not hartigan:
            _refresh(data, cat, space)
        gain, cost = cost - cost_of(cat), cost_of(cat)
        # Means are exact after each of Hartigan's moves. Medians need further steps even where no row has moved.
        hartigan, still_moving = data.squared, np.inf if data.squared else np.sqrt(stop.tolerance)
