"""What a user points at."""

from typing import Literal, NamedTuple

import numpy as np


class Example(NamedTuple):
    """A point or a box in one picture: an object, or something to ignore with its like."""

    kind: Literal["object", "ignore"]
    row: float
    column: float
    box: tuple[float, float, float, float] | None = None
    """Top, left, bottom and right in pixels; the last two lie just outside."""

    def place(self, shape: tuple[int, ...]) -> np.ndarray:
        """The box as shares of the picture's sides. That of a point has no area."""
        box = self.box or (self.row + 0.5, self.column + 0.5) * 2
        return (np.array(box) / np.tile(shape[:2], 2)).clip(0, 1)
