"""A label image as runs of pixels, which is small enough to keep for every picture of a run."""

from typing import NamedTuple

import numpy as np

from cso_ray.segmentation.regions import Regions


class Outlines(NamedTuple):
    shape: tuple[int, int]
    starts: np.ndarray  # each run's place in the flattened picture, rising
    lengths: np.ndarray
    ids: np.ndarray

    @classmethod
    def of(cls, regions: Regions) -> "Outlines":
        order = np.argsort(regions.run_start, kind="stable")
        runs = regions.run_start, regions.run_length, regions.ids[regions.run_owner]
        narrow = (column[order].astype(np.min_scalar_type(int(column.max(initial=0)))) for column in runs)
        return cls(regions.labels.shape, *narrow)

    def to_image(self) -> np.ndarray:
        edges = np.column_stack([self.starts, self.starts.astype(np.int64) + self.lengths]).ravel()
        values = np.zeros(len(edges) + 1, self.ids.dtype)  # background and objects by turns
        values[1::2] = self.ids
        return values.repeat(np.diff(edges, prepend=0, append=self.shape[0] * self.shape[1])).reshape(self.shape)
