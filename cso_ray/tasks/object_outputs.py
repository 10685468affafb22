"""The files that `objects` writes: its tables and label images."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cso_ray.io.encode import csv_bytes, label_tiff_bytes
from cso_ray.io.pictures import Origin
from cso_ray.io.publish import Content
from cso_ray.parallel.pool import Pool
from cso_ray.tasks.outcome import Outcome, Scene

BOX = ("top", "left", "bottom", "right")


@dataclass(kw_only=True, eq=False)
class ObjectsOutcome(Outcome):
    def tables(self) -> dict[str, dict[str, Any]]:
        return {"objects": self.columns, "counts": self._counts_by_picture() | self.metadata}

    def files(self, pool: Pool) -> Iterator[tuple[str, Content]]:
        yield from ((f"{stem}.csv", csv_bytes(table)) for stem, table in self.tables().items())
        yield "dropped.csv", csv_bytes(self._dropped())
        tiffs = pool.map(
            lambda scene: label_tiff_bytes(self.label_image(scene), scene.pixel_size, scene.unit), self.scenes
        )
        yield from zip((f"{scene.stem}.objects.tif" for scene in self.scenes), tiffs, strict=True)

    def label_image(self, scene: Scene, picture: Origin | None = None) -> np.ndarray:
        assert scene.outlines
        return scene.outlines.to_image()

    def _counts_by_picture(self) -> dict[str, Any]:
        classes, slots = self.samples.classes, len(self.counts) + 1
        table = np.array([np.bincount(classes[s.rows.start : s.rows.stop], minlength=slots) for s in self.scenes])
        per_class = {f"class_{number}": table[:, number] for number in range(1, slots)}
        last = {"unknown": table[:, 0], "doubt": [scene.doubt for scene in self.scenes]}
        return {"image": [scene.name for scene in self.scenes], "count": table.sum(axis=1), **per_class, **last}

    def _dropped(self) -> dict[str, Any]:
        groups = [(scene.name, why, boxes) for scene in self.scenes for why, boxes in scene.dropped.items()]
        boxes = np.vstack([np.empty((0, 4), int), *(boxes for _, _, boxes in groups)]).astype(int)
        images, reasons = ([group[at] for group in groups for _ in group[2]] for at in (0, 1))
        return {"image": images, "reason": reasons} | dict(zip(BOX, boxes.T, strict=True))
