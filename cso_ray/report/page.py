"""report.html: one page that opens without a server or a network, and whose pictures are bounded in size."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import numpy as np
from markupsafe import Markup

from cso_ray.parallel.pool import Pool
from cso_ray.report import classes, overview, scatter
from cso_ray.report.charts import Series, bar_chart, line_chart
from cso_ray.report.embed import floats, jpeg_uri
from cso_ray.report.html import render
from cso_ray.report.legend import Legend
from cso_ray.report.overview import NOUNS
from cso_ray.report.summary_charts import summary_charts
from cso_ray.report.thumbnails import sheet, squared
from cso_ray.report.viewer_data import (
    boxes_of,
    class_styles,
    doubtful_first,
    measurement_data,
    scene_indices,
    unit_of,
)
from cso_ray.report.views import TILE, View, draw_objects, embedded_scenes, pixels_view, within_budget
from cso_ray.report.words import counted
from cso_ray.tasks.outcome import Outcome

MOST_CLASSES = 256  # that are described; the rest are listed with their sizes
MOST_LISTED = 200  # pictures in the table of counts, failures and notes
_MOST_ISLANDS = 12
_MOST_PIXEL_VIEWS = 8  # each costs labelling its picture again
_MOST_HOVERED = 20_000  # objects of the views whose measurements the page holds
_LONGEST_COMMAND = 20_000
_LONGEST_NAME = 80


def pictures_and_page(outcome: Outcome, pool: Pool) -> Iterator[tuple[str, bytes]]:
    """The annotated pictures, one by one, and then report.html."""
    sheets, embedded = _contact_sheets(outcome), embedded_scenes(outcome)
    tiled = np.concatenate([np.empty(0, int), *sheets.values()])
    views: dict[int, View] = {}
    thumbnails: dict[int, np.ndarray] = {}
    if outcome.task == "objects":
        drawings = pool.map(draw_objects, enumerate(outcome.with_pictures(outcome.scenes)), outcome, embedded, tiled)
        for index, drawn in enumerate(drawings):
            yield f"{outcome.scenes[index].stem}.annotated.png", drawn.png
            views |= {index: drawn.view} if drawn.view else {}
            thumbnails |= drawn.thumbnails
    elif outcome.task == "pixels":
        embedded = embedded[:_MOST_PIXEL_VIEWS]
        pictures = outcome.with_pictures(outcome.scenes[index] for index in embedded)
        views = dict(zip(embedded, pool.map(pixels_view, pictures, outcome), strict=True))
    elif outcome.task == "images":
        small = zip(tiled.tolist(), outcome.thumbnails(tiled), strict=True)
        thumbnails = {row: squared(pixels, TILE) for row, pixels in small}
    yield "report.html", _page(outcome, views, sheets, thumbnails)


def _contact_sheets(outcome: Outcome) -> dict[int, np.ndarray]:
    """For each class that is described, the rows that get a thumbnail. The unknown come last."""
    shown = [*range(1, min(len(outcome.counts), MOST_CLASSES) + 1), *([0] if overview.unknown_count(outcome) else [])]
    rows = [np.empty(0, int)] * len(shown) if outcome.samples.means else classes.contact_rows(outcome.samples, shown)
    return dict(zip(shown, rows, strict=True))


def _page(
    outcome: Outcome, views: dict[int, View], sheets: dict[int, np.ndarray], thumbnails: dict[int, np.ndarray]
) -> bytes:
    """`views` are by scene, `sheets` by class and `thumbnails` by row."""
    samples, counts, order = outcome.samples, outcome.counts, doubtful_first(outcome.scenes)
    views, styles, colours = within_budget(views, order), class_styles(outcome), Legend.of(outcome).colours
    tiled = [row for rows in sheets.values() for row in rows.tolist()]
    mapped = scatter.map_rows(samples.classes)
    places = scatter.map_places(samples.features[mapped]) if len(mapped) else np.empty((0, 2))
    hovered = [row for index in views for row in outcome.scenes[index].rows][:_MOST_HOVERED]
    data: dict[str, Any] = {
        "task": outcome.task,
        "classes": styles,
        "samples": _samples(outcome, np.unique(np.array([*hovered, *tiled, *mapped], int))),
        "map": {"rows": mapped.tolist(), "places": floats(places)},
        "pictures": [_picture(outcome, index) | views.get(index, {}) for index in order],
    }
    cards = _cards(outcome, sheets, styles)
    command, shown = outcome.facts.get("command", ""), list(sheets)
    return render(
        "report.html",
        title=overview.headline(outcome),
        source=overview.source_line(outcome),
        outcome=outcome,
        noun=NOUNS[outcome.task],
        most_listed=MOST_LISTED,
        findings=overview.findings(outcome),
        is_applied=overview.is_applied(outcome),
        why_unknown=overview.why_unknown(outcome),
        doubts=overview.doubts(outcome),
        doubtful_pictures=[picture for picture in data["pictures"] if picture["doubt"]],
        cards=cards,
        other_classes=", ".join(f"{at + 1}: {counts[at]:,}" for at in range(MOST_CLASSES, len(counts))),
        tiles=jpeg_uri(sheet([thumbnails[row] for row in tiled], classes.TILES_ACROSS)) if tiled else "",
        tiles_across=classes.TILES_ACROSS,
        map_marks=scatter.map_marks(places, samples.classes[mapped], colours),
        map_size=f"{scatter.WIDTH} {scatter.HEIGHT}",
        mapped=len(mapped),
        count_chart=bar_chart(
            [card["title"] for card in cards],
            np.array([card["count"] for card in cards]),
            colours[shown],
            f"{NOUNS[outcome.task]}s in each class",
        ),
        summary_charts=summary_charts(outcome),
        picture_counts=_picture_counts(outcome, shown),
        choice_chart=_choice_chart(outcome),
        convergence_chart=_convergence_chart(outcome),
        command=command if len(command) <= _LONGEST_COMMAND else "",
        data=data,
    )


def _cards(outcome: Outcome, sheets: dict[int, np.ndarray], styles: list[dict[str, Any]]) -> list[dict[str, Any]]:
    counts = np.append(overview.unknown_count(outcome), outcome.counts)
    described = [each for each in sheets if each]
    traits = dict(zip(described, classes.distinctive_traits(outcome.samples, described), strict=True))
    return [
        styles[each]
        | {
            "title": styles[each]["name"] or f"Class {each}",
            "count": counts[each],
            "size": counted(int(counts[each]), NOUNS[outcome.task]),
            "share": f"{share:.1f}%"
            if (share := 100 * counts[each] / max(counts.sum(), 1)) >= 0.1
            else f"{share:.1g}%",
            "traits": [(trait, unit_of(outcome, trait.name)) for trait in traits.get(each, [])],
            "tiles": Markup("".join(f'<i data-row="{row}"></i>' for row in rows.tolist())),
        }
        for each, rows in sheets.items()
    ]


def _picture(outcome: Outcome, index: int) -> dict[str, Any]:
    scene = outcome.scenes[index]
    ending = "annotated" if outcome.task == "objects" else "quantized"
    entry = {"index": index, "name": scene.name, "doubt": scene.doubt}
    entry["file"] = quote(f"./{scene.stem}.{ending}.png", errors="surrogateescape")
    if scene.outlines:
        entry |= {"size": scene.outlines.shape, "first": scene.rows.start, "count": len(scene.rows)}
    return entry


def _samples(outcome: Outcome, rows: np.ndarray) -> dict[str, Any]:
    """What the page knows of the samples that can be pointed at."""
    samples, columns = outcome.samples, outcome.columns
    data = {"rows": rows.tolist(), "classes": floats(samples.classes[rows]), "values": measurement_data(outcome, rows)}
    if outcome.task == "objects":
        data |= {"numbers": columns["object"][rows].tolist(), "boxes": floats(boxes_of(outcome, rows))}
        data["pictures"] = floats(scene_indices(outcome, rows))
    elif outcome.task == "images":
        data["names"] = [str(name)[-_LONGEST_NAME:] for name in columns["image"][rows]]
    elif samples.row_numbers is not None:
        data["names"] = [f"Row {number:,}" for number in samples.row_numbers[rows].tolist()]
    return data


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
    return line_chart(
        [line], "number of classes, k", choice.criterion, log_x, (choice.k, score) if np.isfinite(score) else None
    )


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
