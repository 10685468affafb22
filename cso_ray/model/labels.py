"""What a user's labels mean for the classes that were found: which they name, which remain, and which are debris."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cso_ray.errors import InputError
from cso_ray.io.labels import IGNORE, REMOVE
from cso_ray.kernels.neighbours import nearest_rows
from cso_ray.model.classify import renumbered
from cso_ray.model.dendrogram import draw, silhouettes
from cso_ray.model.taught import TrainingSet
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.solution import Solution
from cso_ray.search.solve import assign, solve
from cso_ray.settings.search import SearchSettings

_CLAIMING = 3  # so many labels give a group their name, even if another group has far more of them
_BORNE_OUT = 0.9  # found groups that agree with this share of the labels give examples too
_BEYOND_REACH = 1.2  # a group that lies no farther from the labels fits them
_EXAMPLES = 8  # of a group that was found
_TYPICAL = 0.8  # the share of a group, nearest its mean, from which they are drawn
_KEPT_EXAMPLES = 100  # of all that is not debris
_APART = 0.25  # the silhouette from which a whole group may be debris
_USUAL = 1.25  # a usual member lies within so many times the distance from the mean that holds nine in ten
_MOST_TRIES = 6


class Labelled(NamedTuple):
    """A name is a class, IGNORE, REMOVE, or empty for a sample that only must not be ignored."""

    rows: np.ndarray
    names: list[str]
    lines: list[int]

    @classmethod
    def of(cls, labels: Collection[tuple[int, str, int]] = ()) -> "Labelled":
        """From each label's row, name and line. A row keeps one label; two that disagree are refused."""
        by_row: dict[int, tuple[str, int]] = {}
        for row, name, line in labels:
            earlier, first = by_row.get(row, ("", line))
            if name and earlier and name != earlier and {name, earlier} != {IGNORE, REMOVE}:
                raise InputError(f"The labels on lines {first} and {line} disagree: {earlier!r} and {name!r}.")
            if not earlier or name == IGNORE:
                by_row[row] = name, line
        names, lines = ([label[at] for label in by_row.values()] for at in (0, 1))
        return cls(np.array(list(by_row), int), names, lines)  # type: ignore[arg-type]

    def rows_of(self, *names: str) -> np.ndarray:
        return self.rows[[name in names for name in self.names]]

    def named_among(self, kept: np.ndarray) -> TrainingSet:
        """The labels that name a class, with rows counted among the kept samples."""
        at = [at for at, name in enumerate(self.names) if name not in ("", IGNORE, REMOVE)]
        names, classes = np.unique(np.array([self.names[each] for each in at], object), return_inverse=True)
        return TrainingSet((np.cumsum(kept) - 1)[self.rows[at]], classes, names.tolist())


def names_of_groups(named: TrainingSet, groups: np.ndarray, examples: TrainingSet) -> list[str] | None:
    """Each group's name, if the labels only name the groups that were found and change none."""
    pairs = set(zip(groups[named.rows].tolist(), named.classes.tolist(), strict=True))
    if not (len(pairs) == len(dict(pairs)) == len(named.names) and len(examples.names) == groups.max() + 1):
        return None
    names = {group: named.names[number] for group, number in pairs}
    return [names.get(group, "") for group in range(groups.max() + 1)]


def training_set(
    named: TrainingSet, k: int | None, space: np.ndarray, groups: np.ndarray, regroup: Callable[[int], np.ndarray]
) -> TrainingSet:
    """The labels, and examples of the found groups that remain as classes. `regroup(k)` finds k groups."""
    groups, free = _unnamed_groups(named, k, space, groups, regroup)
    classes = dict(zip(free.tolist(), range(len(named.names), len(named.names) + len(free)), strict=True))
    claims, owners = _claims(named, groups), _votes(named, groups).argmax(axis=1)
    is_one_each = np.array_equal(np.sort(owners), range(len(named.names)))
    if classes:  # a group with one name gets examples too, or it would lose its edge to the unnamed ones
        classes |= {group: claims[group].argmax() for group in np.flatnonzero(claims.sum(axis=1) == 1).tolist()}
    elif is_one_each and np.mean(owners[groups[named.rows]] == named.classes) >= _BORNE_OUT:
        classes = dict(enumerate(owners))
    rows = [_typical(np.setdiff1d(np.flatnonzero(groups == group), named.rows), space) for group in classes]
    numbers = np.repeat(np.array(list(classes.values()), int), list(map(len, rows)))
    names = named.names + [""] * len(free)
    return TrainingSet(np.concatenate([named.rows, *rows]), np.append(named.classes, numbers), names)


