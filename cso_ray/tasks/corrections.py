"""The objects of each picture once the labels have added some and removed others."""

from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np

from cso_ray.errors import InputError
from cso_ray.features.extract import fetch_network, joined
from cso_ray.features.parameters import Description, FeatureParameters, taken
from cso_ray.io.labels import IGNORE, REGION, REMOVE, Label
from cso_ray.io.pictures import Origin
from cso_ray.tasks.finding import Addition, Finding, Method, add_objects, describe_again
from cso_ray.tasks.label_places import objects_at
from cso_ray.tasks.segmenting import FileWork


@dataclass
class Corrected:
    """One picture's objects. What was found and what was added stay apart, so that a later run can reuse each."""

    origin: Origin
    page: int
    found: Finding
    pieces: list[Finding]
    rows: np.ndarray | None = None  # of the pieces end to end; None if they are just as found
    labelled: list[tuple[Label, int]] = field(default_factory=list)  # each with its object's id, or 0

    def drop(self, unwanted: np.ndarray, reason: str) -> None:
        if unwanted.any():
            boxes = np.vstack([self.found.dropped.get(reason, np.empty((0, 4), int)), self.found.boxes[unwanted]])
            self.found = _rows_of(self.found, ~unwanted)._replace(dropped=self.found.dropped | {reason: boxes})
            self.rows = np.flatnonzero(~unwanted) if self.rows is None else self.rows[~unwanted]

    def add(self, addition: Addition) -> None:
        base, new = self.pieces[0], addition.changed
        untouched = np.flatnonzero(~np.isin(base.ids, addition.touched))
        rows = np.concatenate([untouched, len(base.ids) + np.arange(len(new.ids))])
        self.pieces.append(new)
        self.rows = rows[np.argsort(np.concatenate([base.ids, new.ids])[rows])]
        both = base._replace(
            outlines=base.outlines.only(base.ids[untouched]).merged(new.outlines),
            columns=joined([dict(piece.columns) for piece in self.pieces]),
            description=joined([dict(piece.description) for piece in self.pieces if piece.description] or [{}]),
        )
        self.found = _rows_of(both, self.rows)


def correct(pictures: list[Corrected], labels: list[list[Label]], method: Method, work: FileWork) -> None:
    """Apply each picture's labels."""
    wanting = []
    for picture, own in zip(pictures, labels, strict=True):
        places, (height, width) = [label for label in own if label.name != REGION], picture.found.outlines.shape
        picture.labelled = list(
            zip(places, objects_at(picture.found.outlines, picture.found.columns, places), strict=True)
        )
        missed = [at for at, (label, hit) in enumerate(picture.labelled) if label.is_object and not hit]
        if missed := [at for at in missed if 0 <= places[at].row < height and 0 <= places[at].col < width]:
            # Without their names and lines, so that a change of those finds the same work done.
            spots = tuple(Label("", "", places[at].row, places[at].col, places[at].box) for at in missed)
            wanting.append((picture, missed, (picture.origin, picture.page, picture.found.outlines, spots)))
    additions = work.map("Adding labelled objects", add_objects, method, [item for _, _, item in wanting])
    for (picture, missed, _), addition in zip(wanting, additions, strict=True):
        if isinstance(addition, InputError):
            raise addition
        picture.add(addition)
        for at, own in zip(missed, addition.ids, strict=True):
            picture.labelled[at] = picture.labelled[at][0], own
    for picture, own in zip(pictures, labels, strict=True):
        if own:
            _remove(picture, [label.box for label in own if label.name == REGION], method.parameters is None)


def deep_description(pictures: list[Corrected], parameters: FeatureParameters, work: FileWork) -> Description:
    """The deep features of all objects, from a second pass over the files."""
    filled = [picture for picture in pictures if len(picture.found.ids)]
    # What was found in a file is one piece of work, and what was added to each of its pictures another.
    files = [list(pages) for _, pages in groupby(pictures, lambda picture: id(picture.origin))]
    groups = [[(picture, 0) for picture in pages if len(picture.pieces[0].ids)] for pages in files]
    groups += [[(picture, 1)] for picture in filled if len(picture.pieces) > 1 and len(picture.pieces[1].ids)]
    groups = list(filter(None, groups))
    items = [(own[0][0].origin, tuple((one.page, one.pieces[piece].outlines) for one, piece in own)) for own in groups]
    described: dict[int, list[Description]] = {}
    answers = work.map("Describing objects", describe_again, fetch_network(replace(parameters, by="deep")), items)
    for group, answer in zip(groups, answers, strict=True):
        if isinstance(answer, InputError):
            raise answer
        for (picture, _), description in zip(group, answer, strict=True):
            described.setdefault(id(picture), []).append(dict(description))
    return joined([taken(joined(described[id(one)]), slice(None) if one.rows is None else one.rows) for one in filled])


def _remove(picture: Corrected, regions: list[tuple[int, int, int, int] | None], is_preview: bool) -> None:
    """Sorting needs the objects to ignore, to know their like. A preview does not."""
    names = (REMOVE, IGNORE) if is_preview else (REMOVE,)
    unwanted = {own: label for label, own in picture.labelled if own and label.name in names}
    for label, own in picture.labelled:
        if label.is_object and own in unwanted:
            first, second = sorted([label.line, unwanted[own].line])
            raise InputError(f"The labels on lines {first} and {second} disagree about one object.")
    picture.drop(np.isin(picture.found.ids, list(unwanted)), "removed by a label")
    if regions:
        boxes, centres = np.array(regions), np.column_stack([picture.found.columns[axis] for axis in ("row", "col")])
        inside = np.any(np.all((boxes[:, :2] <= centres[:, None]) & (centres[:, None] < boxes[:, 2:]), axis=2), axis=1)
        labelled = np.isin(picture.found.ids, [own for label, own in picture.labelled if label.is_object])
        picture.drop(~inside & ~labelled, "outside the regions")


def _rows_of(found: Finding, rows: np.ndarray) -> Finding:
    columns = taken(found.columns, rows)
    outlines = found.outlines.only(columns["object"])
    return found._replace(outlines=outlines, columns=columns, description=taken(found.description, rows))
