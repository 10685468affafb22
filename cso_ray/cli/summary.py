"""A finished job, told in a few lines."""

import os

from cso_ray.cli.display import complain, say
from cso_ray.io.store import published_names
from cso_ray.report.colours import css
from cso_ray.report.overview import NOUNS, headline
from cso_ray.report.words import number
from cso_ray.tasks.outcome import Outcome

_MOST_LINES = 32  # of classes, notes or failures
_MOST_LABELS = 100
_MOST_FILES = 8


def show_outcome(outcome: Outcome, folder: str) -> None:
    say()
    say(f"{headline(outcome)}, cost {number(outcome.solution.cost, 6)}")
    for line in _shortened(_count_lines(outcome), "  and {} more classes"):
        say(line)
    if outcome.task in ("objects", "images") and 0 < len(outcome.samples.classes) <= _MOST_LABELS:
        say("Labels: " + " ".join(map(str, outcome.samples.classes.tolist())))
    if (choice := outcome.choice) and choice.scores:
        scored = {k: f"{k} ({number(score)})" for k, score in choice.scores.items()}
        others = ", ".join(scored[k] for k in choice.runners_up) or "none"
        say(f"Chose k = {scored.get(choice.k, choice.k)} by {choice.criterion}; runners-up: {others}")
    if outcome.accuracy is not None:
        say(f"Accuracy: {outcome.accuracy:.3f}")
    for line in _shortened(outcome.notes, "And {} more notes, in result.json."):
        say(line)
    doubts = [f"Look at {scene.name}. {scene.doubt}" for scene in outcome.scenes if scene.doubt]
    for line in _shortened(doubts, "And at {} more, which counts.csv names."):
        say(line)

    names = sorted(published_names(folder), key=lambda name: (name.count("/") + name.count("."), name))
    more = f" and {len(names) - _MOST_FILES:,} more" if len(names) > _MOST_FILES else ""
    say()
    say(f"Wrote {', '.join(names[:_MOST_FILES])}{more}")
    say(f"Open {folder.rstrip('/' + os.sep)}/report.html")
    for line in _shortened([_failure_line(*failure) for failure in outcome.failures], "And {} more, in result.json."):
        complain(line)


def _failure_line(name: str, reason: str) -> str:
    return f"Skipped: {reason}" if name in reason else f"Skipped {name}: {reason}"


def _count_lines(outcome: Outcome) -> list[str]:
    counts = outcome.counts.tolist()
    if not any(counts):
        return []
    heading, total, largest = NOUNS[outcome.task] + "s", sum(counts), max(counts)
    width = max(len(heading), len(f"{largest:,}"))
    names, name_width = outcome.names, max(map(len, outcome.names))
    lines = [f"  class  {heading:>{width}}"]
    for index, count in enumerate(counts):
        colour = "" if outcome.palette is None else css(outcome.palette[index]) + "  "
        bar = "#" * round(20 * count / largest) if outcome.palette is None else ""
        name = f"{names[index]:<{name_width}}  " * bool(name_width)
        lines.append(f"  {index + 1:>5}  {count:>{width},}  {count / total:>6.1%}  {name}{colour}{bar}".rstrip())
    return lines


def _shortened(lines: list[str], rest: str) -> list[str]:
    return lines if len(lines) <= _MOST_LINES + 1 else [*lines[:_MOST_LINES], rest.format(len(lines) - _MOST_LINES)]
