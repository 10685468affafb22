"""What every workflow returns: all that saving and reporting need."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cso_ray.analysis.choice import KChoice
from cso_ray.files.model import Model
from cso_ray.files.publish import Content
from cso_ray.search.solution import Solution
from cso_ray.settings.base import Settings
from cso_ray.settings.task import TaskName

if TYPE_CHECKING:
    from pandas import DataFrame


class Failure(NamedTuple):
    """An input that could not be used, while the others were."""

    name: str
    reason: str


class Scene(NamedTuple):
    """One picture of `objects` or `pixels`. Its pixels load on demand, so that many scenes fit in memory."""

    name: str
    stem: str
    rows: range  # objects: its rows of `Exhibit`
    display: Callable[[], np.ndarray]  # 8-bit RGB, upright, full size
    labels: Callable[[], np.ndarray]  # objects: ids; pixels: class numbers; 0 for neither


class ClassMeans(NamedTuple):
    """Figures of all samples, by weight."""

    names: list[str]
    means: np.ndarray  # a row per class, and a column per name
    weights: np.ndarray  # of each class
    deviations: np.ndarray  # the standard deviation of each column, over all classes


class Exhibit(NamedTuple):
    """The samples that the report shows: every object or image, or a draw of the rows or pixels."""

    classes: np.ndarray  # from 1
    confidence: np.ndarray  # 0 to 1
    features: np.ndarray  # a row per sample, for the 2-D map
    traits: dict[str, np.ndarray]  # named, readable values: measurements, channels or columns
    columns: dict[str, np.ndarray]  # objects: all of objects.csv; images: all of images.csv
    thumbnails: Callable[[np.ndarray], list[np.ndarray]] | None = None  # rows -> 8-bit RGB, at most 64 px a side
    means: ClassMeans | None = None  # if the samples are a draw


@dataclass(frozen=True)
class Outcome:
    task: TaskName
    settings: Settings
    inputs: list[str]  # as the user gave them
    solution: Solution  # its centres are in class order; after `apply` it has no history
    model: Model
    counts: np.ndarray  # members of each class
    exhibit: Exhibit
    table: Callable[[], "DataFrame"]
    files: Callable[[], Iterator[tuple[str, Content]]]  # the task's own tables and label images, by name
    scenes: list[Scene] = field(default_factory=list)
    palette: np.ndarray | None = None  # pixels: each class's colour, 8-bit RGB
    choice: KChoice | None = None
    accuracy: float | None = None
    notes: list[str] = field(default_factory=list)  # sentences for the terminal and the page
    failures: list[Failure] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)  # further entries of result.json
