"""The measurements of objects.csv, as scikit-image's `regionprops` defines them."""

import numpy as np

from cso_ray.segmentation.regions import Regions


def measure(labels: np.ndarray, pixels: np.ndarray, pixel_size: float = 1.0) -> dict[str, np.ndarray]:
    """A column per measurement and a row per id, rising. Positions are in pixels; sizes scale by `pixel_size`."""
    blobs = Regions(labels)
    major, minor = blobs.axes
    columns = {
        "object": blobs.ids.astype(np.int64),
        "row": blobs.row,
        "col": blobs.col,
        "top": blobs.top,
        "left": blobs.left,
        "bottom": blobs.bottom,
        "right": blobs.right,
        "area": blobs.area if pixel_size == 1 else blobs.area * pixel_size**2,
        "perimeter": blobs.perimeter * pixel_size,
        "major_axis": major * pixel_size,
        "minor_axis": minor * pixel_size,
        "eccentricity": np.sqrt(1 - np.divide(minor, major, out=np.ones(len(blobs)), where=major > 0) ** 2),
        "solidity": blobs.solidity,
    }
    values = pixels.reshape(labels.size, -1).take(blobs.pixels, axis=0)
    for name, channel in zip(mean_columns(values.shape[1]), values.T, strict=True):
        columns[name] = blobs.reduce(np.add, channel) / blobs.area
    return columns


def mean_columns(channels: int) -> list[str]:
    named = {1: ["grey"], 3: ["red", "green", "blue"]}
    return [f"mean_{name}" for name in named.get(channels, [f"channel_{n + 1}" for n in range(channels)])]
