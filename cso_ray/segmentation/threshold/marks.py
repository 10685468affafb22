"""Written and printed marks: telling them from solid objects, and joining the parts of one."""

import numpy as np

from cso_ray.segmentation.morphology import DisjointSets, distances, find_holes, round_bodies
from cso_ray.segmentation.regions import Regions, ranges
from cso_ray.segmentation.threshold.outliers import SLENDER, typical

VOTERS, VOTER_AREA, VOTE_POWER = 25, 1 / 3, 0.3  # so many regions vote, of this share of the typical area, by area
BAR_SOLIDITY, BAR_OVALITY = 0.8, 0.97  # a bar is nearly convex, slender, and not an ellipse
GLINT_OVALITY = 0.9
STROKE_DISC, STROKE_DISCS = 0.2, 0.4  # the most of a stroke that its largest disc covers, and all such discs
STROKE_OVALITY, THIN_DISC = 0.6, 20  # below these, a stroke may have a thick head, and its discs are not counted
FATTEST_STROKE = 0.01  # the most of the picture that this disc covers
ROOM, ROOM_WITH_DOT = np.array([1.3, 1.2]), 1.75  # a mark's greatest height and width, over those of large regions
LARGE_QUANTILE = 0.95
LETTER_GAP, BASELINE = 0.4, 0.15  # in typical heights: the widest gap in a word, and the step between two letters' feet
TEXT_OVALITY = 0.8  # a quarter of letters lie below this; beads or seeds in rows do not
TEXT_SHARE, TEXT_LETTERS = 0.15, 8  # the least share and number of the letters of running text that lie inside words
# Lengths below are in median sizes of a mark, and areas are shares of the typical one.
SEARCH_REACH, SPECK_SIZE = 1.5, 0.1
SIDEWAYS = 2  # a gap to the side counts so many times, since marks stand closer in a line than lines do
GAP, PAIR_GAP, DOT_GAP = 0.25, 0.35, 0.8  # the widest between any parts, in a lone pair, and to a dot or small part
STACK_OVERHANG = 0.5  # in text, a part juts out sideways from its letter by at most this share of its width
LONE_PAIRS = 0.25  # the share of regions in lone pairs from which the pairs are the marks
SMALL_SIZE, SMALL_AREA = 0.6, 0.1  # a small part is shorter than the first and larger than the second
DOT_SIZE, DOT_AREA, DOT_INK = 0.4, 0.02, 0.6  # so is a dot, which has this share of its mark's contrast


def kind_of(regions: Regions) -> str:
    if is_running_text(regions):
        return "running text"
    return "written marks" if len(regions) and are_marks(regions) else "solid bodies"


