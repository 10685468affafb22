"""Real units: a picture's scale comes from a reference, an option, the metadata or its file."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from microscope import TWO_KINDS, exposed, nuclei, save_ome, save_plate, save_scaled

from cso_ray import apply_model, cluster_images, cluster_objects, segment_objects
from cso_ray.errors import InputError

NEAR, FAR = exposed(nuclei(9, 16, zoom=2)), exposed(nuclei(9, 16))
SMALL_AREA = np.pi * 4.5**2  # in square micrometres


@pytest.fixture
def magnified(cli):
    save_scaled("20x.tif", FAR, 0.5)
    save_scaled("40x.tif", NEAR, 0.25)
    tifffile.imwrite("plain.tif", NEAR, resolution=(72, 72), resolutionunit="inch")


def notes(result):
    return " ".join(result.notes)


def small_areas(result):
    """The mean area of each picture's small nuclei."""
    return result.table[::2].groupby("image", sort=False)["area"].mean().tolist()


@pytest.mark.usefixtures("magnified")
class TestScalesOfFiles:
    @pytest.mark.parametrize(("options", "unit", "factor"), [({}, "um", 1), ({"unit": "mm"}, "mm", 1e-6)])
    def test_two_magnifications_share_their_classes(self, options, unit, factor):
        result = cluster_objects(["20x.tif", "40x.tif"], **options)
        assert result.classes.tolist() == TWO_KINDS * 2 and set(result.table["unit"]) == {unit}
        assert small_areas(result) == pytest.approx([SMALL_AREA * factor] * 2, rel=0.15)
        result.save("out")
        with tifffile.TiffFile("out/40x.objects.tif") as labels:
            assert labels.imagej_metadata["unit"] == result.summary["unit"] == unit
            assert labels.pages[0].resolution == pytest.approx((4 / factor**0.5,) * 2)

    def test_the_option_goes_before_the_file_and_px_ignores_it(self):
        (pixels,) = small_areas(cluster_objects("20x.tif", unit="px"))
        assert pixels == pytest.approx(4 * SMALL_AREA, rel=0.15)
        assert small_areas(cluster_objects("20x.tif", pixel_size=1, unit="um")) == [pixels]
        unknown = cluster_objects("20x.tif", unit="cubit")
        assert small_areas(unknown) == [pixels] and set(unknown.table["unit"]) == {"px"}
        assert "No picture has a scale in cubit" in notes(unknown) and "20x.tif" in notes(unknown)

    def test_scaled_and_unscaled_pictures_are_named_and_their_sizes_not_compared(self):
        result = cluster_objects(["40x.tif", "plain.tif"], 2, by="size,shape")
        assert result.table["unit"].tolist() == ["um"] * 24 + ["px"] * 24
        assert "not compared with others: plain.tif. Scaled in um by the file: 40x.tif" in notes(result)
        assert result.summary["features"]["by"] == "shape"
        assert [scale["pixel_size"] for scale in result.summary["scales"]] == [0.25, None]
        with pytest.raises(InputError, match="no scale for plain.tif"):
            cluster_objects(["40x.tif", "plain.tif"], by="size")

    def test_area_limits_are_in_pixels_unless_a_unit_or_a_pixel_size_is_given(self):
        both = ["20x.tif", "40x.tif"]
        assert len(cluster_objects(both, min_area=500).table) == 12 + 24
        assert len(cluster_objects(both, min_area=120, unit="um").table) == 12 + 12
        assert segment_objects(FAR, min_area=120, pixel_size=0.5).max() == 12
        with pytest.raises(InputError, match="limits are in um, but plain.tif has no scale"):
            cluster_objects("plain.tif", min_area=120, unit="um")

    def test_a_model_s_area_limits_keep_their_unit(self):
        in_pixels, in_um = cluster_objects("20x.tif", min_area=500), cluster_objects("20x.tif", min_area=120, unit="um")
        assert len(apply_model(in_pixels, "20x.tif", unit="mm").table) == 12
        assert len(apply_model(in_um, "40x.tif", unit="mm").table) == 12

    @pytest.mark.parametrize("options", [{}, {"pixel_size": 0.0005, "unit": "mm"}])
    def test_apply_takes_each_picture_s_own_scale_and_never_the_model_s(self, options):
        cluster_objects("20x.tif", by="size", **options).save("out")
        assert apply_model("out", "40x.tif").classes.tolist() == TWO_KINDS
        assert apply_model("out", "plain.tif", pixel_size=250, unit="nm").classes.tolist() == TWO_KINDS
        mixed = apply_model("out", ["plain.tif", "40x.tif"])
        assert mixed.classes.tolist() == TWO_KINDS and [failure.name for failure in mixed.failures] == ["plain.tif"]
        with pytest.raises(InputError, match="compares sizes in .m, but plain.tif has no scale"):
            apply_model("out", "plain.tif")

    def test_a_model_that_learnt_sizes_from_labels_needs_a_scale_too(self):
        # Labels that cut across the sizes make the model weigh all features.
        Path("labels.csv").write_text("row,col,class\n30,30,a\n30,90,b\n30,150,c\n")
        fitted = cluster_objects("20x.tif", labels="labels.csv", by="shape,size")
        assert apply_model(fitted, "40x.tif", unknown="never").table["name"][1::2].tolist() == ["b"] * 12
        with pytest.raises(InputError, match="compares sizes in um"):
            apply_model(fitted, "plain.tif")

    def test_a_model_without_sizes_takes_unscaled_pictures(self):
        result = apply_model(cluster_objects("20x.tif", 1, by="shape", pixel_size=3, unit="mm"), "plain.tif")
        assert set(result.table["unit"]) == {"px"} and "No picture has a scale in mm" in notes(result)

    def test_a_model_of_unscaled_pictures_compares_pixels(self):
        fitted = cluster_objects("plain.tif", by="size")
        result = apply_model(fitted, "40x.tif")
        assert result.classes.tolist() == TWO_KINDS and "compares sizes in pixels" in notes(result)
        assert apply_model(fitted, FAR, pixel_size=2).classes.tolist() == TWO_KINDS

    def test_a_format_1_model_ignores_the_file_s_scale(self):
        stored = Path(__file__).parent / "format_1" / "objects"
        assert set(apply_model(stored, "20x.tif").table["unit"]) == {"px"}
        Path("sizes.csv").write_text("image,pixel_size\n20x.tif,3\n")
        assert "gives every picture the pixel size 1" in notes(apply_model(stored, "20x.tif", metadata="sizes.csv"))


