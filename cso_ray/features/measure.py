"""The measurements of objects.csv, as scikit-image's `regionprops` defines them."""

from collections.abc import Sequence

import numpy as np

from cso_ray.io.channels import default_names
from cso_ray.segmentation.regions import Regions

SIZE_POWERS = {"area": 2, "perimeter": 1, "major_axis": 1, "minor_axis": 1}  # of a length


def measure(regions: Regions, pixels: np.ndarray, channels: Sequence[str] = ()) -> dict[str, np.ndarray]:
    """A column per measurement and a row per id, rising. Positions and sizes are in pixels."""
    major, minor = regions.axes
    columns = {
        "object": regions.ids.astype(np.int64),
        "row": regions.row,
        "col": regions.col,
        "top": regions.top,
        "left": regions.left,
        "bottom": regions.bottom,
        "right": regions.right,
        "area": regions.area,
        "perimeter": regions.perimeter,
        "major_axis": major,
        "minor_axis": minor,
        "eccentricity": np.sqrt(1 - np.divide(minor, major, out=np.ones(len(regions)), where=major > 0) ** 2),
        "solidity": regions.solidity,
    }
    values = pixels.reshape(regions.labels.size, -1).take(regions.pixels, axis=0)
    names = channels or default_names(values.shape[1])
    sums = {name: regions.reduce(np.add, channel) for name, channel in zip(names, values.T, strict=True)}
    columns |= {f"mean_{name}": total / regions.area for name, total in sums.items()}
    sum_type = np.int64 if values.dtype.kind in "iu" and values.itemsize < 8 else float
    return columns | {f"sum_{name}": total.astype(sum_type) for name, total in sums.items()}


def scaled(columns: dict[str, np.ndarray], pixel_sizes: float | np.ndarray) -> dict[str, np.ndarray]:
    """The measurements with their sizes in the unit of a pixel's side, which may differ from row to row."""
    if np.all(pixel_sizes == 1):
        return columns
    return columns | {name: columns[name] * pixel_sizes**power for name, power in SIZE_POWERS.items()}
