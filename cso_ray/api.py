"""The commands as Python functions. Each takes its command's options, with _ for -."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from cso_ray.errors import Failure, InputError
from cso_ray.io.discovery import find_inputs
from cso_ray.io.protection import protect_inputs
from cso_ray.io.publish import publish
from cso_ray.io.sources import Source
from cso_ray.model.models import Model
from cso_ray.parallel.backend import open_runtime
from cso_ray.report.outputs import outputs, summary
from cso_ray.report.overview import headline
from cso_ray.report.views import notebook_html
from cso_ray.settings.apply import ApplySettings
from cso_ray.settings.base import with_options
from cso_ray.settings.images import ImagesSettings
from cso_ray.settings.objects import ObjectsSettings
from cso_ray.settings.options import ApplyOptions, ImagesOptions, ObjectsOptions, PixelsOptions, TableOptions
from cso_ray.settings.pixels import PixelsSettings
from cso_ray.settings.search import PlaceSettings
from cso_ray.settings.table import TableSettings
from cso_ray.tasks.job import SIDE_INPUTS, Job, find_side_inputs, open_model, run_job, suffixes
from cso_ray.tasks.outcome import Outcome

if TYPE_CHECKING:
    from pandas import DataFrame

Location = str | os.PathLike[str]
Inputs = Location | ArrayLike | Iterable[Any]
K = int | Literal["auto"]


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """A finished job. Classes count from 1. Nothing is written until `save`.

    It is plain data, so it pickles. It refers to the files that it read, and does not hold them.
    """

    _outcome: Outcome
    _workers: int | None = None
    _files_read: tuple[str, ...] = ()

    @cached_property
    def table(self) -> "DataFrame":
        """What the command writes to objects.csv, palette.csv, images.csv or rows.csv."""
        return self._outcome.table()

    @property
    def k(self) -> int:
        """The number of classes."""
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
        return self._outcome.samples.classes

    @property
    def features(self) -> np.ndarray:
        """objects and images: what was compared, a row for each row of `table`."""
        if self._outcome.samples.means:
            raise InputError("Only the results of objects and images have features.")
        return self._outcome.samples.features

    @property
    def centres(self) -> np.ndarray:
        """A row per class, in the space that was clustered."""
        return self._outcome.solution.centres

    @property
    def cost(self) -> float:
        """What the search minimised, in the space that was clustered."""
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
        """What the run chose, dropped and passed over, as the command prints it."""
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
        return self._outcome.label_image(self._outcome.scenes[picture])

    def save(self, folder: Location) -> None:
        """Write all that the command would, to a folder or an s3:// URL. Warns of each edited file that is kept."""
        protect_inputs([os.fspath(folder)], self._files_read)
        for note in publish(folder, outputs(self._outcome, self._workers)):
            warnings.warn(note, stacklevel=2)

    def __repr__(self) -> str:
        return f"<Result: {headline(self._outcome)}>"

    def _repr_html_(self) -> str:
        return notebook_html(self._outcome, headline(self._outcome))


@with_options(ObjectsSettings)
def cluster_objects(inputs: Inputs, k: K = "auto", **options: Unpack[ObjectsOptions]) -> Result:
    """Find the objects in pictures and sort them into classes.

    Parameters
    ----------
    inputs : path, array of shape (H, W) or (H, W, C), Pillow image, or a list of them
        A path is a file, a folder, a glob or an s3:// URL.
    k : int or "auto"
        The number of classes.
    **options
        The options of ``cso-ray objects``. `mask` may also be a label image, or a list of one for each picture.
        `labels` may also be a DataFrame.

    Returns
    -------
    result : Result

    Examples
    --------
    >>> cluster_objects("configs/samples/letters.png", k=4).classes
    array([1, 2, 3, 4, 2, 3, 4, 1, 3, 4, 1, 2])
    """
    return _run("objects", inputs, ObjectsSettings, {**options, "k": k})


@with_options(PixelsSettings)
def cluster_pixels(inputs: Inputs, k: K = "auto", **options: Unpack[PixelsOptions]) -> Result:
    """Cluster pixels by colour or channel values.

    Parameters
    ----------
    inputs : path, array of shape (H, W) or (H, W, C), Pillow image, or a list of them
    k : int or "auto"
        The number of colours.
    **options
        The options of ``cso-ray pixels``.

    Returns
    -------
    result : Result

    Examples
    --------
    >>> cluster_pixels(np.array([[0, 2], [200, 202]], np.uint8), k=2).table["grey"].tolist()
    [1, 201]
    """
    return _run("pixels", inputs, PixelsSettings, {**options, "k": k})


