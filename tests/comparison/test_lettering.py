import numpy as np
from PIL import Image

from cso_ray.comparison.lettering import BOLD_FONTS, Variation, draw_sheet


def test_the_sample_is_what_the_script_draws(letters):
    # FreeType's versions differ a little at the edges of strokes.
    assert np.abs(np.asarray(Image.open(letters)).astype(int) - draw_sheet().pixels).mean() < 1


def test_a_seed_fixes_a_sheet_whose_truth_lies_on_ink():
    first, again, other = (
        draw_sheet("WXYZQ", seed=seed, columns=3, cell=50, variation=Variation(BOLD_FONTS, turn=20))
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first.pixels, again.pixels) and not np.array_equal(first.pixels, other.pixels)
    assert (first.pixels[first.truth["row"], first.truth["col"]] < 128).all()
    assert (first.truth["row"] // 50 * 3 + first.truth["col"] // 50).tolist() == [0, 1, 2, 3, 4]
