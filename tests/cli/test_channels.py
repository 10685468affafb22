"""Finding objects in one channel and sorting them by others."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from microscope import ODD, TWO_KINDS, exposed, marker, nuclei, save_ome, save_ome_set, save_plate, stain
from PIL import Image
from scipy.ndimage import gaussian_filter

from cso_ray import apply_model, cluster_images, cluster_objects, cluster_pixels, extract_features, segment_objects
from cso_ray.errors import InputError
from cso_ray.features.channels import separation

IDS = nuclei()
BY_FILES = "--channel-files", "DAPI,GFP", "--segment-channel", "DAPI"


def notes(run):
    return " ".join(run.result["notes"])


@pytest.mark.parametrize("channel", ["dapi", 2])
def test_objects_are_found_in_one_channel_and_measured_in_all(cli, channel):
    ids = nuclei(9, 16)
    clouds = 30000 + 25000 * gaussian_filter(np.random.default_rng(0).normal(size=ids.shape), 2.5)
    save_ome("a.tif", {"actin": clouds.astype(np.uint16), "DAPI": exposed(ids)})
    run = cli("objects", "a.tif", "--segment-channel", channel)
    table, found = run.csv("objects.csv"), tifffile.imread("out/a.objects.tif")
    assert table["class"].tolist() == TWO_KINDS
    assert table["sum_actin"][0] == clouds.astype(np.uint16)[found == 1].sum()
    np.testing.assert_allclose(table["sum_DAPI"], table["mean_DAPI"] * table["area"])
    np.testing.assert_array_equal(segment_objects(np.dstack([clouds, exposed(ids)]), segment_channel=2), found)


@pytest.mark.parametrize("option", ["--segment-channel", "--channels"])
def test_an_unknown_channel_is_refused_with_the_known_ones(cli, option):
    save_ome("a.tif", {"DAPI": stain(IDS), "GFP": marker(IDS)})
    assert cli("objects", "a.tif", option, "3").refused("a.tif has no channel 3", "DAPI, GFP")


@pytest.mark.parametrize(
    ("level", "offset", "others"), [(150, 200, 0), (60, 3000, 0), (20000, 0, 0), (150, 200, 1), (150, 200, 30)]
)
def test_a_marker_is_not_drowned_by_stains_without_groups(cli, level, offset, others):
    stains = {f"stain{seed}": stain(IDS, seed) for seed in range(1 + others)}
    save_ome("a.tif", stains | {"GFP": marker(IDS, level, offset)})
    run = cli("objects", "a.tif", "--segment-channel", 1)
    assert run.csv("objects.csv")["class"].tolist() == TWO_KINDS
    assert "show groups: GFP" in notes(run) and "follow the pictures" not in notes(run)


def test_two_markers_give_four_classes_whatever_their_brightness():
    second = np.arange(24) % 4 >= 2
    picture = np.dstack([stain(IDS), marker(IDS), exposed(IDS, 30000 * second, seed=3), exposed(IDS, 0, seed=4)])
    assert cluster_objects(picture, mask=IDS).classes.tolist() == [1, 2, 3, 4] * 6


@pytest.mark.parametrize("seed", range(3))
def test_stains_without_groups_give_one_class(seed):
    assert cluster_objects(np.dstack([stain(IDS, seed), exposed(IDS, 0, seed=seed)]), mask=IDS).k == 1


def test_separation_is_the_gap_in_standard_deviations():
    normal = np.random.default_rng(0).normal(size=3000)
    assert separation(normal, 0.01) < 3 and separation(np.zeros(9), 0.01) == 0
    for shifts in np.arange(3000) % 2, np.arange(3000) % 3, np.arange(3000) < 60:
        assert separation(normal + 12 * shifts, 0.01) == pytest.approx(12, rel=0.05)


def test_chosen_channels_sort_though_sizes_and_other_channels_have_groups_too():
    ids, top = nuclei(9, 16), np.arange(24) < 12
    picture = np.dstack([exposed(ids, 15000 + 8000 * ODD), exposed(ids, 100 * top)])
    assert cluster_objects(picture, segment_channel=1, channels=[2]).classes.tolist() == [1] * 12 + [2] * 12
    features = extract_features(picture, ids, channels="2")
    assert np.linalg.norm(features[0] - features[1]) < 1 < np.linalg.norm(features[0] - features[12])


def test_a_file_per_channel_and_apply_reads_them_alike(cli):
    run = cli("objects", save_plate("plate"), *BY_FILES, "--channels", "GFP")
    table = run.csv("objects.csv")
    assert table["class"].tolist() == TWO_KINDS * 2 and set(table["image"]) == {"A01.tif", "A02.tif"}
    assert {"mean_DAPI", "sum_GFP"} <= set(table) and (run.folder / "A02.annotated.png").exists()
    assert (
        cli("apply", "out", save_plate("new", ["B01"]), output="new-out").csv("objects.csv")["class"].tolist()
        == TWO_KINDS
    )


def test_a_field_that_lacks_a_channel_and_a_file_of_no_channel_are_named(cli):
    Path(save_plate("plate"), "A02_GFP.tif").rename("plate/A02_RFP.tif")
    run = cli("objects", "plate", *BY_FILES)
    assert run.status == 1 and len(run.csv("objects.csv")) == 24
    assert "A02.tif lacks a file for the channel GFP" in run.result["failures"][0]["reason"]
    assert "A02_RFP.tif" in notes(run)
    assert cli("objects", "plate", "--channel-files", "w1,w2").refused("No input has any of the words w1,w2")
    with pytest.raises(InputError, match="joins files"):
        cluster_objects(stain(IDS), channel_files="a,b")


@pytest.mark.parametrize("mask", ["A01_mask.tif", "A01_DAPI_cp_masks.tif"])
def test_a_mask_is_named_after_its_field_or_one_of_its_files(cli, mask):
    tifffile.imwrite(Path(save_plate("plate", ["A01"]), mask), IDS * (IDS <= 10))
    run = cli("objects", "plate", "--channel-files", "DAPI,GFP", "--mask", "plate")
    assert run.status == 0 and run.csv("objects.csv")["class"].tolist() == TWO_KINDS[:10]


def test_an_ome_data_set_needs_no_option_and_a_missing_file_is_named(cli, tmp_path):
    save_ome_set(tmp_path, np.array([[[stain(IDS, seed), marker(IDS)]] for seed in range(2)]))
    assert cli("objects", "*.tif").csv("objects.csv")["class"].tolist() == TWO_KINDS * 2
    Path("t1_z0_c1.ome.tif").unlink()
    assert "not in t1_z0_c0.ome.tif (DAPI). So channels are not compared" in notes(cli("objects", "*.tif"))


def test_channels_are_matched_by_name_in_a_run_and_in_apply(cli):
    save_ome("a.tif", {"DAPI": stain(IDS), "GFP": marker(IDS)})
    save_ome("b.tif", {"GFP": marker(IDS, seed=2), "DAPI": stain(IDS, 2)})
    fitted = cluster_objects(["a.tif", "b.tif"])
    assert fitted.classes.tolist() == TWO_KINDS * 2
    save_ome("c.tif", {"RFP": stain(IDS, 3), "GFP": marker(IDS), "DAPI": stain(IDS)})
    assert apply_model(fitted, "c.tif").classes.tolist() == TWO_KINDS
    assert apply_model(fitted, np.dstack([stain(IDS), marker(IDS)])).classes.tolist() == TWO_KINDS
    save_ome("d.tif", {"DAPI": stain(IDS), "RFP": marker(IDS)})
    with pytest.raises(InputError, match="DAPI, GFP"):
        apply_model(fitted, "d.tif")


def test_a_model_of_grey_pictures_takes_one_channel_of_a_stack():
    fitted = cluster_objects(exposed(IDS, 2000 + 2000 * ODD), by="colour")
    stack = np.dstack([stain(IDS), exposed(IDS, 2000 + 2000 * ODD, seed=1)])
    assert apply_model(fitted, stack, segment_channel=1, channels=2).classes.tolist() == TWO_KINDS


def test_a_format_1_model_reads_slices_and_channels_as_it_did(cli):
    stored = Path(__file__).parent / "format_1" / "features"
    solids = np.asarray(Image.open(stored / "solids.png"))
    tifffile.imwrite("a.tif", np.array([np.moveaxis(solids, 2, 0)] * 2), imagej=True, metadata={"axes": "ZCYX"})
    expected = apply_model(stored / "colour.npz", solids).table["confidence"].tolist()
    found = apply_model(stored / "colour.npz", "a.tif").table["confidence"].tolist()
    assert expected and found == pytest.approx(expected * 2, abs=1e-5)


def test_a_stack_is_projected_unless_each_slice_is_asked_for(cli):
    slices = [exposed(IDS, 2000 * (np.arange(24) % 3 == z), seed=z) for z in range(3)]
    tifffile.imwrite("a.tif", np.array(slices), imagej=True, metadata={"axes": "ZYX"})
    run = cli("objects", "a.tif")
    assert run.csv("counts.csv")["count"].tolist() == [24] and "--z each" in notes(run)
    assert cli("objects", "a.tif", "--z", "each").csv("counts.csv")["count"].tolist() == [8, 8, 8]
    assert Path("out/a.page3.annotated.png").exists()
    assert cluster_pixels("a.tif", 2).counts.sum() * 3 == cluster_pixels("a.tif", 2, z="each").counts.sum()
    assert len(cluster_images("a.tif", 2, z="each").table) == 3


@pytest.mark.parametrize("options", [(), ("--channels", "GFP")])
def test_images_are_sorted_by_a_dim_channel_and_their_files_stay_together(cli, options):
    Path("wells").mkdir()
    for well in range(12):
        tifffile.imwrite(f"wells/{well}_DAPI.tif", exposed(IDS, 15000 + 1500 * (well * 5 % 12), seed=well))
        tifffile.imwrite(f"wells/{well}_GFP.tif", exposed(IDS, 300 * (well % 2), seed=well))
    run = cli("images", "wells", "--channel-files", "DAPI,GFP", "--folders", "copy", *options)
    assert run.csv("images.csv")["class"].tolist() == TWO_KINDS[:12]
    assert {"3_DAPI.tif", "3_GFP.tif"} <= {file.name for file in Path("out/classes/2").iterdir()}
    assert apply_model("out", "wells").classes.tolist() == TWO_KINDS[:12]


def test_pixels_take_the_chosen_channels_and_their_names(cli):
    run = cli("pixels", save_plate("plate"), "--channel-files", "DAPI,GFP", "--channels", "GFP", "-k", 2)
    palette = run.csv("palette.csv")
    assert list(palette) == ["class", "pixels", "share", "GFP", "hex"]
    assert palette["pixels"][1] == pytest.approx(2 * np.isin(IDS, range(2, 25, 2)).sum(), rel=0.05)
    assert apply_model("out", "plate").counts.tolist() == palette["pixels"].tolist()
    assert "green" in cluster_pixels(np.arange(48, dtype=np.uint8).reshape(4, 4, 3), 2, channels="green").table


def test_a_palette_matches_channels_by_name(cli):
    planes = {"DAPI": stain(IDS), "GFP": marker(IDS), "share": exposed(IDS)}
    save_ome("a.tif", planes)
    save_ome("b.tif", dict(reversed(planes.items())))
    fitted = cluster_pixels("a.tif", 3)
    assert list(fitted.table)[2:6] == ["share", "DAPI", "GFP", "share_value"]
    np.testing.assert_array_equal(apply_model(fitted, "b.tif").label_image(), fitted.label_image())


def _tinted(grey, tint):
    return (np.multiply.outer(grey / 3000, tint) * 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("pictures", "is_told"),
    [
        ([exposed(IDS, level) for level in (2000, 2100, 6000, 6200)], True),
        ([np.dstack([exposed(IDS, level), exposed(IDS, 0)]) for level in (2000, 6000)], True),
        ([_tinted(exposed(IDS), tint) for tint in ((1, 0.6, 0.2), (0.5, 0.3, 0.1))], True),
        ([_tinted(exposed(IDS), tint) for tint in ((1, 0.6, 0.2), (0.2, 0.6, 1))], False),
        ([exposed(IDS, 2000 + 4000 * ODD)] * 2, False),
        ([exposed(nuclei(8)), exposed(nuclei(18), 6000)], False),
    ],
    ids=["grey", "stain", "exposure", "hue", "within pictures", "size too"],
)
def test_classes_that_follow_the_pictures_by_brightness_alone_are_told(pictures, is_told):
    result = cluster_objects(pictures, 2)
    assert any("follow the pictures" in note for note in result.notes) == is_told
