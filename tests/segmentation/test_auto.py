import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter
from segmentation.scenes import draw_scene
from segmentation.test_awkward import SHAPE, dim_cells, jpeg, printed

from cso_ray.comparison.lettering import draw_sheet
from cso_ray.segmentation.auto import choose_segmenter, sample_positions
from cso_ray.segmentation.segmenter import Quality
from cso_ray.segmentation.threshold import ThresholdSegmenter
from cso_ray.settings.segmentation import SegmentationSettings

PLAIN = {
    "sweets": lambda seed: draw_scene(seed=seed, light=0.5, shadows=0.3, dust=100)[0],
    "two sizes": lambda seed: draw_scene(seed=seed, radii=(26, 7, 7), spacing=0.98)[0],
    "dim cells": lambda seed: dim_cells(seed)[0],
    "letters on a desk": lambda seed: np.pad(draw_sheet().pixels, 60 * seed),
    "print": lambda seed: printed(seed, 30, "a page of plain print, in lines", 1.3)[0],
    "blank": lambda seed: np.full(SHAPE, 60 * seed, np.uint8),
}
PLAIN_SETS = "beans_coffee fraktur_print malaria_smear music_symbols nuclei_bbbc039 thai_handwriting"


def assess(pixels):
    found = ThresholdSegmenter(SegmentationSettings())(np.atleast_3d(pixels))
    return found, found.quality


@pytest.mark.parametrize("name", PLAIN)
def test_plain_pictures_stay_on_the_threshold_without_doubt(name):
    for seed in range(4):
        found, quality = assess(PLAIN[name](seed))
        assert (choose_segmenter([quality]).segmenter, found.doubt) == ("threshold", "")


@pytest.mark.parametrize("seed", range(4))
def test_wood_grain_is_doubted_and_goes_to_sam(seed):
    pixels, truth = draw_scene(seed=seed, ground=(150, 120, 90))
    grain = gaussian_filter(np.random.default_rng(seed).normal(size=SHAPE), (2, 12))
    found, quality = assess(pixels * (1 + 0.25 * grain / grain.std() * (truth == 0))[..., None])
    assert found.doubt == "The background shows texture or noise."
    assert choose_segmenter([quality]) == (
        "sam",
        "SAM was chosen, because under a threshold the background shows texture or noise.",
    )


def test_a_picture_taken_for_noise_is_doubted_but_stays():
    found, quality = assess(jpeg(np.random.default_rng(0).normal(225, 2, SHAPE), 75))
    assert "haze or noise" in found.doubt
    assert choose_segmenter([quality]).segmenter == "threshold"


def test_the_majority_decides_and_blank_pictures_have_no_vote():
    easy, hard, blank = Quality(-3), Quality(np.inf), Quality(None)
    assert choose_segmenter([easy, easy, hard]).segmenter == "threshold"
    assert choose_segmenter([Quality(5, writing=True)]).segmenter == "threshold"
    assert choose_segmenter([hard, blank, blank]).segmenter == "sam"


def test_the_sample_spans_the_run():
    assert [sample_positions(count) for count in (0, 2, 101)] == [[], [0, 1], [0, 25, 50, 75, 100]]


def test_the_choice_for_each_public_set(shared_data):
    stay = []
    for folder in sorted((shared_data / "sets").iterdir()):
        files = sorted(file for file in folder.iterdir() if file.with_suffix(".truth.csv").exists())
        pictures = (np.array(Image.open(files[at])) for at in sample_positions(len(files)))
        if choose_segmenter(assess(pixels)[1] for pixels in pictures).segmenter == "threshold":
            stay.append(folder.name)
    assert stay == PLAIN_SETS.split()
