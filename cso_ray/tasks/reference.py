"""`--reference`: a picture's scale from its objects of known length, such as a coin."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from cso_ray.errors import InputError, some_of
from cso_ray.model.fit import Sorting
from cso_ray.tasks.finding import Finding
from cso_ray.tasks.scale import Scale

_AGREEMENT = 0.1  # how far a reference's length may lie from that of the others in its picture


class Reference(NamedTuple):
    name: str  # of a class
    length: float

    @classmethod
    def parse(cls, option: str) -> "Reference":
        name, _, length = option.rpartition("=")
        return cls(name, float(length))

    def class_among(self, names: list[str]) -> int:
        for spelling in (str, str.casefold):
            if spelling(self.name) in (spelt := list(map(spelling, names))):
                return spelt.index(spelling(self.name)) + 1
        known = f"the classes are {', '.join(filter(None, names))}" if any(names) else "--labels names classes"
        raise InputError(f"There is no class {self.name!r} for --reference; {known}.")

    def pixel_size(
        self, columns: dict[str, np.ndarray], is_reference: np.ndarray, shape: tuple[int, int]
    ) -> tuple[float | None, str]:
        """A picture's pixel size from its measurements in pixels, or else what kind of picture it is."""
        is_whole = (columns["top"] > 0) & (columns["left"] > 0) & (columns["major_axis"] > 0)
        is_whole &= (columns["bottom"] < shape[0]) & (columns["right"] < shape[1])
        lengths = columns["major_axis"][is_reference & is_whole]
        if not len(lengths):
            cut = f"The edge cuts the object of the class {self.name!r}"
            return None, cut if is_reference.any() else f"No object of the class {self.name!r}"
        agreeing = lengths[np.abs(lengths / np.median(lengths) - 1) <= _AGREEMENT]
        if 2 * len(agreeing) <= len(lengths):
            return None, f"The objects of the class {self.name!r} differ in length"
        return self.length / float(agreeing.mean()), ""


def reference_scales(option: str, findings: list[Finding], sorting: Sorting) -> tuple[list[Scale | None], list[str]]:
    """Each picture's scale, and notes that name the pictures which get none."""
    reference, scales, lacking = Reference.parse(option), [], defaultdict(list)
    is_reference = sorting.classes == reference.class_among(sorting.names)
    ends = np.cumsum([len(found.ids) for found in findings])
    for found, own in zip(findings, np.split(is_reference, ends[:-1]), strict=True):
        size, why_not = reference.pixel_size(found.columns, own, found.outlines.shape)
        scales.append(Scale(size, "--reference") if size else None)
        lacking[why_not].append(found.name)
    return scales, [f"{why_not} in {some_of(names)}." for why_not, names in lacking.items() if why_not]
