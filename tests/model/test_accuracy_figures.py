"""The figures of docs/features.md. `pytest -s` prints each."""

import io

import numpy as np
import pytest
from class_scenes import BLUE, GREEN, OUTLINES, RED, YELLOW, cells, photographs, pick, sheet, solid
from PIL import Image
from segmentation.scenes import draw_scene

from cso_ray import apply_model, cluster_images, cluster_objects
from cso_ray.comparison.lettering import UPRIGHT_FONTS, Variation, draw_sheet
from cso_ray.model.accuracy import accuracy, match_points

SHEETS = {"letters_abcd12": (125, 4), "letters_abcd80": (125, 4), "letters_az520": (125, 26), "digits": (20, 10)}
LEAST = {"letters_abcd12": 0.91, "letters_abcd80": 0.96, "letters_az520": 0.93, "digits": 0.97}


def figure(name, value):
    print(f"\n{name}: {value:.3f}")
    return value


def scored(result, points, classes):
    ids = match_points(result.label_image(), points)
    return accuracy(classes[ids > 0], result.classes[ids[ids > 0] - 1], max(len(classes), len(result.classes)))


def laid_out(marks, rows, **options):
    tiles, classes, offsets = (part[rows] for part in marks)
    pixels, centres = sheet(tiles, int(np.median(tiles)), **options)
    return pixels, centres - tiles.shape[1] // 2 + offsets, classes


def solids(kinds, sizes, seed=0):
    random = np.random.default_rng(seed)
    classes = random.permutation(np.repeat(np.arange(len(kinds)), sizes))
    return *sheet([solid(random, **kinds[kind]) for kind in classes]), classes


@pytest.fixture(scope="module")
def digits(shared_data):
    return cells(shared_data, "digits", 20)


@pytest.mark.parametrize(
    ("name", "k", "least", "options"),
    [
        *((f"{name}.png", k, LEAST[name], {}) for name, (_, k) in SHEETS.items()),
        ("fashion.png", 10, 0.65, {"cells": "30x30"}),
        ("sudoku.png", 9, 0.9, {"region": "65,25,525,525"}),
        ("smarties.png", 5, 1, {}),
        ("paper_shapes.jpg", 4, 1, {}),
        ("beads.jpg", 5, 0.9, {}),
    ],
)
def test_public_pictures(shared_data, name, k, least, options):
    path = shared_data / "images" / name
    result = cluster_objects(path, k, truth=str(path.with_suffix(".truth.csv")), **options)
    assert figure(name, result.accuracy) >= least


