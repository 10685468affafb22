"""The top of the report, in the reader's words: what was found and what is doubtful."""

from pathlib import PurePath

import numpy as np

from cso_ray.report.viewer_data import unit_of
from cso_ray.report.words import counted, number
from cso_ray.tasks.outcome import Outcome

NOUNS = {"objects": "object", "pixels": "pixel", "images": "picture", "table": "row"}
DOUBTFUL_CONFIDENCE = 0.1
_CLOSE_SCORE = 0.05  # a k whose score is within this share of the best is about as good
_MOST_INPUTS = 3


def unknown_count(outcome: Outcome) -> int:
    return 0 if outcome.samples.means else int((outcome.samples.classes == 0).sum())


def is_applied(outcome: Outcome) -> bool:
    return str(outcome.facts.get("command")).startswith("cso-ray apply ")


def why_unknown(outcome: Outcome) -> str:
    return "Like none of the classes" if is_applied(outcome) else "Left out by labels"


def headline(outcome: Outcome) -> str:
    found = f"{counted(int(outcome.counts.sum()), NOUNS[outcome.task])} in {counted(len(outcome.counts), 'class')}"
    return f"{found}, and {unknown:,} in none" if (unknown := unknown_count(outcome)) else found


def source_line(outcome: Outcome) -> str:
    """What was read."""
    given = outcome.inputs or [scene.name for scene in outcome.scenes[:1]]
    names = [_short_name(name) for name in given[:_MOST_INPUTS]]
    listed = ", ".join(names) + (f" and {len(given) - len(names):,} more" if len(given) > len(names) else "")
    if not outcome.inputs and len(outcome.scenes) != 1:
        listed = "data in memory"
    return f"{counted(len(outcome.scenes), 'picture')} from {listed}" if outcome.scenes[1:] else f"From {listed}"


def _short_name(given: str) -> str:
    path = PurePath(given)
    return "/".join(path.parts[-2:]) if "*" in path.name else path.name or given


def findings(outcome: Outcome) -> list[str]:
    lines = []
    unit = unit_of(outcome, "major_axis")
    if unit and len(lengths := outcome.columns["major_axis"][outcome.columns["unit"] == unit]):
        low, middle, high = (number(value, 3) for value in np.percentile(lengths, (5, 50, 95)))
        lines.append(f"The median object is {middle} {unit} long; nine in ten are between {low} and {high} {unit}.")
    if outcome.accuracy is not None:
        lines.append(f"{outcome.accuracy:.1%} of the {NOUNS[outcome.task]}s agree with the truth that you gave.")
    return lines


def doubts(outcome: Outcome) -> list[str]:
    """Doubts about the classes. Those about single pictures are listed with links."""
    samples, choice, noun, lines = outcome.samples, outcome.choice, NOUNS[outcome.task], []
    if unknown := unknown_count(outcome):
        lines.append(f"{why_unknown(outcome)}: {counted(unknown, noun)}, in class 0.")
    if not samples.means and (close := int(((samples.confidence < DOUBTFUL_CONFIDENCE) & (samples.classes > 0)).sum())):
        lines.append(f"Almost as near to another class: {counted(close, noun)}, at the ends of the rows under Classes.")
    if choice and choice.k in choice.scores:
        best = choice.scores[choice.k]
        if rivals := sorted(k for k in choice.runners_up if choice.scores[k] >= best - _CLOSE_SCORE * abs(best)):
            others = " or ".join(map(str, rivals))
            lines.append(f"The number of classes is not clear: {others} would fit about as well. -k sets it.")
    return lines
