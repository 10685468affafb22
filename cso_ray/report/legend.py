"""What charts and exports call each class, and its colour."""

from typing import NamedTuple

import numpy as np

from cso_ray.report.colours import UNKNOWN, class_colours
from cso_ray.tasks.outcome import Outcome


class Legend(NamedTuple):
    """Class numbers index both, from 0."""

    names: list[str]
    colours: np.ndarray  # 8-bit RGB

    @classmethod
    def of(cls, outcome: Outcome) -> "Legend":
        k = len(outcome.counts)
        given = ["", *outcome.names]
        names, taken = [], set(given)
        for number, name in enumerate(given):
            stand_in = f"class {number}" if number else "unknown"
            while stand_in in taken:  # the user has given another class this very name
                stand_in += "'"
            names.append(name or stand_in)
        colours = class_colours(k) if outcome.palette is None else outcome.palette
        return cls(names, np.vstack([UNKNOWN, colours]).astype(np.uint8))
