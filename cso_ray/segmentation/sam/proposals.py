"""The first phase, for one picture: every outline that may be an object."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import sparse

from cso_ray.networks import sam
from cso_ray.segmentation.regions import box_overlaps
from cso_ray.segmentation.sam import semantics
from cso_ray.segmentation.sam.cues import WEIGHTS, measure
from cso_ray.segmentation.sam.examples import Example
from cso_ray.segmentation.sam.masks import LogitMask, pixel_matrix
from cso_ray.segmentation.sam.prompting import LEVELS, Candidate, View

_DIM_RANGE, _MOST_GAIN, _CLIPPED_SHARE = 128, 6, 1e-4
_TILE = 0.55  # of each side, so that four tiles overlap
_TILE_LEVELS = LEVELS[:3]  # larger objects are found without tiles
_SMALL_SIDE, _TINY_SIDE = 24, 14  # in a view's pixels
_LEAST_SMALL = 16  # small objects that repay a tile
_CLEAR_MARGIN = 4  # how far below the typical score an outline still counts as one of those
_MOST_DEPTH = 2
_LARGER_FIRST = 0.35  # score per unit of log area, so that a whole wins over a part that is as good
_MOST_COVERED, _MOST_COVERING = 0.35, 0.6  # shares of an outline that lie in better ones, and of a better one in it
# What counts, in units of score, when an example is matched to a proposal.
BOX_FIT, _OFF_CENTRE, _WRONG_POINT = 20, 4, 6
_LEAST_BOX_FIT = 0.1
_AT_BORDER = 0.02  # of a side


@dataclass(frozen=True)
class Proposals:
    """Outlines that may nest and overlap, a row each. Places and sizes are shares of the picture."""

    shape: tuple[int, int]
    masks: list[LogitMask]
    boxes: np.ndarray
    sizes: np.ndarray
    """The logarithm of the area."""
    cues: np.ndarray
    descriptors: list[np.ndarray]
    """SAM's and, for a run with examples, DINOv2's."""
    overlaps: sparse.csr_array
    """At [i, j], the share of outline j that lies in outline i."""

    def without_overlaps(self, scores: np.ndarray, least: float, first: Sequence[int] = ()) -> list[int]:
        """Take `first`, then from the best down each outline that scores above `least` and is still free."""
        covered, kept = np.zeros(len(scores)), []
        order = np.argsort(-(scores + _LARGER_FIRST * self.sizes), kind="stable")
        given = dict.fromkeys(first)
        for index in given | dict.fromkeys(order[scores[order] > least].tolist()):
            if index in given or covered[index] <= _MOST_COVERED:
                kept.append(index)
                row = slice(*self.overlaps.indptr[index : index + 2])
                others, shares = self.overlaps.indices[row], self.overlaps.data[row]
                covering = shares * np.exp(self.sizes[others] - self.sizes[index]) > _MOST_COVERING
                covered[others] += shares + covering
        return kept

    def locate(self, examples: Sequence[Example]) -> list[int | None]:
        """The proposal that each example means, or None where there is none."""
        places = [example.place(self.shape) for example in examples]
        centres = np.reshape([(place[:2] + place[2:]) / 2 for place in places], (-1, 1, 2))
        middles, halves = (self.boxes[:, :2] + self.boxes[:, 2:]) / 2, (self.boxes[:, 2:] - self.boxes[:, :2]) / 2
        offsets = np.abs((centres - middles) / halves).max(2)
        inside = np.zeros(offsets.shape, bool)
        for number, index in np.argwhere(offsets <= 1):
            inside[number, index] = self.masks[index].contains(centres[number, 0])
        # An outline that holds the points of two objects is a group.
        groups = inside[[example.kind == "object" for example in examples]].sum(0) > 1
        # A point between objects lies in the outline of the background, which is not what it means.
        is_background = (np.abs(self.boxes - [0, 0, 1, 1]) < _AT_BORDER).all(1)
        scores = self.cues @ np.array(WEIGHTS)
        located: list[int | None] = []
        for example, place, offset, holds in zip(examples, places, offsets, inside, strict=True):
            if example.box:
                fit = box_overlaps(self.boxes, place)
                merit = np.where(fit >= _LEAST_BOX_FIT, scores + BOX_FIT * fit, -np.inf)
            else:
                merit = scores - _OFF_CENTRE * offset - _WRONG_POINT * (~holds | groups)
                merit[(offset > 1) | is_background] = -np.inf
            located.append(int(merit.argmax()) if np.isfinite(merit).any() else None)
        return located


def propose(rgb: np.ndarray, examples: Sequence[Example] = (), *, taught: bool = False, threads: int = 1) -> Proposals:
    """The proposals for 8-bit RGB (H, W, 3) of any size. The number of threads does not change them.

    `taught` says that they will be compared with examples, of this picture or of others.
    """
    picture = stretch(Image.fromarray(rgb))
    whole = View(picture, np.array([0.0, 0, 1, 1]), threads)
    masks, boxes, sizes, measured, zoom = [], [], [], [], 1.0
    pending = [(whole.extent, 0)]
    while pending:
        extent, depth = pending.pop()
        view = View(picture, extent, threads) if depth else whole
        found = view.search(_TILE_LEVELS if depth else LEVELS)
        measured.append(measure(view, found))
        # A tile of a tile is made only where the picture has more detail to show.
        if depth == 0 or (depth < _MOST_DEPTH and (extent[2] - extent[0]) * picture.height > len(view.rgb)):
            tiles = _tiles(found, measured[-1][0] @ np.array(WEIGHTS), view.rgb.shape[:2])
            pending += [(view.to_picture(tile), depth + 1) for tile in tiles]
        if examples and not depth:
            added = [one for example in examples for one in view.outline(example.place(rgb.shape))]
            measured.append(measure(view, added))
            found += added
        masks += [LogitMask(one.mask.logits, view.to_picture(one.mask.extent)) for one in found]
        boxes += [view.to_picture(one.box / np.tile(view.rgb.shape[:2], 2)) for one in found]
        sizes += [view.size(one) for one in found]
        zoom = max(zoom, _TILE**-depth)
    pixels = pixel_matrix(masks, tuple(int(side * zoom / 2) for side in whole.rgb.shape[:2]))
    overlaps = sparse.csr_array(pixels @ pixels.T / pixels.sum(1))
    cues, descriptors = map(np.vstack, zip(*measured, strict=True))
    parts = [descriptors, semantics.describe(picture, masks)] if taught else [descriptors]
    return Proposals(rgb.shape[:2], masks, np.reshape(boxes, (-1, 4)), np.array(sizes), cues, parts, overlaps)


def stretch(picture: Image.Image) -> Image.Image:
    """Give a dim or pale picture more of the range, but not so much that noise turns into objects."""
    counts = np.reshape(picture.histogram(), (3, 256)).sum(0).cumsum()
    low, high = np.searchsorted(counts / counts[-1], [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE])
    if high - low >= _DIM_RANGE:
        return picture
    gain = min(255 / max(high - low, 1), _MOST_GAIN)
    start = low / (255 - (high - low)) * (255 - gain * (high - low))
    return picture.point(((np.arange(256) - low) * gain + start).clip(0, 255).round().astype(int).tolist() * 3)


def _tiles(found: list[Candidate], scores: np.ndarray, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    """Where a quarter of the objects are small, the tile with most of them; where half are tiny, all with some."""
    if len(found) < _LEAST_SMALL:
        return
    sides = np.sqrt([one.area for one in found]) * sam.STRIDE
    lower, typical = np.quantile(sides, [0.25, 0.5], weights=np.exp(scores), method="inverted_cdf")
    if lower > _SMALL_SIDE:
        return
    small = (sides <= _SMALL_SIDE) & (scores > np.average(scores, weights=np.exp(scores)) - _CLEAR_MARGIN)
    boxes = np.array([one.box for one in found])[small] / np.tile(shape, 2)
    count, places = (4, 2) if typical < _TINY_SIDE else (1, 7)
    corners = np.indices((places, places)).reshape(2, -1).T / (places - 1) * (1 - _TILE)
    holds = ((boxes[:, :2] >= corners[:, None]) & (boxes[:, 2:] <= corners[:, None] + _TILE)).all(2).sum(1)
    for index in np.argsort(-holds, kind="stable")[:count]:
        if holds[index] >= _LEAST_SMALL / count:
            yield np.r_[corners[index], corners[index] + _TILE].clip(0, 1)
