"""How many regions C_gd is cut into, and one island's epoch in one of them."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cso_ray.parallel.pool import LocalPool
from cso_ray.search.algorithms.protocol import Algorithm
from cso_ray.search.coreset import Sensitivities
from cso_ray.search.island import EpochInput, Island, advance
from cso_ray.search.labelling import Labelling, label_rows
from cso_ray.search.problem import Problem

# Centres in a region. Smaller regions spend more work on their borders, which only a long search wins back.
_USUAL_CENTRES = {"quick": 256, "normal": 64, "thorough": 32}
_FEWEST_CENTRES = 12
_FEWEST_DIVIDED = 128
_SMALL_REGION, _SMALL_IN_MANY_COLUMNS, _FEW_COLUMNS = 48, 128, 4
_REGIONS_OF_TWO = 4  # islands. With a half each, they seldom reach the cost that one island does
_LONGEST_PASS = 4e9  # over a region. Ctrl-C is heard only between calls of a kernel, and a call makes many passes
_CALL_WORK = 2e7  # the interpreter, around one region's epoch


def default_islands(k: int, effort: str) -> int:
    return min(k // _USUAL_CENTRES[effort], math.isqrt(k))


def count_regions(problem: Problem, islands: int) -> int:
    """One for each island, if k allows. An island takes several in turn if one would make its steps too long."""
    if problem.k < _FEWEST_DIVIDED:
        return 1
    wanted = max(_REGIONS_OF_TWO if islands == 2 else islands, math.ceil(math.sqrt(problem.pass_work / _LONGEST_PASS)))
    return max(min(wanted, problem.k // _FEWEST_CENTRES), 1)


def are_small(problem: Problem, regions: int) -> bool:
    """Whether the borders hold much of what can be gained. They grow with the columns, as every centre nears one."""
    has_wide_borders = problem.samples.shape[1] > _FEW_COLUMNS and problem.pass_work < _LONGEST_PASS
    return problem.k < regions * (_SMALL_IN_MANY_COLUMNS if has_wide_borders else _SMALL_REGION)


def typical_region(problem: Problem, regions: int) -> Problem:
    """A problem of the size of one region, to count work by."""
    return problem if regions == 1 else problem.part(slice(len(problem.samples) // regions + 1), problem.k // regions)


def cluster_errors(problem: Problem, labelling: Labelling) -> np.ndarray:
    costs = Sensitivities.of(problem, labelling.centres, labelling.labels).costs
    return np.bincount(labelling.labels, costs, problem.k)


class RegionInput(NamedTuple):
    members: np.ndarray  # the numbers of its centres
    rows: np.ndarray
    epoch: EpochInput  # with a new island, and the region's centres as its start


class RegionOutput(NamedTuple):
    island: Island  # its counts in this epoch
    centres: np.ndarray
    labels: np.ndarray
    errors: np.ndarray  # the cost of each centre


def search_region(problem: Problem, algorithm: Algorithm[Any], given: RegionInput) -> RegionOutput:
    """One epoch of a new swarm, whose first cat starts at the region's part of C_gd."""
    region = problem.part(given.rows, len(given.members))
    limits = given.epoch.limits._replace(target=region.floor)
    island, elite, _ = advance(region, algorithm, given.epoch._replace(limits=limits))
    found = label_rows(region, elite.centres, LocalPool(1))
    island = replace(island, state=None, work=island.work + found.work + region.packing_work + _CALL_WORK)
    return RegionOutput(island, elite.centres, found.labels, cluster_errors(region, found))
