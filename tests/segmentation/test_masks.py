"""Masks as other tools save them land on the objects."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter

from cso_ray import InputError, cluster_objects


def discs(radii=(8, 13), shape=(210, 290)):
    """Twelve discs that lie off centre, so that no turn maps them onto themselves."""
    y, x = np.indices(shape)
    ids = np.zeros(shape, np.uint8)
    for n in range(12):
        ids[np.hypot(y - 30 - 60 * (n // 4), x - 30 - 60 * (n % 4)) <= radii[n % 2]] = n + 1
    return ids


def photo(ids):
    noise = np.random.default_rng(0).normal(0, 3, ids.shape)
    return (30 + 170 * gaussian_filter((ids > 0) * 1.0, 1) + noise).astype(np.uint8)


def found(picture, mask, **options):
    return cluster_objects(picture, 1, mask=str(mask), **options)


def overlap(labels, ids):
    return ((labels > 0) & (ids > 0)).sum() / ((labels > 0) | (ids > 0)).sum()


@pytest.mark.parametrize("radii", [(8, 13), (28, 28)], ids=["sparse", "dense"])
@pytest.mark.parametrize(
    ("inside", "outside", "suffix"),
    [(1, 2, "png"), (2, 1, "tif"), (0, 255, "png"), (0, 1, "png"), (7, 0, "png"), (255, 0, "jpg"), (0, 255, "jpg")]
    + [((255, 0, 0), (0, 0, 0), "jpg"), ((200, 0, 0), (255, 255, 255), "png")],
)
def test_two_values_in_any_polarity(tmp_path, radii, inside, outside, suffix):
    ids = discs(radii)
    values = np.array([outside, inside], np.uint8)[(ids > 0) * 1]
    Image.fromarray(values).save(mask := tmp_path / f"mask.{suffix}", quality=80)
    result = found(photo(ids), mask)
    assert len(result.table) == 12 and overlap(result.label_image(), ids) > 0.95
    assert any("is the background" in note for note in result.notes)


def test_soft_edges(tmp_path):
    ids = discs()
    Image.fromarray((255 * gaussian_filter((ids > 0) * 1.0, 0.8)).round().astype(np.uint8)).save(tmp_path / "m.png")
    assert overlap(found(photo(ids), tmp_path / "m.png").label_image(), ids) > 0.95


def test_cells_parted_by_thin_walls_stay_cells(tmp_path):
    cells = np.ones((120, 160), bool)
    cells[20::40] = cells[:, 20::40] = False
    Image.fromarray(cells).save(tmp_path / "m.png")
    assert len(found(photo(cells), tmp_path / "m.png").table) == 4 * 5


def test_an_open_polarity_is_refused(tmp_path):
    halves = np.repeat([[1, 2]], 50, axis=1).repeat(60, axis=0).astype(np.uint8)
    Image.fromarray(halves).save(tmp_path / "m.png")
    with pytest.raises(InputError, match="either 1 or 2"):
        found(photo(halves - 1), tmp_path / "m.png")


@pytest.mark.parametrize("background", [0, 3])
def test_a_map_of_classes_gives_its_pieces(tmp_path, background):
    ids = discs()
    Image.fromarray(np.where(ids > 0, 1 + ids % 2, background).astype(np.uint8)).save(tmp_path / "m.png")
    assert np.array_equal(found(photo(ids), tmp_path / "m.png").label_image(), ids)


def test_ids_on_a_background_of_one(tmp_path):
    ids = discs()
    tifffile.imwrite(tmp_path / "m.tif", ids + 1)
    assert list(found(photo(ids), tmp_path / "m.tif").table["object"]) == list(range(2, 14))


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("drawn_on", ["stored", "upright"])
def test_a_turned_photograph(tmp_path, orientation, drawn_on):
    from PIL.ImageOps import exif_transpose

    ids, exif = discs(shape=(290, 290)), Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(photo(ids)).save(tmp_path / "a.jpg", exif=exif, quality=95)
    Image.fromarray(ids).save(tmp_path / "turned.png", exif=exif)
    upright = np.asarray(exif_transpose(Image.open(tmp_path / "turned.png")))
    Image.fromarray(ids if drawn_on == "stored" else upright).save(tmp_path / "m.png")
    assert np.array_equal(found(tmp_path / "a.jpg", tmp_path / "m.png").label_image(), upright)


def test_a_mask_that_fits_no_way_up_is_refused(tmp_path):
    ids, exif = discs((8, 8)), Image.Exif()
    exif[0x0112] = 3
    Image.fromarray(photo(ids)).save(tmp_path / "a.jpg", exif=exif)
    Image.fromarray(np.roll(ids, (25, 25), (0, 1))).save(tmp_path / "m.png")
    with pytest.raises(InputError, match="neither"):
        found(tmp_path / "a.jpg", tmp_path / "m.png")


def test_a_folder_as_cellpose_leaves_it(tmp_path):
    ids = discs()
    for name in "ab":
        tifffile.imwrite(tmp_path / f"{name}.tif", photo(ids))
        for ending in ("cp_masks", "cp_output", "outlines"):
            Image.fromarray(ids).save(tmp_path / f"{name}_{ending}.png")
    result = found(tmp_path, tmp_path)
    assert list(result.table["image"].unique()) == ["a.tif", "b.tif"] and len(result.table) == 24
    assert not result.failures and any(note.endswith("masks: 6.") for note in result.notes)


def test_a_picture_is_never_its_own_mask(tmp_path):
    (tmp_path / "in").mkdir()
    Image.fromarray(photo(discs())).save(picture := tmp_path / "in/a.png")
    with pytest.raises(InputError, match="its own mask"):
        found(picture, picture)
    with pytest.raises(InputError, match="has no mask"):
        found(picture, tmp_path / "in")
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (210, 290), np.uint8)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="shades"):
        found(picture, tmp_path / "a.png")


def test_an_earlier_result_serves_as_masks(tmp_path):
    Image.fromarray(photo(discs())).save(picture := tmp_path / "a.png")
    first = cluster_objects(picture, 2)
    first.save(tmp_path / "first")
    assert np.array_equal(found(picture, tmp_path / "first").label_image(), first.label_image())


@pytest.mark.parametrize(
    ("limits", "kept"),
    [
        ({"min_area": 300}, [2, 4, 6, 8, 10, 12]),
        ({"max_area": 300}, [1, 3, 5, 7, 9, 11]),
        ({"region": "0,0,60,150"}, [1, 2, 3]),
        ({"region": "0,0,60,150", "border": "drop"}, [1, 2]),
    ],
)
def test_limits_apply_and_ids_are_kept(tmp_path, limits, kept):
    tifffile.imwrite(tmp_path / "m.tif", ids := discs())
    assert list(found(photo(ids), tmp_path / "m.tif", **limits).table["object"]) == kept
