"""From samples to the places that labels name, and back."""

from collections import defaultdict
from functools import cached_property, lru_cache

import numpy as np

from cso_ray.io.labels import REGION, Label
from cso_ray.report.viewer_data import scene_indices
from cso_ray.review.saved import SavedOutcome
from cso_ray.segmentation.outlines import Outlines
from cso_ray.tasks.label_places import objects_at
from cso_ray.tasks.matching import Names
from cso_ray.tasks.outcome import Outcome, Scene

_MOST_KEPT = 256  # pictures whose outlines and points stay in memory


class Places:
    """Of one outcome of `objects` or `images`."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self.pictures: list[Scene] = getattr(outcome, "pictures", outcome.scenes)
        self.has_objects = outcome.task == "objects"
        self.outlines = lru_cache(_MOST_KEPT)(self._outlines)
        self.points = lru_cache(_MOST_KEPT)(self._points)

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return {scene.name: index for index, scene in enumerate(self.pictures)}

    @cached_property
    def _names(self) -> Names:
        return Names([scene.name for scene in self.pictures])

    def picture_named(self, name: str) -> int | None:
        """A labels file may spell a name in other ways than the tables do, or leave it out."""
        if not name and len(self.pictures) == 1:
            return 0
        return self._by_name[name] if name in self._by_name else self._names.find(name)

    def pictures_of(self, rows: np.ndarray) -> np.ndarray:
        return scene_indices(self.outcome, rows) if self.has_objects else rows

    def labels_for(self, rows: np.ndarray) -> list[Label]:
        """A label without a name for each of these samples."""
        labels = []
        for row, index in zip(rows.tolist(), self.pictures_of(rows).tolist(), strict=True):
            scene = self.pictures[index]
            point = self.points(index)[row - scene.rows.start].tolist() if self.has_objects else ()
            labels.append(Label("", scene.name, *point))
        return labels

    def rows_named(self, labels: list[Label]) -> list[int | None]:
        """The sample that each label means, as a run would take it."""
        rows: list[int | None] = [None] * len(labels)
        by_picture = defaultdict(list)
        for at, label in enumerate(labels):
            if label.name != REGION and (index := self.picture_named(label.image)) is not None:
                by_picture[index].append(at)
        for index, own in by_picture.items():
            found = self._rows_in(index, [labels[at] for at in own]) if self.has_objects else [index] * len(own)
            for at, row in zip(own, found, strict=True):
                rows[at] = row
        return rows

    def _rows_in(self, index: int, labels: list[Label]) -> list[int | None]:
        scene = self.pictures[index]
        columns = {name: own[scene.rows.start : scene.rows.stop] for name, own in self.outcome.columns.items()}
        ids = objects_at(self.outlines(index), columns, labels)
        return [scene.rows[np.searchsorted(columns["object"], own)] if own else None for own in ids]

    def _outlines(self, index: int) -> Outlines:
        scene = self.pictures[index]
        outlines = self.outcome.outlines(scene) if isinstance(self.outcome, SavedOutcome) else scene.outlines
        assert outlines
        return outlines

    def _points(self, index: int) -> np.ndarray:
        """A row and column well inside each object: the middle of a long run near its centre, which may be a hole."""
        rows, runs = self.pictures[index].rows, self.outlines(index)
        ids, centre_rows = (self.outcome.columns[name][rows.start : rows.stop] for name in ("object", "row"))
        owners = np.searchsorted(ids, runs.ids)
        points = np.column_stack(np.divmod(runs.starts.astype(np.int64) + runs.lengths // 2, runs.shape[1]))
        best_first = np.lexsort((abs(points[:, 0] - centre_rows[owners]) - runs.lengths, owners))
        return points[best_first[np.searchsorted(owners[best_first], np.arange(len(ids)))]]
