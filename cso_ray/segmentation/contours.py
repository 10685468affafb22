"""The polygons of every object of a picture at once. They follow the pixels' edges, so they lose nothing."""

from typing import NamedTuple

import numpy as np

from cso_ray.segmentation.outlines import Outlines
from cso_ray.segmentation.regions import group_starts


class Contours(NamedTuple):
    """Rings of corners, object by object in the order of their ids. Each outer ring is followed by its holes.

    No ring touches itself or repeats its first corner. Outer rings run clockwise on the screen, holes the other way.
    """

    points: np.ndarray  # a row of x, y per corner; the first pixel spans 0 to 1
    ring_starts: np.ndarray  # where each ring begins in `points`, and where the last one ends
    is_hole: np.ndarray  # of each ring
    object_starts: np.ndarray  # each object's first ring, and the number of rings

    def polygons(self, corners: list) -> list[list[list[list]]]:
        """A list with an item per corner, cut up by object, then by connected part, then by ring."""
        starts, is_hole = self.ring_starts.tolist(), self.is_hole.tolist()
        objects = []
        for first, last in zip(self.object_starts[:-1].tolist(), self.object_starts[1:].tolist(), strict=True):
            parts: list[list[list]] = []
            for ring in range(first, last):
                if not is_hole[ring]:
                    parts.append([])
                parts[-1].append(corners[starts[ring] : starts[ring + 1]])
            objects.append(parts)
        return objects


def trace(outlines: Outlines) -> Contours:
    """Join the two upright sides of every run into rings. Side 2i is run i's left, going up; 2i + 1 its right."""
    by_object = np.argsort(outlines.ids, kind="stable")
    row, left = np.divmod(outlines.starts[by_object].astype(np.int64), outlines.shape[1])
    owner = outlines.ids[by_object].repeat(2)
    x = np.column_stack([left, left + outlines.lengths[by_object]]).ravel()
    end_y = np.column_stack([row, row + 1]).ravel()
    following, crossing = _link(owner, x, end_y, outlines.shape)
    ring, steps = _cycles(following)
    # A ring that passes twice through a corner is no valid polygon. Changing partners there splits off a hole.
    one, other = crossing[:, np.equal(*np.tile(ring, 2)[crossing])]
    if len(one):
        partner = np.tile(np.arange(len(x)), 2)
        partner[one], partner[other] = partner[other], partner[one]
        following = partner[len(x) + following[partner[: len(x)]]]
        ring, steps = _cycles(following)

    # A hole's first side is a run's right one, and that run's left side is on an earlier ring of the same part.
    outer = ring[ring & ~1]
    while (outer & 1).any():
        outer = outer[outer]
    turns = np.flatnonzero(x != x[following])
    turns = turns[np.lexsort((-steps[turns], ring[turns], outer[turns]))]
    points = np.column_stack([x[turns], end_y[turns], x[following[turns]], end_y[turns]]).reshape(-1, 2)
    firsts = group_starts(ring[turns])
    object_starts = np.append(group_starts(owner[turns[firsts]]), len(firsts))
    return Contours(points, 2 * np.append(firsts, len(turns)), ring[turns[firsts]] % 2 == 1, object_starts)


def _link(owner: np.ndarray, x: np.ndarray, end_y: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The side that follows each side; and, in two rows, the pairs of tips that lie where two pixels meet diagonally.

    The tips are all sides' ends, and then their beginnings. On one line of the grid, those of an object pair off from
    left to right.
    """
    count = len(x)
    is_left = 1 - np.arange(count) % 2
    number = np.cumsum(owner != np.roll(owner, 1))  # an id itself could overflow the key
    y = np.concatenate([end_y, end_y + 2 * is_left - 1])
    corner = (np.tile(number, 2) * (shape[0] + 1) + y) * (shape[1] + 1) + np.tile(x, 2)
    # Right sides go first, which keeps diagonal neighbours apart.
    tips = np.argsort(2 * corner + np.tile(is_left, 2), kind="stable")
    following = np.empty(count, np.intp)
    following[np.minimum(tips[::2], tips[1::2])] = np.maximum(tips[::2], tips[1::2]) - count
    between = np.stack([tips[1:-1:2], tips[2::2]])
    return following, between[:, np.equal(*corner[between])]


def _cycles(following: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest member of each item's cycle, and the steps from the item to it, by pointer jumping."""
    lowest, steps, jump, span = np.arange(len(following)), np.zeros(len(following), np.intp), following, 1
    while (is_lower := (ahead := lowest[jump]) < lowest).any():
        lowest, steps = np.minimum(lowest, ahead), np.where(is_lower, steps[jump] + span, steps)
        jump, span = jump[jump], 2 * span
    return lowest, steps
