"""What every task returns: plain data, from which all files and pages are made."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cso_ray.errors import Failure
from cso_ray.io.pictures import Origin, Picture, pages_of
from cso_ray.io.publish import Content
from cso_ray.model.k_choice import KChoice
from cso_ray.model.models import Model
from cso_ray.parallel.pool import Pool
from cso_ray.search.solution import Solution
from cso_ray.segmentation.outlines import Outlines
from cso_ray.settings.base import Settings
from cso_ray.tasks.kept import KeptWork

if TYPE_CHECKING:
    from pandas import DataFrame


class Scene(NamedTuple):
    """One picture of a run. It refers to its pixels, so that many scenes fit in memory."""

    name: str
    stem: str
    origin: Origin
    page: int = 0
    rows: range = range(0)  # objects: its rows of `Samples`
    outlines: Outlines | None = None  # objects
    dropped: Mapping[str, np.ndarray] = {}  # objects: by reason, the boxes of the candidates that were left out
    doubt: str = ""  # objects: why its outlines may be wrong
    pixel_size: float | None = None  # objects: None if it has no scale
    unit: str = "px"


class ClassMeans(NamedTuple):
    """Figures of all samples, by weight."""

    names: list[str]
    means: np.ndarray  # a row per class, and a column per name
    weights: np.ndarray  # of each class
    deviations: np.ndarray  # the standard deviation of each column, over all classes


class Samples(NamedTuple):
    """Every object or image, or a draw of the rows or pixels."""

    classes: np.ndarray  # from 1; 0 for a stranger, or a picture or row that is ignored
    confidence: np.ndarray  # 0 to 1
    features: np.ndarray  # a row per sample
    traits: dict[str, np.ndarray]  # named, readable values: measurements, channels or columns
    means: ClassMeans | None = None  # if the samples are a draw
    row_numbers: np.ndarray | None = None  # of a draw from a table, counted from 1, where they are known


@dataclass(kw_only=True, eq=False)
class Outcome:
    """Each task adds the data that its own files need."""

    settings: Settings
    solution: Solution  # its centres are in class order; after `apply` it has no history
    model: Model
    counts: np.ndarray  # members of each class
    samples: Samples
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # of objects.csv, images.csv or palette.csv
    scenes: list[Scene] = field(default_factory=list)
    palette: np.ndarray | None = None  # pixels: each class's colour, 8-bit RGB
    class_moments: np.ndarray | None = None  # pixels and table: means, and standard deviations, by class and column
    metadata: dict[str, np.ndarray] = field(default_factory=dict)  # a value per picture; also joined to `columns`
    group: str = ""  # the column of `metadata` to compare by
    choice: KChoice | None = None
    accuracy: float | None = None
    inputs: list[str] = field(default_factory=list)  # as the user gave them
    notes: list[str] = field(default_factory=list)  # sentences for the terminal and the page
    failures: list[Failure] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)  # further entries of result.json
    kept: KeptWork = field(default_factory=KeptWork)  # what a later run may reuse
    cache: dict[str, Any] = field(default_factory=dict)  # saves decoding a lone picture again; never pickled

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"cache": {}}

    @property
    def task(self) -> str:
        return self.model.task

    @property
    def names(self) -> list[str]:
        """Each class's name, or empty text."""
        return self.model.class_names(len(self.counts))

    def table(self) -> "DataFrame":
        from pandas import DataFrame

        return DataFrame(self.columns)

    def tables(self) -> dict[str, dict[str, Any]]:
        """The columns of the task's own tables, by the stems of their files."""
        return {"palette" if self.task == "pixels" else self.task: self.columns}

    def pictures_of_rows(self) -> tuple[list[Scene], np.ndarray]:
        """objects and images: the pictures, and the one that each row of `columns` belongs to."""
        return self.scenes, np.repeat(np.arange(len(self.scenes)), [len(scene.rows) for scene in self.scenes])

    def files(self, pool: Pool) -> Iterator[tuple[str, Content]]:
        """The task's own tables and label images, by name."""
        raise NotImplementedError

    def label_image(self, scene: Scene, picture: Origin | None = None) -> np.ndarray:
        """Object ids or pixel classes, with 0 for neither."""
        raise NotImplementedError

    def thumbnails(self, rows: np.ndarray) -> list[np.ndarray]:
        """A small 8-bit RGB picture of each of these samples, if they are whole pictures."""
        return []

    def with_pictures(self, scenes: Iterable[Scene]) -> Iterator[tuple[Scene, Origin]]:
        if "picture" in self.cache:
            return ((scene, self.cache["picture"]) for scene in scenes)
        return with_pictures(scenes)


def with_pictures(scenes: Iterable[Scene]) -> Iterator[tuple[Scene, Origin]]:
    """Each of some scenes, which are in order, with something whose first page is its picture.

    A first page is left for a worker to decode. Later ones are decoded here, in one pass over their file.
    """
    for _, group in groupby(scenes, lambda scene: id(scene.origin)):
        wanted = {scene.page: scene for scene in group}
        origin = next(iter(wanted.values())).origin
        pages: Iterable[Origin | Picture] = pages_of(origin) if max(wanted) else [origin]
        for number, page in zip(range(max(wanted) + 1), pages, strict=False):
            if number in wanted:
                yield wanted[number], page
