"""The stages of `cluster_objects`, from arrays to arrays."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from cso_ray.errors import InputError
from cso_ray.features.channels import weigh_channels, with_chosen_channels
from cso_ray.features.depth import Whites, on_one_scale
from cso_ray.features.extract import describe, noticeable
from cso_ray.features.measure import measure, scaled
from cso_ray.features.parameters import Description, FeatureParameters
from cso_ray.io.masks import label_image_of
from cso_ray.io.pictures import Picture, picture_from_array
from cso_ray.model.selection import select, values
from cso_ray.parallel.runtime import Runtime
from cso_ray.segmentation.regions import Regions
from cso_ray.settings.base import with_options
from cso_ray.settings.objects import ObjectsSettings
from cso_ray.settings.options import SegmentationOptions
from cso_ray.settings.segmentation import SegmentationSettings
from cso_ray.tasks.finding import Method, ObjectsInput
from cso_ray.tasks.kept import KeptWork
from cso_ray.tasks.scale import Scaling, resized
from cso_ray.tasks.segmenting import FileWork, segment_all

if TYPE_CHECKING:
    from pandas import DataFrame


@with_options(SegmentationSettings)
def segment_objects(picture: ArrayLike, **options: Unpack[SegmentationOptions]) -> np.ndarray:
    """Find the objects in a picture.

    Parameters
    ----------
    picture : array of shape (H, W) or (H, W, C), or Pillow image
    **options
        The options for finding objects, such as ``min_area=50``.

    Returns
    -------
    labels : int32 array of shape (H, W)
        Each pixel's object, from 1 in reading order, with 0 for the background.

    Examples
    --------
    >>> from skimage.data import coins
    >>> int(segment_objects(coins()).max())
    24
    """
    settings = SegmentationSettings.checked(**options)
    inputs, method = [ObjectsInput(picture_from_array(picture))], Method.of(settings, None, Scaling.of(settings, None))
    (answer,) = segment_all(inputs, {}, method, FileWork(Runtime(), KeptWork(), is_lone_file=True)).files
    if isinstance(answer, InputError):
        raise answer
    return answer[0].outlines.to_image().astype(np.int32)


def measure_objects(picture: ArrayLike, labels: ArrayLike, *, pixel_size: float = 1) -> "DataFrame":
    """Measure the objects of a label image, as scikit-image's ``regionprops`` defines the measurements.

    Parameters
    ----------
    picture : array of shape (H, W) or (H, W, C), or Pillow image
    labels : integer array of shape (H, W)
        Each pixel's object, with 0 for the background.
    pixel_size : float
        The side of a pixel, in the unit that lengths and areas should have.

    Returns
    -------
    table : DataFrame
        A row per object, by rising id, with the measurements of objects.csv.

    Examples
    --------
    >>> labels = np.array([[1, 1, 0], [0, 0, 5]])
    >>> measure_objects(labels * 10, labels)[["object", "area", "mean_grey"]]
       object  area  mean_grey
    0       1     2       10.0
    1       5     1       50.0
    """
    from pandas import DataFrame

    read, regions = _checked(picture, labels)
    return DataFrame(
        scaled(measure(regions, read.opaque()), SegmentationSettings.checked(pixel_size=pixel_size).pixel_size or 1)
    )


def extract_features(
    picture: ArrayLike,
    labels: ArrayLike,
    by: str = "auto",
    *,
    rotation: Literal["auto", "upright", "any"] = "auto",
    grid: int = 8,
    channels: str | Sequence[int | str] | None = None,
    pixel_size: float = 1,
) -> np.ndarray:
    """Describe the objects of a label image by the features that they are sorted by.

    Parameters
    ----------
    picture : array of shape (H, W) or (H, W, C), or Pillow image
    labels : integer array of shape (H, W)
        Each pixel's object, with 0 for the background.
    by : str
        "auto", or any of shape, colour, size, texture, markings, grid and deep, joined by commas.
    rotation : {"auto", "upright", "any"}
        For shape. Give it and `by` if the rows of several pictures must have the same columns.
    grid : int
        For grid, the cells along each side.
    channels : str or list, optional
        The only channels to describe, by position from 1.
    pixel_size : float
        For size, the side of a pixel.

    Returns
    -------
    features : float32 array
        A row per object, by rising id. A distance of 1 is about the least that is worth a class.

    Examples
    --------
    >>> from skimage.data import coins
    >>> extract_features(coins(), segment_objects(coins()), by="colour,size").shape
    (24, 16)
    """
    settings = ObjectsSettings.checked(by=by, rotation=rotation, grid=grid, channels=channels, pixel_size=pixel_size)
    read, regions = _checked(picture, labels)
    if not len(regions):
        return np.empty((0, 0), np.float32)
    parameters = FeatureParameters.of(settings)
    described = partial(describe, read, regions.labels, regions.ids, regions.boxes)
    description = resized(described(parameters), np.full(len(regions), settings.pixel_size or 1))
    description, weights = weigh_channels(on_one_scale(description, Whites())[0])

    def with_deep() -> Description:
        return description | {"deep": described(replace(parameters, by="deep"))["deep"]}

    chosen, units = select(description, with_chosen_channels(settings, weights), with_deep), noticeable()
    if chosen.minor:
        return chosen.raw * chosen.scales
    return np.hstack([values(description, part) / units[part] for part in chosen.parts], dtype=np.float32)


def _checked(picture: ArrayLike, labels: ArrayLike) -> tuple[Picture, Regions]:
    read, ids = picture_from_array(picture), label_image_of(labels, "labels")
    if ids.shape != read.pixels.shape[:2]:
        raise InputError(f"The labels have the shape {ids.shape}, but the picture has {read.pixels.shape[:2]}.")
    return read, Regions(ids)
