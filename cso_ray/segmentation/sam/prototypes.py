"""The second phase, for the whole experiment: which kinds of outline are its objects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit, logit, softmax

from cso_ray.networks import sam
from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.solve import solve
from cso_ray.segmentation.sam.cues import WEIGHTS, WEIGHTS_WITH_EXAMPLES, Cues
from cso_ray.segmentation.sam.examples import Example
from cso_ray.segmentation.sam.proposals import Proposals
from cso_ray.settings.search import SearchSettings
from cso_ray.vectors import unit_rows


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
    share: float = 0
    crowding: float = 0
    """Per log odds that a leading outline is an object, and per log of the objects in a picture; see `_prior`."""
    nearest_example: float = 0
    all_examples: float = 0
    """Per unit of cosine."""
    below_examples: float = 0
    above_examples: float = 0
    """The cost per unit of log area outside the examples' range."""


_ALONE = _Rule(WEIGHTS, 2.45, 0.81, 0.88, 0.61, 0.78, 0.69)
_TAUGHT = _Rule(WEIGHTS_WITH_EXAMPLES, 3.24, 0.91, 0.12, 0, 0.87, 0.64, 0.3, 0.4, 3.33, 5.46, 1.0, 0.58)
_TRUST, _IF_MISSED, _IF_PICTURES_DIFFER = 1.5, 4.0, -6.0  # log odds; see `_trust`
_USUAL_SHARE, _USUAL_COUNT, _MOST_PRIOR = 0.38, 25, 1.0
_SAME_OUTLINE = 0.65  # the share of each that lies in the other
_TWIN, _TWIN_SCORE = 0.85, 0.5  # the likeness to an example from which an outline scores at least this
_LIKE_IGNORED = 0.72  # a lower likeness takes real objects with it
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
    """The mean descriptors, end to end."""
    kinds: np.ndarray
    """The centres of the clusters of proposals: a direction from the origin, then a size."""
    kind_scores: np.ndarray
    kind_shares: np.ndarray
    """Each kind's share of the likely objects."""
    usual: np.ndarray
    """The score, size and recurrence of the usual object, then what is added to every score."""
    wanted: np.ndarray
    ignored: np.ndarray
    """The examples, in the form of `kinds`."""
    trust: np.ndarray
    """From 0 to 1: how far the rule for examples replaces the rule without them."""

    @property
    def is_taught(self) -> bool:
        """Whether proposals need DINOv2's descriptors to be compared with these."""
        return len(self.origin) > sam.WIDTH

    def scores(self, proposals: Proposals) -> np.ndarray:
        """Above 0 for each proposal that is an object, unless a better one overlaps it."""
        if not len(self.kinds):  # the sample was blank
            return proposals.cues @ np.array(WEIGHTS) - _CLEAR
        rule, points = self._rule, _points(proposals, self.origin)
        own, distances = self._own_scores(proposals, points), _squared_distances(points, self.kinds)
        belonging = softmax(-np.column_stack([distances, np.full(len(own), _OWN_KIND)]) / _MEMBER_WIDTH, 1)
        of_kind = belonging[:, :-1] @ self.kind_scores + belonging[:, -1] * own
        usual_score, usual_size, usual_recurrence, prior = self.usual
        scores = (
            rule.bias
            + prior
            + (1 - rule.kind) * own
            + rule.kind * of_kind
            - rule.usual * max(usual_score, _CLEAR * (1 - self.trust))
            - rule.smaller * np.maximum(usual_size - proposals.sizes, 0)
            - rule.larger * np.maximum(proposals.sizes - usual_size, 0)
            + rule.recurrence * (self._recurrence(distances) - usual_recurrence)
        )
        scores = np.where(_likeness(points, self.wanted) > _TWIN, np.maximum(scores, _TWIN_SCORE), scores)
        return np.where(self._is_ignored(points), -np.inf, scores)

    @property
    def _rule(self) -> _Rule:
        trust = float(self.trust)
        return _Rule(*((1 - trust) * np.array(a) + trust * np.array(b) for a, b in zip(_ALONE, _TAUGHT, strict=True)))

    def _own_scores(self, proposals: Proposals, points: np.ndarray) -> np.ndarray:
        rule = self._rule
        scores = proposals.cues @ np.array(rule.cues)
        if not len(self.wanted):
            return scores
        cosines, sizes = points[:, :-1] @ self.wanted[:, :-1].T, self.wanted[:, -1] / _SIZE_SCALE
        return (
            scores
            + rule.nearest_example * cosines.max(1)
            + rule.all_examples * cosines.mean(1)
            - rule.below_examples * np.maximum(sizes.min() - proposals.sizes, 0)
            - rule.above_examples * np.maximum(proposals.sizes - sizes.max(), 0)
        )

    def _is_ignored(self, points: np.ndarray) -> np.ndarray:
        return _likeness(points, self.ignored) > np.maximum(_likeness(points, self.wanted), _LIKE_IGNORED)

    def _recurrence(self, distances: np.ndarray) -> np.ndarray:
        likeness = np.exp((distances.min(1, keepdims=True) - distances) / _LIKENESS_WIDTH)
        return np.log(likeness @ self.kind_shares + _RAREST)


