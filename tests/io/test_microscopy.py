"""What microscopes' files declare: channels, slices, pixel sizes, and the files that belong together."""

import numpy as np
import pytest
import tifffile
from microscope import exposed, marker, nuclei, save_ome, save_ome_set, stain
from PIL import Image

from cso_ray.errors import InputError
from cso_ray.io.discovery import find_inputs
from cso_ray.io.encode import label_tiff_bytes
from cso_ray.io.fields import files_of, group_fields
from cso_ray.io.pictures import read_pictures
from cso_ray.io.sources import Source
from cso_ray.io.suffixes import PICTURE_SUFFIXES
from cso_ray.parallel.parts import packed

VALUES = np.random.default_rng(0).integers(0, 4000, (2, 5, 3, 20, 30), np.uint16)  # T, Z, C, Y, X
GREY = {"photometric": "minisblack"}


def read(folder, channel_files=None, z="max"):
    fields, _ = group_fields(find_inputs([folder], PICTURE_SUFFIXES), channel_files, z)
    return [picture for field in fields for picture in read_pictures(field)]


def written(folder, pixels, z="max", **options):
    tifffile.imwrite(folder / "a.tif", pixels, **options)
    return read(folder, z=z)


def imagej(**metadata):
    return {"imagej": True, "metadata": metadata}


def ome(**metadata):
    return {"ome": True, "metadata": metadata, **GREY}


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (ome(axes="CYX", Channel={"Name": ["DAPI", "CD 8", "DAPI"]}), "DAPI,CD 8,DAPI_3"),
        (ome(axes="CYX"), "channel_1,channel_2,channel_3"),
        (imagej(axes="CYX", Labels=["DAPI", "", "Cy5"]), "DAPI,channel_2,Cy5"),
        (imagej(axes="CYX", Labels=["c:1/3 - a", "c:2/3 - a", "c:3/3 - a"]), "channel_1,channel_2,channel_3"),
        (imagej(axes="CYX"), "channel_1,channel_2,channel_3"),
        ({"planarconfig": "separate", **GREY}, "channel_1,channel_2,channel_3"),
        ({"planarconfig": "separate", "photometric": "rgb"}, "red,green,blue"),
    ],
)
def test_channels_take_their_file_s_names_and_only_colours_are_red_green_and_blue(tmp_path, options, names):
    (picture,) = written(tmp_path, VALUES[0, 0], **options)
    assert picture.channel_names == names.split(",")
    np.testing.assert_array_equal(picture.pixels, np.moveaxis(VALUES[0, 0], 0, -1))


