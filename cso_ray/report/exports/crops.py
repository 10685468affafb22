"""crops/CLASS/*.png: a folder for each class, as image classifiers read them."""

import re
import unicodedata
from collections.abc import Iterator

import numpy as np

from cso_ray.io.encode import png_bytes
from cso_ray.io.pictures import first_page
from cso_ray.tasks.outcome import Outcome

_MARGIN = 0.1  # around an object's box, as a share of its longer side
_LONGEST_FOLDER = 100  # bytes
_FORBIDDEN = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]|^[. ]|[. ]$')  # on some system, or hiding the folder
_DEVICE = re.compile(r"(?i)^(?=(con|prn|aux|nul|com\d|lpt\d) *(\.|$))")  # of Windows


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


def class_folders(names: list[str]) -> list[str]:
    """A folder for each class from 0: its name, made safe on every system, or else its number."""
    folders = [name and _safe(name) for name in ["", *names]]
    taken = {str(number) for number, folder in enumerate(folders) if not folder}
    for number, folder in enumerate(folders):
        while folder.casefold() in taken:  # A and a are one folder on macOS and Windows
            folder += f"_{number}"
        folders[number] = folder or str(number)
        taken.add(folders[number].casefold())
    return folders


def _safe(name: str) -> str:
    short = unicodedata.normalize("NFC", name).encode(errors="replace")[:_LONGEST_FOLDER].decode(errors="ignore")
    return _DEVICE.sub("_", _FORBIDDEN.sub("_", short))
