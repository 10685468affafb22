"""report.html: one page that needs no other file, and whose size is bounded whatever the input's."""

from collections import defaultdict
from typing import Any

import numpy as np
from markupsafe import Markup

from cso_ray.report import classes, scatter
from cso_ray.report.charts import Series, bar_chart, line_chart
from cso_ray.report.colours import class_colours, css, ink_on
from cso_ray.report.embed import floats
from cso_ray.report.html import render
from cso_ray.report.views import View, within_budget
from cso_ray.report.words import counted, number
from cso_ray.tasks.outcome import Outcome

MOST_CLASSES = 256  # that are described; the rest are listed with their sizes
MOST_LISTED = 200  # pictures, failures and notes
_MOST_ISLANDS = 12
_MOST_MEASUREMENTS = 20
_MOST_HOVERED = 20_000  # objects of the views whose measurements the page holds
_LONGEST_COMMAND = 20_000

NOUNS = {"objects": "object", "pixels": "pixel", "images": "picture", "table": "row"}


def headline(outcome: Outcome) -> str:
    return f"{counted(int(outcome.counts.sum()), NOUNS[outcome.task])} in {counted(len(outcome.counts), 'class')}"


def report_page(outcome: Outcome, views: list[View]) -> bytes:
    samples, counts, views = outcome.samples, outcome.counts, within_budget(views)
    colours = class_colours(len(counts)) if outcome.palette is None else outcome.palette
    shown = list(range(1, min(len(counts), MOST_CLASSES) + 1))

    sheets = [np.empty(0, int)] * len(shown) if samples.means else classes.contact_rows(samples, shown)
    tiled = np.concatenate([np.empty(0, int), *sheets])
    mapped = scatter.map_rows(samples.classes)
    places = scatter.map_places(samples.features[mapped]) if len(mapped) else np.empty((0, 2))
    hovered = np.arange(min(views[-1].rows.stop, _MOST_HOVERED) if views else 0)
    # The page holds only these rows, and indexes them by position. The hovered rows come first, so they keep theirs.
    known = np.unique(np.concatenate([hovered, tiled, mapped]))
    data = _samples(outcome, known) | {
        "map": {"samples": np.searchsorted(known, mapped).tolist(), "places": floats(places)},
        "views": [[view.height, view.width, view.rows.start, min(view.rows.stop, len(hovered))] for view in views],
    }
    cards = [
        {
            "number": class_number,
            "size": counted(int(counts[class_number - 1]), NOUNS[outcome.task]),
            "share": counts[class_number - 1] / max(counts.sum(), 1),
            "colour": css(colours[class_number - 1]),
            "ink": css(ink_on(colours[class_number - 1])),
            "traits": traits,
            "tiles": Markup("".join(f'<i data-sample="{at}"></i>' for at in np.searchsorted(known, rows).tolist())),
        }
        for class_number, rows, traits in zip(shown, sheets, classes.distinctive_traits(samples, shown), strict=True)
    ]
    command = outcome.facts.get("command", "")
    return render(
        "report.html",
        title=headline(outcome),
        outcome=outcome,
        noun=NOUNS[outcome.task],
        most_listed=MOST_LISTED,
        figures=_figures(outcome),
        views=views,
        hover_limit=_MOST_HOVERED if views and views[-1].rows.stop > _MOST_HOVERED else None,
        cards=cards,
        other_classes=", ".join(f"{at + 1}: {counts[at]:,}" for at in range(len(shown), len(counts))),
        tiles=classes.tile_sheet(outcome.thumbnails(tiled)),
        tiles_across=classes.TILES_ACROSS,
        map_marks=scatter.map_marks(places, samples.classes[mapped], colours),
        map_size=f"{scatter.WIDTH} {scatter.HEIGHT}",
        mapped=len(mapped),
        count_chart=bar_chart([f"class {c}" for c in shown], counts[: len(shown)], colours, f"{NOUNS[outcome.task]}s"),
        picture_counts=_picture_counts(outcome, shown),
        choice_chart=_choice_chart(outcome),
        convergence_chart=_convergence_chart(outcome),
        command=command if len(command) <= _LONGEST_COMMAND else "",
        data=data,
    )


def _figures(outcome: Outcome) -> dict[str, str]:
    solution, confidence = outcome.solution, outcome.samples.confidence
    figures = {"Pictures": f"{len(outcome.scenes):,}"} if len(outcome.scenes) > 1 else {}
    if outcome.accuracy is not None:
        figures["Accuracy"] = f"{outcome.accuracy:.1%}"
    if len(confidence) and outcome.samples.means is None:
        figures["Median confidence"] = f"{np.median(confidence):.2f}"
    return figures | {"Cost": number(solution.cost), "Jc": number(solution.jc), "Backend": solution.backend}


def _samples(outcome: Outcome, rows: np.ndarray) -> dict[str, Any]:
    """What the page shows for the sample under the pointer."""
    samples, columns = outcome.samples, outcome.columns
    names, boxes = [], ""
    if outcome.task == "objects":
        names = [f"Object {object_id}" for object_id in columns["object"][rows].tolist()]
        boxes = floats(np.column_stack([columns[edge][rows] for edge in ("top", "left", "bottom", "right")]))
    elif outcome.task == "images":
        names = [str(name)[-80:] for name in columns["image"][rows]]
    several = outcome.task == "objects" and len(outcome.scenes) > 1
    pictures, owners = np.unique(columns["image"][rows] if several else [], return_inverse=True)
    traits = list(samples.traits.items())[:_MOST_MEASUREMENTS]
    return {
        "names": names,
        "pictures": [str(name)[-80:] for name in pictures],
        "owners": floats(owners),
        "boxes": boxes,
        "classes": floats(samples.classes[rows]),
        "values": [[name[:80], floats(values[rows])] for name, values in [("confidence", samples.confidence), *traits]],
    }


def _picture_counts(outcome: Outcome, shown: list[int]) -> list[tuple[str, list[int]]]:
    """Each picture's name, its objects of each class shown, and its total."""
    if outcome.task != "objects" or len(outcome.scenes) < 2:
        return []
    table = []
    for scene in outcome.scenes[:MOST_LISTED]:
        members = outcome.samples.classes[scene.rows.start : scene.rows.stop]
        table.append((scene.name, [*np.bincount(members, minlength=len(outcome.counts) + 1)[shown], len(members)]))
    return table


def _choice_chart(outcome: Outcome) -> str:
    choice = outcome.choice
    if choice is None or not choice.scores:
        return ""
    line = Series(choice.criterion, list(choice.scores), list(choice.scores.values()))
    score, log_x = choice.scores.get(choice.k, np.nan), max(choice.scores) >= 100 * min(choice.scores)
    return line_chart([line], "k", choice.criterion, log_x, (choice.k, score) if np.isfinite(score) else None)


def _convergence_chart(outcome: Outcome) -> str:
    runs = defaultdict(list)
    for record in outcome.solution.history:
        runs[record.restart, record.island].append(record)
    restarted = any(restart for restart, _ in runs)
    best = sorted(runs, key=lambda run: runs[run][-1].cost)[:_MOST_ISLANDS]
    lines = [
        Series(
            f"restart {restart + 1}, " * restarted + f"island {island + 1}",
            [record.generation for record in runs[restart, island]],
            [record.cost for record in runs[restart, island]],
        )
        for restart, island in sorted(best)
    ]
    return line_chart(lines, "generation", "best cost") if lines else ""
