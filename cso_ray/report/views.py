"""A scene as the page shows it: the plain picture, and the same with its classes."""

from math import ceil, sqrt
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from cso_ray.io.encode import png_bytes
from cso_ray.io.pictures import Origin, first_page
from cso_ray.report.annotate import annotate
from cso_ray.report.embed import Drawing, picture_uri
from cso_ray.tasks.outcome import Outcome, Scene

MOST_VIEWS = 8
_VIEW_BYTES = 5_000_000  # of all views, as text
_JPEG_PIXELS = 5_000_000
_QUANTIZED_PIXELS = 1_000_000


class View(NamedTuple):
    name: str
    height: int  # of the full-size picture
    width: int
    plain: str  # data URIs
    marked: str
    rows: range  # its objects, as rows of the outcome


def objects_view(outcome: Outcome, item: tuple[int, tuple[Scene, Origin]]) -> tuple[bytes, View | None]:
    """A scene's annotated PNG and, for the first few scenes, its view."""
    index, (scene, picture) = item
    rows, display = slice(scene.rows.start, scene.rows.stop), first_page(picture).display()
    objects = {name: outcome.columns[name][rows] for name in ("object", "class", "top", "left", "bottom", "right")}
    annotated, reduced = annotate(display, outcome.label_image(scene), objects)
    encoded = png_bytes(*annotated)
    if index >= MOST_VIEWS:
        return encoded, None
    plain = picture_uri(reduced, _JPEG_PIXELS)
    marked = picture_uri(annotated, _JPEG_PIXELS, None if annotated.palette is None else encoded)
    return encoded, View(scene.name, display.shape[0], display.shape[1], plain, marked, scene.rows)


def pixels_view(outcome: Outcome, item: tuple[Scene, Origin]) -> View:
    assert outcome.palette is not None
    scene, picture = item[0], first_page(item[1])
    display = picture.display()
    height, width = display.shape[:2]
    step = ceil(sqrt(height * width / _QUANTIZED_PIXELS))
    colours = np.zeros((len(outcome.palette) + 1, 4), np.uint8)  # class 0 is transparent
    colours[1:, :3], colours[1:, 3] = outcome.palette, 255
    classes = outcome.label_image(scene, picture)[::step, ::step]
    quantized = Drawing(classes.astype(np.uint8), colours) if len(colours) <= 256 else Drawing(colours[classes])
    plain = picture_uri(Drawing(display[::step, ::step]), _QUANTIZED_PIXELS)
    marked = picture_uri(quantized, _QUANTIZED_PIXELS, png_bytes(*quantized))
    return View(scene.name, height, width, plain, marked, range(0))


def notebook_html(outcome: Outcome, title: str) -> str:
    """The title, and the first picture with its classes."""
    html = Markup("<p><b>{}</b></p>").format(title)
    for item in outcome.with_pictures(outcome.scenes[:1]):
        view = pixels_view(outcome, item) if outcome.task == "pixels" else objects_view(outcome, (0, item))[1]
        assert view
        html += Markup('<img alt="{}" src="{}" style="max-width: 100%">').format(view.name, view.marked)
    return str(html)


def within_budget(views: list[View]) -> list[View]:
    """The first view, and as many more as the page has room for."""
    sizes = np.cumsum([len(view.plain) + len(view.marked) for view in views])
    return views[: max(1, int((sizes <= _VIEW_BYTES).sum()))]
