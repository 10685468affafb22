"""What a refit changed."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from cso_ray.report.viewer_data import boxes_of, class_names
from cso_ray.tasks.outcome import Outcome


class Changes(NamedTuple):
    moved: dict[int, str] = {}  # by row, what its class was called before
    added: list[int] = []  # rows
    left_out: int = 0


def changes_between(old: Outcome, new: Outcome) -> Changes:
    """A class that only has another number or name counts as the same."""
    earlier = {key: row for row, key in enumerate(_keys(old))}
    old_rows = np.array([earlier.get(key, -1) for key in _keys(new)], int)
    kept = np.flatnonzero(old_rows >= 0)
    before, after = old.samples.classes[old_rows[kept]], new.samples.classes[kept]
    old_names, new_names = class_names(old), class_names(new)
    # A class goes on as the one of the same name, or else as the one with which it shares most members.
    successors = {number: new_names.index(name) for number, name in enumerate(old_names) if name and name in new_names}
    for (was, now), _ in Counter(zip(before.tolist(), after.tolist(), strict=True)).most_common():
        if was not in successors and now not in successors.values():
            successors[was] = now
    moved = np.array([successors.get(number, -1) for number in range(len(old_names))])[before] != after
    titles = [name or f"class {number}" for number, name in enumerate(old_names)]
    return Changes(
        {row: titles[was] for row, was in zip(kept[moved].tolist(), before[moved].tolist(), strict=True)},
        np.flatnonzero(old_rows < 0).tolist(),
        len(old.samples.classes) - len(kept),
    )


def _keys(outcome: Outcome) -> list[tuple[object, ...]]:
    """What a sample is known by, since rows and object numbers may shift."""
    boxes = boxes_of(outcome, slice(None)).T.tolist() if outcome.task == "objects" else []
    return list(zip(outcome.columns["image"].tolist(), *boxes, strict=True))
