"""The last phase, for one picture: its objects among its proposals, drawn at its own resolution."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.special import expit

from cso_ray.segmentation.morphology import erode
from cso_ray.segmentation.regions import box_overlaps
from cso_ray.segmentation.sam.examples import Example
from cso_ray.segmentation.sam.masks import LogitMask, largest_part, without_pinholes
from cso_ray.segmentation.sam.proposals import Proposals
from cso_ray.segmentation.sam.prototypes import Prototypes

_NEAR_MISS = -2.0  # the score down to which a dropped candidate is reported
_DOUBTFUL = 0.13
_SAME_BOX = 0.5
_BAND = 0.75  # how far, in logits' spacing, colour may move an outline
_COLOUR_WEIGHT = 3.0
_COLOUR_NOISE = 12.0  # a difference in RGB below which colour says little


class Selection(NamedTuple):
    labels: np.ndarray
    """int32 (H, W): 0 for the background, and objects from 1 with no number left out."""
    dropped: np.ndarray
    """(n, 4): top, left, bottom and right of the candidates that were nearly kept."""
    doubt: float
    """From 0 to 1: one less the F1 that the scores themselves predict."""

    @property
    def doubtful(self) -> bool:
        """Whether so many outlines were close calls that the picture needs a look."""
        return self.doubt > _DOUBTFUL


def select(
    proposals: Proposals, prototypes: Prototypes, rgb: np.ndarray, examples: Sequence[Example] = ()
) -> Selection:
    """The objects of the picture that `proposals` came from. An example of an object is always kept."""
    scores, located = prototypes.scores(proposals), zip(examples, proposals.locate(examples), strict=True)
    given = [index for example, index in located if example.kind == "object" and index is not None]
    scores[given] = np.inf
    kept = proposals.without_overlaps(scores, 0, given)
    near_misses = proposals.without_overlaps(scores, _NEAR_MISS, kept)[len(kept) :]
    # Removed only now, so that no part or copy of an unwanted object takes its place.
    unwanted = [example.place(rgb.shape) for example in examples if example.kind == "ignore"]
    kept = [index for index in kept if index in given or not any(_is_at(proposals, index, place) for place in unwanted)]
    return Selection(
        _draw([proposals.masks[index] for index in kept], rgb),
        np.rint(proposals.boxes[near_misses] * np.tile(rgb.shape[:2], 2)).astype(int),
        _doubt(expit(scores[kept]), expit(scores[near_misses])),
    )


def _doubt(kept: np.ndarray, dropped: np.ndarray) -> float:
    """From the chances that each kept and each dropped outline is an object."""
    total = len(kept) + kept.sum() + dropped.sum()
    return float(1 - 2 * kept.sum() / total) if total else 0.0


def _is_at(proposals: Proposals, index: int, place: np.ndarray) -> bool:
    if (place[:2] == place[2:]).all():
        return proposals.masks[index].contains(place[:2])
    return bool(box_overlaps(proposals.boxes[[index]], place)[0] > _SAME_BOX)


def _draw(masks: list[LogitMask], rgb: np.ndarray) -> np.ndarray:
    """The label image. Where masks overlap, the earlier has the pixels."""
    labels, count = np.zeros(rgb.shape[:2], np.int32), 0
    for mask in masks:
        place, logits = mask.draw(rgb.shape)
        inside = without_pinholes(_refine(logits, rgb[place], len(logits) / len(mask.logits))) & (labels[place] == 0)
        if inside.any():
            count += 1
            labels[place][largest_part(inside)] = count
    return labels


def _refine(logits: np.ndarray, rgb: np.ndarray, spacing: float) -> np.ndarray:
    """Move the outline to the picture's own edge: a pixel near it joins the side whose local colour it has.

    The network gives a logit every `spacing` pixels, so it cannot place an outline more exactly than that.
    """
    inside, reach = logits > 0, round(_BAND * spacing)
    if reach < 1:
        return inside
    core, outside = (erode(side, reach) for side in (inside, ~inside))
    band = ~core & ~outside
    colours = rgb.astype(np.float32)

    def local_colour(side: np.ndarray) -> np.ndarray:
        weighted = np.dstack([colours * side[..., None], side.astype(np.float32)])
        sums = ndimage.uniform_filter(weighted, 6 * reach + 1, axes=(0, 1))[band]
        return sums[:, :3] / np.maximum(sums[:, 3:], 1e-6)

    near, far = local_colour(inside), local_colour(~inside)
    contrast = near - far
    # From -1 at the colour outside to 1 at the colour inside, and nearer to 0 where the two are alike.
    side = ((2 * colours[band] - near - far) * contrast).sum(1) / ((contrast**2).sum(1) + _COLOUR_NOISE**2)
    inside[band] = logits[band] + _COLOUR_WEIGHT * side.clip(-1, 1) > 0
    return inside
