"""What viewer.js is given, in the report and in the review app alike."""

from typing import Any

import numpy as np

from cso_ray.features.measure import SIZE_POWERS
from cso_ray.report.colours import css, ink_on
from cso_ray.report.embed import floats, integers
from cso_ray.report.legend import Legend
from cso_ray.tasks.object_outputs import BOX
from cso_ray.tasks.outcome import Outcome, Scene

_MOST_MEASUREMENTS = 20
_MOST_DROPPED = 5000  # boxes of one reason in one picture
_LONGEST_NAME = 80


def class_names(outcome: Outcome) -> list[str]:
    """By class number, from 0; empty for a class with no name."""
    return ["unknown", *outcome.names]


def class_styles(outcome: Outcome) -> list[dict[str, Any]]:
    colours = Legend.of(outcome).colours
    return [
        {"number": number, "name": name, "colour": css(colour), "ink": css(ink)}
        for number, (name, colour, ink) in enumerate(zip(class_names(outcome), colours, ink_on(colours), strict=True))
    ]


def unit_of(outcome: Outcome, measurement: str) -> str:
    unit = outcome.facts.get("unit") if outcome.task == "objects" and measurement in SIZE_POWERS else None
    return unit + "²" * (SIZE_POWERS[measurement] == 2) if unit else ""


def doubtful_first(scenes: list[Scene]) -> list[int]:
    return sorted(range(len(scenes)), key=lambda index: not scenes[index].doubt)


def scene_indices(outcome: Outcome, rows: np.ndarray) -> np.ndarray:
    """The scene that holds each of these objects."""
    return np.searchsorted([scene.rows.stop for scene in outcome.scenes], rows, side="right")


def boxes_of(outcome: Outcome, rows: np.ndarray | slice) -> np.ndarray:
    return np.column_stack([outcome.columns[edge][rows] for edge in BOX])


def outline_data(outcome: Outcome, scene: Scene) -> dict[str, Any]:
    """A scene's objects as runs of pixels, from which the viewer draws outlines and finds what is under the pointer."""
    assert scene.outlines
    rows, runs = slice(scene.rows.start, scene.rows.stop), scene.outlines
    numbers = outcome.columns["object"][rows]
    return {
        "steps": integers(np.diff(runs.starts.astype(np.int64), prepend=0)),
        "lengths": integers(runs.lengths),
        "owners": integers(np.searchsorted(numbers, runs.ids)),
        "numbers": integers(numbers),
        "classes": integers(outcome.samples.classes[rows]),
        "dropped": [[why, boxes[:_MOST_DROPPED].tolist()] for why, boxes in scene.dropped.items()],
    }


def measurement_data(outcome: Outcome, rows: np.ndarray | slice) -> list[list[str]]:
    """The name, the unit and these samples' values of each measurement."""
    samples = outcome.samples
    named = [("confidence", samples.confidence), *list(samples.traits.items())[:_MOST_MEASUREMENTS]]
    return [[name[:_LONGEST_NAME], unit_of(outcome, name), floats(values[rows])] for name, values in named]
