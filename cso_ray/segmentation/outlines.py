"""A label image as runs of pixels, which is small enough to keep for every picture of a run."""

from typing import NamedTuple

import numpy as np

from cso_ray.io.array_file import storable
from cso_ray.segmentation.regions import Regions


@storable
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
        return cls(regions.shape, *narrow)

    def to_image(self) -> np.ndarray:
        edges = np.column_stack([self.starts, self.starts.astype(np.int64) + self.lengths]).ravel()
        values = np.zeros(len(edges) + 1, self.ids.dtype)  # background and objects by turns
        values[1::2] = self.ids
        return values.repeat(np.diff(edges, prepend=0, append=self.shape[0] * self.shape[1])).reshape(self.shape)

    def at(self, points: np.ndarray) -> np.ndarray:
        """The id at each point of an array of shape (..., 2), which is 0 outside the picture too."""
        places = points @ (self.shape[1], 1)
        runs = np.searchsorted(self.starts, places, side="right") - 1
        inside = ((points >= 0) & (points < self.shape)).all(axis=-1) & (runs >= 0)
        return self.ids[runs] * (inside & (places - self.starts[runs] < self.lengths[runs]))

    def only(self, ids: np.ndarray) -> "Outlines":
        kept = np.isin(self.ids, ids)
        return Outlines(self.shape, self.starts[kept], self.lengths[kept], self.ids[kept])

    def merged(self, other: "Outlines") -> "Outlines":
        """The objects of both, which must not overlap."""
        starts, lengths, ids = map(np.concatenate, zip(self[1:], other[1:], strict=True))
        order = np.argsort(starts, kind="stable")
        return Outlines(self.shape, starts[order], lengths[order], ids[order])
