"""How well a threshold suits a picture, judged from its own result."""

import numpy as np

from cso_ray.segmentation.morphology import dilate, downscale, erode
from cso_ray.segmentation.regions import Regions
from cso_ray.segmentation.segmenter import Candidates, Quality
from cso_ray.segmentation.threshold.blank import HAZE
from cso_ray.segmentation.threshold.contrast import THRESHOLD, ContrastMap
from cso_ray.segmentation.threshold.outliers import typical

STEPS_PER_CHORD, WIDEST_STEP = 8, 6  # edges are measured over blocks, so that their blur scales with the objects
# A logistic model. Each measure has a weight, its value where the threshold does well, and what a high value means.
MEASURES = (
    (3.7, 0.20, "the outlines follow clear edges only in places"),
    (3.8, 0.05, "the background shows texture or noise"),
    (3.0, 0.40, "the objects found differ widely in size"),
    (0.9, 0.15, "most candidates had to be dropped"),
)
OFFSET, BIAS = 0.03, -2.9  # the offset keeps the logarithm of a measure finite
DOUBTFUL = 2.5  # the difficulty from which a picture is doubted
HUGE_AREA, RAGGED = 0.25, 0.9  # a share of the picture, and a solidity
WRITING_ON_BORDER = 0.1  # the greatest share of writing that the border cuts
LEAST_EXPLAINED = 0.1  # the share of strong edges that lie on outlines, below which a threshold has failed anyway


def doubt_of(quality: Quality) -> str:
    doubtful = quality.cause if quality.difficulty is None else quality.difficulty > DOUBTFUL
    return f"{quality.cause.capitalize()}." if doubtful else ""


def assess(found: Candidates, contrast: ContrastMap, kind: str) -> Quality:
    regions, dropped = found.regions, sum(map(len, found.dropped.values()))
    if HAZE in found.dropped:
        return Quality(None, "all that stood out was as faint as haze or noise")
    if not len(regions):
        return Quality(np.inf, "every candidate had to be dropped") if dropped else Quality(None)
    huge = regions.area > HUGE_AREA * regions.size
    if huge.any() and (regions.solidity[huge] < RAGGED).any():
        return Quality(np.inf, "one ragged region covers much of the picture")
    tones = regions.mean(contrast.image) + 1
    variation, explained = _edges(regions, contrast.image, tones)
    if explained < LEAST_EXPLAINED:
        return Quality(np.inf, "the outlines explain few of the picture's edges")
    noise = contrast.noise / typical(regions, tones)
    measures = np.array([variation, noise, np.log(regions.area).std(), dropped / (dropped + len(regions))])
    weights, usual = np.transpose([measure[:2] for measure in MEASURES])
    terms = weights * np.log((measures + OFFSET) / (usual + OFFSET))
    # A mesh or a grain can pass for marks too, but runs off the picture or leaves many fragments.
    tidy = np.average(regions.on_border, weights=regions.area) < WRITING_ON_BORDER and dropped < len(regions)
    writing = kind == "running text" or (kind == "written marks" and bool(tidy))
    return Quality(float(BIAS + terms.sum()), MEASURES[terms.argmax()][2], writing)


def _edges(regions: Regions, image: np.ndarray, tones: np.ndarray) -> tuple[float, float]:
    """How much the edge's strength varies along the outlines, and the share of strong edges that lie on them."""
    step = int(np.clip(typical(regions, regions.chord) / STEPS_PER_CHORD, 1, WIDEST_STEP))
    labels = regions.labels[step // 2 :: step, step // 2 :: step]
    image = (image if step == 1 else downscale(image[..., None], step)[0])[: labels.shape[0], : labels.shape[1]]
    inside, rise = labels > 0, dilate(image, 1) - erode(image, 1)
    outline, strong = np.flatnonzero(inside & ~erode(inside, 1)), rise >= THRESHOLD
    strength = rise.take(outline) / tones[np.searchsorted(regions.ids, labels.take(outline))]
    near = dilate(inside, 1) & ~erode(inside, 2)
    explained = np.count_nonzero(strong & near) / np.count_nonzero(strong) if strong.any() else 1
    return strength.std() / strength.mean() if strength.any() else 0, explained
