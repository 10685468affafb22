"""The second phase, for the whole experiment: which kinds of outline are its objects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.solve import solve
from cso_ray.segmentation.sam.cues import WEIGHTS, WEIGHTS_WITH_EXAMPLES, Cues
from cso_ray.segmentation.sam.examples import Example
from cso_ray.segmentation.sam.proposals import Proposals
from cso_ray.settings.search import SearchSettings


class _Rule(NamedTuple):
    """How an outline's own score and the experiment's objects make its final score, which is above 0 for an object."""

    cues: Cues
    bias: float
    usual: float
    """How much of the usual object's score is taken off: 1 would judge by comparison alone."""
    smaller: float
    larger: float
    """The cost of differing from the usual size, per unit of log area."""
    kind: float
    """The share of an outline's score that is replaced by the mean of its kind."""
    recurrence: float


_ALONE = _Rule(WEIGHTS, 2.45, 0.81, 0.88, 0.61, 0.78, 0.69)
_TAUGHT = _Rule(WEIGHTS_WITH_EXAMPLES, 0.94, 0.64, 0.21, 0.03, 0.75, 0.26)
_NEAREST_EXAMPLE, _ALL_EXAMPLES = 3.12, 3.39  # per unit of cosine
_BELOW_EXAMPLES, _ABOVE_EXAMPLES = 0.86, 0.57  # per unit of log area outside the examples' range
_LIKE_IGNORED = 0.72  # a cosine, less the cost of another size; a lower one takes real objects with it
_CLEAR = 7.5  # the least that the usual object is taken to score, so that the best of a blank picture is not kept

_KINDS, _LEAST_MEMBERS = 32, 3
_SIZE_SCALE = 0.25  # of log area, beside descriptors of unit length
# Squared distances: the widths of belonging to a kind and of resembling it, and where an outline is a kind of its own.
_MEMBER_WIDTH, _LIKENESS_WIDTH, _OWN_KIND = 0.1, 0.5, 0.7
_RAREST = 0.01  # caps the cost of rarity, so that a clear object of a rare kind stays
_EXAMPLE_WEIGHT = 0.3  # an example resembles itself, which says little about the other objects


@dataclass(frozen=True)
class Prototypes:
    """What the objects of an experiment look like. All fields are float32 arrays."""

    origin: np.ndarray
    """The mean descriptor."""
    kinds: np.ndarray
    """The centres of the clusters of proposals: a direction from the origin, then a size."""
    kind_scores: np.ndarray
    kind_shares: np.ndarray
    """Each kind's share of the likely objects."""
    usual: np.ndarray
    """The score, size and recurrence of the usual object."""
    wanted: np.ndarray
    ignored: np.ndarray
    """The examples, in the form of `kinds`."""

    def scores(self, proposals: Proposals) -> np.ndarray:
        """Above 0 for each proposal that is an object, unless a better one overlaps it."""
        if not len(self.kinds):  # the sample was blank
            return proposals.cues @ np.array(WEIGHTS) - _CLEAR
        rule, points = self._rule, _points(proposals, self.origin)
        own, distances = self._own_scores(proposals, points), _squared_distances(points, self.kinds)
        belonging = softmax(-np.column_stack([distances, np.full(len(own), _OWN_KIND)]) / _MEMBER_WIDTH, 1)
        of_kind = belonging[:, :-1] @ self.kind_scores + belonging[:, -1] * own
        usual_score, usual_size, usual_recurrence = self.usual
        scores = (
            rule.bias
            + (1 - rule.kind) * own
            + rule.kind * of_kind
            - rule.usual * max(usual_score, _CLEAR)
            - rule.smaller * np.maximum(usual_size - proposals.sizes, 0)
            - rule.larger * np.maximum(proposals.sizes - usual_size, 0)
            + rule.recurrence * (self._recurrence(distances) - usual_recurrence)
        )
        return np.where(self._is_ignored(points), -np.inf, scores)

    @property
    def _rule(self) -> _Rule:
        return _TAUGHT if len(self.wanted) else _ALONE

    def _own_scores(self, proposals: Proposals, points: np.ndarray) -> np.ndarray:
        scores = proposals.cues @ np.array(self._rule.cues)
        if not len(self.wanted):
            return scores
        cosines, sizes = points[:, :-1] @ self.wanted[:, :-1].T, self.wanted[:, -1] / _SIZE_SCALE
        return (
            scores
            + _NEAREST_EXAMPLE * cosines.max(1)
            + _ALL_EXAMPLES * cosines.mean(1)
            - _BELOW_EXAMPLES * np.maximum(sizes.min() - proposals.sizes, 0)
            - _ABOVE_EXAMPLES * np.maximum(proposals.sizes - sizes.max(), 0)
        )

    def _is_ignored(self, points: np.ndarray) -> np.ndarray:
        def likeness(examples: np.ndarray) -> np.ndarray:
            return 1 - _squared_distances(points, examples).min(1, initial=np.inf) / 2

        return likeness(self.ignored) > np.maximum(likeness(self.wanted), _LIKE_IGNORED)

    def _recurrence(self, distances: np.ndarray) -> np.ndarray:
        likeness = np.exp((distances.min(1, keepdims=True) - distances) / _LIKENESS_WIDTH)
        return np.log(likeness @ self.kind_shares + _RAREST)


