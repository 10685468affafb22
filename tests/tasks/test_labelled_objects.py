"""Labels add and remove objects, and a later run reuses what an earlier one found."""

import shutil
from itertools import groupby

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage import data

from cso_ray import InputError, cluster_objects
from cso_ray.cli.main import run
from cso_ray.io.labels import Label, labels_bytes, read_labels
from cso_ray.io.sources import Source
from cso_ray.parallel.runtime import Runtime
from cso_ray.tasks import finding
from cso_ray.tasks.job import run_job
from cso_ray.tasks.reopen import reopen

Y, X = np.indices((120, 300))
DISCS = sum((np.hypot(Y - 60, X - 30 - 60 * n) <= (10, 18)[n % 2]) * (n + 1) for n in range(5))
PICTURE = (30 + 170 * gaussian_filter((DISCS > 0) * 1.0, 1) + np.random.default_rng(0).normal(0, 2, Y.shape)).astype(
    "u1"
)


def labelled(*rows, mask=DISCS * (DISCS != 3), **options):
    columns = ["class", "row", "col", "top", "left", "bottom", "right"]
    labels = pd.DataFrame([[*row, *[None] * (7 - len(row))] for row in rows], columns=columns)
    return cluster_objects(PICTURE, mask=mask, labels=labels, **{"k": 2} | options)


@pytest.mark.parametrize("label", [("", 60, 150), ("", 58, 161), ("", None, None, 48, 138, 73, 163)])
def test_a_label_where_nothing_was_found_adds_an_object(label):
    result = labelled(label)
    added = result.label_image() == 6
    assert (added & (DISCS == 3)).sum() / (added | (DISCS == 3)).sum() > 0.85
    assert result.table["object"].tolist() == [1, 2, 4, 5, 6] and result.classes.tolist() == [1, 2, 2, 1, 1]


def test_a_box_takes_its_object_from_a_joined_outline():
    result = labelled(("", None, None, 49, 19, 72, 42), mask=np.where(DISCS == 1, 2, DISCS))
    areas = dict(zip(result.table["object"], result.table["area"], strict=True))
    assert areas[2] == pytest.approx((DISCS == 2).sum(), 0.05) and areas[6] == pytest.approx((DISCS == 1).sum(), 0.15)


def test_a_label_on_nothing_is_named_and_the_run_goes_on():
    result = labelled(("", 60, 30), ("", 10, 150), ("", 500, 5))
    assert len(result.table) == 4 and "Nothing could be outlined at the labels on lines 3, 4." in result.notes


def test_remove_and_region_leave_objects_out_and_record_them(tmp_path):
    result = labelled(("Remove", 60, 30), ("region", None, None, 0, 0, 120, 240), mask=DISCS)
    assert result.table["object"].tolist() == [2, 3, 4] and np.unique(result.label_image()).tolist() == [0, 2, 3, 4]
    result.save(tmp_path)
    assert pd.read_csv(tmp_path / "dropped.csv").values.tolist() == [["picture", "removed by a label", 50, 20, 71, 41]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("remove", 60, 30), ("seed", 61, 31)], "lines 2 and 3 disagree"),
        ([("seed", 60)], "line 2: a label needs row and col"),
        ([("region", 60, 30)], "line 2: a box needs"),
        ([("seed", "x", 30)], "line 2, column row"),
    ],
)
def test_bad_labels_are_refused_by_line(rows, message):
    with pytest.raises(InputError, match=message):
        labelled(*rows)


def test_labels_name_their_picture_and_page(tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", [PICTURE] * 2, photometric="minisblack")
    labels = pd.DataFrame({"image": ["STACK.tif page 2", "other.png"], "row": 60, "col": 30, "class": "remove"})
    result = cluster_objects(tmp_path / "stack.tif", 2, labels=labels)
    assert result.table.groupby("image").size().tolist() == [5, 4]
    assert "No picture of this run is named by the label on line 3." in result.notes
    with pytest.raises(InputError, match="line 2 must name a page"):
        cluster_objects(tmp_path / "stack.tif", 2, labels=labels.assign(image="stack.tif"))


def test_written_labels_are_read_back():
    labels = [Label("=1+1", "a,b.png", 3, 4, None, 2), Label("", "a.png", 5, 6, (1, 2, 9, 9), 3)]
    assert read_labels(Source("l", "l", "l", labels_bytes(labels, "objects")), "objects") == labels


def test_a_run_into_a_result_segments_only_what_has_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        Image.fromarray(PICTURE).save(f"{name}.png")
    segmented, segmenter_for = [], finding.segmenter_for
    monkeypatch.setattr(finding, "segmenter_for", lambda *given: segmented.append(1) or segmenter_for(*given))

    def calls(*options, output="out"):
        segmented.clear()
        assert run(["objects", "a.png", "b.png", "-o", output, *options]) == 0
        return len(segmented)

    assert calls("-k", "1") == 2
    (tmp_path / "out/labels.csv").write_text("image,row,col,class\na.png,60,30,remove\n")
    assert calls("-k", "2", "--labels", "out/labels.csv") == 0
    assert calls("-k", "2", "--labels", "out/labels.csv", output="fresh") == 2
    assert (tmp_path / "out/objects.csv").read_bytes() == (tmp_path / "fresh/objects.csv").read_bytes()
    shutil.copy("a.png", "b.png")
    monkeypatch.chdir(tmp_path / "out")
    segmented.clear()
    assert run_job(reopen("."), Runtime()).counts.tolist() == [4, 5] and not segmented
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PICTURE[:, :240]).save("b.png")
    assert calls("-k", "2") == 1 and calls("-k", "2", "--min-area", "400") == 2
    (tmp_path / "out/findings.bin").write_bytes((tmp_path / "out/findings.bin").read_bytes()[:-9])
    assert calls("-k", "2", "--min-area", "400") == 2 and (tmp_path / "out/labels.csv").exists()


def test_two_labels_a_class_show_that_only_size_matters():
    points = {"small": [(56, 100), (198, 154)], "medium": [(51, 215), (263, 244)], "large": [(186, 347), (260, 46)]}
    labels = pd.DataFrame([(*at, name) for name in points for at in points[name]], columns=["row", "col", "class"])
    names = cluster_objects(data.coins(), labels=labels).table.sort_values("area")["name"]
    assert [name for name, _ in groupby(names)] == ["small", "medium", "large"]
