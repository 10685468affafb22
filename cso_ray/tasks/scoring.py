"""Objects and images against a truth file."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from cso_ray.errors import InputError
from cso_ray.model.accuracy import accuracy, match_points
from cso_ray.tasks.matching import Names
from cso_ray.tasks.outcome import Scene

Truth = dict[str, np.ndarray]


class Matches(NamedTuple):
    """The objects that the truth's points fall on, over the pictures that it names."""

    classes: np.ndarray  # the true class of each; empty text if unknown
    rows: np.ndarray
    true: int
    found: int
    classed: bool  # whether the truth gives any class

    def accuracy(self, found_classes: np.ndarray) -> float | None:
        """Missed and extra objects count as wrong."""
        known = self.classes != ""
        total = max(self.true, self.found) - int((~known).sum())
        return accuracy(self.classes[known], found_classes[self.rows[known]], total) if self.classed else None


def score_objects(
    truth: Truth, scenes: list[Scene], columns: dict[str, np.ndarray]
) -> tuple[float | None, dict[str, Any]]:
    """The accuracy and the counts."""
    matches = match_objects(truth, scenes, columns["object"])
    f1 = 2 * len(matches.rows) / max(matches.true + matches.found, 1)
    counts = {"objects": matches.true, "found": matches.found, "matched": len(matches.rows), "f1": f1}
    return matches.accuracy(columns["class"]), counts


def match_objects(truth: Truth, scenes: list[Scene], object_ids: np.ndarray) -> Matches:
    if "image" in truth:
        lines_of = _lines(truth, [scene.name for scene in scenes])
    elif len(scenes) == 1:
        lines_of = {0: list(range(len(truth["class"])))}
    else:
        raise InputError("The truth file needs an image column, because there are several pictures.")
    lines, rows = [], []
    for index, own_lines in lines_of.items():
        scene = scenes[index]
        assert scene.outlines
        ids = match_points(
            scene.outlines.to_image(), np.column_stack([truth["row"][own_lines], truth["col"][own_lines]])
        )
        lines.append(np.array(own_lines, int)[ids > 0])
        own_ids = object_ids[scene.rows.start : scene.rows.stop]
        rows.append(scene.rows.start + np.searchsorted(own_ids, ids[ids > 0]))
    true, found = sum(map(len, lines_of.values())), sum(len(scenes[index].rows) for index in lines_of)
    classed = bool((truth["class"] != "").any())
    return Matches(truth["class"][np.concatenate(lines)], np.concatenate(rows), true, found, classed)


def score_images(truth: Truth, names: list[str], classes: np.ndarray) -> tuple[float, int]:
    """The accuracy over the pictures whose class the truth gives, and their number."""
    known = {}
    for index, lines in _lines(truth, names).items():
        given = {truth["class"][line] for line in lines} - {""}
        if len(given) > 1:
            raise InputError(f"The truth file gives {names[index]} more than one class.")
        if given:
            known[index] = given.pop()
    if not known:
        raise InputError("The truth file gives none of the pictures a class.")
    return accuracy(np.array(list(known.values())), classes[list(known)]), len(known)


def _lines(truth: Truth, names: list[str]) -> dict[int, list[int]]:
    """The truth's lines for each picture that it names."""
    written = defaultdict(list)
    for line, name in enumerate(truth["image"].tolist()):
        written[name].append(line)
    # Each picture seeks its name in the truth, which may cover more pictures than the run.
    index, groups = Names(written), list(written.values())
    found = {at: group for at, name in enumerate(names) if (group := index.find(name)) is not None}
    if not found:
        raise InputError(f"The truth file names none of the pictures, such as {names[0]}.")
    if len(set(found.values())) < len(found):
        pictures, texts = Names(names), list(written)
        found = {at: group for at, group in found.items() if pictures.find(texts[group]) == at}
    return {at: groups[group] for at, group in found.items()}