@pytest.mark.parametrize("name", SHEETS)
@pytest.mark.parametrize("change", ["scattered", "enlarged"])
def test_layout_and_scale_do_not_matter(shared_data, name, change):
    cell, k = SHEETS[name]
    marks, random = cells(shared_data, name, cell), np.random.default_rng(0)
    rows = random.permutation(len(marks[0]))
    if change == "scattered":
        pixels, points, classes = laid_out(marks, rows, gap=cell // 2 + 6, random=random)
    else:
        pixels, points, classes = laid_out(marks, rows)
        pixels = np.asarray(Image.fromarray(pixels).resize(tuple(3 * side for side in pixels.shape[::-1])))
        points = 3 * points + 1
    assert figure(f"{name} {change}", scored(cluster_objects(pixels, k), points, classes)) >= LEAST[name] - 0.02


@pytest.mark.parametrize(
    ("name", "k", "slack"),
    [
        ("letters_abcd12.png", 4, 1),
        ("letters_abcd80.png", 4, 1),
        ("letters_az520.png", 26, 2),
        ("digits.png", 10, 1),
        ("coins_touching.jpg", 1, 0),
    ],
)
def test_k_is_chosen(shared_data, name, k, slack):
    assert abs(figure(f"k of {name}", cluster_objects(shared_data / "images" / name).k) - k) <= slack


def test_a_sheet_given_twice_is_still_handwriting(shared_data):
    pixels = np.asarray(Image.open(shared_data / "images" / "letters_abcd80.png"))
    result = cluster_objects([pixels, pixels])
    assert result.k == 4 and np.array_equal(result.classes[:80], result.classes[80:])


def test_digits_as_separate_pictures(digits):
    tiles, classes, _ = digits
    result = cluster_images(list(tiles), 10)
    assert figure("digits as pictures", accuracy(classes, result.classes)) >= 0.96
    usual = {number: max(set(classes), key=list(classes[result.classes == number]).count) for number in range(1, 11)}
    wrong = classes != [usual[number] for number in result.classes]
    doubtful = np.argsort(result.table["confidence"].to_numpy())[: len(classes) // 20]
    assert figure("errors among the most doubtful 5%", wrong[doubtful].sum() / wrong.sum()) > 0.5


def test_a_model_of_half_the_digits_labels_the_rest(digits):
    rows = np.random.default_rng(0).permutation(5000)
    seen, (unseen, points, classes) = laid_out(digits, rows[:2500])[0], laid_out(digits, rows[2500:])
    result = cluster_objects(seen, 10)
    assert figure("unseen digits", scored(apply_model(result, unseen), points, classes)) >= 0.96
    assert np.array_equal(apply_model(result, seen).classes, result.classes)


@pytest.mark.parametrize("spacing", [np.linspace, np.geomspace])
@pytest.mark.parametrize("order", ["0123456789", "7305918246"])
def test_unequal_digits(digits, spacing, order):
    rows = pick(
        digits[1], dict(zip(order, spacing(500, 20, 10).round().astype(int), strict=True)), np.random.default_rng(0)
    )
    pixels, points, classes = laid_out(digits, rows)
    assert figure(f"unequal {spacing.__name__} {order}", scored(cluster_objects(pixels, 10), points, classes)) >= 0.9


def test_sheets_of_twelve_written_letters(shared_data):
    marks, random = cells(shared_data, "letters_abcd80", 125), np.random.default_rng(0)
    perfect = 0
    for _ in range(100):
        pixels, points, classes = laid_out(marks, pick(marks[1], dict.fromkeys(np.unique(marks[1]), 3), random))
        perfect += scored(cluster_objects(pixels, 4), points, classes) == 1
    assert figure("perfect sheets", perfect) >= 75


@pytest.mark.parametrize("kinds", [("disc", "square", "triangle", "star"), ("ellipse", "ell", "tee", "bar")])
def test_shapes_at_random_angles(kinds):
    pixels, points, classes = solids([{"kind": kind, "stretch": 0.15, "jitter": 0.25} for kind in kinds], 25)
    result = cluster_objects(pixels, 4)
    assert figure(" ".join(kinds), scored(result, points, classes)) >= 0.95
    assert result.summary["features"]["rotation"] == "any"


@pytest.mark.parametrize(
    ("by", "kinds", "sizes"),
    [
        ("shape", [{"kind": kind} for kind in OUTLINES], 6),
        (
            "shape",
            [{"kind": kind, "stretch": 0.08} for kind in ("disc", "square", "triangle", "star")],
            [200, 60, 3, 1],
        ),
        ("colour", [{"colour": colour} for colour in (RED, GREEN, BLUE, YELLOW)], [200, 60, 3, 1]),
        ("size", [{"radius": radius, "jitter": 0.05} for radius in (12, 19, 30)], 10),
        ("shape", [{"kind": "ellipse", "stretch": 0.15, "jitter": 0.3}], 40),
    ],
)
def test_auto_finds_the_feature_and_k_and_keeps_rare_classes(by, kinds, sizes):
    pixels, points, classes = solids(kinds, sizes)
    result = cluster_objects(pixels)
    assert result.k == len(kinds) and scored(result, points, classes) == 1
    assert result.summary["features"]["by"] == by and any(f"Sorted by {by}" in note for note in result.notes)


def test_texture_is_chosen_where_nothing_else_differs():
    patterns = (None, "stripes", "grain", "blotches")
    pixels, points, classes = solids([{"pattern": each, "colour": (90,) * 3, "jitter": 0.1} for each in patterns], 8)
    result = cluster_objects(pixels, 4)
    assert result.summary["features"]["by"] == "texture" and scored(result, points, classes) == 1


@pytest.mark.parametrize("by", ["colour,shape", "auto"])
def test_joined_features_tell_every_pairing(by):
    kinds = [{"kind": kind, "colour": colour} for kind in ("disc", "star") for colour in (RED, BLUE)]
    pixels, points, classes = solids(kinds, 6)
    assert scored(cluster_objects(pixels, 4, by=by), points, classes) == 1


PALE, DARK = {"colours": [(200, 200, 190)], "ground": (40, 40, 55)}, {"colours": [(60, 40, 30)]}
MIXTURES = {
    "rings and triangles that seem upright": (
        ["triangle", "ring"],
        PALE | {"size": (840, 1040), "radii": (20, 20)},
    ),
    "solids that seem upright": (
        ["cross", "seed", "star", "rod"],
        PALE | {"size": (588, 728), "radii": (21, 21, 21, 21)},
    ),
    "large squares among ovals": (
        ["square", "seed", "disc"],
        DARK | {"size": (588, 728), "radii": (21, 14, 14)},
    ),
    "a peanut unlike its fellows": (
        ["seed", "peanut", "corner", "cross"],
        PALE | {"size": (840, 1040), "radii": (20, 30, 20, 20)},
    ),
    "shadows in the corners of crosses": (
        ["cross", "disc", "triangle"],
        DARK | {"size": (420, 520), "radii": (15, 10, 15)},
    ),
}


@pytest.mark.parametrize("name", MIXTURES)
def test_mixtures_of_shapes_over_six_seeds(name):
    shapes, options = MIXTURES[name]
    scores = []
    for seed in range(6):
        pixels, truth = draw_scene(
            shapes, count=12 * len(shapes), spacing=1.6, noise=4, shadows=0.2, seed=seed, **options
        )
        points = np.array([np.median(np.argwhere(truth == n + 1)[:20], axis=0) for n in range(truth.max())], int)
        scores.append(scored(cluster_objects(pixels, len(shapes)), points, np.arange(len(points)) % len(shapes)))
    assert figure(f"{name}, worst {min(scores):.2f}", np.mean(scores)) >= 0.98


def test_a_few_badly_cut_objects_do_not_decide_the_feature():
    colours = [(200, 40, 40), (40, 70, 190), (230, 190, 40)]
    options = {"count": 90, "size": (288, 368), "radii": (8,), "spacing": 0.98, "colours": colours}
    pixels = draw_scene(**options, spread=0.05, light=0.4, glints=True, noise=3)[0]
    saved = io.BytesIO()
    Image.fromarray(pixels).save(saved, "JPEG", quality=85)
    assert cluster_objects(Image.open(saved), 3).summary["features"]["by"] == "colour"


def test_one_odd_shape_does_not_hide_the_colours():
    kinds = [*({"colour": colour} for colour in (RED, GREEN, BLUE)), {"colour": RED, "kind": "star"}]
    pixels = solids(kinds, [15, 15, 15, 1])[0]
    dimmed = (pixels * np.linspace(0.7, 1, pixels.shape[1])[:, None]).astype(np.uint8)
    assert sorted(cluster_objects(dimmed).counts) == [15, 15, 16]


@pytest.mark.parametrize("odd", [{"kind": "star"}, {"colour": RED}, {"radius": 12}])
def test_two_odd_objects_among_many_alike_are_a_class(odd):
    pixels, points, classes = solids([{"jitter": 0.08}, {"jitter": 0.08} | odd], [50, 2])
    assert scored(cluster_objects(pixels), points, classes) == 1


def test_a_lone_written_letter_keeps_its_class_among_many(shared_data):
    marks = cells(shared_data, "letters_az520", 125)
    names, random, alone = np.unique(marks[1]), np.random.default_rng(0), 0
    for _ in range(20):
        sizes = dict(zip(random.choice(names, 4, replace=False), (19, 19, 19, 1), strict=True))
        pixels, points, classes = laid_out(marks, pick(marks[1], sizes, random))
        result = cluster_objects(pixels, 4)
        alone += result.counts.min() == 1 and scored(result, points, classes) > 0.95
    assert figure("sheets whose lone letter is alone", alone) >= 12


def test_one_written_digit_is_one_class(digits):
    assert cluster_objects(laid_out(digits, digits[1] == "3")[0]).k == 1


@pytest.mark.parametrize(
    ("text", "variation"),
    [
        ("bdpq69" * 5, Variation()),
        ("A" * 90 + "B" * 30 + "CCC" + "X", Variation()),
        ("AAAAABCCDDDDEKKK", Variation(UPRIGHT_FONTS[:1])),
        ("AEKRS" * 12, Variation(turn=180)),
    ],
)
def test_printed_letters(text, variation):
    pixels, truth = draw_sheet(text, columns=10, cell=64, variation=variation)
    result = cluster_objects(pixels, len(set(text)))
    assert scored(result, np.column_stack([truth["row"], truth["col"]]), truth["class"]) == 1


COLOUR = ("astronaut", "chelsea", "coffee", "rocket", "immunohistochemistry", "hubble_deep_field")
GREY = ("brick", "grass", "gravel", "camera", "moon", "coins")


@pytest.mark.parametrize("names", [COLOUR, GREY])
def test_photographs(names):
    pictures, classes = photographs(names, 6, np.random.default_rng(0))
    assert figure(f"photographs like {names[0]}", accuracy(classes, cluster_images(pictures, 6).classes)) >= 0.95