def test_pixels_that_are_not_square_give_no_scale(cli):
    save_ome("a.tif", {"DAPI": FAR}, PhysicalSizeX=0.5, PhysicalSizeY=1)
    result = cluster_objects("a.tif")
    assert set(result.table["unit"]) == {"px"} and "not square" in notes(result)


def test_images_compare_real_sizes(cli):
    for number, (radius, zoom) in enumerate([(9, 1), (18, 1), (9, 2), (18, 2)]):
        save_scaled(f"{number}.tif", exposed(nuclei(radius, zoom=zoom)[: 60 * zoom, : 60 * zoom], noise=1), 1 / zoom)
    assert cluster_images("*.tif", 2, by="size").classes.tolist() == [1, 2, 1, 2]


@pytest.mark.usefixtures("magnified")
def test_the_metadata_goes_before_the_file_and_after_the_option():
    save_scaled("wrong.tif", FAR, 7)
    Path("sizes.csv").write_text("image,pixel_size\nplain.tif,0.25\nwrong.tif,0.5\n40x.tif,\n")
    files, options = ["plain.tif", "wrong.tif", "40x.tif"], {"metadata": "sizes.csv", "unit": "um"}
    result = cluster_objects(files, **options)
    assert result.classes.tolist() == TWO_KINDS * 3 and small_areas(result) == pytest.approx([SMALL_AREA] * 3, rel=0.15)
    assert [scale["from"] for scale in result.summary["scales"]] == ["the metadata", "the metadata", "the file"]
    assert len(cluster_objects(files, min_area=120, **options).table) == 12 * 3
    assert apply_model(result, "plain.tif", metadata="sizes.csv").classes.tolist() == TWO_KINDS
    assert {scale["pixel_size"] for scale in cluster_objects(files, pixel_size=2, **options).summary["scales"]} == {2}
    # Without --unit, nothing says that the metadata's sizes are in the files' unit.
    assert cluster_objects(files, metadata="sizes.csv").table["unit"].tolist() == ["unit"] * 48 + ["px"] * 24


def test_the_metadata_names_a_field_and_not_its_files(cli):
    Path("sizes.csv").write_text("image,pixel_size\nA01,0.5\nA02.tif,2\n")
    result = cluster_objects(save_plate("plate"), channel_files="DAPI,GFP", metadata="sizes.csv", unit="um")
    assert [scale["pixel_size"] for scale in result.summary["scales"]] == [0.5, 2]