def choose(sample: Sequence[Proposals], examples: Sequence[Sequence[Example]] = ()) -> Prototypes:
    """Learn the objects from the proposals of one or more pictures. `examples`, if given, has a list for each.

    Every outline has a score of its own. The best outlines that do not overlap show what is usual in the experiment,
    and clustering shows which kinds recur and how good their members are on the whole.
    """
    descriptors = np.vstack([proposals.descriptors for proposals in sample]).astype(np.float32)
    origin = _unit(descriptors).sum(0) / max(len(descriptors), 1)
    points = [_points(proposals, origin) for proposals in sample]
    everything, nothing = np.vstack(points), np.zeros(0, np.float32)
    marks = np.concatenate([_marks(*pair) for pair in zip(sample, examples or [()] * len(sample), strict=True)])
    draft = Prototypes(
        origin, everything[:0], nothing, nothing, nothing, everything[marks == "object"], everything[marks == "ignore"]
    )

    own, leading = [], []
    for proposals, rows in zip(sample, points, strict=True):
        own.append(np.where(draft._is_ignored(rows), -np.inf, draft._own_scores(proposals, rows)))
        leading.append(np.isin(np.arange(len(rows)), proposals.without_overlaps(own[-1], -np.inf)))
    chosen = np.concatenate(leading)
    if not chosen.any():
        return draft
    count = int(np.clip(len(everything) // _LEAST_MEMBERS, 1, _KINDS))
    quick = SearchSettings.checked(effort="quick")
    kinds = solve(everything, count, quick, Runtime(LocalPool(1))).centres.astype(np.float32)

    scores, distances = np.concatenate(own)[chosen], _squared_distances(everything[chosen], kinds)
    weights = softmax(scores + np.log(_EXAMPLE_WEIGHT) * (marks[chosen] == "object"))
    belonging = softmax(-distances / _MEMBER_WIDTH, 1)
    draft = replace(
        draft,
        kinds=kinds,
        kind_scores=(scores @ belonging / (belonging.sum(0) + 1e-3)).astype(np.float32),
        kind_shares=(weights @ belonging).astype(np.float32),
    )
    usual = np.array([scores, everything[chosen, -1] / _SIZE_SCALE, draft._recurrence(distances)]) @ weights
    return replace(draft, usual=usual.astype(np.float32))


def _marks(proposals: Proposals, examples: Sequence[Example]) -> np.ndarray:
    """For each proposal, the kind of the example that means it, if any does."""
    marks = np.full(len(proposals.masks), "", object)
    for example, index in zip(examples, proposals.locate(examples), strict=True):
        if index is not None:
            marks[index] = example.kind
    return marks


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)


def _points(proposals: Proposals, origin: np.ndarray) -> np.ndarray:
    directions = _unit(_unit(proposals.descriptors.astype(np.float32)) - origin)
    return np.column_stack([directions, proposals.sizes * _SIZE_SCALE]).astype(np.float32)


def _squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return cdist(points, others, "sqeuclidean")
