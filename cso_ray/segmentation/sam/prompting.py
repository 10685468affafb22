"""Prompting one view of a picture, small objects first, for as long as new ones turn up."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from cso_ray.networks import sam
from cso_ray.segmentation.regions import box_overlaps
from cso_ray.segmentation.sam.masks import LOGIT_STEPS, LogitMask, largest_part
from cso_ray.segmentation.sam.seeds import blob_seeds, gap_seeds

# For blobs of radius 4, 8, 16... pixels: the window's side in tokens, and the prompts that are always tried.
LEVELS = ((5, 320), (6, 384), (8, 256), (14, 192), (24, 64), (40, 12), (80, 4))
_FIRST_RADIUS = 4
_UP_TO_MEDIUM = 0b111111  # the levels whose masks are unlikely to be background
_CROWDED = 0.15
_MOST_PROMPTS = 8  # times that number
_LEAST_YIELD = 0.08  # new confident masks a prompt, below which a level ends
_CELLS_A_SIDE = 4, 256
_BATCH_TOKENS = 2048
_LEAST_QUALITY, CONFIDENT = 0.4, 0.7
_LEAST_LOGITS, _LEAST_PIXELS = 3, 8  # of a mask; single pixels of an enlarged picture would pass for objects
_THIN = 0.3  # a mask that leaves its window but fills less of it than this is a long object, not the background
_SAME_BOX, _SAME_AREA = 0.7, 0.75


@dataclass
class Candidate:
    mask: LogitMask
    """Placed in its view."""
    box: np.ndarray
    """In the view's pixels."""
    area: int
    """In logits."""
    quality: float
    stability: float
    whole: float
    """The share of the network's mask that lay in the one part kept."""


