"""`--reference`: photos taken from any distance, each with a coin in it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image, ImageDraw
from skimage.measure import regionprops

from cso_ray import apply_model, cluster_objects
from cso_ray.errors import InputError

LENGTHS = {"coin": 23, "lentil": 7, "pea": 12}  # in millimetres
OPTIONS = {"labels": "labels.csv", "reference": "coin=23", "unit": "mm", "segmenter": "threshold"}
SEEDS = ["lentil", "pea"] * 5


def photo(name, per_mm, coins=((20, 23),)):
    """Coins, given by their column and length, above two rows of seeds that differ only in size."""
    image = Image.new("RGB", (160 * per_mm, 100 * per_mm), "#eeeeee")
    things = [(x, 20, length, "#c8961e") for x, length in coins]
    things += [(20 + 30 * (at % 5), 55 + 25 * (at // 5), LENGTHS[kind], "#3c7828") for at, kind in enumerate(SEEDS)]
    for x, y, length, colour in things:
        ImageDraw.Draw(image).circle((x * per_mm, y * per_mm), length * per_mm / 2 - 0.5, colour)
    image.save(name)
    return name


@pytest.fixture
def photos(cli):
    rows = ["far.png,60,60,coin", "near.png,100,100,coin", "far.png,165,60,lentil", "far.png,165,150,pea"]
    Path("labels.csv").write_text("\n".join(["image,row,col,class", *rows]))
    return [photo("far.png", 3), photo("near.png", 5), photo("middle.png", 4, [(20, 23), (60, 23)])]


def test_each_photo_is_scaled_by_its_coins_and_seeds_are_sorted_by_their_real_size(cli, photos):
    table = cli("objects", *photos, *(f"--{name}={value}" for name, value in OPTIONS.items())).csv("objects.csv")
    assert table["name"].tolist() == ["coin", *SEEDS] * 2 + ["coin", "coin", *SEEDS]
    np.testing.assert_allclose(table["major_axis"], table["name"].map(LENGTHS), rtol=0.05)
    result = apply_model("out", [photo("new.png", 6), photo("bare.png", 6, [])])
    assert result.table["name"].tolist() == ["coin", *SEEDS]
    np.testing.assert_allclose(result.table["major_axis"], result.table["name"].map(LENGTHS), rtol=0.05)
    assert [failure.name for failure in result.failures] == ["bare.png"]


@pytest.mark.parametrize(
    ("coins", "cause"), [([], "No object of"), ([(3, 23)], "The edge cuts"), ([(20, 23), (60, 15)], "differ in length")]
)
def test_a_photo_without_a_sure_coin_is_named_and_counted_in_pixels(photos, coins, cause):
    Path("labels.csv").write_text("image,row,col,class\nfar.png,60,60,coin\nfar.png,165,60,seed\nfar.png,165,150,seed")
    result = cluster_objects([*photos, photo("odd.png", 4, coins)], **OPTIONS)
    assert result.table.query("image == 'odd.png'")["unit"].tolist() == ["px"] * (10 + len(coins))
    assert any(cause in note and note.endswith(" in odd.png.") for note in result.notes)
    assert "size" not in result.summary["features"]["by"]


def test_seeds_that_are_taken_for_coins_give_no_wrong_scale(photos):
    for name in photos:  # now nothing but its size tells a coin
        pixels = np.array(Image.open(name))
        Image.fromarray(np.where(pixels == 0xEE, pixels, np.uint8(60))).save(name)
    scales = [scale["pixel_size"] for scale in cluster_objects(photos, by="shape", **OPTIONS).summary["scales"]]
    assert scales[:2] == pytest.approx([1 / 3, 1 / 5], rel=0.02) and scales[2] in (None, pytest.approx(1 / 4, rel=0.02))


def test_area_limits_are_applied_once_the_scale_is_known(photos):
    Path("labels.csv").write_text("image,row,col,class\nfar.png,60,60,coin\nfar.png,165,150,pea")
    assert cluster_objects(photos, min_area=70, **OPTIONS).table["name"].value_counts().to_dict() == {
        "pea": 15,
        "coin": 4,
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"reference": "euro=23"}, "no class 'euro'.*coin"),
        ({"labels": None}, "--labels names classes"),
        *(({"reference": text}, "such as coin=23.25") for text in ("coin", "coin=0", "=3", "coin=nan", "coin=23mm")),
    ],
)
def test_a_reference_that_cannot_work_is_refused(photos, options, cause):
    with pytest.raises(InputError, match=cause):
        cluster_objects(photos, **OPTIONS | options)


def test_real_seeds_get_their_true_lengths(cli, shared_data):
    true = []
    for file in sorted((shared_data / "sets" / "beans_coffee").glob("*.jpg")):
        points, mask = pd.read_csv(file.with_suffix(".truth.csv")), tifffile.imread(file.with_suffix(".mask.tif"))
        axes = {region.label: region.axis_major_length for region in regionprops(mask)}
        lengths = np.array([axes[own] for own in mask[points["row"], points["col"]]])
        coins = lengths[points["class"] == "reference"]
        true.append(points.assign(image=file.name, file=file, mm=lengths * 23 / coins.mean() if len(coins) else np.nan))
    true = pd.concat(true)
    true.groupby("class").sample(3, random_state=0)[["image", "row", "col", "class"]].to_csv("labels.csv", index=False)
    run = cli("objects", *true["file"].unique(), "--labels=labels.csv", "--reference=reference=23", "--unit=mm")
    table, classes = run.csv("objects.csv"), run.csv("classes.csv").set_index("name")
    for name, length in true.groupby("class")["mm"].mean().items():
        assert float(classes["major_axis_mean"][name]) == pytest.approx(length, rel=0.05)
    without = set(true["image"][true["mm"].isna()])
    assert len(without) == 2 and set(table["image"][table["unit"] == "px"]) == without
    assert any(all(name in note for name in without) for note in run.result["notes"])
