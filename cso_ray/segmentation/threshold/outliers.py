"""What is typical of the candidates in a picture, and which of them are outliers."""

import numpy as np

from cso_ray.segmentation.regions import Regions

LARGE_AREA, NOTABLE_AREA = 0.002, 0.0004  # shares of the picture
CAP_RANK = 5
SLENDER = 4  # length over width
DEBRIS = {"solid bodies": 0.15, "written marks": 0.12, "running text": 0.06}  # shares of the typical area
COMPACT_PIXELS, COMPACT_CONTRAST, COMPACT_SOLIDITY = 20, 0.4, 0.85  # the least for a small region that may be an object
PEER_AREAS, LEAST_PEERS, PEERS_PER_SMALLER = (0.2, 0.7, 1.4), 5, 2  # area ratios that bound smaller regions and peers
SAME_SHAPE, LIKE_SHAPE = 0.02, 0.03  # differences in solidity, ovality and half the aspect ratio
SHAPE_SAMPLE, LEAST_REPEATS, REPEAT_SHARE = 100, 3, 0.2  # a shape recurs if so many of a sample have it


def typical(regions: Regions, values: np.ndarray) -> float:
    """The median of a value per region, weighted by area so that dust counts for little."""
    # Cap each weight at the fifth largest area, so that one huge region cannot set the median.
    cap = max(np.sort(regions.area)[-CAP_RANK:][0], LARGE_AREA * regions.size)
    order = np.argsort(values, kind="stable")
    weight = np.cumsum(np.minimum(regions.area, cap)[order])
    return float(values[order[np.searchsorted(weight, weight[-1] / 2)]])


def debris(regions: Regions, contrast: np.ndarray, kind: str) -> np.ndarray:
    """Which regions are far smaller than is typical, and show no sign of being a small kind of object."""
    tone = regions.mean(contrast)
    tone /= typical(regions, tone)
    weight = np.minimum(tone, 1) ** (0.5 if kind == "solid bodies" else 1)
    small = regions.area * weight < DEBRIS[kind] * typical(regions, regions.area)
    if not small.any():
        return small
    major, minor = regions.axes
    compact = (regions.area >= COMPACT_PIXELS) & (regions.solidity > COMPACT_SOLIDITY) & (major < SLENDER * minor)
    compact &= (tone > COMPACT_CONTRAST) & ~regions.on_border
    # Dust grows more common as it gets smaller, while objects of one kind gather around one size.
    sizes = np.sort(regions.area)
    tiny, low, high = (np.searchsorted(sizes, regions.area * ratio) for ratio in PEER_AREAS)
    has_peers = high - low >= np.maximum(LEAST_PEERS, PEERS_PER_SMALLER * (low - tiny))
    return small & ~(compact & (has_peers | (regions.area > NOTABLE_AREA * regions.size)))


def repeated(regions: Regions, among: np.ndarray) -> np.ndarray:
    """Which of some regions share their outline with many of the others. Clumps never do; a kind of object does."""
    major, minor = regions.axes
    outlines = np.array([regions.solidity[among], regions.ovality[among], (minor / (major + 1e-9) / 2)[among]])
    sample = np.arange(outlines.shape[1])[:: outlines.shape[1] // SHAPE_SAMPLE + 1]

    def count_near(others: np.ndarray, distance: float) -> np.ndarray:
        # One at a time, since a table of all pairs would take kilobytes for each region.
        near = (abs(outlines - outlines[:, [other]]).max(axis=0) < distance for other in others)
        return sum(near, np.zeros(outlines.shape[1], int))

    common = count_near(sample, SAME_SHAPE) >= max(LEAST_REPEATS, REPEAT_SHARE * len(sample))
    found = np.zeros(len(regions), bool)
    found[among] = common | (count_near(sample[common[sample]], LIKE_SHAPE) > 0)
    return found
