"""What `objects` and `images` do with several files, masks, truth, models and bad input."""

import csv
import weakref

import numpy as np
import pytest
import tifffile
from class_scenes import BLUE, RED, sheet, solid
from PIL import Image
from threadpoolctl import threadpool_info, threadpool_limits

from cso_ray import InputError, apply_model, cluster_images, cluster_objects
from cso_ray.comparison.lettering import UPRIGHT_FONTS, Variation, draw_sheet
from cso_ray.io import pictures
from cso_ray.tasks import finding

PAPER = [1, 2, 3, 4, 2, 3, 4, 1, 3, 4, 1, 2]


def printed(text, seed=0, **options):
    return draw_sheet(text, seed=seed, cell=64, variation=Variation(UPRIGHT_FONTS[:1]), **options)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def lines(path):
    with path.open() as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("k", [4, "auto"])
def test_the_sample_gives_the_papers_labels(letters, k):
    assert list(cluster_objects(letters, k).classes) == PAPER


def test_the_grid_is_clustered_as_it_is(letters):
    result = cluster_objects(letters, 4, by="grid", grid=6)
    assert result.summary["label_string"] == " ".join(map(str, result.classes))
    assert result.centres.shape == (4, 36) and result.centres.min() >= 0 and result.centres.max() <= 1.001


def test_a_folder_is_one_experiment(tmp_path):
    save(tmp_path / "in/a.png", printed("AOOT").pixels)
    save(tmp_path / "in/b.png", np.random.default_rng(0).normal(240, 2, (90, 90)).astype(np.uint8))
    (tmp_path / "in/c.png").write_bytes((tmp_path / "in/a.png").read_bytes()[:200])
    save(tmp_path / "in/d.png", np.dstack([printed("TTA", 1).pixels] * 3))
    result = cluster_objects(tmp_path / "in", 3)
    result.save(tmp_path / "out")
    assert [failure.name for failure in result.failures] == ["c.png"]
    assert [",".join(line) for line in lines(tmp_path / "out/counts.csv")] == [
        "image,count,class_1,class_2,class_3,unknown,doubt",
        "a.png,4,1,2,1,0,",
        "b.png,0,0,0,0,0,",
        "d.png,3,1,0,2,0,",
    ]
    assert tifffile.imread(tmp_path / "out/d.objects.tif").max() == 3


def test_pages_are_pictures(tmp_path):
    tifffile.imwrite(tmp_path / "s.tif", np.stack([printed(text).pixels for text in ("AO", "OO", "OA")]), photometric=1)
    result = cluster_objects(tmp_path / "s.tif", 2)
    result.save(tmp_path / "out")
    assert list(result.classes) == [1, 2, 2, 2, 2, 1] and (tmp_path / "out/s.page3.annotated.png").exists()


@pytest.mark.parametrize("cluster", [cluster_objects, cluster_images])
def test_pictures_are_not_held_at_full_size(tmp_path, monkeypatch, cluster):
    for number in range(8):
        save(tmp_path / f"{number}.png", printed("AO" if number % 2 else "TT", number).pixels)
    read, alive = pictures.read_pictures, []

    def watched(*arguments, **options):
        for picture in read(*arguments, **options):
            assert sum(pixels() is not None for pixels in alive) <= 2
            alive.append(weakref.ref(picture.pixels))
            yield picture

    monkeypatch.setattr(pictures, "read_pictures", watched)
    assert cluster(tmp_path, 2, workers=1).k == 2 and len(alive) >= 8


def test_truth_covers_several_pictures(tmp_path):
    rows = ["image,row,col,class"]
    for name, text in (("a", "AOO"), ("b", "OA")):
        pixels, truth = printed(text)
        save(tmp_path / f"in/{name}.png", pixels)
        rows += [f"scans/{name}.PNG,{row},{col},{kind}" for row, col, kind in zip(*truth.values(), strict=True)]
    (tmp_path / "truth.csv").write_text("\n".join(rows[:-1]))
    assert cluster_objects(tmp_path / "in", 2, truth=str(tmp_path / "truth.csv")).accuracy == 4 / 5
    (tmp_path / "truth.csv").write_text("row,col,class\n1,1,A")
    with pytest.raises(InputError, match="image column"):
        cluster_objects(tmp_path / "in", 2, truth=str(tmp_path / "truth.csv"))


def test_a_masks_ids_are_kept(tmp_path):
    mask = np.zeros((40, 60), np.uint16)
    mask[5:20, 5:20], mask[30, 30], mask[35, 10:50] = 1000, 3, 7
    for name in "ab":
        save(tmp_path / f"in/{name}.png", (mask > 0).astype(np.uint8) * 200)
    save(tmp_path / "masks/a_mask.tif", mask)
    result = cluster_objects(tmp_path / "in", 3, mask=str(tmp_path / "masks"))
    assert list(result.table["object"]) == [3, 7, 1000] and np.array_equal(result.label_image(), mask)
    assert np.isfinite(result.table.select_dtypes("number")).all(axis=None)
    assert "b.png has no mask" in result.failures[0].reason
    with pytest.raises(InputError, match="60 x 40 .* 30 x 20"):
        cluster_objects(np.zeros((20, 30), np.uint8), 1, mask=str(tmp_path / "masks/a_mask.tif"))


