"""Choosing k, the transform of the features and the weights of the samples, before the search."""

from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from cso_ray.model.dendrogram import draw, silhouettes
from cso_ray.model.embedding import LARGEST_K, MOST_EXEMPLARS, NeighbourGraph, neighbour_whitening, without_copies
from cso_ray.model.k_choice import EDGE, KChoice, widened
from cso_ray.model.selection import CLEAR, FeatureSet
from cso_ray.model.transform import FeatureTransform
from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.pca import principal_axes
from cso_ray.search.solve import solve
from cso_ray.settings.search import SearchSettings

_DIMENSIONS = 48
_ROOMY, _PLENTY = 8, 50  # samples to a class: enough to trust the dendrogram, and the graph
_TOLERATED_COST, _TOLERATED_IN_PRINT = 1.2, 1.05  # of a transform's classes, over that of plain ones
_LEAST_STEP = 1.15  # of the gap between letters, over the widest within one
_UNEQUAL = 4  # the ratio of sizes from which groups are balanced
_MOST_DEBRIS = 5  # groups
_FIRST_RANGE = 32
_FINER = 0.5  # eigengaps of deep features count by this power of k, since kinds fall into looser families
_LEAST_EIGENGAP = 0.33  # so counted; below it there is one kind
_CANDIDATES, _FEW_KINDS = 5, 5
_CLEAR_SILHOUETTE = 0.22
# Distances, in noticeable differences:
_ONE_KIND_SPREAD, _ONE_KIND_VARIANCE = 1.9, 1.15
_ONE_HAND_WIDTH = 2.9  # of one letter in many hands
_FONT_OR_LETTER = 1.4, 2.05  # one letter in two fonts is nearer than the second; two letters, farther than the first