class View:
    """A picture or a tile of it, encoded. `extent` is its place, as shares of the picture's sides."""

    def __init__(self, picture: Image.Image, extent: np.ndarray, threads: int) -> None:
        # Always the area that the network was trained on: it finds far less in a smaller frame.
        box = extent.reshape(2, 2)[:, ::-1] * picture.size
        sides = box[1] - box[0]
        cells = np.rint(sides / np.sqrt(sides.prod()) * sam.SIDE / sam.CELL).clip(*_CELLS_A_SIDE).astype(int)
        self.rgb = np.asarray(picture.resize(tuple(cells * sam.CELL), Image.Resampling.BICUBIC, tuple(box.ravel())))
        self.extent = extent
        self._least_area = max(_LEAST_LOGITS, _LEAST_PIXELS * self.rgb[..., 0].size / sam.STRIDE**2 / sides.prod())
        self.encoding = sam.encode(self.rgb, threads=threads)

    def to_picture(self, shares: np.ndarray) -> np.ndarray:
        """Boxes in shares of the view, as shares of the picture."""
        return np.tile(self.extent[:2], 2) + shares * np.tile(self.extent[2:] - self.extent[:2], 2)

    def size(self, candidate: Candidate) -> float:
        """The logarithm of its share of the picture."""
        share = candidate.area * sam.STRIDE**2 / self.rgb[..., 0].size
        return float(np.log(share * (self.extent[2:] - self.extent[:2]).prod()))

    def outline(self, place: np.ndarray) -> list[Candidate]:
        """Every reading of one point or box, given as a box in shares of the view, however poor."""
        box = place * np.tile(self.rgb.shape[:2], 2)
        if (box[2:] > box[:2]).all():
            prompt, sides = box, [int((box[2:] - box[:2]).max() * 2 / sam.TOKEN) + LEVELS[0][0]]
        else:
            prompt, sides = box[:2], [side for side, _ in LEVELS]
        return _distinct([one for side in sides for found, _ in self.prompt(prompt[None], side, 0) for one in found])

    def search(self, levels: tuple[tuple[int, int], ...]) -> list[Candidate]:
        """The distinct masks that the view's blobs lead to."""
        found: list[Candidate] = []
        # Bit i is set inside confident masks of level i's size.
        covered = np.zeros(np.array(self.encoding.shape) * sam.TOKEN // sam.STRIDE, np.int32)
        deferred = np.zeros((0, 2))
        for level, ((side, count), seeds) in enumerate(zip(levels, blob_seeds(self.rgb, len(levels)), strict=True)):
            seeds, too_long = np.vstack([deferred[: count // 3], seeds]), []
            for turn in range(2 * _MOST_PROMPTS):
                seeds = seeds[covered[tuple((seeds // sam.STRIDE).astype(int).T)] >> level & 3 == 0]
                batch, seeds = np.split(seeds, [count // 2])
                new = 0
                for point, (candidates, cut) in zip(batch, self.prompt(batch, side), strict=True):
                    found += candidates
                    too_long += [point] * cut
                    new += sum(self._cover(covered, one) for one in candidates if one.quality > CONFIDENT)
                if not len(seeds) or (turn and new < _LEAST_YIELD * len(batch)):
                    break
            deferred = np.reshape(too_long, (-1, 2))
        return _distinct(found + self._search_gaps(covered & _UP_TO_MEDIUM == 0, levels))

    def _search_gaps(self, free: np.ndarray, levels: tuple[tuple[int, int], ...]) -> list[Candidate]:
        """In a crowd, an object with no contrast of its own shows as a gap between the others."""
        if free.mean() > 1 - _CROWDED:
            return []
        centres, radii = gap_seeds(free)
        sizes = np.ceil(np.log2(radii * sam.STRIDE / _FIRST_RADIUS))
        return [
            one
            for level, (side, count) in enumerate(levels)
            for candidates, _ in self.prompt(centres[sizes == level][: count // 2] * sam.STRIDE, side)
            for one in candidates
        ]

    def _cover(self, covered: np.ndarray, candidate: Candidate) -> bool:
        """Mark the mask, and say whether it is the first of its size there."""
        radius = np.sqrt(candidate.area / np.pi) * sam.STRIDE
        bit = 1 << max(round(np.log2(radius / _FIRST_RADIUS)), 0)
        top, left = np.maximum(candidate.box[:2] // sam.STRIDE - 1, 0)
        inside = candidate.mask.logits > 0
        part = covered[top : top + inside.shape[0], left : left + inside.shape[1]]
        new = (part[inside] & (bit | bit << 1 | bit >> 1) == 0).mean() > 0.5
        part[inside] |= bit
        return bool(new)

    def prompt(
        self, prompts: np.ndarray, side: int, least_quality: float = _LEAST_QUALITY
    ) -> Iterator[tuple[list[Candidate], bool]]:
        """For each point or box, the masks that fit in a window around it, and whether a larger one is needed."""
        window = np.minimum(side, self.encoding.shape)
        centres = (prompts[:, :2] + prompts[:, -2:]) / 2 / sam.TOKEN
        corners = np.rint(centres - window / 2).astype(int).clip(0, self.encoding.shape - window)
        at_border = np.hstack([corners == 0, corners + window == self.encoding.shape])
        open_sides = ~(at_border & np.isclose(self.extent, [0, 0, 1, 1]))
        step = max(_BATCH_TOKENS // window.prod(), 1)
        for first in range(0, len(prompts), step):
            part = slice(first, first + step)
            logits, quality = sam.decode(self.encoding, prompts[part], corners[part], tuple(window))
            inside = logits > 0
            areas = inside.sum((2, 3))
            rims = (inside[:, :, 0], inside[..., 0], inside[:, :, -1], inside[..., -1])
            cut = (np.stack([rim.any(2) for rim in rims], 2) & open_sides[part, None]).any(2)
            usable = ~cut & (quality >= least_quality) & (areas >= self._least_area)
            long = (cut & (quality > CONFIDENT) & (areas < _THIN * inside[0, 0].size)).any(1)
            for i, corner in enumerate(corners[part]):
                kept = np.flatnonzero(usable[i])
                yield [self._candidate(logits[i, j], corner, quality[i, j]) for j in kept], bool(long[i])

    def _candidate(self, logits: np.ndarray, corner: np.ndarray, quality: float) -> Candidate:
        inside = logits > 0
        part = largest_part(inside)
        rows, columns = np.flatnonzero(part.any(1)), np.flatnonzero(part.any(0))
        box = np.array([[rows[0], columns[0]], [rows[-1] + 1, columns[-1] + 1]])
        padded = (box + [[-1], [1]]).clip(0, logits.shape)
        crop = slice(*padded[:, 0]), slice(*padded[:, 1])
        near = np.where((inside & ~part)[crop], -1, logits[crop])
        stored = np.ceil(near * LOGIT_STEPS).clip(-127, 127).astype(np.int8)
        shares = (padded * sam.STRIDE + corner * sam.TOKEN) / self.rgb.shape[:2]
        area = int(np.count_nonzero(part))
        return Candidate(
            LogitMask(stored, shares.ravel()),
            (box * sam.STRIDE + corner * sam.TOKEN).ravel(),
            area,
            float(quality),
            np.count_nonzero(near > 1) / np.count_nonzero(near > -1),
            area / np.count_nonzero(inside),
        )


def _distinct(candidates: list[Candidate]) -> list[Candidate]:
    """The best of each group of near-equal masks."""
    candidates = sorted(candidates, key=lambda one: -one.quality * one.whole)
    boxes, areas = np.array([one.box for one in candidates]), np.array([one.area for one in candidates])
    left, kept = np.arange(len(candidates)), []
    while len(left):
        best = candidates[left[0]]
        ratios = np.minimum(areas[left], best.area) / np.maximum(areas[left], best.area)
        same = (box_overlaps(boxes[left], best.box) > _SAME_BOX) & (ratios > _SAME_AREA)
        kept.append(best)
        left = left[~same]
    return kept
