"""What a run says about its pictures' channels and slices, and about classes that may be mere brightness."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cso_ray.errors import some_of
from cso_ray.io.channels import default_names, matched
from cso_ray.io.pictures import Header
from cso_ray.model.models import PictureModel

_PLAIN = default_names(1), default_names(3)
_LEAST_SHARE_NAMED = 0.01
# Shares of a variance that the classes or the pictures explain:
_MOST, _LITTLE = 0.5, 0.25
_NOTICEABLE_HUE = 0.03  # in a colour's share of red, green and blue together
_LEAST_VARIATION = 0.05  # as a share of the mean; less tells no classes apart
_FORM = ("area", "eccentricity", "solidity")


def reading_notes(headers: Sequence[Header], is_compared: bool) -> list[str]:
    """On projected stacks and on unlike channels. `is_compared` says that samples are sorted by all that they have."""
    notes = []
    if stacks := [header.name for header in headers if header.slices > 1]:
        notes.append(f"Z stacks, projected by their maximum: {some_of(stacks)}. --z each keeps the slices apart.")
    kinds = Counter(tuple(header.channels) for header in headers)
    if len(kinds) < 2 or all(list(kind) in _PLAIN for kind in kinds):
        return notes
    usual = max(kinds, key=lambda kind: (len(kind), kinds[kind]))
    unlike = [header for header in headers if set(header.channels) != set(usual)]
    if not unlike:
        return notes
    named = some_of([f"{header.name} ({some_of(header.channels)})" for header in unlike])
    if not is_compared:
        outcome = ""
    elif all(matched(header.channels, usual) for header in unlike):
        outcome = " They are matched by position."
    else:
        outcome = " So channels are not compared; --channels chooses some that all have."
    return [*notes, f"The channels are {some_of(list(usual))}, but not in {named}.{outcome}"]


def weight_notes(model: PictureModel) -> list[str]:
    if not (weights := model.channel_weights) or "colour" not in model.all_parts or len(weights.names) < 2:
        return []
    shares = [f"{name} {share:.0%}" for name, share in weights.shares.items() if share >= _LEAST_SHARE_NAMED]
    return [f"The channels count by how clearly they show groups: {some_of(shares)}."] if shares else []


def brightness_notes(columns: dict[str, np.ndarray], classes: np.ndarray, pictures: np.ndarray) -> list[str]:
    """A warning if an object's picture tells its class, and the classes differ in nothing but brightness.

    `columns` holds the measurements, and `pictures` the number of each object's picture.
    """
    has_class = classes > 0
    classes, pictures = (np.unique(ids[has_class], return_inverse=True)[1] for ids in (classes, pictures))
    if not classes.any() or not pictures.any() or _told_by_picture(classes, pictures) <= _MOST:
        return []
    known = {name: column[has_class] for name, column in columns.items() if name in _FORM or name.startswith("mean_")}
    means = {name[5:]: column for name, column in known.items() if name not in _FORM and np.isfinite(column).all()}
    bright = [name for name, column in means.items() if _explained(column, classes) > _MOST]
    if not bright or any(_explained(known[name], classes) > _LITTLE for name in _FORM):
        return []
    if list(means) == default_names(3):
        colours = np.array([np.bincount(classes, column) for column in means.values()])
        if np.ptp(colours / np.maximum(colours.sum(axis=0), 1e-30), axis=1).max() > _NOTICEABLE_HUE:
            return []
    where = "" if list(means) in _PLAIN else f" of {some_of(bright)}"
    return [
        f"The classes follow the pictures, and differ only in the brightness{where}. Exposure or staining may be the "
        "cause: check that before you take it for an effect, or choose other features with --by or --channels."
    ]


def _told_by_picture(classes: np.ndarray, pictures: np.ndarray) -> float:
    """How much likelier two objects are to share their class if they share their picture: 0 is chance, 1 is always."""

    def pairs(ids: np.ndarray) -> float:
        counts = np.unique(ids, return_counts=True)[1]
        return float(counts @ (counts - 1.0))

    chance, within = pairs(classes) / (len(classes) * (len(classes) - 1)), pairs(pictures)
    return (pairs(pictures * (classes.max() + 1) + classes) / within - chance) / (1 - chance) if within else 0


def _explained(values: np.ndarray, classes: np.ndarray) -> float:
    """The share of the variance that lies between the classes. Slight differences explain nothing."""
    offsets = values - values.mean()
    between = (np.bincount(classes, offsets) ** 2 / np.bincount(classes)).sum()
    return float(between / max(offsets @ offsets + len(values) * (_LEAST_VARIATION * values.mean()) ** 2, 1e-30))
