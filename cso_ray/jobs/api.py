"""The commands as Python functions. Each takes its command's options, with _ for -."""

import os
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cso_ray.errors import InputError
from cso_ray.files.discovery import find_inputs
from cso_ray.files.model import Model, read_model
from cso_ray.files.protection import protect_inputs
from cso_ray.files.publish import publish
from cso_ray.jobs.destination import files_read
from cso_ray.jobs.outputs import outputs, summary
from cso_ray.jobs.tasks import TASKS, run_task, suffixes
from cso_ray.report.page import headline
from cso_ray.settings.apply import ApplySettings
from cso_ray.settings.search import PlaceSettings
from cso_ray.solve import open_runtime
from cso_ray.workflows.outcome import Failure, Outcome

if TYPE_CHECKING:
    from pandas import DataFrame

Location = str | os.PathLike[str]


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """A finished job. Classes count from 1. Nothing is written until `save`."""

    _outcome: Outcome
    _workers: int | None = None
    _files_read: tuple[str, ...] = ()

    @cached_property
    def table(self) -> "DataFrame":
        """What the command writes to objects.csv, palette.csv, images.csv or rows.csv."""
        return self._outcome.table()

    @property
    def k(self) -> int:
        return len(self.counts)

    @property
    def counts(self) -> np.ndarray:
        """The members of each class."""
        return self._outcome.counts

    @property
    def classes(self) -> np.ndarray:
        """The class of each row of `table`."""
        if self._outcome.task == "pixels":
            return np.arange(1, self.k + 1)
        if self._outcome.task == "table":  # the input may have a column named class of its own
            return self.table[self._outcome.facts.get("class_column", "class")].to_numpy()
        return self._outcome.exhibit.classes

    @property
    def centres(self) -> np.ndarray:
        """A row per class, in the space that was clustered."""
        return self._outcome.solution.centres

    @property
    def cost(self) -> float:
        return self._outcome.solution.cost

    @property
    def accuracy(self) -> float | None:
        """The share of samples that agree with `truth`, if it was given."""
        return self._outcome.accuracy

    @property
    def palette(self) -> np.ndarray | None:
        """pixels: each class's colour, as 8-bit RGB."""
        return self._outcome.palette

    @property
    def notes(self) -> list[str]:
        return self._outcome.notes

    @property
    def failures(self) -> list[Failure]:
        """The name of each input that could not be used, and the reason."""
        return self._outcome.failures

    @property
    def summary(self) -> dict[str, Any]:
        """The content of result.json."""
        return summary(self._outcome)

    def label_image(self, picture: int = 0) -> np.ndarray:
        """A picture's object ids (objects) or class numbers (pixels), with 0 for neither."""
        if not self._outcome.scenes:
            raise InputError("Only the results of objects and pixels have label images.")
        return self._outcome.scenes[picture].labels()

    def save(self, folder: Location) -> None:
        """Write all that the command would, to a folder or an s3:// URL. Warns of each edited file that is kept."""
        protect_inputs([os.fspath(folder)], self._files_read)
        for note in publish(folder, outputs(self._outcome, self._workers)):
            warnings.warn(note, stacklevel=2)

    def __repr__(self) -> str:
        return f"<Result: {headline(self._outcome)}>"


def cluster_objects(inputs: Any, k: int | str = "auto", **options: Any) -> Result:
    """Find the objects in pictures and sort them into classes.

    `inputs` is a file, folder or glob, an array of shape (H, W) or (H, W, C), or a list of paths or of arrays.
    """
    return _cluster("objects", inputs, k, options)


def cluster_pixels(inputs: Any, k: int | str = "auto", **options: Any) -> Result:
    """Cluster pixels by colour or channel values. `inputs` is as for `cluster_objects`."""
    return _cluster("pixels", inputs, k, options)


def cluster_images(inputs: Any, k: int | str = "auto", **options: Any) -> Result:
    """Cluster whole pictures: a folder or glob, a list of paths or arrays, or an array of shape (N, H, W[, C])."""
    return _cluster("images", inputs, k, options)


def cluster_table(inputs: Any, k: int | str = "auto", **options: Any) -> Result:
    """Cluster the rows of a DataFrame, an array, or files: a path, folder or glob, or a list of them."""
    return _cluster("table", inputs, k, options)


def apply_model(model: Result | Location, inputs: Any, **options: Any) -> Result:
    """Give new inputs the classes of a Result, a saved model.npz or its folder."""
    settings = ApplySettings.checked(**_plain(options))
    if isinstance(model, Result):
        return _run(model._outcome.task, inputs, settings, model._outcome.model)
    saved = read_model(model)
    return _run(saved.task, inputs, settings, saved, os.fspath(model))


def _cluster(task: str, inputs: Any, k: int | str, options: dict[str, Any]) -> Result:
    return _run(task, inputs, TASKS[task][0].checked(**_plain(options | {"k": k})))


def _plain(options: dict[str, Any]) -> dict[str, Any]:
    """Settings hold only what JSON can."""
    return {
        name: os.fspath(value) if isinstance(value, Path) else value.tolist() if hasattr(value, "tolist") else value
        for name, value in options.items()
    }


def _run(task: str, inputs: Any, settings: PlaceSettings, model: Model | None = None, origin: str = "") -> Result:
    if isinstance(inputs, str | os.PathLike):
        inputs = [inputs]
    elif not hasattr(inputs, "__array_interface__") and not hasattr(inputs, "__array__") and np.iterable(inputs):
        inputs = list(inputs)
    given = []
    if isinstance(inputs, list) and all(isinstance(item, str | os.PathLike) for item in inputs):
        given = [os.fspath(item) for item in inputs]
        inputs = find_inputs(given, suffixes(task))
    else:
        inputs = _in_memory(task, inputs)
    files = files_read(inputs if given else [], settings, origin)
    with open_runtime(settings) as runtime:
        outcome = run_task(task, inputs, settings, runtime, model, given=given, model_location=origin or "MODEL")
    return Result(outcome, settings.workers, tuple(files))


def _in_memory(task: str, data: Any) -> Any:
    """A table as one array or DataFrame; pictures as a list of arrays and Pillow images."""
    if task == "table":
        return data if hasattr(data, "columns") else _array(data)
    if _is_pillow_image(data):
        data = [data]
    elif not isinstance(data, list):
        data = _array(data)
        if task == "images" and data.ndim not in (3, 4):
            raise InputError(f"An array of pictures has the shape (N, H, W) or (N, H, W, C), not {data.shape}.")
        data = list(data) if task == "images" or data.ndim == 4 else [data]
    # An array would lose a Pillow image's orientation, palette and colour profile.
    return [picture if _is_pillow_image(picture) else _array(picture) for picture in data]


def _is_pillow_image(data: Any) -> bool:
    return hasattr(data, "getbands")  # spares a table the import of Pillow


def _array(data: Any) -> np.ndarray:
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError("The input's rows are of unequal lengths.") from None
    if not array.ndim:
        raise InputError(f"An input is a path or an array, or a list of one or the other; not {data!r:.60}.")
    return array
