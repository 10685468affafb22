"""Inputs that trip tools of this kind, through the commands."""

import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

CLASSES = [1, 2, 3, 4, 2, 3, 4, 1, 3, 4, 1, 2]


def sideways(grey, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(grey)).save(path, exif=exif, quality=95)


def rgb(grey):
    return np.dstack([grey] * 3)


STORED_AS = {
    "sideways.jpg": sideways,
    "dim16.png": lambda grey, path: Image.fromarray((400 + grey / 255 * 2600).astype(np.uint16)).save(path),
    "float.tif": lambda grey, path: tifffile.imwrite(path, (grey / 255).astype(np.float32)),
    "one-bit.png": lambda grey, path: Image.fromarray(grey > 127).save(path),
    "palette.png": lambda grey, path: Image.fromarray(rgb(grey)).quantize(16).save(path),
    "cmyk.tif": lambda grey, path: Image.fromarray(grey).convert("CMYK").save(path),
    "planar.tif": lambda grey, path: tifffile.imwrite(path, [grey] * 3, photometric="rgb", planarconfig="separate"),
    "lzw.tif": lambda grey, path: tifffile.imwrite(path, grey, compression="lzw"),
    "inverted.png": lambda grey, path: Image.fromarray(255 - grey).save(path),
    "transparent.png": lambda grey, path: Image.fromarray(np.dstack([rgb(0 * grey), 255 - grey])).save(path),
    "grey-alpha.png": lambda grey, path: Image.fromarray(np.dstack([0 * grey, 255 - grey])).save(path),
}


@pytest.fixture
def grey(letters):
    return np.asarray(Image.open(letters))


def save_blank(path):
    Image.fromarray(np.random.default_rng(0).normal(235, 4, (300, 400)).clip(0, 255).astype(np.uint8)).save(path)


@pytest.mark.parametrize("name", STORED_AS)
def test_the_sheet_gives_one_answer_however_it_is_stored(cli, letters, grey, name):
    STORED_AS[name](grey, name)
    run = cli("objects", name, "-k", 4, "--truth", letters.with_suffix(".truth.csv"))
    assert run.csv("objects.csv")["class"].tolist() == CLASSES and run.result["accuracy"] == 1
    stem = Path(name).stem
    assert tifffile.imread(f"out/{stem}.objects.tif").shape == grey.shape
    assert Image.open(f"out/{stem}.annotated.png").size == grey.shape[::-1]


def test_each_page_of_a_tiff_is_a_picture(cli, grey):
    tifffile.imwrite("pages.tif", [grey] * 3, photometric="minisblack")
    assert cli("objects", "pages.tif", "-k", 4).csv("objects.csv")["class"].tolist() == CLASSES * 3
    assert len(list(Path("out").glob("*.annotated.png"))) == 3


def test_the_fifth_channel_counts(cli, grey):
    tifffile.imwrite("five.tif", np.dstack([0 * grey] * 4 + [grey]), photometric="minisblack", planarconfig="contig")
    assert cli("objects", "five.tif", "-k", 4).csv("objects.csv")["class"].tolist() == CLASSES
    assert cli("pixels", "five.tif", "-k", 2).result["k"] == 2


def test_odd_and_equal_names_are_all_read_and_none_overwritten(cli, grey):
    names = ["=1+1.png", "Københavns prøve/字 1.PNG", "a/1.jpg", "a/1.png", "b/1.png"]
    for name in names:
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(grey).save(Path("in", name))
    assert set(cli("objects", "in", "-k", 4).csv("objects.csv")["image"]) == {"'=1+1.png", *names[1:]}
    assert len(list(Path("out").glob("*.annotated.png"))) == 5


def test_junk_and_earlier_results_in_a_folder_do_not_count(cli, letters):
    shutil.copy(letters, "1.png")
    for junk in (".DS_Store", "._1.png", "Thumbs.db", "notes.txt"):
        Path(junk).write_text("junk")
    for _ in range(2):
        run = cli("objects", ".", "-k", 4)
        assert run.status == 0 and run.result["counts"] == [3] * 4