def choose(sample: Sequence[Proposals], examples: Sequence[Sequence[Example]] = ()) -> Prototypes:
    """Learn the objects from the proposals of one or more pictures. `examples`, if given, has a list for each.

    Every outline has a score of its own. The best outlines that do not overlap show what is usual in the experiment,
    and clustering shows which kinds recur and how good their members are on the whole.
    """
    parts = [np.vstack(part).astype(np.float32) for part in zip(*(each.descriptors for each in sample), strict=True)]
    origin = np.concatenate([unit_rows(part).sum(0) / max(len(part), 1) for part in parts])
    points = [_points(proposals, origin) for proposals in sample]
    everything, nothing = np.vstack(points), np.zeros(0, np.float32)
    marked = [_marks(*pair) for pair in zip(sample, examples or [()] * len(sample), strict=True)]
    marks = np.concatenate(marked)
    wanted, ignored = everything[marks == "object"], everything[marks == "ignore"]
    trust = np.array(_trust(sample, points, marked) if len(wanted) else 0, np.float32)
    draft = Prototypes(origin, everything[:0], nothing, nothing, nothing, wanted, ignored, trust)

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
    draft = replace(draft, usual=np.append(usual, 0).astype(np.float32))
    return replace(draft, usual=np.append(usual, _prior(sample, draft)).astype(np.float32)) if trust else draft


def _prior(sample: Sequence[Proposals], draft: Prototypes) -> float:
    """Among many objects, a doubtful outline is likelier to be one more than it is on an empty ground."""
    scores = [draft.scores(proposals) for proposals in sample]
    leading = [own[proposals.without_overlaps(own, -np.inf)] for proposals, own in zip(sample, scores, strict=True)]
    chances, rule = expit(np.concatenate(leading)), draft._rule
    odds = logit(chances.mean().clip(0.01, 0.99)) - logit(_USUAL_SHARE)
    prior = rule.share * odds + rule.crowding * np.log(max(chances.sum() / len(sample), 1) / _USUAL_COUNT)
    return float(np.clip(prior, -_MOST_PRIOR, _MOST_PRIOR))


def _trust(sample: Sequence[Proposals], points: list[np.ndarray], marks: list[np.ndarray]) -> float:
    """How far to follow the examples: further if they would be missed without, and less if the pictures differ.

    Where each picture has objects of its own kind, a few examples say little about the other pictures.
    """
    alone, chances, objects = choose(sample), [], []
    for proposals, rows, own in zip(sample, points, marks, strict=True):
        scores = alone.scores(proposals)
        kept = proposals.without_overlaps(scores, 0)
        given, shares = np.flatnonzero(own == "object"), proposals.overlaps
        same = np.minimum(shares[given][:, kept].toarray(), shares.T[given][:, kept].toarray()) > _SAME_OUTLINE
        chances += (same * expit(scores[kept])).max(1, initial=0).tolist()
        objects += [rows[kept]] * bool(kept)
    within = sum(len(rows) * rows.var(0).sum() for rows in objects)
    total = sum(map(len, objects)) * np.vstack(objects).var(0).sum() if objects else 0
    between = 1 - within / total if total else 0
    return float(expit(_TRUST + _IF_MISSED * (1 - np.mean(chances)) + _IF_PICTURES_DIFFER * between))


def _marks(proposals: Proposals, examples: Sequence[Example]) -> np.ndarray:
    """For each proposal, the kind of the example that means it, if any does."""
    marks = np.full(len(proposals.masks), "", object)
    for example, index in zip(examples, proposals.locate(examples), strict=True):
        if index is not None:
            marks[index] = example.kind
    return marks


def _points(proposals: Proposals, origin: np.ndarray) -> np.ndarray:
    parts = zip(proposals.descriptors, np.split(origin, [sam.WIDTH]), strict=False)
    directions = unit_rows(np.hstack([unit_rows(unit_rows(part.astype(np.float32)) - mean) for part, mean in parts]))
    return np.column_stack([directions, proposals.sizes * _SIZE_SCALE]).astype(np.float32)


def _likeness(points: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """The cosine with the nearest example, less the cost of another size."""
    return 1 - _squared_distances(points, examples).min(1, initial=np.inf) / 2


def _squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return cdist(points, others, "sqeuclidean")
