"""Finding the objects in all pictures of a run: the segmenter is chosen once, and SAM's prototypes are fitted once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cso_ray.errors import InputError
from cso_ray.io.labels import IGNORE, REGION, Label
from cso_ray.parallel.runtime import Runtime
from cso_ray.tasks.finding import (
    Finding,
    Guide,
    Hints,
    Method,
    ObjectsInput,
    check_count,
    find_objects,
)
from cso_ray.tasks.kept import KeptWork
from cso_ray.tasks.label_places import PlacedLabels

Answer = list[Finding] | InputError  # of one file

_MOST_LABELLED = 8  # files whose labels have a say in the choice of segmenter, and of prototypes


class Segmented(NamedTuple):
    files: list[Answer]
    method: Method
    notes: list[str]


@dataclass
class FileWork:
    """Runs the functions of `finding.py` on the pool, but for what an earlier run has kept."""

    runtime: Runtime
    kept: KeptWork
    is_lone_file: bool
    cache: dict[str, Any] = field(default_factory=dict)

    def map(
        self,
        stage: str,
        function: Callable[..., Any],
        shared: Any,
        items: Sequence[Any],
        proposals: Sequence[Any] = (),
        *,
        stored: bool = True,
    ) -> Any:
        is_local = self.runtime.pool.backend == "local"
        # Workers that have no file of their own help with the others' networks.
        threads = max(self.runtime.pool.workers // max(len(items), 1), 1) if is_local else 1
        cache = self.cache if is_local and self.is_lone_file else None
        hints = [Hints(cache, threads, proposed) for proposed in proposals or [None] * len(items)]
        return self.kept.map(stage, function, (shared,), items, self.runtime, hints=hints, stored=stored)

    def find(self, method: Method, inputs: Sequence[ObjectsInput], proposals: Sequence[Any] = ()) -> list[Answer]:
        answers, count = [], 0
        for answer in self.map("Finding objects", find_objects, method, inputs, proposals):
            answers.append(answer)
            count += sum(len(found.ids) for found in answer) if isinstance(answer, list) else 0
            check_count(count, "these pictures")
        return answers


def segment_all(inputs: list[ObjectsInput], labels: PlacedLabels, method: Method, work: FileWork) -> Segmented:
    notes: list[str] = []
    if method.settings.segmenter == "auto" and not inputs[0].mask:
        method = _using(method, "threshold")
    return Segmented(work.find(method, _guided(inputs, labels)), method, notes)


def _using(method: Method, segmenter: str) -> Method:
    return method._replace(settings=method.settings.changed(segmenter=segmenter))


def _guided(inputs: list[ObjectsInput], labels: PlacedLabels, names: set[str] | None = None) -> list[ObjectsInput]:
    """The inputs with their regions, and with the labels of these names as examples."""
    inputs = list(inputs)
    for (at, page), own in labels.items():
        region = None
        if boxes := [label.box for label in own if label.name == REGION and label.box]:
            tops, lefts, bottoms, rights = zip(*boxes, strict=True)
            region = f"{max(min(tops), 0)},{max(min(lefts), 0)},{max(bottoms)},{max(rights)}"
        shown = [label for label in own if label.name in (names or ())]
        examples = tuple(Label("" if x.is_object else IGNORE, "", x.row, x.col, x.box) for x in shown)
        if region or examples:
            guides = [*inputs[at].guides, *[Guide()] * (page + 1 - len(inputs[at].guides))]
            guides[page] = Guide(region, examples)
            inputs[at] = inputs[at]._replace(guides=tuple(guides))
    return inputs