def test_a_truncated_picture_fails_alone_and_a_blank_one_counts_zero(cli, letters):
    for name in ("1.png", "4.png"):
        shutil.copy(letters, name)
    save_blank("2.png")
    Path("3.png").write_bytes(letters.read_bytes()[:3000])
    run = cli("objects", ".", "-k", 4)
    assert run.status == 1 and "3.png" in run.err and [each["name"] for each in run.result["failures"]] == ["3.png"]
    assert run.csv("objects.csv")["image"].value_counts().to_dict() == {"1.png": 12, "4.png": 12}
    assert "2.png" in set(run.csv("counts.csv")["image"])


def test_nothing_to_cluster_is_refused(cli):
    assert cli("objects", ".").refused("no input file")
    save_blank("blank.png")
    assert cli("objects", "blank.png", "-k", 2).refused("objects")


def test_more_dots_than_16_bits_can_number(cli):
    Image.fromarray(np.tile(np.pad(np.zeros((4, 4), np.uint8), 3, constant_values=255), (260, 260))).save("dots.png")
    assert cli("objects", "dots.png", "-k", 1, "--by", "size").result["counts"] == [67_600]
    assert len(np.unique(tifffile.imread("out/dots.objects.tif"))) == 67_601
    assert Path("out/report.html").stat().st_size < 10_000_000


def test_a_masks_ids_are_kept_and_its_size_is_checked(cli, letters, grey):
    mask = np.zeros(grey.shape, np.uint16)
    mask[40:120, 50:130], mask[200, 200], mask[300, 100:160] = 1000, 3, 7
    tifffile.imwrite("mask.tif", mask)
    table = cli("objects", letters, "-k", 2, "--mask", "mask.tif").csv("objects.csv")
    assert table["object"].tolist() == [3, 7, 1000]
    assert np.isfinite(table.drop(columns=["image", "name", "unit"]).astype(float)).all(axis=None)
    tifffile.imwrite("mask.tif", mask[:400, :500])
    assert cli("objects", letters, "-k", 2, "--mask", "mask.tif").refused(400, 500, 480, 640)


@pytest.mark.parametrize("task", ["objects", "pixels", "images"])
def test_a_small_file_that_declares_a_huge_picture_is_refused(cli, letters, task):
    png = letters.read_bytes()
    header = b"IHDR" + struct.pack(">II", 100_000, 100_000) + png[24:29]
    Path("huge.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    assert cli(task, "huge.png", "-k", 1).refused("limit")


def test_fewer_distinct_values_than_k_gives_fewer_classes_and_says_so(cli):
    np.save("rows.npy", np.arange(17.0)[:, None] % 9)
    Image.new("RGB", (20, 20), "teal").save("flat.png")
    for arguments, classes in ((("table", "rows.npy", "-k", 10), 9), (("pixels", "flat.png", "-k", 2), 1)):
        run = cli(*arguments)
        assert (run.result["k"], run.result["cost"], run.result["fitness"]) == (classes, 0, None)
        assert any(f" {classes}" in note and note in run.out for note in run.result["notes"])


def test_bad_numbers_are_named(cli):
    Path("rows.csv").write_text("x,y\n1,2\n3,4\n")
    assert cli("table", "rows.csv", "-k", 3).refused(2, 3)
    Path("rows.csv").write_text("x,width\n1,2\n3,inf\n5,7\n")
    assert cli("table", "rows.csv", "-k", 2).refused("width")


def test_ids_and_text_are_carried_and_not_clustered(cli):
    Path("rows.csv").write_text("id,name,x\n007,=a,1.5\n008,b,1.0\n009,c,9.5\n010,d,9.0\n")
    run = cli("table", "rows.csv", "-k", 2)
    lines = [line.split(",")[:4] for line in Path("out/rows.csv").read_text().splitlines()]
    assert [lines[0], lines[1], lines[4]] == [
        ["id", "name", "x", "class"],
        ["007", "'=a", "1.5", "1"],
        ["010", "d", "9.0", "2"],
    ]
    assert run.result["cost"] == pytest.approx(0.25)
