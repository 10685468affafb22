import numpy as np
import pytest
from segmentation.scenes import draw_scene, find, overlaps

GREYS = {"ground": (20,), "colours": [(60,), (110,), (220,)]}
DARK = {"colours": [(60, 40, 30)], "radii": (15,), "spacing": 1.6}
BROWN = [(120, 80, 40)]
# Each scene, and the least mean intersection over union of its objects.
SCENES = {
    "touching": ({"spacing": 0.98}, 0.97),
    "overlapping": ({"spacing": 0.8}, 0.86),
    "crowded": ({"count": 62, "spacing": 0.97, "radii": (20,), "spread": 0.05, "colours": BROWN}, 0.97),
    "touching seeds": ({"shapes": ["seed"], "spacing": 0.95, "colours": BROWN}, 0.95),
    "touching rice": ({"shapes": ["rod"], "spacing": 1, "count": 50, "ground": (50,), "colours": [(200,)]}, 0.95),
    "polygons": ({"shapes": ["disc", "square", "triangle", "star"], "spread": 0.35}, 0.97),
    "crosses among ovals": ({"shapes": ["disc", "seed", "cross", "corner"], "spread": 0.35}, 0.97),
    "rings and peanuts": ({"shapes": ["ring", "disc", "peanut", "rod"]}, 0.97),
    "large ovals among small": ({"shapes": ["rod", "rod", "disc", "seed"], "radii": (9, 9, 6, 11), "count": 60}, 0.9),
    "two sizes": ({"radii": (26, 7, 7, 7), "count": 32}, 0.97),
    "one": ({"count": 1, "radii": (100,)}, 0.99),
    "one pair": ({"count": 2, "radii": (60,), "spacing": 0.9}, 0.95),
    "tiny": ({"radii": (3,), "count": 200}, 0.95),
    "uneven light": ({"light": 0.7}, 0.97),
    "photographer's shadow": ({"shade": 0.45}, 0.97),
    "cast shadows": ({"shadows": 0.35}, 0.9),
    "shadows in the corners of crosses": ({"shapes": ["cross", "disc"], "shadows": 0.2, "noise": 4, **DARK}, 0.9),
    "deep shadows": ({"shadows": 0.5}, 0.9),
    "a clump with glints": ({"count": 6, "spacing": 0.9, "radii": (30,), "glints": True, "ground": (255,) * 3}, 0.95),
    "a kind as small as debris": ({"size": (500, 700), "radii": (30, 5, 5, 5), "count": 32}, 0.97),
    "glints": ({"glints": True, "ground": (255, 255, 255), "spacing": 0.98}, 0.97),
    "texture": ({"texture": 0.25, "ground": (60, 60, 60), "colours": [(150, 140, 120)]}, 0.94),
    "dust": ({"dust": 400}, 0.97),
    "colour on colour": ({"ground": (90, 140, 80), "colours": [(140, 110, 80), (90, 130, 140)]}, 0.97),
    "pale beside black": ({"colours": [(20, 20, 20), (200, 195, 185), (235, 220, 170)]}, 0.97),
    "light and dark": ({"ground": (128,), "colours": [(20,), (240,)]}, 0.97),
    "noise": ({"noise": 12, **GREYS}, 0.95),
    "mostly dim, in noise": ({"noise": 18, **GREYS}, 0.9),
    "blur": ({"blur": 3, **GREYS}, 0.88),
    "few in a large picture": ({"size": (1000, 1300), "radii": (6,), "count": 5, "light": 0.3, **GREYS}, 0.85),
}
LEAST_F1 = {"overlapping": 0.96}


def assert_found(pixels, truth, least=0.95):
    labels = find(pixels).labels
    assert labels.max() == truth.max()
    assert overlaps(truth, labels).min() > 0.5
    assert overlaps(truth, labels).mean() >= least


@pytest.mark.parametrize("name", SCENES)
def test_objects_and_their_outlines_over_ten_seeds(name):
    options, least = SCENES[name]
    matched, total = [], 0
    for seed in range(10):
        pixels, truth = draw_scene(**options, seed=seed)
        labels = find(pixels).labels
        matched += [overlap for overlap in overlaps(truth, labels) if overlap > 0.5]
        total += truth.max() + labels.max()
    assert 2 * len(matched) / total >= LEAST_F1.get(name, 0.995)
    assert np.mean(matched) >= least


@pytest.mark.parametrize("outer_radius", [233, 244, 1000], ids=["thin rim", "thick rim", "dark table"])
@pytest.mark.parametrize("seed", range(4))
def test_a_dish_is_background(outer_radius, seed):
    _, truth = draw_scene(seed=seed, size=(300, 300), radii=(9,), count=20)
    truth = np.pad(truth, 140)
    distance = np.hypot(*(np.indices(truth.shape) - 290))
    pixels = np.where(truth, 130, 220).astype(np.uint8)
    pixels[(distance > 230) & (distance < outer_radius)] = 60
    assert_found(pixels[..., None], truth)


def test_a_small_colony_near_the_rim_of_a_dish_is_kept():
    truth = np.pad(draw_scene(size=(300, 300), radii=(9,), count=20)[1], 140)
    rows, cols = np.indices(truth.shape) - 290
    truth[np.hypot(rows, cols - 212) < 5.5] = 21
    pixels = np.where(truth, 130, 220).astype(np.uint8)
    pixels[np.hypot(rows, cols) > 230] = 60
    assert_found(pixels[..., None], truth)


@pytest.mark.parametrize("seed", range(4))
def test_objects_on_graph_paper(seed):
    pixels, truth = draw_scene(seed=seed)
    lines = (np.indices(truth.shape) % 30 == 10).any(axis=0) & (truth == 0)
    pixels[lines] = 130
    assert_found(pixels, truth)


def test_a_large_picture_gets_smooth_outlines_at_full_size():
    rows, cols = np.ogrid[:2501, :3203]
    truth = (np.hypot(rows - 700, cols - 900) < 90) + 2 * (np.hypot(rows - 2450, cols - 3150) < 120)
    assert_found(np.where(truth, 40, 200).astype(np.uint8)[..., None], truth, 0.99)