def test_a_qptiff_names_its_channels_and_its_pixel_size(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.qptiff") as file:
        for plane, tags in zip(VALUES[0, 0], ["<Name>DAPI</Name>", "<Name>Cy5</Name><Biomarker>CD8</Biomarker>"]):  # noqa: B905
            xml = f"<PerkinElmer-QPI-ImageDescription>{tags}</PerkinElmer-QPI-ImageDescription>"
            xml = '<?xml version="1.0" encoding="utf-16"?>' + xml  # as the scanners say, of 8-bit text
            scale = {"resolution": (20000, 20000), "resolutionunit": "centimeter"}
            file.write(plane, description=xml, software="PerkinElmer-QPI", metadata=None, **scale)
    (picture,) = read(tmp_path)
    assert (picture.channels, picture.header().pixel_size) == (("DAPI", "CD8"), 0.5)


def test_each_image_of_an_ome_file_has_its_own_channels_and_size(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for name, size in ("DAPI", 0.5), ("GFP", 2):
            file.write(VALUES[0, 0, 0], metadata={"Channel": {"Name": [name]}, "PhysicalSizeX": size})
    assert [picture.header()[1:3] for picture in read(tmp_path)] == [(["DAPI"], 0.5), (["GFP"], 2)]


@pytest.mark.parametrize(
    ("options", "size"),
    [
        (imagej(unit="um") | {"resolution": (4, 4)}, 0.25),
        (imagej(unit="\\u00B5m") | {"resolution": (4, 4)}, 0.25),
        (imagej(unit="nm") | {"resolution": (0.1, 0.1)}, 0.01),
        (imagej(unit="cm") | {"resolution": (50, 50)}, 200),
        (ome(PhysicalSizeX=0.3, PhysicalSizeY=0.3), 0.3),
        (ome(PhysicalSizeX=2, PhysicalSizeXUnit="mm", PhysicalSizeY=2000), 2000),
        ({"resolution": (15385, 15385), "resolutionunit": "centimeter"}, 0.65),
        ({"description": "Aperio Image Library\r\n30x20|AppMag = 20|MPP = 0.4990", "metadata": None}, 0.499),
        ({"extratags": [(34682, "s", 0, "[Scan]\nPixelWidth=4e-009\nPixelHeight=4e-009\n")], "metadata": None}, 0.004),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None),
        ({"resolution": (1200, 1200), "resolutionunit": "inch"}, None),
        ({"resolution": (20000, 20000), "resolutionunit": "none"}, None),
        (imagej(unit="inch") | {"resolution": (300, 300)}, None),
        (imagej(unit="cm") | {"resolution": (28.35, 28.35)}, None),
        (imagej(unit="pixel") | {"resolution": (2, 2)}, None),
        (imagej(unit="um") | {"resolution": (0, 0)}, None),
        (imagej(unit="um") | {"resolution": (4, 2)}, None),
        (ome(PhysicalSizeX="NaN"), None),
        (ome(PhysicalSizeX=1, PhysicalSizeXUnit="pixel"), None),
    ],
)
def test_a_microscope_s_pixel_size_counts_and_a_size_for_printing_does_not(tmp_path, options, size):
    (picture,) = written(tmp_path, VALUES[0, 0, 0], **options)
    assert picture.header().pixel_size == (size and pytest.approx(size, rel=1e-3))


@pytest.mark.parametrize("greatest", [3, 70000])
def test_a_label_image_carries_its_pixel_size(greatest):
    labels = np.array([[0, 1], [2, greatest]])
    (picture,) = read_pictures(Source("x", "x", "x", label_tiff_bytes(labels, 0.325, "µm")))
    assert picture.header().pixel_size == pytest.approx(0.325)
    np.testing.assert_array_equal(picture.pixels[..., 0], labels)


@pytest.mark.parametrize(
    ("kind", "axes"),
    [(imagej, "TZCYX"), (imagej, "TZYX"), (ome, "TCZYX"), (ome, "ZTYX"), (ome, "CZTYX"), (None, "ZTYX")],
)
def test_slices_are_projected_and_time_points_stay_apart(tmp_path, kind, axes):
    values = VALUES if "C" in axes else VALUES[:, :, :1]
    stored = np.einsum(f"TZCYX->{axes}", values)
    options = kind(axes=axes) if kind else {"metadata": {"axes": axes}, **GREY}
    pictures = written(tmp_path, stored, **options)
    assert [(picture.name, picture.slices) for picture in pictures] == [("a.tif page 1", 5), ("a.tif page 2", 5)]
    np.testing.assert_array_equal([picture.pixels for picture in pictures], np.moveaxis(values.max(axis=1), 1, -1))
    assert len(read(tmp_path, z="each")) == 10


def test_slices_that_were_stored_as_samples_are_projected(tmp_path):
    (picture,) = written(tmp_path, VALUES[0, :3, 0], planarconfig="separate", metadata={"axes": "ZYX"}, **GREY)
    np.testing.assert_array_equal(picture.pixels[..., 0], VALUES[0, :3, 0].max(axis=0))


@pytest.mark.parametrize("options", [GREY, imagej(axes="TYX")])
def test_pages_that_are_not_declared_as_slices_stay_pictures(tmp_path, options):
    assert len(written(tmp_path, VALUES[0, :, 0], **options)) == 5


def test_the_files_of_an_ome_data_set_join_by_themselves(tmp_path):
    planes = VALUES[:, :2, :2]
    save_ome_set(tmp_path, planes)
    pictures = read(tmp_path)
    assert [picture.header()[1:] for picture in pictures] == [(["DAPI", "GFP"], 0.5, False, 2)] * 2
    np.testing.assert_array_equal([picture.pixels for picture in pictures], np.moveaxis(planes.max(axis=1), 1, -1))
    assert [picture.channels for picture in read(tmp_path, z="each")] == [("DAPI", "GFP")] * 4
    assert [picture.channels for picture in read(tmp_path, "none")] == [("DAPI",), ("GFP",)] * 4


def test_ome_files_that_stand_alone_stay_apart(tmp_path):
    for name in "ab":
        save_ome(tmp_path / f"{name}.ome.tif", {"DAPI": VALUES[0, 0, 0], "GFP": VALUES[0, 0, 1]})
    (tmp_path / "c.ome.tif").write_bytes(b"damaged")
    sources = find_inputs([tmp_path], PICTURE_SUFFIXES)
    assert group_fields(sources, None, "max") == (sources, [])


@pytest.mark.parametrize(
    ("words", "files", "fields"),
    [
        ("DAPI,GFP", "A1_DAPI.tif A1_GFP.tif A2_gfp.tif A2_dapi.tif", {"A1.tif": [0, 1], "A2.tif": [3, 2]}),
        ("DAPI,GFP", "DAPI-a.png GFP-a.png", {"a.png": [0, 1]}),
        ("DAPI,GFP", "DAPI/a.tif GFP/a.tif", {"a.tif": [0, 1]}),
        ("DAPI,GFP", "DAPI/a_DAPI.tif GFP/a_GFP.tif", {"a.tif": [0, 1]}),
        ("DAPI,GFP", "A1/DAPI.tif A1/GFP.tif", {"A1": [0, 1]}),
        ("DAPI,GFP", "DAPI.tif GFP.tif", {"DAPI+GFP": [0, 1]}),
        ("DAPI,GFP", "GFP-line_DAPI_1.tif GFP-line_GFP_1.tif", {"GFP-line_1.tif": [0, 1]}),
        ("DAPI,GFP", "DAPI_GFP-line.tif GFP_GFP-line.tif", {"GFP-line.tif": [0, 1]}),
        ("ch1,ch10", "r1ch1sk1.tif r1ch10sk1.tif", {"r1sk1.tif": [0, 1]}),
        ("GFP,EGFP", "a_GFP.tif a_EGFP.tif", {"a.tif": [0, 1]}),
        ("1,2", "A1_1.tif A1_2.tif A2_1.tif A2_2.tif", {"A1.tif": [0, 1], "A2.tif": [2, 3]}),
        ("a,b", "x_a.ome.tif x_b.ome.tif", {"x.ome.tif": [0, 1]}),
    ],
)
def test_files_whose_names_differ_only_in_the_words_are_one_picture(words, files, fields):
    sources = [Source(name, name, name) for name in files.split()]
    found, notes = group_fields(sources, words, "max")
    assert {field.name: list(map(sources.index, files_of(field))) for field in found} == fields and not notes


def test_a_field_travels_with_its_bytes(tmp_path):
    Image.fromarray(np.full((4, 5, 3), (0, 0, 90), np.uint8)).save(tmp_path / "a_DAPI.png")  # in its display colour
    Image.fromarray(np.full((4, 5), 700, np.uint16)).save(tmp_path / "a_GFP.png")
    (field,), _ = group_fields(find_inputs([tmp_path], PICTURE_SUFFIXES), "GFP,DAPI", "max")
    field = packed(field)
    for file in tmp_path.iterdir():
        file.unlink()
    (picture,) = read_pictures(field)
    assert (picture.name, picture.channels, picture.pixels[0, 0].tolist()) == ("a.png", ("GFP", "DAPI"), [700, 90])


@pytest.mark.parametrize(("other", "cause"), [(VALUES[0, 0, 0, 1:], "differ in size"), (VALUES[0, :, 0], "of pages")])
def test_channel_files_that_do_not_fit_are_refused(tmp_path, other, cause):
    tifffile.imwrite(tmp_path / "x_a.tif", VALUES[0, 0, 0])
    tifffile.imwrite(tmp_path / "x_b.tif", other)
    with pytest.raises(InputError, match=cause):
        read(tmp_path, "a,b")


@pytest.mark.parametrize("others", [0, 1, 2, 10])
def test_a_dim_channel_shows_beside_a_bright_one_and_an_empty_one_stays_dark(tmp_path, others):
    ids = nuclei()
    empty = {f"empty{seed}": exposed(ids, 0, seed=seed) for seed in range(others)}
    save_ome(tmp_path / "a.tif", {"DAPI": stain(ids * (ids <= 12)), "GFP": marker(ids)} | empty)
    shown = read(tmp_path)[0].display().max(axis=2)
    assert shown[(ids > 12) & (ids % 2 == 0)].mean() > 180 and shown[ids == 1].mean() > 120
    assert shown[ids == 0].mean() < 80