def are_marks(regions: Regions) -> bool:
    """Whether most regions are made of strokes."""
    sizeable = np.flatnonzero(regions.area >= VOTER_AREA * typical(regions, regions.area))
    voters = sizeable[:: -(-len(sizeable) // VOTERS)]
    votes = [_is_stroke(regions, index) for index in voters]
    return bool(np.average(votes, weights=regions.area[voters] ** VOTE_POWER) >= 0.5)


def is_running_text(regions: Regions) -> bool:
    """Whether many regions are shaped like letters, and stand level with a close neighbour on both sides."""
    if len(regions) < TEXT_LETTERS:
        return False
    height = typical(regions, regions.bottom - regions.top)
    letters = regions.bottom - regions.top > height / 2
    runs = np.flatnonzero(letters[regions.run_owner])
    runs = runs[np.argsort(regions.run_start[runs])]
    gaps = np.diff(regions.run_start[runs]) - regions.run_length[runs[:-1]]
    left, right = (regions.run_owner[side][gaps <= LETTER_GAP * height] for side in (runs[:-1], runs[1:]))
    level = (left != right) & (abs(regions.bottom[left] - regions.bottom[right]) <= BASELINE * height)
    in_words = np.intersect1d(left[level], right[level])
    enough = len(in_words) > max(TEXT_SHARE * letters.sum(), TEXT_LETTERS)
    return bool(enough and np.quantile(regions.ovality[in_words], 0.25) < TEXT_OVALITY)


def _is_stroke(regions: Regions, index: int) -> bool:
    """A stroke is a bar, or else is far from convex, slim, and no clump of round bodies."""
    box = np.s_[regions.top[index] : regions.bottom[index], regions.left[index] : regions.right[index]]
    mask = np.pad(regions.labels[box] == regions.ids[index], 1)
    alone = Regions(mask)
    if alone.solidity[0] > BAR_SOLIDITY:
        major, minor = alone.axes
        return bool(major[0] > SLENDER * minor[0] + 1 and alone.ovality[0] < BAR_OVALITY)
    holes = find_holes(mask)
    if len(holes):  # glints would make a clump of round bodies look thin
        glints = (holes.area < distances(mask).max() ** 2) & (holes.ovality > GLINT_OVALITY)
        mask |= holes.to_image(glints)
    count, share = round_bodies(mask)
    fat = share * regions.area[index] > FATTEST_STROKE * regions.size
    thin = share * regions.area[index] < THIN_DISC  # pixel steps alone would make bodies of it
    slim = share < STROKE_DISC or alone.ovality[0] < STROKE_OVALITY
    return bool(slim and (thin or count * share < STROKE_DISCS) and not fat)


def join_parts(regions: Regions, contrast: np.ndarray, *, text: bool) -> Regions:
    """Near regions join, nearest first, for as long as they fit the box of one mark."""
    area, ink = typical(regions, regions.area), regions.peak(contrast)
    starts, ends = np.hsplit(regions.boxes.copy(), 2)
    whole = regions.area >= area / 2
    size = float(np.median(regions.extent[whole]))
    part, other = _near_pairs(regions, SEARCH_REACH * size, SPECK_SIZE * size)
    apart = (np.maximum(starts[part], starts[other]) - np.minimum(ends[part], ends[other])).clip(0) / size
    gap = np.hypot(apart[:, 0], SIDEWAYS * apart[:, 1])
    union = np.maximum(ends[part], ends[other]) - np.minimum(starts[part], starts[other])
    largest = np.quantile((ends - starts)[whole], LARGE_QUANTILE, axis=0)
    # Where many regions stand in close pairs with space all around, the pairs are the marks.
    lone_pair = (gap < PAIR_GAP) & whole[part] & (np.bincount(part, gap < 1, len(regions))[part] == 1)
    if lone_pair.sum() > LONE_PAIRS * whole.sum():
        largest = np.maximum(largest, np.quantile(union[lone_pair], LARGE_QUANTILE, axis=0))
    small = (regions.extent[part] < SMALL_SIZE * size) & (regions.area[part] > SMALL_AREA * area)
    # A dot is in the same ink as its mark, and in line with it; a speck of dirt rarely is.
    dot = ((regions.extent < DOT_SIZE * size) & (regions.area > DOT_AREA * area))[part]
    dot &= ink[part] > DOT_INK * ink[other]
    room = largest * np.where((dot & (apart.min(axis=1) == 0))[:, None], ROOM_WITH_DOT, ROOM)
    room = np.maximum(room, SMALL_SIZE * size)
    reach = np.where(dot | small, DOT_GAP, np.where(lone_pair, PAIR_GAP, GAP))
    if text:  # a letter's neighbours are as close as its parts, so only a part above or below another may join it
        stacked = union[:, 1] <= (ends - starts)[other, 1] + STACK_OVERHANG * (ends - starts)[part, 1]
        reach = np.where(stacked & ~whole[part], reach, -1)
    likely = np.flatnonzero((union <= room).all(axis=1) & (gap <= reach))
    if not len(likely):
        return regions
    marks = DisjointSets(len(regions))
    for pair in likely[np.argsort(gap[likely], kind="stable")]:
        both = [marks.root(part[pair]), marks.root(other[pair])]
        start, end = starts[both].min(axis=0), ends[both].max(axis=0)
        if (end - start <= room[pair]).all():
            marks.join(*both)
            starts[both], ends[both] = start, end
    return Regions(regions.to_image(marks.roots() + 1))


def _near_pairs(regions: Regions, reach: float, speck: float) -> tuple[np.ndarray, np.ndarray]:
    """Each region with every other that lies in the same or a neighbouring square of side `reach`."""
    stride = int(regions.col.max() / reach) + 3
    square = (regions.row / reach).astype(int) * stride + (regions.col / reach).astype(int)
    # A speck is never the second of a pair, or a dirty page would give pairs by the million.
    order = np.flatnonzero(regions.extent > speck)
    order = order[np.argsort(square[order], kind="stable")]
    middles = (square[:, None] + [-stride, 0, stride]).ravel()
    starts = np.searchsorted(square[order], middles - 1)
    counts = np.searchsorted(square[order], middles + 2) - starts
    first, second = np.repeat(np.arange(len(counts)) // 3, counts), order[ranges(starts, counts)]
    return first[first != second], second[first != second]
