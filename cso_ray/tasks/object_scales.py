"""The scale of each picture of `objects`, which a reference object such as a coin may set."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cso_ray.errors import Failure, InputError, some_of
from cso_ray.model.fit import Sorting
from cso_ray.tasks.corrections import Corrected
from cso_ray.tasks.scale import GivenScales, Scale, Scales, Scaling

Pictures = dict[tuple[int, int], Corrected]  # by the position of their input, and their page

_AGREEMENT = 0.1  # how far a reference's length may lie from the mean of those in its picture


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
        if np.abs(lengths / lengths.mean() - 1).max() > _AGREEMENT:  # some are no references, and none can tell which
            return None, f"The objects of the class {self.name!r} differ in length"
        return self.length / float(lengths.mean()), ""


@dataclass
class ScaleSources:
    scaling: Scaling
    given: list[GivenScales]  # for each input

    def of(self, pictures: Pictures) -> Scales:
        found = {place: picture.found for place, picture in pictures.items()}
        scales = [self.scaling.scale_of(one.header, self.given[at], page) for (at, page), one in found.items()]
        headers, counts = [one.header for one in found.values()], [len(one.ids) for one in found.values()]
        return Scales(self.scaling, headers, scales, counts)

    def add_references(self, option: str, pictures: Pictures, sorting: Sorting) -> list[str]:
        """Take each picture's scale from its objects of the reference's class. The notes name those that get none."""
        reference, lacking = Reference.parse(option), defaultdict(list)
        is_reference = sorting.classes == reference.class_among(sorting.names)
        ends = np.cumsum([len(picture.found.ids) for picture in pictures.values()])
        for ((at, page), picture), own in zip(pictures.items(), np.split(is_reference, ends[:-1]), strict=True):
            labelled = own & np.isin(picture.found.ids, [hit for label, hit in picture.labelled if label.name])
            sure = labelled if labelled.any() else own
            size, why_not = reference.pixel_size(picture.found.columns, sure, picture.found.outlines.shape)
            if size:
                self.given[at][page] = Scale(size, "--reference")
            else:
                lacking[why_not].append(picture.found.name)
        return [f"{why_not} in {some_of(names)}." for why_not, names in lacking.items()]

    def fit_for_model(self, pictures: Pictures) -> tuple[Pictures, list[Failure]]:
        """The pictures that have the scale which a model needs, and a failure for each of the others."""
        kept, failures = {}, []
        for (place, picture), scale in zip(pictures.items(), self.of(pictures).scales, strict=True):
            if len(picture.found.ids) and (reason := self.scaling.unfit_for_model(picture.found.name, scale)):
                failures.append(Failure(picture.found.name, reason))
            else:
                kept[place] = picture
        if not kept:
            raise InputError(failures[0].reason)
        return kept, failures
