"""All that a result draws from one picture, which is decoded once: its annotated PNG, its view and its thumbnails."""

from math import ceil, sqrt
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from cso_ray.io.encode import png_bytes
from cso_ray.io.pictures import Origin, first_page
from cso_ray.report.annotate import Annotation, Drawing, annotate
from cso_ray.report.embed import data_uri, jpeg_uri
from cso_ray.report.thumbnails import object_thumbnail
from cso_ray.report.viewer_data import boxes_of, class_names, doubtful_first, outline_data
from cso_ray.tasks.object_outputs import BOX
from cso_ray.tasks.outcome import Outcome, Scene

TILE = 64
MOST_VIEWS = 32  # pictures inside the page; it shows the others from their files
_VIEW_BYTES = 6_000_000  # of all views
_VIEW_PIXELS = 40_000_000  # of all views
_OUTLINE_BYTES = 3_000_000  # of one view
_QUANTIZED_PIXELS = 1_000_000

View = dict[str, Any]  # `picture`, and either `outlines` or the `marked` picture


class Drawn(NamedTuple):
    png: bytes
    view: View | None
    thumbnails: dict[int, np.ndarray]  # by row


def embedded_scenes(outcome: Outcome) -> list[int]:
    return sorted(doubtful_first(outcome.scenes)[:MOST_VIEWS])


def annotated(outcome: Outcome, scene: Scene, display: np.ndarray, labels: np.ndarray) -> Annotation:
    rows = slice(scene.rows.start, scene.rows.stop)
    objects = {name: outcome.columns[name][rows] for name in ("object", "class", *BOX)}
    return annotate(display, labels, objects, class_names(outcome))


def draw_objects(
    outcome: Outcome, embedded: list[int], tiled: np.ndarray, item: tuple[int, tuple[Scene, Origin]]
) -> Drawn:
    """A scene's annotated PNG, its view if it is `embedded`, and the thumbnails of those `tiled` rows that it holds."""
    index, (scene, picture) = item
    display, labels = first_page(picture).display(), outcome.label_image(scene)
    marked, plain = annotated(outcome, scene, display, labels)
    rows = tiled[(tiled >= scene.rows.start) & (tiled < scene.rows.stop)]
    thumbnails = {
        row: object_thumbnail(display, labels, outcome.columns["object"][row], box, TILE)
        for row, box in zip(rows.tolist(), boxes_of(outcome, rows), strict=True)
    }
    view: View | None = None
    if index in embedded:
        outlines = outline_data(outcome, scene)
        if len(str(outlines)) <= _OUTLINE_BYTES:
            uri = jpeg_uri(plain, _VIEW_PIXELS / len(embedded), 0.6 * _VIEW_BYTES / len(embedded))
            view = {"picture": uri, "outlines": outlines}
    return Drawn(png_bytes(*marked), view, thumbnails)


def pixels_view(outcome: Outcome, item: tuple[Scene, Origin]) -> View:
    """The picture, and the same in its classes' colours."""
    assert outcome.palette is not None
    scene, picture = item[0], first_page(item[1])
    display = picture.display()
    height, width = display.shape[:2]
    step = ceil(sqrt(height * width / _QUANTIZED_PIXELS))
    colours = np.zeros((len(outcome.palette) + 1, 4), np.uint8)  # class 0 is transparent
    colours[1:, :3], colours[1:, 3] = outcome.palette, 255
    classes = outcome.label_image(scene, picture)[::step, ::step]
    quantized = Drawing(classes.astype(np.uint8), colours) if len(colours) <= 256 else Drawing(colours[classes])
    return {"picture": jpeg_uri(display[::step, ::step]), "marked": data_uri(png_bytes(*quantized), "png")}


def within_budget(views: dict[int, View], order: list[int]) -> dict[int, View]:
    """The first view in this order, and as many more as the page has room for."""
    present = [index for index in order if index in views]
    sizes = np.cumsum([len(str(views[index])) for index in present])
    return {index: views[index] for index in present[: max(1, int((sizes <= 4 / 3 * _VIEW_BYTES).sum()))]}


def first_marked(outcome: Outcome) -> Drawing:
    """The annotated picture of the first scene of `objects`."""
    scene, picture = next(outcome.with_pictures(outcome.scenes[:1]))
    return annotated(outcome, scene, first_page(picture).display(), outcome.label_image(scene)).marked


def notebook_html(outcome: Outcome, title: str) -> str:
    """The title, and the first picture with its classes."""
    html = Markup("<p><b>{}</b></p>").format(title)
    if not outcome.scenes:
        return str(html)
    if outcome.task == "pixels":
        uri = pixels_view(outcome, next(outcome.with_pictures(outcome.scenes[:1])))["marked"]
    else:
        uri = jpeg_uri(first_marked(outcome).rgb(), most_bytes=_VIEW_BYTES / 4)
    return str(html + Markup('<img alt="{}" src="{}" style="max-width: 100%">').format(outcome.scenes[0].name, uri))
