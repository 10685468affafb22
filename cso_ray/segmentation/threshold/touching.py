"""Parting objects that touch: at clear necks first, then by weaker signs where a region is too large to be one."""

import numpy as np

from cso_ray.segmentation.morphology import DisjointSets, components, dilate, distances
from cso_ray.segmentation.regions import Regions, group_starts
from cso_ray.segmentation.threshold.outliers import repeated, typical

# A neck's width, as a share of the narrower body beside it: in any region, between discs, and in a clump.
CLEAR_NECK, ROUND_NECK, FAINT_NECK = 0.65, 0.9, 0.97
CLEAR_DISCS, ROUND_DISCS = 0.18, 0.75  # the share of a region that discs must cover, for the first two of those cuts
NECK_PIXELS, LIMB_RADIUS, LIMB_AREA = 0.4, 0.25, 10  # a neck's least dip; a limb's radius ratio, and area over radius²
DEPTH_SIGMA = 0.8  # smooths the distance transform
SMOOTH, DISC_SOLIDITY, ROUND_ASPECT, LEAST_PIXELS = 0.97, 0.9, 1.2, 20  # smooth, disc-like or tiny regions are not cut
CONCAVE = 0.95  # the solidity below which a shape that recurs is spared
SIZEABLE, SINGLE_OVALITY, SINGLE_SOLIDITY = 0.2, 0.96, 0.88  # a single object's least share of the typical area; shape
SINGLE_SHARE, BELOW_MEDIAN = 0.3, 3  # clumps are cut if this share is single; the rank of the area of one
LUMPY_SOLIDITY, LUMPY_CONVEXITY, LUMPY_OVALITY = 0.96, 0.98, 0.97  # a clump lies below these
ONE_DISC, THICKEST_CLUMP = 0.72, 2.2  # its largest disc covers less than this share, within so many typical radii
LEAST_PART, LEAST_CLUMP, OVERSIZE = 0.45, 1.1, 1.4  # in single areas: a part, a clump with a neck, and one without
DENT_PER_OBJECT, K_MEANS_ROUNDS = 0.09, 12  # the solidity that a clump may lose for each object in it
LARGEST_CLUMP = 8  # objects that may overlap with no neck between them
BAND_PIXELS = 4_000_000  # flooded at a time, since a watershed takes some 50 bytes for each pixel


def split_touching(regions: Regions, *, always: bool) -> Regions:
    suspect = _suspects(regions)
    if not suspect.any():
        return regions
    from scipy import ndimage  # slow to import, and most pictures have nothing to cut

    depth = ndimage.gaussian_filter(distances(regions.labels), DEPTH_SIGMA, output=np.float32)
    if always:
        return _cut_clumps(_cut_at_necks(regions, suspect, depth, FAINT_NECK), depth, np.zeros(0))
    kinds = regions.ids[repeated(regions, regions.solidity < CONCAVE)]
    regions = _cut_at_necks(regions, suspect, depth, CLEAR_NECK, roundness=CLEAR_DISCS)
    suspect = _suspects(regions) & ~np.isin(regions.ids, kinds)
    regions = _cut_at_necks(regions, suspect, depth, ROUND_NECK, roundness=ROUND_DISCS)
    return _cut_clumps(regions, depth, kinds)