class Planner:
    def __init__(self, features: FeatureSet) -> None:
        self.features, self._dendrogram = features, features.dendrogram
        # Shape and deep features have many dimensions, and their classes need not be round.
        self._rich = "grid" not in features.parts and bool({"upright", "harmonics", "deep"} & set(features.parts))
        self._is_deep = "deep" in features.parts
        self._drawn = features.raw[draw(len(features.raw), MOST_EXEMPLARS)]

    def plan(self, k: int) -> tuple[FeatureTransform, np.ndarray | None]:
        """The transform, and the samples' weights if they need any."""
        scales = np.ones_like(self.features.scales) if self.features.parts == ["grid"] else self.features.scales
        plain = self._principal if self._rich else FeatureTransform(np.zeros(len(scales)), np.diag(scales))
        if self.features.parts != ["grid"] and k > 1:
            if (weights := self._without_debris(k)) is not None:
                return plain, weights
            if self._stand_apart(k):
                return plain, _balance(self._dendrogram.groups(k))
        if not self._rich or k == 1:
            return plain, None
        if not (self.features.are_thin or self._is_deep):
            space = self._half_whitened()
        elif k <= self._graph.largest_k:
            space = replace(self._whitened, places=self._graph.places(k, singletons=not self._is_deep))
        else:
            return plain, None
        is_plentiful = len(self._drawn) > _PLENTY * k and not self.features.are_print
        return space if is_plentiful or self._keeps_classes_tight(space, k) else plain, None

    def choose_k(self) -> KChoice:
        features, tree = self.features, self._dendrogram
        if features.are_print:
            margins = {k: self._font_margin(k) for k in range(1, len(tree.leaves) + 1)}
            return _best("margin between letters and fonts", margins)
        is_upright = "upright" in features.parts
        # Two kinds may spread no more than one does, but along a single direction.
        is_split = is_upright and tree.spread**2 / tree.dimensions**0.5 > _ONE_KIND_VARIANCE
        is_varied = features.prior >= 1 and (tree.spread > _ONE_KIND_SPREAD or is_split)
        choice = _best("contrast", {1: 0 if is_varied else CLEAR} | features.k_scores())
        is_clear = choice.scores[choice.k] >= CLEAR and not (features.are_thin and is_varied)
        if is_clear or not (is_upright or self._is_deep) or self._graph.largest_k < 2:
            return choice

        @cache
        def up_to(top: int) -> KChoice:
            gaps = self._graph.eigengaps(top)
            return _best("eigengap", {k: gap * k ** (_FINER * self._is_deep) for k, gap in gaps.items()})

        widest = self._graph.largest_k
        if self._is_deep:  # groups of a few are the objects of one picture, or chance
            widest = min(widest, max(len(self._drawn) // _ROOMY, _FEW_KINDS))
        choice = up_to(widened(_FIRST_RANGE, widest, lambda top: up_to(top).k >= EDGE * top))
        return self._by_silhouette(choice) if self._is_deep else choice

    def _by_silhouette(self, gaps: KChoice) -> KChoice:
        """Of the widest eigengaps, the one whose classes also lie apart. Gaps alone are too noisy to tell."""
        if gaps.scores[gaps.k] < _LEAST_EIGENGAP:
            return _best(gaps.criterion, gaps.scores | {1: _LEAST_EIGENGAP})

        def score(k: int) -> float:
            assert self._whitened.exemplars is not None
            classes = _quick_classes(self._graph.places(k, singletons=False), k)
            return gaps.scores[k] * k**_FINER * _mean_silhouette(self._whitened.exemplars, classes)

        widest = sorted(gaps.scores, key=lambda k: -gaps.scores[k])[:_CANDIDATES]
        return KChoice.of("eigengap times silhouette", score, widest)

    def are_clear(self, space: np.ndarray, classes: np.ndarray) -> bool:
        """Whether these classes are groups of the features. Writing forms chains, of which a silhouette says little."""
        if not 0 < classes.max() < LARGEST_K or self.features.are_writing:
            return True
        return _mean_silhouette(space, classes) >= _CLEAR_SILHOUETTE

    def _without_debris(self, k: int) -> np.ndarray | None:
        """Weights that give a few odd samples no say, if the rest are k clear kinds. Else they would take a class."""
        for cut in range(k + 1, min(k + _MOST_DEBRIS, self._dendrogram.largest_k) + 1):
            if self.features.contrast(cut) >= CLEAR and self.features.kinds_among(cut) == k:
                sizes = np.bincount(groups := self._dendrogram.groups(cut))
                return np.where(sizes >= np.sort(sizes)[-k], len(groups) / k / sizes, 0)[groups]
        return None

    def _stand_apart(self, k: int) -> bool:
        """Whether the dendrogram's k groups can be trusted, however unequal their sizes."""
        between, within = self._dendrogram.gap(k), self._dendrogram.gap(k + 1)
        has_room = self.features.are_print or len(self._drawn) >= _ROOMY * k
        one_letter_each = within < _ONE_HAND_WIDTH and between > _LEAST_STEP * within
        return (self.features.are_writing and has_room and one_letter_each) or self.features.contrast(k) >= CLEAR

    def _font_margin(self, k: int) -> float:
        """How much of the range _FONT_OR_LETTER lies between the distances within k groups and those between them."""
        low, high = _FONT_OR_LETTER
        between, within = self._dendrogram.gap(k), self._dendrogram.gap(k + 1)
        if k == 1:
            return high - low if within < high else high - within
        return min(between, high) - max(within, low)

    def _keeps_classes_tight(self, space: FeatureTransform, k: int) -> bool:
        """Whether the space's classes are nearly as tight as plain ones. They are not if a rare one was merged."""
        raw = self._drawn[draw(len(self._drawn), _PLENTY * k)]
        plain = self._principal.project(raw)
        tolerated = _TOLERATED_IN_PRINT if self.features.are_print else _TOLERATED_COST
        bound = tolerated * _cost(plain, _quick_classes(plain, k))
        return _cost(plain, _quick_classes(space.embed(space.project(raw)), k)) <= bound

    @cached_property
    def _principal(self) -> FeatureTransform:
        origin, scales = self._drawn.mean(axis=0, dtype=float), self.features.scales
        axes = principal_axes((self._drawn - origin) * scales)[1]
        return FeatureTransform(origin, scales[:, None] * axes[:, :_DIMENSIONS])

    def _half_whitened(self) -> FeatureTransform:
        """The main axes, partly whitened, so that the one or two largest do not decide everything."""
        space = self._principal
        spreads = space.project(self._drawn).std(axis=0)
        return replace(space, axes=space.axes / (spreads + 0.01 * spreads.max()) ** 0.5, spherical=True)

    @cached_property
    def _whitened(self) -> FeatureTransform:
        space = replace(self._principal, spherical=not self._is_deep)
        rows = self._principal.project(self._drawn)
        distinct = without_copies(rows)
        if len(distinct) > _DIMENSIONS:
            space = replace(space, axes=space.axes @ neighbour_whitening(rows[distinct]))
        return replace(space, exemplars=space.project(self._drawn[distinct]))

    @cached_property
    def _graph(self) -> NeighbourGraph:
        assert self._whitened.exemplars is not None
        return NeighbourGraph(self._whitened.exemplars)


def _best(criterion: str, scores: dict[int, float]) -> KChoice:
    best = max(scores, key=scores.__getitem__)
    return KChoice.of(criterion, scores.__getitem__, (k for k in scores if k <= max(_FIRST_RANGE, 2 * best)))


def _mean_silhouette(samples: np.ndarray, classes: np.ndarray) -> float:
    return float(np.average(silhouettes(samples, classes), weights=np.bincount(classes)))


def _balance(groups: np.ndarray) -> np.ndarray | None:
    """Weights under which each group counts alike. Without them it pays to halve a large class and lose a rare one."""
    sizes = np.bincount(groups)[groups]
    return None if sizes.max() < _UNEQUAL * sizes.min() else len(groups) / (groups.max() + 1) / sizes


def _quick_classes(samples: np.ndarray, k: int) -> np.ndarray:
    """A search with fixed settings, so that every algorithm and seed is given the same problem."""
    return solve(samples, k, SearchSettings.checked(effort="quick"), Runtime(LocalPool(1))).labels


def _cost(samples: np.ndarray, labels: np.ndarray) -> float:
    means = np.column_stack([np.bincount(labels, column) for column in samples.T]) / np.bincount(labels)[:, None]
    return float(np.square(samples - means[labels]).sum())
