"""STEM.rois.zip: a picture's objects as a set for ImageJ's ROI Manager."""

import io
import re
from zipfile import ZipFile, ZipInfo

import numpy as np

from cso_ray.report.legend import Legend
from cso_ray.segmentation.contours import Contours
from cso_ray.tasks.outcome import Outcome, Scene

_MOVE, _LINE, _CLOSE = 0, 1, 4  # the steps of a Java path
_WIDEST_POLYGON = 32767  # its corners have 16 bits; those of a composite are floats
# roifile miscounts the characters that take two units of UTF-16; a file name can hold no control character.
_UNWRITABLE = re.compile(r"[^\x20-\ud7ff\ue000-\uffff]")


def roi_set_bytes(outcome: Outcome, scene: Scene, contours: Contours, legend: Legend) -> bytes:
    from roifile import ROI_TYPE, ImagejRoi

    names = [_UNWRITABLE.sub("_", name) for name in legend.names]
    colours = [b"\xff" + rgb.tobytes() for rgb in legend.colours]
    starts, first_rings = contours.ring_starts.tolist(), contours.object_starts.tolist()
    ids, classes, *box = (
        outcome.columns[name][scene.rows] for name in ("object", "class", "top", "left", "bottom", "right")
    )
    in_box = contours.points - np.column_stack(box[1::-1]).repeat(np.diff(contours.ring_starts[first_rings]), axis=0)
    path = _java_path(contours)
    columns = zip(first_rings[:-1], first_rings[1:], *(column.tolist() for column in (ids, classes, *box)), strict=True)
    file = io.BytesIO()
    with ZipFile(file, "w") as archive:
        for first, last, number, own_class, top, left, bottom, right in columns:
            roi = ImagejRoi(top=top, left=left, bottom=bottom, right=right, stroke_color=colours[own_class])
            # The class is a property, since ImageJ would paint a group in its own colour.
            roi.name, roi.props = f"{number} {names[own_class]}", f"class: {own_class}\n"
            if last == first + 1 and max(bottom, right) <= _WIDEST_POLYGON:
                roi.roitype, roi.integer_coordinates = ROI_TYPE.TRACED, in_box[starts[first] : starts[last]]
                roi.n_coordinates = starts[last] - starts[first]
            else:
                roi.roitype = ROI_TYPE.RECT
                roi.multi_coordinates = path[3 * starts[first] + first : 3 * starts[last] + last]
                roi.shape_roi_size = len(roi.multi_coordinates)
            # The ROI Manager lists an entry's name, not the ROI's own.
            archive.writestr(ZipInfo(re.sub(r'[<>:"/\\|?*]', "_", roi.name[:100]) + ".roi"), roi.tobytes())
    return file.getvalue()


def _java_path(contours: Contours) -> np.ndarray:
    """All rings end to end: a step, x and y for each corner, and a step that closes each ring."""
    steps = np.column_stack([np.full(len(contours.points), _LINE), contours.points]).astype(np.float32)
    steps[contours.ring_starts[:-1], 0] = _MOVE
    return np.insert(steps.ravel(), 3 * contours.ring_starts[1:], _CLOSE)
