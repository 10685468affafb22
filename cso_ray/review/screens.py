"""What each screen of the app is given, as plain JSON values."""

from collections import Counter
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from cso_ray.errors import InputError
from cso_ray.io.labels import Label
from cso_ray.report.overview import DOUBTFUL_CONFIDENCE, NOUNS, headline, unknown_count
from cso_ray.report.viewer_data import boxes_of, class_styles, doubtful_first, measurement_data, outline_data
from cso_ray.review.pixels import Pixels
from cso_ray.review.places import Places
from cso_ray.review.session import Fit, Session

Json = dict[str, Any]

ANCHORS = 5  # the members whose labels stand for their class when it is named


def status(session: Session) -> Json:
    """Small enough to ask for every few seconds. `version` changes whenever the screens would."""
    session.follow_folder()
    teaching = session.teaching()
    return {
        "version": f"{session.fit.number} {teaching.k} {sha256(teaching.labels).hexdigest()}",
        "pending": session.fit.teaching != teaching,
        "fitted": session.is_fitted,
        "saved": session.is_saved,
    }


def overview(session: Session) -> Json:
    state, fit, labels = status(session), session.fit, session.labels.read()
    outcome, labelled = fit.outcome, Counter(label.name for label in labels if label.is_object and label.name)
    counts = [unknown_count(outcome), *outcome.counts.tolist()]
    return state | {
        "fit": fit.number,
        "task": outcome.task,
        "noun": NOUNS[outcome.task],
        "result": Path(session.folder).resolve().name,
        "headline": headline(outcome),
        "k": session.k,
        "classes": [style | {"count": count} for style, count in zip(class_styles(outcome), counts, strict=True)],
        "names": list(labelled.items()),
        "labels": len(labels),
        "changes": {"moved": len(fit.changes.moved), "added": len(fit.changes.added), "leftOut": fit.changes.left_out},
        "notes": outcome.notes,
        "command": session.command(),
    }


def picture_list(fit: Fit) -> list[Json]:
    pictures, confidence = fit.places.pictures, fit.outcome.samples.confidence
    if fit.places.has_objects:
        return [
            {"index": at, "name": pictures[at].name, "doubt": pictures[at].doubt, "count": len(pictures[at].rows)}
            for at in doubtful_first(pictures)
        ]
    doubts = np.where(confidence < DOUBTFUL_CONFIDENCE, "Low confidence", "").tolist()
    order = np.argsort(confidence, kind="stable").tolist()
    return [{"index": at, "name": pictures[at].name, "doubt": doubts[at]} for at in order]


def find_picture(places: Places, name: str) -> int:
    if (index := places.picture_named(name)) is None:
        raise InputError(f"{name} is not a picture of this result.")
    return index


def picture(session: Session, name: str) -> Json:
    """One picture's samples, and the labels that lie in it."""
    places = session.fit.places
    outcome, index = places.outcome, find_picture(places, name)
    scene = places.pictures[index]
    rows = np.array(scene.rows if places.has_objects else [index], int)
    labels = [label for label in session.labels.read() if places.picture_named(label.image) == index]
    objects = [None if row is None else row - int(rows[0]) for row in places.rows_named(labels)]
    data = {
        "name": scene.name,
        "doubt": scene.doubt,
        "values": measurement_data(outcome, rows),
        "labels": [_label(label) | {"object": own} for label, own in zip(labels, objects, strict=True)],
    }
    if not places.has_objects:
        return data | {"class": int(outcome.samples.classes[index])}
    scene = scene._replace(outlines=places.outlines(index))
    size, points = places.outlines(index).shape, places.points(index).tolist()
    return data | {"size": size, "outlines": outline_data(outcome, scene), "points": points}


def members(session: Session, pixels: Pixels, group: str, doubtful: bool, start: int, count: int) -> Json:
    """A page of a contact sheet. `group` is a class's number, or "changed"."""
    fit = session.fit
    if group == "changed":
        rows = np.array([*fit.changes.added, *fit.changes.moved], int)
    else:
        rows = _typical_first(fit, int(group))[:: -1 if doubtful else 1]
    return {"total": len(rows), "samples": samples(session, pixels, fit, rows[start : start + count])}


def anchors(fit: Fit, number: int) -> list[Json]:
    """Places to label so as to name a class. The user has not picked them, so they are its most usual members."""
    rows = _typical_first(fit, number)
    if not len(rows):
        raise InputError(f"Class {number} has no members, so it cannot be named.")
    values = np.array([trait[rows] for trait in fit.outcome.samples.traits.values()], float)
    gaps = abs(values - np.median(values, axis=1, keepdims=True))
    oddness = np.nan_to_num(gaps / (gaps.mean(axis=1, keepdims=True) + 1e-300)).max(axis=0)
    usual = np.argsort(oddness[: (len(rows) + 1) // 2], kind="stable")[:ANCHORS]
    return list(map(_label, fit.places.labels_for(rows[usual])))


def samples(session: Session, pixels: Pixels, fit: Fit, rows: np.ndarray) -> list[Json]:
    places, outcome = fit.places, fit.outcome
    homes = set(places.pictures_of(rows).tolist())
    labels = [label for label in session.labels.read() if places.picture_named(label.image) in homes]
    given = dict(zip(places.rows_named(labels), labels, strict=True))
    boxes = boxes_of(outcome, rows).tolist() if places.has_objects else [None] * len(rows)
    return [
        {
            "place": _label(place),
            "box": box,
            "class": int(outcome.samples.classes[row]),
            "confidence": float(outcome.samples.confidence[row]),
            "label": _label(given[row]) if row in given else None,
            "was": fit.changes.moved.get(row),
            "thumbnail": uri,
        }
        for row, place, box, uri in zip(
            rows.tolist(), places.labels_for(rows), boxes, pixels.thumbnails(places, rows), strict=True
        )
    ]


def _typical_first(fit: Fit, number: int) -> np.ndarray:
    rows = np.flatnonzero(fit.outcome.samples.classes == number)
    return rows[np.argsort(-fit.outcome.samples.confidence[rows], kind="stable")]


def _label(label: Label) -> Json:
    return {"name": label.name, "image": label.image, "row": label.row, "col": label.col, "box": label.box}
