"""The measurements of objects.csv, as scikit-image's `regionprops` defines them."""

import numpy as np

from cso_ray.segmentation.regions import Regions


def measure(regions: Regions, pixels: np.ndarray, pixel_size: float = 1.0) -> dict[str, np.ndarray]:
    """A column per measurement and a row per id, rising. Positions are in pixels; sizes scale by `pixel_size`."""
    major, minor = regions.axes
    columns = {
        "object": regions.ids.astype(np.int64),
        "row": regions.row,
        "col": regions.col,
        "top": regions.top,
        "left": regions.left,
        "bottom": regions.bottom,
        "right": regions.right,
        "area": regions.area if pixel_size == 1 else regions.area * pixel_size**2,
        "perimeter": regions.perimeter * pixel_size,
        "major_axis": major * pixel_size,
        "minor_axis": minor * pixel_size,
        "eccentricity": np.sqrt(1 - np.divide(minor, major, out=np.ones(len(regions)), where=major > 0) ** 2),
        "solidity": regions.solidity,
    }
    values = pixels.reshape(regions.labels.size, -1).take(regions.pixels, axis=0)
    for name, channel in zip(channel_names(values.shape[1]), values.T, strict=True):
        columns[f"mean_{name}"] = regions.reduce(np.add, channel) / regions.area
    return columns


def channel_names(channels: int) -> list[str]:
    return {1: ["grey"], 3: ["red", "green", "blue"]}.get(channels) or [f"channel_{n + 1}" for n in range(channels)]
