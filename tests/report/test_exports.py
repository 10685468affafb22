"""Each export, read back by its format's own reader and compared with the label image."""

import json
import re
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import roifile
import shapely
from PIL import Image
from pycocotools.coco import COCO
from python_calamine import CalamineWorkbook

from cso_ray import InputError, apply_model, cluster_images, cluster_objects, cluster_pixels, cluster_table
from cso_ray.io.class_folders import class_folders
from cso_ray.report.colours import CLASS_COLOURS
from cso_ray.report.exports import xlsx
from cso_ray.settings.results import EXPORTS

NAMES = ["=SUM(A1) ../größe", "<r>b & c 🌱</r>", ""]


def shapes():
    """A ring with an island of its own, a disc at the edge, two touching blocks, a lone pixel, and noise."""
    y, x = np.mgrid[:90, :130]
    labels = np.zeros(y.shape, np.int32)
    labels[(np.hypot(y - 25, x - 25) < 20) & ~((np.hypot(y - 25, x - 25) < 12) & (np.hypot(y - 25, x - 25) > 4))] = 3
    labels[np.hypot(y - 5, x - 125) < 14] = 4
    labels[60:80, 10:30], labels[65:90, 30:45], labels[50, 60] = 9, 70000, 12
    labels[50:80, 80:120] = 20 * (np.random.default_rng(0).random((30, 40)) < 0.7)
    return labels


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Three pictures, the second empty. Two classes have awkward names, and the last object has no class."""
    folder, masks = tmp_path_factory.mktemp("exports"), [shapes(), np.zeros((20, 20), np.int32), shapes().T]
    pictures = [np.where(mask, 40 + mask % 100, 230).astype(np.uint8) for mask in masks]
    metadata = pd.DataFrame({"image": ["picture1", "picture3"], "dose": ["=1+1", "007"]})
    result = cluster_objects(pictures, k=3, mask=masks, by="size", export=EXPORTS, metadata=metadata, group="dose")
    outcome = result._outcome
    outcome.model = replace(outcome.model, names=NAMES)
    outcome.samples.classes[-1] = outcome.columns["class"][-1] = 0
    result.save(folder)
    return folder, result, masks, pictures


def filled(geometry, shape):
    y, x = np.mgrid[: shape[0], : shape[1]] + 0.5
    return shapely.contains_xy(geometry, x, y)


def rows_of(result, picture):
    return list(result.table[result.table["image"] == f"picture{picture + 1}"].to_dict("records"))


def name_of(number):
    return ["unknown", *NAMES[:2], "class 3"][number]


@pytest.mark.parametrize("picture", range(3))
def test_geojson(saved, picture):
    folder, result, masks, _ = saved
    text = (folder / f"picture{picture + 1}.geojson").read_text("utf-8")
    features = json.loads(text)["features"]
    for geometry, feature, row in zip(
        shapely.from_geojson(text).geoms, features, rows_of(result, picture), strict=True
    ):
        assert geometry.is_valid
        assert np.array_equal(filled(geometry, masks[picture].shape), masks[picture] == row["object"])
        assert feature["properties"]["measurements"]["object"] == row["object"]
        wanted = {"name": name_of(row["class"]), "color": CLASS_COLOURS[row["class"] - 1].tolist()}
        assert feature["properties"].get("classification") == (wanted if row["class"] else None)


@pytest.mark.parametrize("picture", range(3))
def test_roi_set(saved, picture):
    folder, result, masks, _ = saved
    path = folder / f"picture{picture + 1}.rois.zip"
    for roi, row in zip(roifile.roiread(path), rows_of(result, picture), strict=True):
        rings = [filled(shapely.Polygon(ring), masks[picture].shape) for ring in roi.coordinates(multi=True)]
        assert np.array_equal(np.logical_xor.reduce(rings), masks[picture] == row["object"])
        assert roi.name == f"{row['object']} {name_of(row['class'])}".replace("🌱", "_")
        assert roi.properties == {"class": row["class"]} and not roi.group
        assert not row["class"] or roi.stroke_color[1:] == CLASS_COLOURS[row["class"] - 1].tobytes()
    assert not any("/" in name for name in zipfile.ZipFile(path).namelist())


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_coco(saved):
    folder, result, masks, _ = saved
    coco = COCO(folder / "coco.json")
    assert [image["file_name"] for image in coco.imgs.values()] == ["picture1", "picture2", "picture3"]
    assert coco.cats[2]["color"] == CLASS_COLOURS[1].tolist()
    for picture, mask in enumerate(masks):
        for annotation, row in zip(coco.imgToAnns[picture + 1], rows_of(result, picture), strict=True):
            assert np.array_equal(coco.annToMask(annotation), mask == row["object"])
            assert annotation["area"] == row["area"]
            assert annotation["bbox"] == [
                row["left"],
                row["top"],
                row["right"] - row["left"],
                row["bottom"] - row["top"],
            ]
            assert coco.cats[annotation["category_id"]]["name"] == name_of(row["class"])


def test_features_and_crops(saved):
    folder, result, _, pictures = saved
    features = np.load(folder / "features.npy")
    assert features.dtype == np.float32 and np.allclose(features, result.features)
    folders = ["0", "=SUM(A1) .._größe", "_r_b & c 🌱__r_", "3"]
    rows = result.table.to_dict("records")
    wanted = {folder / "crops" / folders[row["class"]] / f"{row['image']}_{row['object']}.png" for row in rows}
    assert set(folder.glob("crops/*/*")) == wanted
    assert np.array_equal(Image.open(*folder.glob("crops/*/picture1_9.png")), pictures[0][58:82, 8:32])


def test_class_folders_are_safe_and_distinct():
    names = ["A", "a", "", "3", "..", "con.txt", "x/y", "x:y", "é" * 200]
    assert class_folders(names) == ["0", "A", "a_2", "3", "3_4", "__", "_con.txt", "x_y", "x_y_8", "é" * 50]


def sheets(folder):
    book = CalamineWorkbook.from_path(folder / "results.xlsx")
    cells = {name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names}
    return {name: pd.DataFrame(rows[1:], columns=rows[0]) for name, rows in cells.items()}


def test_workbook(saved):
    folder, result, _, _ = saved
    book = sheets(folder)
    assert list(book) == ["classes", "groups", "objects", "counts"]
    assert book["classes"]["name"].tolist() == [*NAMES, ""]
    assert book["counts"]["dose"].tolist() == ["=1+1", "", "007"]
    assert list(book["objects"]) == list(result.table)
    np.testing.assert_allclose(book["objects"]["perimeter"], result.table["perimeter"])
    with zipfile.ZipFile(folder / "results.xlsx") as archive:
        assert not any(re.search(b"<f[ >]", archive.read(name)) for name in archive.namelist())
        assert b"FF0072B2" in archive.read("xl/styles.xml").upper()


def test_a_long_table_goes_on_in_another_sheet(tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "MOST_ROWS", 3)
    frame = pd.DataFrame({"id": [2**60, 2, 3, 4], "note": ["=A1", None, "x", "y"], "size": [0.5, 9.5, 0.25, 9.25]})
    cluster_table(frame, k=2, columns="size", export="xlsx").save(tmp_path)
    book = sheets(tmp_path)
    assert book["rows"].iloc[0].tolist()[:4] == [str(2**60), "=A1", 0.5, 1]
    assert book["rows 2"].iloc[0].tolist()[:4] == [4, "y", 9.25, 2]


def test_other_tasks_and_apply(tmp_path):
    pictures = [np.full((16, 16), grey, np.uint8) for grey in (20, 220, 25)]
    fitted = cluster_images(pictures, k=2, by="colour")
    apply_model(fitted, pictures, export="crops, XLSX,features").save(tmp_path / "a")
    crops = sorted(path.relative_to(tmp_path / "a/crops").as_posix() for path in tmp_path.rglob("crops/*/*"))
    assert crops == ["1/picture1.png", "1/picture3.png", "2/picture2.png"]
    assert sheets(tmp_path / "a")["images"]["class"].tolist() == [1, 2, 1]
    assert len(np.load(tmp_path / "a/features.npy")) == 3
    cluster_pixels(pictures, k=2, export="xlsx").save(tmp_path / "b")
    assert sheets(tmp_path / "b")["palette"]["pixels"].tolist() == [512, 256]
    with pytest.raises(InputError, match="any of features, crops, xlsx"):
        apply_model(fitted, pictures, export="coco")


def test_a_run_that_finds_nothing_exports_empty_files(tmp_path):
    blank = np.zeros((20, 20), np.uint8)
    cluster_objects(blank, mask=blank.astype(int), export=EXPORTS).save(tmp_path)
    assert not COCO(tmp_path / "coco.json").anns and sheets(tmp_path)["objects"].empty
