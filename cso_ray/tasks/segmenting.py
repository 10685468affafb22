"""Finding the objects in all pictures of a run: the segmenter is chosen once, and SAM's prototypes are fitted once."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cso_ray.errors import InputError
from cso_ray.io.labels import IGNORE, REGION, Label
from cso_ray.parallel.runtime import Runtime
from cso_ray.segmentation.auto import choose_segmenter, sample_positions
from cso_ray.tasks.finding import (
    Finding,
    Guide,
    Hints,
    Method,
    ObjectsInput,
    check_count,
    find_objects,
    propose_outlines,
)
from cso_ray.tasks.kept import KeptWork
from cso_ray.tasks.label_places import PlacedLabels, objects_at

Answer = list[Finding] | InputError  # of one file

_SAME_COUNT = 0.1  # the share by which two segmenters may differ and still have found the same objects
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


def segment_all(
    inputs: list[ObjectsInput], labels: PlacedLabels, method: Method, work: FileWork, for_lengths: bool = False
) -> Segmented:
    """`for_lengths` says that the pictures are photos which were taken to measure the objects."""
    notes = []
    if method.settings.segmenter == "auto" and not inputs[0].mask:
        name, reason = "threshold", ""
        if not method.settings.asks_for_threshold:
            name, reason = _choose(_guided(inputs, labels), labels, _using(method, "threshold"), work)
            if for_lengths and name == "threshold" and (tighter := _without_shadows(inputs, labels, method, work)):
                return tighter
        method, notes = _using(method, name), [reason] * bool(reason)
    if method.settings.segmenter != "sam" or inputs[0].mask:
        return Segmented(work.find(method._replace(prototypes=None), _guided(inputs, labels)), method, notes)
    if method.prototypes:
        return Segmented(work.find(method, _guided(inputs, labels)), method, notes)

    # Names that fall on found objects leave the outlines alone, so that naming classes needs no network.
    names = {label.name for own in labels.values() for label in own if label.is_object}
    files, fitted = _by_sam(inputs, labels, names if "" in names else set(), method, work)
    missed, given = _misses(dict(enumerate(files)), labels)
    if "" not in names and any(count > max(given[name] / 2, 1) for name, count in missed.items()):
        files, fitted = _by_sam(inputs, labels, names, method, work)  # a whole class was not found
    return Segmented(files, fitted, notes)


def _using(method: Method, segmenter: str) -> Method:
    return method._replace(settings=method.settings.changed(segmenter=segmenter))


def _choose(inputs: list[ObjectsInput], labels: PlacedLabels, method: Method, work: FileWork) -> tuple[str, str]:
    sample = sorted({*sample_positions(len(inputs)), *_labelled(labels)})
    files = dict(zip(sample, work.find(method, [inputs[at] for at in sample]), strict=True))
    pages = [found for at in sample_positions(len(inputs)) if isinstance(own := files[at], list) for found in own]
    qualities = [found.quality for found in pages if found.quality]
    name, reason = choose_segmenter(qualities)
    if name == "threshold" and not any(quality.writing for quality in qualities):
        missed, given = _misses(files, labels)
        if missed.total() > given.total() / 2:
            return "sam", "SAM was chosen, because a threshold missed most of the labelled objects."
    return name, reason


def _without_shadows(
    inputs: list[ObjectsInput], labels: PlacedLabels, method: Method, work: FileWork
) -> Segmented | None:
    """SAM's outlines, if it finds what the threshold finds. A threshold takes an object's shadow for a part of it."""
    plain, tight = (segment_all(inputs, labels, _using(method, name), work) for name in ("threshold", "sam"))
    counts, misses = [], []
    for files in plain.files, tight.files:
        counts.append(sum(len(found.ids) for pages in files if isinstance(pages, list) for found in pages))
        misses.append(_misses(dict(enumerate(files)), labels)[0])
    if abs(counts[1] - counts[0]) > _SAME_COUNT * counts[0] or misses[1] - misses[0]:
        return None
    return tight._replace(notes=["SAM was chosen, because lengths are wanted and its outlines leave out shadows."])


def _by_sam(
    inputs: list[ObjectsInput], labels: PlacedLabels, names: set[str], method: Method, work: FileWork
) -> tuple[list[Answer], Method]:
    """Fit prototypes to the proposals of a few pictures, with the labels of these names as examples, and use them."""
    from cso_ray.segmentation.sam.segmenter import SAMPLE, fit_prototypes

    inputs = _guided(inputs, labels, names | {IGNORE} if names else names)
    sample = sorted({*sample_positions(len(inputs), SAMPLE), *(_labelled(labels) if names else ())})
    proposals: dict[int, Any] = {}
    proposing = method._replace(parameters=None, is_taught=bool(names))

    def fit() -> Any:
        some = [inputs[at] for at in sample]
        answers = list(work.map("Proposing outlines", propose_outlines, proposing, some, stored=False))
        proposals.update((at, own) for at, own in zip(sample, answers, strict=True) if isinstance(own, dict))
        if not proposals:
            raise answers[0]
        return fit_prototypes([page for pages in proposals.values() for page in pages.values()])

    prototypes = work.kept.value((proposing, tuple(inputs[at] for at in sample)), fit)
    method = method._replace(prototypes=prototypes)
    return work.find(method, inputs, [proposals.get(at) for at in range(len(inputs))]), method


def _labelled(labels: PlacedLabels) -> list[int]:
    return list(dict.fromkeys(at for (at, _), own in labels.items() if any(x.is_object for x in own)))[:_MOST_LABELLED]


def _misses(files: dict[int, Answer], labels: PlacedLabels) -> tuple[Counter[str], Counter[str]]:
    """By name, the labels in these files that fall on no object, and all of them."""
    missed, given = Counter[str](), Counter[str]()
    for (at, page), own in labels.items():
        if isinstance(pages := files.get(at), list) and page < len(pages):
            own = [label for label in own if label.is_object]
            given.update(label.name for label in own)
            missed.update(
                label.name
                for label, hit in zip(own, objects_at(pages[page].outlines, pages[page].columns, own), strict=True)
                if not hit
            )
    return missed, given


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