def test_a_black_and_white_mask_gives_an_object_per_piece(tmp_path):
    pixels = printed("AOA").pixels
    mask = save(tmp_path / "mask.png", (pixels < 128).astype(np.uint8) * 255)
    assert list(cluster_objects(pixels, 2, mask=str(mask)).counts) == [2, 1]


def test_identical_objects_make_fewer_classes():
    tiles = [printed(letter, columns=1).pixels for letter in "AOT"]
    result = cluster_objects(sheet(tiles * 100)[0], 5)
    assert list(result.classes) == [1, 2, 3] * 100 and any("fewer classes" in note for note in result.notes)
    assert cluster_objects(sheet(tiles * 100)[0]).k == 3


def test_more_groups_than_k_stay_whole():
    classes = cluster_objects(printed("AOTXLS" * 12, columns=12).pixels, 3).classes.reshape(12, 6)
    assert (classes == classes[0]).all() and classes.max() == 3


@pytest.mark.parametrize("k", ["auto", 1])
def test_one_object_is_one_class(k):
    assert list(cluster_objects(printed("A").pixels, k).classes) == [1]
    assert list(cluster_images([printed("A").pixels], k).classes) == [1]


def test_too_few_objects_are_refused_and_none_are_reported(letters, tmp_path):
    blank = np.full((50, 50), 255, np.uint8)
    with pytest.raises(InputError, match="13.*12"):
        cluster_objects(letters, 13)
    with pytest.raises(InputError, match="No objects"):
        cluster_objects(blank, 2)
    cluster_objects(blank).save(tmp_path)
    assert len(lines(tmp_path / "objects.csv")) == 1
    assert list(apply_model(cluster_objects(letters, 4), blank).counts) == [0] * 4


def test_the_limit_on_objects_is_named(letters, monkeypatch):
    monkeypatch.setattr(finding, "MAX_OBJECTS", 20)
    pixels = np.asarray(Image.open(letters))
    with pytest.raises(InputError, match="more than 20 objects"):
        cluster_objects([pixels, pixels], 4)


def test_a_preview_only_segments(letters, tmp_path):
    result = cluster_objects(letters, 20, preview=True)
    result.save(tmp_path)
    assert list(result.counts) == [12] and (tmp_path / "letters.annotated.png").exists()
    with pytest.raises(InputError, match="preview"):
        apply_model(tmp_path, letters)


def test_a_new_example_of_a_class_of_one_gets_that_class(tmp_path):
    cluster_objects(printed("AAAAAOOOOOX").pixels, 3).save(tmp_path)
    assert list(apply_model(tmp_path, printed("XOA", 5).pixels).classes) == [3, 2, 1]


def test_a_model_refuses_other_channels():
    pixels = sheet([solid(np.random.default_rng(0), colour=colour) for colour in (RED, BLUE) * 2])[0]
    with pytest.raises(InputError, match="other channels"):
        apply_model(cluster_objects(pixels, 2, by="colour"), np.dstack([pixels, pixels[..., :2]]))


def test_blas_threads_change_nothing_and_are_given_back():
    pixels = draw_sheet("ABCDEFGH" * 50, columns=20, cell=40).pixels
    tables = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            before = [pool["num_threads"] for pool in threadpool_info()]
            tables.append(cluster_objects(pixels, 8, workers=threads).table)
            assert [pool["num_threads"] for pool in threadpool_info()][: len(before)] == before
    assert tables[0].equals(tables[1])


@pytest.mark.parametrize("folders", ["copy", "link"])
def test_pictures_of_mixed_sizes_go_into_class_folders(tmp_path, folders):
    for number, letter in enumerate("AOAOAO"):
        pixels = draw_sheet(letter, seed=number, columns=1, cell=40 + 90 * number).pixels
        save(tmp_path / f"in/{number}.{'jpg' if number % 3 else 'png'}", pixels)
    (tmp_path / "in/bad.png").write_text("not a picture")
    (tmp_path / "truth.csv").write_text("image,class\n0,a\n1,o\n2,a\n3,a\n")
    result = cluster_images(tmp_path / "in", 2, folders=folders, truth=str(tmp_path / "truth.csv"))
    result.save(tmp_path / "out")
    assert list(result.classes) == [1, 2] * 3 and result.accuracy == 3 / 4 and len(result.failures) == 1
    placed = tmp_path / "out/classes/2/3.png"
    assert placed.read_bytes() == (tmp_path / "in/3.png").read_bytes() and placed.is_symlink() == (folders == "link")
    assert list(apply_model(tmp_path / "out", tmp_path / "in").classes) == [1, 2] * 3


def test_more_samples_than_exemplars_are_placed_among_them(shared_data, monkeypatch):
    monkeypatch.setattr("cso_ray.model.planner.MOST_EXEMPLARS", 300)
    path = shared_data / "images" / "letters_az520.png"
    result = cluster_objects(path, 26, truth=str(path.with_suffix(".truth.csv")))
    assert result.summary["features"]["embedded"] and result.accuracy > 0.88
