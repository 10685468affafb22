"""crops/CLASS/*.png: a folder for each class, as image classifiers read them."""

from collections.abc import Iterator

import numpy as np

from cso_ray.io.class_folders import class_folders
from cso_ray.io.encode import png_bytes
from cso_ray.io.pictures import first_page
from cso_ray.tasks.outcome import Outcome

_MARGIN = 0.1  # around an object's box, as a share of its longer side


def crop_files(outcome: Outcome) -> Iterator[tuple[str, bytes]]:
    folders = class_folders(outcome.names)
    classes, pictures = outcome.samples.classes.tolist(), outcome.pictures_of_rows()[0]
    for index, (scene, origin) in enumerate(outcome.with_pictures(pictures)):
        display = first_page(origin).display()
        if (display == display[..., :1]).all():
            display = np.ascontiguousarray(display[..., :1])
        if outcome.task == "images":
            yield f"crops/{folders[classes[index]]}/{scene.stem}.png", png_bytes(display)
            continue
        ids, *box = (outcome.columns[name][scene.rows] for name in ("object", "top", "left", "bottom", "right"))
        margin = np.ceil(_MARGIN * np.maximum(box[2] - box[0], box[3] - box[1])).astype(int)
        boxes = np.maximum(box + margin * np.array([[-1], [-1], [1], [1]]), 0).T.tolist()
        for row, number, (top, left, bottom, right) in zip(scene.rows, ids.tolist(), boxes, strict=True):
            yield f"crops/{folders[classes[row]]}/{scene.stem}_{number}.png", png_bytes(display[top:bottom, left:right])