def _cut_clumps(regions: Regions, depth: np.ndarray, spared: np.ndarray) -> Regions:
    """Among oval objects, a lumpy region of the same thickness and a greater area is several of them."""
    sizeable = regions.area > SIZEABLE * typical(regions, regions.area)
    single = sizeable & (regions.ovality > SINGLE_OVALITY) & (regions.solidity > SINGLE_SOLIDITY)
    if single.sum() < max(2, SINGLE_SHARE * (sizeable & ~regions.on_border).sum()):
        return regions
    # A few places below the median, because closely overlapping pairs pass for single too.
    area = np.sort(regions.area[single])[max(0, single.sum() // 2 - BELOW_MEDIAN)]
    radius = np.median(regions.peak(depth)[single])
    rows, cols = (np.minimum(np.arange(n), np.arange(n)[::-1]).astype(np.float32) + 1 for n in depth.shape)
    inscribed = np.minimum(rows[:, None], cols)  # the distance transform ignores the border
    np.minimum(inscribed, depth, out=inscribed)

    def clumps(regions: Regions, least: float) -> np.ndarray:
        # Pixel steps alone lower a small region's solidity, so its convexity is tested too.
        lumpy = (regions.solidity < LUMPY_SOLIDITY) & (regions.convexity < LUMPY_CONVEXITY)
        lumpy |= regions.on_border & (regions.ovality < LUMPY_OVALITY)
        one_disc = np.pi * regions.peak(inscribed) ** 2 > ONE_DISC * regions.area
        as_thick = (regions.peak(depth) < THICKEST_CLUMP * radius) & ~np.isin(regions.ids, spared)
        return (regions.area > least * area) & lumpy & ~one_disc & as_thick

    regions = _cut_at_necks(regions, clumps(regions, LEAST_CLUMP), depth, FAINT_NECK, least=LEAST_PART * area)
    counts = np.maximum(2, np.round(regions.area / area)).astype(int)
    # Ovals that overlap too far to show a neck leave only shallow dents; a cross or a hook has deep ones.
    merged = clumps(regions, OVERSIZE) & (counts <= LARGEST_CLUMP) & (regions.solidity > 1 - DENT_PER_OBJECT * counts)
    return _divide(regions, counts * merged)


def _suspects(regions: Regions) -> np.ndarray:
    """Regions that are neither convex nor one cracked disc."""
    major, minor = regions.axes
    disc = (major < ROUND_ASPECT * minor) & (regions.solidity > DISC_SOLIDITY)
    return (regions.solidity < SMOOTH) & ~disc & (regions.area > LEAST_PIXELS)


def _cut_at_necks(
    regions: Regions, chosen: np.ndarray, depth: np.ndarray, neck: float, *, roundness: float = 0, least: float = 0
) -> Regions:
    """The regions with the chosen ones cut into bodies. Those that start in one band of rows are cut together."""
    if not chosen.any():
        return regions
    labels, last = regions.labels.copy(), regions.ids[-1]
    bands = regions.top * labels.shape[1] // BAND_PIXELS
    for band in np.unique(bands[chosen]):
        own = chosen & (bands == band)
        rows = slice(regions.top[own].min(), regions.bottom[own].max())
        nearby = Regions(regions.labels[rows])
        bodies = _bodies(nearby, np.isin(nearby.ids, regions.ids[own]), depth[rows], neck, roundness, least)
        np.add(bodies, last, out=labels[rows], where=bodies > 0)
        last += bodies.max()
    return Regions(labels) if last > regions.ids[-1] else regions


def _bodies(
    regions: Regions, chosen: np.ndarray, depth: np.ndarray, neck: float, roundness: float, least: float
) -> np.ndarray:
    """Flood the chosen regions from their deepest points, and label the bodies that meet only at a neck.

    Each body needs an area of `least`, and a disc in each must together cover the share `roundness` of their region.
    A region that stays whole gets 0.
    """
    from skimage.segmentation import watershed

    inside = regions.to_image(chosen)
    depth = depth * inside
    summits = components(inside & (depth == dilate(depth, 1)))
    basins = Regions(watershed(-depth, summits.labels, connectivity=2, mask=inside))
    radius, area = summits.peak(depth).tolist(), basins.area.tolist()
    bodies = DisjointSets(len(basins))
    for first, second, width in _saddles(basins, depth):
        low, high = sorted((bodies.root(first), bodies.root(second)), key=radius.__getitem__)
        thin = radius[low] < LIMB_RADIUS * radius[high]
        limb = thin and (width > radius[low] / 2 or area[low] > LIMB_AREA * radius[low] ** 2)
        if width > min(neck * radius[low], radius[low] - NECK_PIXELS) or limb or min(area[low], area[high]) < least:
            bodies.join(low, high)
            area[high] += area[low] * (low != high)
    body = bodies.roots()
    number = body + 1
    leads = body == np.arange(len(body))
    parent = np.searchsorted(regions.ids, summits.peak(regions.labels))
    discs = np.bincount(parent, np.pi * np.square(radius) * leads, len(regions))
    number *= ((np.bincount(parent, leads, len(regions)) > 1) & (discs > roundness * regions.area))[parent]
    return basins.to_image(number)


def _saddles(basins: Regions, depth: np.ndarray) -> list[tuple[int, int, float]]:
    """The widest crossing between each two neighbouring basins, widest first."""
    labels, found = basins.labels, []
    head, tail, whole = np.s_[:-1], np.s_[1:], np.s_[:]
    for here in (head, whole), (whole, head), (head, head), (head, tail):
        there = tuple(tail if side == head else head if side == tail else whole for side in here)
        meet = (labels[here] != labels[there]) & (labels[here] > 0) & (labels[there] > 0)
        pair = np.sort([labels[here][meet], labels[there][meet]], axis=0).astype(np.int64) - 1
        found.append((pair[0] * len(basins) + pair[1], np.minimum(depth[here][meet], depth[there][meet])))
    pairs, widths = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(-widths, kind="stable")
    widest = order[np.sort(np.unique(pairs[order], return_index=True)[1])]
    first, second = np.divmod(pairs[widest], len(basins))
    return list(zip(first.tolist(), second.tolist(), widths[widest].tolist(), strict=True))


def _divide(regions: Regions, counts: np.ndarray) -> Regions:
    """Divide each region that has a count into so many compact parts, by k-means on the places of its pixels."""
    if not counts.any():
        return regions
    clumps = regions.subset(counts > 0)
    counts = counts[counts > 0]
    owner = np.repeat(np.arange(len(clumps)), clumps.area)
    rows, cols = np.divmod(clumps.pixels, regions.shape[1])
    place = (cols - clumps.col[owner]) + 1j * (rows - clumps.row[owner])
    # Start from equal slices across the long axis, whose angle is half that of the summed squares.
    axis = np.sqrt(np.add.reduceat(place**2, group_starts(owner)))
    rank = np.argsort(np.lexsort(((place * axis.conj()[owner]).real, owner))) - group_starts(owner)[owner]
    first = (np.cumsum(counts) - counts)[owner]
    part = first + rank * counts[owner] // clumps.area[owner]
    choices = first + np.minimum(np.arange(counts.max())[:, None], counts[owner] - 1)
    for _ in range(K_MEANS_ROUNDS):
        sums = np.bincount(part, place.real, counts.sum()) + 1j * np.bincount(part, place.imag, counts.sum())
        centres = sums / np.maximum(np.bincount(part, minlength=counts.sum()), 1)
        part = first + abs(centres[choices] - place).argmin(axis=0)
    labels = regions.labels.copy()
    labels.ravel()[clumps.pixels] = part + regions.ids[-1] + 1
    return Regions(labels)
