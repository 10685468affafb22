"""Which picture, and which object in it, a label means."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from cso_ray.errors import InputError
from cso_ray.io.labels import Label
from cso_ray.segmentation.outlines import Outlines
from cso_ray.segmentation.regions import box_overlaps
from cso_ray.tasks.matching import Names

PlacedLabels = dict[tuple[int, int], list[Label]]  # by the position of the input, and the page

_PAGE = re.compile(r"(.*) page ([1-9]\d{0,5})$", re.S)
_SAME_BOX = 0.35  # the overlap, as intersection over union, from which two boxes mean one object
_REACH = 3  # pixels by which a point may miss its object
_HOLLOW = 0.8  # a point in the box of an object of less solidity, such as an O, means that object
_STEPS = np.array(sorted(np.ndindex(2 * _REACH + 1, 2 * _REACH + 1), key=lambda at: np.hypot(*np.subtract(at, _REACH))))
_STEPS -= _REACH


def place_labels(labels: Sequence[Label], files: Sequence[str]) -> tuple[PlacedLabels, list[Label]]:
    """The labels of each picture, and those that name none of these files."""
    find, placed, strays = cache(Names(files).find), defaultdict(list), []
    for label in labels:
        if not label.image and len(files) > 1:
            raise InputError(f"The label on line {label.line} needs an image, because there are several pictures.")
        name, page = (_PAGE.findall(label.image) or [(label.image or files[0], "")])[0]
        if (at := find(name)) is None:
            strays.append(label)
        else:
            placed[at, int(page or 1) - 1].append(label)
    return dict(placed), strays


def objects_at(outlines: Outlines, columns: Mapping[str, np.ndarray], labels: Sequence[Label]) -> list[int]:
    """The id of the object that each label means, or 0 if there is none."""
    if not len(columns["object"]) or not labels:
        return [0] * len(labels)
    boxes = np.column_stack([columns[side] for side in ("top", "left", "bottom", "right")])
    points = np.array([[label.row, label.col] for label in labels])
    near = outlines.at(points[:, None] + _STEPS)
    ids = near[np.arange(len(labels)), (near > 0).argmax(axis=1)].tolist()
    best: dict[int, tuple[float, np.ndarray]] = {}
    for at, label in enumerate(labels):
        if label.box:
            overlaps = box_overlaps(boxes, box := np.array(label.box))
            ids[at] = int(columns["object"][overlaps.argmax()]) if overlaps.max() >= _SAME_BOX else 0
            if overlaps.max() > best.get(ids[at], (0,))[0]:
                best[ids[at]] = overlaps.max(), box
        elif not ids[at]:
            around = ((boxes[:, :2] <= points[at]) & (points[at] < boxes[:, 2:])).all(axis=1)
            if len(rows := np.flatnonzero(around & (columns["solidity"] < _HOLLOW))):
                ids[at] = int(columns["object"][rows[columns["area"][rows].argmin()]])
    # Two different boxes on one outline show that it joins two objects. The box that fits less gets its own.
    return [
        0 if own and label.box and box_overlaps(best[own][1][None], np.array(label.box))[0] < _SAME_BOX else own
        for label, own in zip(labels, ids, strict=True)
    ]
