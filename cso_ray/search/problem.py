"""The rows that a search clusters."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from cso_ray.kernels.bisection import cut_cells
from cso_ray.kernels.cat import BLOCK, PackedData
from cso_ray.kernels.rows import Frame, enter_frame, read_only
from cso_ray.kernels.tiles import aligned

# With more columns, cuts along single axes do not bring neighbours together.
_ORDERED_COLUMNS = 20


@dataclass(frozen=True)
class Problem:
    samples: np.ndarray  # float32 or float64, finite
    weights: np.ndarray  # positive; empty when all are 1
    k: int
    squared: bool = True
    precise: bool = False  # search in float64
    excess: float = 0  # of a coreset: the cost within its cells, which no centre can change

    def __post_init__(self) -> None:
        for name in ("samples", "weights"):
            object.__setattr__(self, name, read_only(getattr(self, name)))

    def __reduce__(self) -> tuple[Any, ...]:
        # Workers derive the cached arrays for themselves.
        return Problem, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def pass_work(self) -> float:
        """The work of giving every row to its nearest centre, and of moving the centres."""
        n, d = self.samples.shape
        return float(n * (self.k * (d + 4) + 450 + 24 * d))

    @property
    def recentring_work(self) -> float:
        return float(len(self.samples) * (200 + 16 * self.samples.shape[1]))

    @property
    def cutting_work(self) -> float:
        """The work of cutting the rows into cells."""
        return float(len(self.samples) * (2500 + 250 * self.samples.shape[1]))

    @property
    def packing_work(self) -> float:
        n, d = self.samples.shape
        return 150.0 * n * d + (self.cutting_work / 2 if d <= _ORDERED_COLUMNS else 0)

    def part(self, rows: np.ndarray | slice, k: int) -> "Problem":
        weights = self.weights[rows] if len(self.weights) else self.weights
        samples = self.samples[rows] if isinstance(rows, slice) else self.samples.take(rows, axis=0)
        return replace(self, samples=samples, weights=weights, k=k, excess=0)

    @cached_property
    def frame(self) -> Frame:
        return Frame.around(self.samples)

    @cached_property
    def mean_weight(self) -> float:
        return float(self.weights.mean()) if len(self.weights) else 1.0

    def in_frame(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows in the frame's coordinates, and weights that average 1."""
        points = aligned((len(self.samples), len(self.frame.origin)), np.float64 if self.precise else np.float32)
        enter_frame(self.samples, *self.frame, points)
        return points, self.weights / self.mean_weight if len(self.weights) else np.ones(len(points))

    @cached_property
    def packed(self) -> PackedData:
        points, weights = self.in_frame()
        n, d = self.samples.shape
        if d <= _ORDERED_COLUMNS and n > 16 * BLOCK:
            order = cut_cells(points, weights, n, max(2 * BLOCK, n // (8 * self.k))).order
            points, weights = points.take(order, axis=0), weights[order]
        return PackedData(points, weights, d, self.squared)

    @cached_property
    def floor(self) -> float:
        """Costs below this are within a thousand roundings of the packed data's coordinates."""
        points, weights = self.packed[:2]
        blurs = np.einsum("ij,ij->i", points, points) * (1e3 * np.finfo(points.dtype).eps) ** 2
        return float(((blurs if self.squared else np.sqrt(blurs)) * weights).sum()) * self.cost_unit

    @property
    def cost_unit(self) -> float:
        """What a cost of 1 on the packed data is worth."""
        return self.mean_weight / self.frame.scale ** (2 if self.squared else 1)