@with_options(ImagesSettings)
def cluster_images(inputs: Inputs, k: K = "auto", **options: Unpack[ImagesOptions]) -> Result:
    """Sort whole pictures into classes.

    Parameters
    ----------
    inputs : path, array of shape (N, H, W) or (N, H, W, C), or a list of paths, arrays or Pillow images
    k : int or "auto"
        The number of classes.
    **options
        The options of ``cso-ray images``.

    Returns
    -------
    result : Result

    Examples
    --------
    >>> pictures = [np.full((16, 16), grey, np.uint8) for grey in (20, 220, 25, 215)]
    >>> cluster_images(pictures, k=2, by="colour").classes
    array([1, 2, 1, 2])
    """
    return _run("images", inputs, ImagesSettings, {**options, "k": k})


@with_options(TableSettings)
def cluster_table(inputs: Inputs, k: K = "auto", **options: Unpack[TableOptions]) -> Result:
    """Cluster the rows of a table.

    Parameters
    ----------
    inputs : DataFrame, array, list of rows, path, or list of paths
        Several files are the shards of one table.
    k : int or "auto"
        The number of classes.
    **options
        The options of ``cso-ray table``.

    Returns
    -------
    result : Result

    Examples
    --------
    >>> cluster_table([[0.5, 1], [9.5, 7], [0.25, 1], [9.25, 7]], k=2).classes.tolist()
    [1, 2, 1, 2]
    """
    return _run("table", inputs, TableSettings, {**options, "k": k})


@with_options(ApplySettings)
def apply_model(model: Result | Location, inputs: Inputs, **options: Unpack[ApplyOptions]) -> Result:
    """Give new inputs the classes of an earlier run.

    Parameters
    ----------
    model : Result, or the path of a model.npz or of its folder
    inputs
        What the model's own function takes.
    **options
        The options of ``cso-ray apply``. They override the model's.

    Returns
    -------
    result : Result

    Examples
    --------
    >>> fitted = cluster_table([[0.5], [9.5], [0.25], [9.25]], k=2)
    >>> apply_model(fitted, [[8.0], [1.5]]).classes.tolist()
    [2, 1]
    """
    if isinstance(model, Result):
        return _run(model._outcome.task, inputs, ApplySettings, {**options}, model._outcome.model)
    saved, file = open_model(os.fspath(model))
    return _run(saved.task, inputs, ApplySettings, {**options}, saved, file)


def _run(
    task: str,
    inputs: Any,
    kind: type[PlaceSettings],
    options: dict[str, Any],
    model: Model | None = None,
    model_file: Source | None = None,
) -> Result:
    in_memory: dict[str, list[Any]] = {}
    for name in SIDE_INPUTS:
        if hasattr(options.get(name), "to_csv"):
            frame, options[name] = options[name], name.upper()
            in_memory[name] = [Source(options[name], "in memory", name, frame.to_csv(index=False).encode())]
    if not isinstance(mask := options.get("mask"), str | os.PathLike | None):
        from cso_ray.io.masks import Mask, label_image_of

        masks = mask if isinstance(mask, list | tuple) or np.ndim(mask) == 3 else [mask]
        in_memory["mask"], options["mask"] = [Mask("MASK", label_image_of(one, "mask"), True) for one in masks], "MASK"
    settings = kind.checked(**{name: _plain(value) for name, value in options.items()})
    if isinstance(inputs, str | os.PathLike):
        inputs = [inputs]
    elif not hasattr(inputs, "__array_interface__") and not hasattr(inputs, "__array__") and np.iterable(inputs):
        inputs = list(inputs)
    are_paths = isinstance(inputs, list) and all(isinstance(item, str | os.PathLike) for item in inputs)
    given = list(map(os.fspath, inputs)) if are_paths else []
    inputs = find_inputs(given, suffixes(task)) if are_paths else _in_memory(task, inputs)
    job = Job(task, inputs, settings, find_side_inputs(settings, in_memory), model, given, model_file)
    with open_runtime(settings) as runtime:
        return Result(run_job(job, runtime), settings.workers, tuple(job.locations()))


def _plain(value: Any) -> Any:
    """Settings hold only what JSON can."""
    return os.fspath(value) if isinstance(value, Path) else value.tolist() if hasattr(value, "tolist") else value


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
