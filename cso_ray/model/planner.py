"""How features are put to the swarm: as they are, balanced, evened out or embedded; and for which k."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cso_ray.model.dendrogram import draw
from cso_ray.model.embedding import MOST_EXEMPLARS, Graph, style_axes, without_copies
from cso_ray.model.k_choice import KChoice
from cso_ray.model.selection import CLEAR, Features
from cso_ray.model.transform import FeatureTransform
from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.solve import solve
from cso_ray.settings.search import SearchSettings

_DIMENSIONS = 48
_ROOMY, _PLENTY = 8, 50  # samples to a class
_TOLERATED_COST, _TOLERATED_IN_PRINT = 1.2, 1.05
_LEAST_STEP = 1.15
_UNEQUAL = 4
_FIRST_RANGE = 32
_EDGE = 0.75
# Distances, in noticeable differences:
_ONE_KIND_SPREAD, _ONE_KIND_VARIANCE = 1.9, 1.15
_ONE_HAND_WIDTH = 2.9  # of one letter in many hands
_FONT_OR_LETTER = 1.4, 2.05  # one letter in two fonts is nearer than the second; two letters, farther than the first


class Plan(NamedTuple):
    space: FeatureTransform
    weights: np.ndarray | None = None


class Planner:
    def __init__(self, features: Features) -> None:
        self._features, self._tree = features, features.tree
        # Shape and deep features have many dimensions, and their classes need not be round.
        self._rich = "grid" not in features.parts and bool({"upright", "harmonics", "deep"} & set(features.parts))
        self._drawn = features.raw[draw(len(features.raw), MOST_EXEMPLARS)]

    def plan(self, k: int) -> Plan:
        width = self._drawn.shape[1]
        if self._features.parts == ["grid"]:
            return Plan(FeatureTransform(np.zeros(width), np.eye(width)))
        plain = self._principal if self._rich else FeatureTransform(np.zeros(width), np.diag(self._features.scales))
        if self._stand_apart(k):
            return Plan(plain, _balance(self._tree.groups(k)))
        if not self._rich or k == 1:
            return Plan(plain)
        if not (self._features.are_marks or "deep" in self._features.parts):
            space = self._evened()
        elif k <= self._graph.largest_k:
            space = replace(self._styleless, places=self._graph.places(k))
        else:
            return Plan(plain)
        is_plentiful = len(self._drawn) > _PLENTY * k and not self._features.are_print
        return Plan(space if is_plentiful or self._keeps_classes_tight(space, k) else plain)

    def choose_k(self) -> KChoice:
        features, tree = self._features, self._tree
        if features.are_print:
            margins = {k: self._font_margin(k) for k in range(1, len(tree.leaves) + 1)}
            return _best("margin between letters and fonts", margins)
        is_upright = "upright" in features.parts
        # Two kinds may spread no more than one does, but along a single direction.
        is_split = is_upright and tree.spread**2 / tree.dimensions**0.5 > _ONE_KIND_VARIANCE
        is_varied = features.appeal >= 1 and (tree.spread > _ONE_KIND_SPREAD or is_split)
        choice = _best("contrast", {1: 0 if is_varied else CLEAR} | features.k_scores())
        is_clear = choice.scores[choice.k] >= CLEAR and not (features.are_marks and is_varied)
        if is_clear or not (is_upright or "deep" in features.parts) or self._graph.largest_k < 2:
            return choice
        top = _FIRST_RANGE
        while True:
            choice = _best("eigengap", self._graph.eigengaps(min(top, self._graph.largest_k)))
            if choice.k < _EDGE * top or top >= self._graph.largest_k:
                return choice
            top *= 2

    def _stand_apart(self, k: int) -> bool:
        """Whether the tree's k groups can be trusted, be they ever so unequal."""
        between, within = self._tree.gap(k), self._tree.gap(k + 1)
        has_room = self._features.are_print or len(self._drawn) >= _ROOMY * k
        one_letter_each = within < _ONE_HAND_WIDTH and between > _LEAST_STEP * within
        return (self._features.are_writing and has_room and one_letter_each) or self._tree.contrast(k) >= CLEAR

    def _font_margin(self, k: int) -> float:
        """How much of the doubtful range lies between the distances within k groups and those between them."""
        low, high = _FONT_OR_LETTER
        between, within = self._tree.gap(k), self._tree.gap(k + 1)
        if k == 1:
            return high - low if within < high else high - within
        return min(between, high) - max(within, low)

    def _keeps_classes_tight(self, space: FeatureTransform, k: int) -> bool:
        """Whether the space's classes are nearly as tight as plain ones. They are not if a rare one was swallowed."""
        raw = self._drawn[draw(len(self._drawn), _PLENTY * k)]
        plain = self._principal.project(raw)
        tolerated = _TOLERATED_IN_PRINT if self._features.are_print else _TOLERATED_COST
        bound = tolerated * _cost(plain, _quick_classes(plain, k))
        return _cost(plain, _quick_classes(space.enter(raw), k)) <= bound

    @cached_property
    def _principal(self) -> FeatureTransform:
        origin, scales = self._drawn.mean(axis=0, dtype=float), self._features.scales
        rows = (self._drawn - origin) * scales
        if len(rows) < rows.shape[1]:
            axes = np.linalg.svd(rows, full_matrices=False).Vh.T
        else:
            axes = np.linalg.eigh(rows.T @ rows).eigenvectors[:, ::-1]
        return FeatureTransform(origin, scales[:, None] * axes[:, :_DIMENSIONS])

    def _evened(self) -> FeatureTransform:
        """The main axes, partly whitened, so that the one or two largest do not decide everything."""
        space = self._principal
        spreads = space.project(self._drawn).std(axis=0)
        return replace(space, axes=space.axes / (spreads + 0.01 * spreads.max()) ** 0.5, spherical=True)

    @cached_property
    def _styleless(self) -> FeatureTransform:
        space = replace(self._principal, spherical=True)
        rows = self._principal.project(self._drawn)
        distinct = without_copies(rows)
        if len(distinct) > _DIMENSIONS:
            space = replace(space, axes=space.axes @ style_axes(rows[distinct]))
        return replace(space, exemplars=space.project(self._drawn[distinct]))

    @cached_property
    def _graph(self) -> Graph:
        assert self._styleless.exemplars is not None
        return Graph(self._styleless.exemplars)


def _best(criterion: str, scores: dict[int, float]) -> KChoice:
    best = max(scores, key=scores.__getitem__)
    return KChoice(best, criterion, {k: round(scores[k], 4) for k in scores if k <= max(_FIRST_RANGE, 2 * best)})


def _balance(groups: np.ndarray) -> np.ndarray | None:
    """Weights under which each group counts alike. Without them it pays to halve a large class and lose a rare one."""
    sizes = np.bincount(groups)[groups]
    return None if sizes.max() < _UNEQUAL * sizes.min() else len(groups) / (groups.max() + 1) / sizes


def _quick_classes(samples: np.ndarray, k: int) -> np.ndarray:
    """A look with fixed settings, so that every algorithm and seed is given the same problem."""
    return solve(samples, k, SearchSettings.checked(effort="quick"), Runtime(LocalPool(1))).labels


def _cost(samples: np.ndarray, labels: np.ndarray) -> float:
    means = np.column_stack([np.bincount(labels, column) for column in samples.T]) / np.bincount(labels)[:, None]
    return float(np.square(samples - means[labels]).sum())