def _unnamed_groups(
    named: TrainingSet, k: int | None, space: np.ndarray, groups: np.ndarray, regroup: Callable[[int], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's group, and the groups that are classes of their own: enough for k, or all that fit no name."""
    wanted = 0 if k is None else max(k - len(named.names), 0)
    for tries_left in range(_MOST_TRIES, -1, -1):
        free = np.flatnonzero(~_claims(named, groups).any(axis=1))
        if len(free) >= wanted or groups.max() + 1 == len(space) or not tries_left:
            break
        # One name has taken several groups, so finer ones must make up the number.
        groups = regroup(min(groups.max() + 1 + wanted - len(free), len(space)))
    if not len(free) or (k and not wanted):
        return groups, free[:0]
    gaps = np.sqrt(nearest_rows(space, space[named.rows], 1)[1][:, 0])
    remoteness = np.array([np.median(gaps[groups == group]) for group in free])
    if k is None:
        return groups, free[remoteness > _BEYOND_REACH * _reach(named, space)]
    return groups, np.sort(free[np.argsort(-remoteness, kind="stable")[:wanted]])


def debris_examples(labelled: Labelled, groups: np.ndarray, space: np.ndarray, parts: list[np.ndarray]) -> TrainingSet:
    """Examples of what to keep, as class 0, and of what to ignore.

    A whole group is debris only if it stands apart, and enough ignored samples are usual members in every part.
    """
    ignored = labelled.rows_of(IGNORE)
    wanted = np.setdiff1d(labelled.rows, labelled.rows_of(IGNORE, REMOVE))
    others, debris = np.setdiff1d(np.arange(len(groups)), labelled.rows), [ignored]
    for group in np.setdiff1d(groups[ignored], groups[wanted]):
        members = np.flatnonzero(groups == group)
        distances = np.array([_from_mean(part[members]) for part in parts])
        is_usual = (distances <= _USUAL * np.quantile(distances, 0.9, axis=1, keepdims=True)).all(axis=0)
        is_apart = silhouettes(space, groups)[group] >= _APART and (groups[others] != group).any()
        if is_apart and np.isin(members[is_usual], ignored).sum() >= min(_CLAIMING, len(ignored) / 2):
            others = np.setdiff1d(others, members)
            debris.append(_typical(members, space))
    rare = [_typical(others[groups[others] == group], space) for group in np.unique(groups[others])]
    kept = np.unique(np.concatenate([wanted, others[draw(len(others), _KEPT_EXAMPLES)], *rare]))
    rows = np.append(kept, np.unique(np.concatenate(debris)))
    return TrainingSet(rows, (np.arange(len(rows)) >= len(kept)).astype(int), ["", IGNORE])


def solve_held(
    scores: np.ndarray, named: TrainingSet, settings: SearchSettings, runtime: Runtime
) -> tuple[Solution, list[str]]:
    """Cluster the scores of the taught classes, with each labelled sample held in its class. Also their names.

    The labelled rows of `scores` are set to their class's corner, so those of one name share a centre. Their weight
    grows until no two names do. A best solution that meets a constraint unasked is also the best one under it.
    """
    corners = np.eye(k := scores.shape[1], dtype=scores.dtype)
    scores[named.rows] = corners[named.classes]
    likeliest = scores.argmax(axis=1)
    weights = len(scores) / k / np.bincount(likeliest)[likeliest]  # so that no rare class is given up
    firsts = named.rows[np.unique(named.classes, return_index=True)[1]]
    for _ in range(_MOST_TRIES):
        solution = solve(scores, min(k, len(scores)), settings, runtime, weights=weights, start=corners)
        if len(set(solution.labels[firsts])) == len(firsts):
            break
        weights[named.rows] *= 10
    else:  # a rival of the swarm, or a search that is cut short, may end far from the best solution
        held = assign(scores, corners[np.unique(likeliest)], runtime, weights=weights, squared=settings.squared)
        solution = replace(held, history=solution.history)
    solution = renumbered(solution)
    names = dict(zip(solution.labels[firsts].tolist(), named.names, strict=True))
    return solution, [names.get(number, "") for number in range(len(solution.centres))]


def notes(named: TrainingSet, ignored: np.ndarray, k: int | str) -> list[str]:
    more = isinstance(k, int) and k < len(named.names)
    found = [f"The labels name {len(named.names)} classes, so k is that and not {k}."] * more
    return found + [f"Left out as the labels ask: {ignored.sum():,}."] * bool(ignored.any())


def _votes(named: TrainingSet, groups: np.ndarray) -> np.ndarray:
    """The number of labels, by group and name."""
    votes = np.zeros((groups.max() + 1, len(named.names)))
    np.add.at(votes, (groups[named.rows], named.classes), 1)
    return votes


def _claims(named: TrainingSet, groups: np.ndarray) -> np.ndarray:
    """By group and name, whether the name takes the group. A label or two that only move members do not."""
    votes = _votes(named, groups)
    is_mostly_labelled = 2 * votes.sum(axis=1) > np.bincount(groups)
    return (votes >= np.minimum(_CLAIMING, votes.max(axis=0) / 2)) | (is_mostly_labelled[:, None] & (votes > 0))


def _reach(named: TrainingSet, space: np.ndarray) -> float:
    """How far a labelled sample usually lies from the nearest of its name."""
    own = (space[named.rows[named.classes == number]] for number in range(len(named.names)))
    squares = [nearest_rows(rows, rows, 2)[1][:, 1] for rows in own if len(rows) > 1]
    return float(np.sqrt(np.median(np.concatenate(squares)))) if squares else 0


def _from_mean(rows: np.ndarray) -> np.ndarray:
    return np.linalg.norm(rows - rows.mean(axis=0), axis=1)


def _typical(members: np.ndarray, space: np.ndarray) -> np.ndarray:
    if not len(members):
        return members
    nearest = np.sort(np.argsort(_from_mean(space[members]), kind="stable")[: max(int(_TYPICAL * len(members)), 1)])
    return members[nearest[draw(len(nearest), _EXAMPLES)]]
