"""--metadata and --group, and the summaries and charts that follow from them."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from cso_ray import cluster_images, cluster_objects, cluster_pixels, cluster_table
from cso_ray.io.metadata import read_metadata
from cso_ray.io.sources import Source
from cso_ray.report.summary_charts import summary_charts

PICTURES = {"a": (9, 1), "b": (1, 1), "c": (1, 3), "d": (0, 0), "e": (2, 2)}  # small and large discs
METADATA = "image,treatment,class\na.png,control,x\nb,control,y\nC.PNG,<drug>,z\nd.png,<drug>,z\ngone.png,control,z\n"
OPTIONS = ("-k", 2, "--by", "size", "--segmenter", "threshold", "--metadata", "m.csv")


def discs(small, large):
    y, x = np.mgrid[:60, :520]
    picture = np.full(y.shape, 230, np.uint8)
    for at, radius in enumerate([7] * small + [16] * large):
        picture[np.hypot(y - 30, x - 30 - 50 * at) < radius + 0.2 * at] = 30
    return Image.fromarray(picture)


@pytest.fixture
def cli(cli):
    Path("in").mkdir()
    for name, counts in PICTURES.items():
        discs(*counts).save(f"in/{name}.png")
    Path("m.csv").write_text(METADATA)
    return cli


def test_each_picture_counts_once_in_its_group(cli):
    run = cli("objects", "in", *OPTIONS, "--group", "Treatment")
    objects, groups = run.csv("objects.csv"), pd.read_csv("out/groups.csv")
    assert groups["treatment"].fillna("").tolist() == ["control", "control", "<drug>", "<drug>", "", ""]
    assert list(groups)[1:6] == ["class", "name", "count", "share", "area_mean"]
    assert groups["count"].tolist() == [10, 2, 1, 3, 2, 2]
    assert groups["pictures"].tolist() == [2, 2, 2, 2, 1, 1]
    np.testing.assert_allclose(groups["share"], [0.7, 0.3, 0.25, 0.75, 0.5, 0.5])
    np.testing.assert_allclose(groups["share_sd"][:3], [0.08**0.5, 0.08**0.5, np.nan])
    np.testing.assert_allclose(groups["count_mean"], [5, 1, 0.5, 1.5, 2, 2])
    per_picture = objects.query("treatment == 'control'").groupby(["class", "image"])["area"].mean().groupby("class")
    np.testing.assert_allclose(groups[["area_mean", "area_sd"]][:2], per_picture.agg(["mean", "std"]))
    by_class = objects.groupby("class")["major_axis"].agg(["size", "mean", "std"])
    np.testing.assert_allclose(run.csv("classes.csv")[["count", "major_axis_mean", "major_axis_sd"]], by_class)

    assert run.csv("counts.csv")["metadata_class"].tolist() == ["x", "y", "z", "z", ""]
    assert "name no picture: gone.png (line 6)" in run.out + run.err
    assert run.result["metadata"]["pictures_without_row"] == ["e.png"]
    assert "Pictures with no row in the metadata: e.png." in run.result["notes"]


def test_sizes_without_a_scale_stay_out_of_summaries_and_charts(cli):
    frame = pd.DataFrame({"image": ["a", "b", "c"], "Pixel Size": [0.5, 2, None], "dose": [10, 2, 2]})
    result = cluster_objects("in", k=1, by="shape", segmenter="threshold", metadata=frame, unit="mm", group="dose")
    result.save("out")
    scaled, classes = result.table.query("unit == 'mm'"), pd.read_csv("out/classes.csv")
    assert set(scaled["image"]) == {"a.png", "b.png"}
    assert scaled["area"].iloc[0] * 16 == scaled.query("image == 'b.png'")["area"].min()
    assert classes[["count", "sized", "unit"]].values.tolist() == [[20, 12, "mm"]]
    assert classes["area_mean"][0] == pytest.approx(scaled["area"].mean())
    assert pd.read_csv("out/groups.csv")["dose"].tolist()[:2] == [2, 10]
    _, _, area = summary_charts(result._outcome)
    assert f"{scaled['area'].median():.3g} (12)" in area.svg and "scale: 8." in area.caption


def test_charts_are_documents_with_a_dot_for_each_picture(cli):
    result = cluster_objects("in", k=2, by="size", segmenter="threshold", metadata="m.csv", group="treatment")
    shares, *sizes = (ElementTree.fromstring(chart.svg) for chart in summary_charts(result._outcome))
    assert {"<drug>", "70% (2)", "25% (1)"} <= set(shares.itertext())
    assert [part.get("d").count("M") for part in shares if part.get("class") == "pictures"] == [2, 1, 1] * 2
    assert [chart.tag for chart in sizes] == ["{http://www.w3.org/2000/svg}svg"] * 2


def test_apply_and_batches(cli):
    cli("objects", "in", *OPTIONS, output="model")
    assert not Path("model/groups.csv").exists()
    run = cli("apply", "model", "in", "--metadata", "m.csv", "--group", "treatment")
    assert run.csv("groups.csv")["count"].tolist() == [10, 2, 1, 3, 2, 2]
    job = "{name: j, task: apply, model: model, inputs: in, metadata: m.csv, group: treatment, export: [coco, xlsx]}"
    Path("b.yaml").write_text(f"output: batch\njobs: [{job}]")
    assert cli("run", "b.yaml", "--backend", "local", output=None).status == 0
    assert Path("batch/j/groups.csv").read_bytes() == Path("out/groups.csv").read_bytes()
    assert Path("batch/j/coco.json").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("image,dose\na.png,1\n", ["no column 'treatment'", "dose"]),
        ("file,treatment\na.png,x\n", ["columns image"]),
        ("image,treatment\na.png,x\na.png,y\n", ["a.png", "lines 2 and 3"]),
        ("image,treatment,pixel_size\na.png,x,0\n", ["line 2", "above 0"]),
        ("image,treatment,pixel_size\na.png,x,0.5 um\n", ["line 2", "not a number"]),
    ],
)
def test_refusals(cli, text, words):
    Path("m.csv").write_text(text)
    assert cli("objects", "in", *OPTIONS, "--group", "treatment").refused(*words)


def test_rows_find_their_folder_page_and_channel_files(cli):
    for name in ("p1/a.png", "p2/a.png", "ch/f_dapi.png", "ch/f_gfp.png"):
        Path(name).parent.mkdir(exist_ok=True)
        discs(1, 1).save(name)
    discs(1, 1).save("s.tif", save_all=True, append_images=[discs(2, 1)])
    images = ["C:\\data\\p1\\a.png", "p3/a.png", "s.tif", "s.tif page 2", "f_gfp.png"]
    frame = pd.DataFrame({"image": images, "well": list("ABCDE")})
    result = cluster_images(["p1/a.png", "p2/a.png", "s.tif"], k=1, by="colour", metadata=frame)
    assert result.table["well"].fillna("").tolist() == ["A", "", "C", "D"]
    result = cluster_images("ch", k=1, by="colour", metadata=frame, channel_files="dapi,gfp")
    assert result.table["well"].tolist() == ["E"]


def test_groups_that_are_spelt_alike_or_empty_are_named(cli):
    frame = pd.DataFrame({"image": list("abce"), "line": ["AaBb", "aabb.", "other", ""]})
    notes = cluster_images("in", k=1, by="colour", metadata=frame, group="line").notes
    assert {"Groups spelt alike, but kept apart: 'AaBb' and 'aabb.'.", "Pictures whose line is empty: e.png."} <= {
        *notes
    }


def test_cells_become_numbers_only_where_nothing_is_lost():
    text = "image;dose;plate;well;lot;drug;day\na;0,5;007;3E1;1,1;None;1\nb;NA;8;4E2;1,10;NA;2\n"
    assert read_metadata(Source("m.csv", "m.csv", "m", text.encode())).columns == {
        "dose": [0.5, None],
        "plate": ["007", "8"],
        "well": ["3E1", "4E2"],
        "lot": ["1,1", "1,10"],
        "drug": ["None", "NA"],
        "day": [1, 2],
    }


def test_classes_of_a_table_and_of_pixels_cover_every_sample(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(1e6, [1, 9], (600, 2)) + np.repeat([0, 90], 300)[:, None], columns=["u", "v"])
    frame.loc[5, "u"] = np.nan
    result = cluster_table(frame, k=2, scale="standard", objective="distance")
    result.save(tmp_path / "table")
    classes = pd.read_csv(tmp_path / "table/classes.csv")
    assert classes[["class", "count"]].values.tolist() == [[1, 299], [2, 300], [0, 1]]
    wanted = result.table.query("`class` > 0").groupby("class")[["u", "v"]].agg(["mean", "std"])
    np.testing.assert_allclose(classes.iloc[:2, 4:], wanted, rtol=1e-6)

    picture = random.integers(0, 256, (40, 40), np.uint8)
    (result := cluster_pixels(picture, k=3)).save(tmp_path / "pixels")
    wanted = pd.Series(picture.ravel()).groupby(result.label_image().ravel()).agg(["size", "mean", "std"])
    np.testing.assert_allclose(pd.read_csv(tmp_path / "pixels/classes.csv")[["count", "grey_mean", "grey_sd"]], wanted)
