"""coco.json: all pictures' objects as a COCO instance-segmentation data set."""

import json
from collections.abc import Iterator

import numpy as np
from pydantic_core import to_json

from cso_ray.report.legend import Legend
from cso_ray.report.summaries import shown_classes
from cso_ray.segmentation.contours import Contours
from cso_ray.tasks.outcome import Outcome, Scene


def annotations(outcome: Outcome, scene: Scene, contours: Contours, image_id: int) -> bytes:
    """One picture's annotations, joined by commas."""
    assert scene.outlines
    areas = np.bincount(np.unique(scene.outlines.ids, return_inverse=True)[1], scene.outlines.lengths).astype(int)
    ids, classes, top, left, bottom, right = (
        outcome.columns[name][scene.rows] for name in ("object", "class", "top", "left", "bottom", "right")
    )
    boxes = np.column_stack([left, top, right - left, bottom - top])
    shapes = contours._replace(ring_starts=2 * contours.ring_starts).polygons(contours.points.ravel().tolist())
    columns = zip(scene.rows, shapes, *(column.tolist() for column in (ids, classes, areas, boxes)), strict=True)
    listed = [
        {
            "id": row + 1,
            "image_id": image_id,
            "category_id": own_class,
            "object": number,
            "iscrowd": 0,
            "area": area,
            "bbox": box,
            "segmentation": list(map(_one_ring, parts)),
        }
        for row, parts, number, own_class, area, box in columns
    ]
    return to_json(listed)[1:-1]


def coco_chunks(outcome: Outcome, annotations: list[bytes], legend: Legend) -> Iterator[bytes]:
    images = [
        {"id": number, "file_name": scene.name, "height": scene.outlines.shape[0], "width": scene.outlines.shape[1]}
        for number, scene in enumerate(outcome.scenes, 1)
        if scene.outlines
    ]
    categories = [
        {"id": number, "name": legend.names[number], "supercategory": "", "color": legend.colours[number].tolist()}
        for number in shown_classes(np.bincount(outcome.samples.classes, minlength=len(legend.names))).tolist()
    ]
    head = {"info": {"description": "Made by cso-ray"}, "licenses": [], "images": images, "categories": categories}
    # Escaped to ASCII, since pycocotools opens the file in the system's encoding.
    yield json.dumps(head)[:-1].encode() + b', "annotations": ['
    yield b",".join(filter(None, annotations))
    yield b"]}\n"


def _one_ring(rings: list[list[int]]) -> list[int]:
    """COCO has no holes, so the outer ring goes to each hole and back along a cut of no width."""
    outer, *holes = rings
    for hole in holes:
        outer += outer[:2] + hole + hole[:2]
    return outer
