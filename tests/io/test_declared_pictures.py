"""What a file says of its values: depth, gaps, colour space, display table, levels and extra channels."""

import io
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter

from cso_ray import InputError, cluster_images, cluster_objects, cluster_pixels
from cso_ray.io.decoders import decode
from cso_ray.io.pictures import picture_from_array, read_pictures
from cso_ray.io.sources import Source

RANDOM = np.random.default_rng(0)
DISC = np.hypot(*np.ogrid[-24:24, -32:32]) < 15
TWELVE = (300 + 1500 * DISC + RANDOM.integers(0, 40, DISC.shape)).astype(np.uint16)
COLOURS = RANDOM.integers(60, 200, (48, 64, 3), np.uint8)
SRGB, ADOBE = imagecodecs.cms_profile("srgb"), imagecodecs.cms_profile("adobergb")
WIDE = imagecodecs.cms_transform(COLOURS, SRGB, ADOBE, colorspace="rgb", outcolorspace="rgb")


def read(content):
    return list(read_pictures(Source("x", "x", "x", content)))


def pillow(image, kind, **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, kind, **options)
    return file.getvalue()


def pages(*written, **options):
    file = io.BytesIO()
    with tifffile.TiffWriter(file, **options) as writer:
        for pixels, tags in written:
            writer.write(pixels, **tags)
    return file.getvalue()


def tiff(pixels, **tags):
    return pages((pixels, tags))


def netpbm(pixels, white, text=False):
    magic = (2 if text else 5) + (pixels.ndim == 3)
    body = " ".join(map(str, pixels.ravel())).encode() if text else pixels.astype(f">u{pixels.itemsize}").tobytes()
    return f"P{magic}\n# a remark\n{pixels.shape[1]} {pixels.shape[0]}\n{white}\n".encode() + body


DEPTHS = {
    "PGM": lambda values, bits: netpbm(values, 2**bits - 1),
    "text PGM": lambda values, bits: netpbm(values, 2**bits - 1, text=True),
    "PPM": lambda values, bits: netpbm(np.dstack([values] * 3), 2**bits - 1),
    "text PPM": lambda values, bits: netpbm(np.dstack([values] * 3), 2**bits - 1, text=True),
    "TIFF": lambda values, bits: tiff(values, bitspersample=bits),
    "white is zero": lambda values, bits: tiff(2**bits - 1 - values, bitspersample=bits, photometric="miniswhite"),
    "JPEG 2000": lambda values, bits: imagecodecs.jpeg2k_encode(values, bitspersample=bits),
}


@pytest.mark.parametrize("kind", DEPTHS)
@pytest.mark.parametrize("bits", [2, 4, 10, 12, 14])
def test_deep_values_are_kept_and_shallow_ones_widened(kind, bits):
    values = RANDOM.integers(0, 2**bits, DISC.shape, np.uint8 if bits < 8 else np.uint16)
    content = DEPTHS[kind](values, bits)
    (picture,) = read(content)
    assert picture.white == max(2**bits - 1, 255)
    np.testing.assert_array_equal(picture.pixels[..., 0], values * (255 // (2**bits - 1) or 1))
    if kind != "white is zero":
        np.testing.assert_array_equal(next(decode(Source("x", "x", "x", content), indexed=True)).pixels[..., 0], values)


@pytest.mark.parametrize(
    ("dtype", "value", "spelling"),
    [
        ("f4", -9999, "-9999"),
        ("f4", -99.9, "-99,9"),
        ("f4", np.finfo("f4").min, "-3.40282e+38"),
        ("f4", np.finfo("f4").min, "-3.4028234663852886e+38"),
        ("f8", np.finfo("f8").min, "-1.79769313486232e+308"),
        ("f4", 9.96921e36, "9.969209968386869e+36"),
        ("f4", np.nan, "nan"),
        ("i2", -32768, " -32768.0 "),
        ("u2", 65535, "65535"),
        ("u2", 0, "0"),
        ("u1", 255, "255"),
    ],
)
@pytest.mark.parametrize("bands", [1, 3])
def test_no_data_is_left_out(dtype, value, spelling, bands):
    values = COLOURS[..., :bands].astype(dtype)
    values[DISC] = value
    (picture,) = read(
        tiff(
            values.squeeze(),
            photometric="minisblack",
            extratags=[(42113, "s", 0, spelling)],
            **({"planarconfig": "contig"} if bands > 1 else {}),
        )
    )
    np.testing.assert_array_equal(picture.alpha == 0, DISC)
    assert 60 <= picture.opaque().min() < picture.opaque().max() < 200


def test_no_data_spares_real_values():
    red = np.uint8([[[255, 0, 0], [0, 0, 0]]])
    assert read(tiff(red, extratags=[(42113, "s", 0, "0")]))[0].alpha.tolist() == [[255, 0]]
    for spelling in ("-9999", "none", ""):
        assert read(tiff(red, extratags=[(42113, "s", 0, spelling)]))[0].alpha is None


def test_a_mask_page_marks_no_data():
    plain = {"metadata": None}
    mask = plain | {"subfiletype": 4, "photometric": "mask"}
    (picture,) = read(pages((COLOURS, plain), (COLOURS[::2, ::2], plain | {"subfiletype": 1}), (~DISC, mask)))
    np.testing.assert_array_equal(picture.alpha == 0, DISC)


def test_a_gap_is_no_object():
    values = np.tile(TWELVE, (3, 3)).astype(np.float32)
    values[40:56, 56:72] = np.nan
    assert len(cluster_objects(values, 1).table) == 9


def jpeg_2000(pixels, profile):
    """The encoders write no profile, so it replaces their box that names sRGB."""
    content = pillow(pixels, "JPEG2000")
    header, box = content.index(b"jp2h") - 4, content.index(b"colr") - 4
    grown = int.from_bytes(content[header : header + 4]) + len(profile) - 4
    new = (11 + len(profile)).to_bytes(4) + b"colr\x02\0\0" + profile
    return content[:header] + grown.to_bytes(4) + content[header + 4 : box] + new + content[box + 15 :]


PROFILED = {
    "JPEG 2000": lambda: jpeg_2000(WIDE, ADOBE),
    "AVIF": lambda: pillow(WIDE, "AVIF", icc_profile=ADOBE, quality=100, subsampling="4:4:4"),
    "PNG": lambda: pillow(WIDE, "PNG", icc_profile=ADOBE),
    "PNG with alpha": lambda: pillow(np.dstack([WIDE, DISC * np.uint8(255)]), "PNG", icc_profile=ADOBE),
    "JPEG": lambda: pillow(WIDE, "JPEG", icc_profile=ADOBE, quality=100, subsampling=0, keep_rgb=True),
    "WebP": lambda: pillow(WIDE, "WEBP", icc_profile=ADOBE, lossless=True),
    "TIFF": lambda: tiff(WIDE, iccprofile=ADOBE),
    "16-bit TIFF": lambda: tiff(WIDE * np.uint16(257), iccprofile=ADOBE),
    "12-bit TIFF": lambda: tiff((WIDE * (4095 / 255)).round().astype("u2"), bitspersample=12, iccprofile=ADOBE),
    "float TIFF": lambda: tiff(WIDE / np.float32(255), photometric="rgb", iccprofile=ADOBE),
}


@pytest.mark.parametrize("kind", PROFILED)
def test_a_profile_is_applied(kind):
    (picture,) = read(PROFILED[kind]())
    white = picture.white or (65535 if picture.pixels.dtype == np.uint16 else 1)
    assert np.abs(picture.pixels * (255 / white) - COLOURS).mean() < 1.2 < np.abs(WIDE - COLOURS.astype(int)).mean() / 3


def test_a_grey_profile_is_applied_but_not_to_a_mask():
    content = pillow(np.uint8([[0, 55, 255]]), "PNG", icc_profile=imagecodecs.cms_profile("gray", gamma=1.0))
    assert read(content)[0].pixels.tolist() == [[[0], [128], [255]]]
    assert next(decode(Source("x", "x", "x", content), indexed=True)).pixels.ravel().tolist() == [0, 55, 255]


@pytest.mark.parametrize(
    "profile",
    [SRGB, ADOBE[:200], b"nonsense", imagecodecs.cms_profile("gray", gamma=1.0)],
    ids=["sRGB", "cut", "nonsense", "grey"],
)
def test_srgb_and_unusable_profiles_change_nothing(profile):
    np.testing.assert_array_equal(read(pillow(COLOURS, "PNG", icc_profile=profile))[0].pixels, COLOURS)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("kind", ["cielab", "icclab"])
def test_lab_shows_its_colours(dtype, kind):
    full = np.iinfo(dtype).max
    lab = np.array([[[53.6, 0, 0], [54.3, 80.8, 69.9], [29.6, 68.3, -112]]])  # grey, red and blue, under D50
    lab[..., 1:] += 128 * (kind == "icclab")
    stored = (lab * [full / 100, *[(full + 1) / 256] * 2]).round().astype(int).astype(dtype)
    (picture,) = read(tiff(stored, photometric=kind))
    np.testing.assert_allclose(picture.pixels[0] * (255 / full), [[128] * 3, [255, 0, 0], [0, 0, 255]], atol=6)


@pytest.mark.parametrize("kind", ["JPEG2000", "TIFF"])
def test_cmyk_shows_its_colours(kind):
    (picture,) = read(pillow(Image.fromarray(COLOURS).convert("CMYK"), kind))
    assert picture.alpha is None
    np.testing.assert_array_equal(picture.pixels, COLOURS)


RAMP = np.arange(256, dtype=np.uint16) * 257
IMAGEJ = {"description": "ImageJ=1.54f\n", "metadata": None}


def test_a_display_table_leaves_the_values_alone():
    shallow, green = (TWELVE >> 4).astype(np.uint8), np.stack([RAMP * 0, RAMP, RAMP * 0])
    for values, tags in [(TWELVE, {"photometric": "miniswhite"}), (shallow, {"colormap": green})]:
        np.testing.assert_array_equal(read(tiff(values, **tags, **IMAGEJ))[0].pixels, values[..., None])
    palette = RANDOM.integers(0, 256, (3, 256), np.uint16)
    np.testing.assert_array_equal(read(tiff(shallow, colormap=palette * 257, **IMAGEJ))[0].pixels, palette.T[shallow])


FOURTH = {
    "TIFF": lambda values: tiff(values, photometric="rgb", extrasamples=["unassalpha"]),
    "JPEG 2000": lambda values: imagecodecs.jpeg2k_encode(values, codecformat="j2k"),
    "PNG": imagecodecs.png_encode,
}


@pytest.mark.parametrize(("kind", "dtype"), [(k, t) for k in FOURTH for t in ("u1", "u2") if (k, t) != ("PNG", "u1")])
def test_a_fourth_channel_is_opacity_only_if_it_looks_so(kind, dtype):
    full = np.iinfo(dtype).max
    saturating = (DISC * RANDOM.normal(0.7, 0.2, DISC.shape)).clip(0, 1) * full
    for stain in (TWELVE // 10, saturating, DISC * 0):
        values = np.dstack([COLOURS, stain]).astype(dtype)
        (picture,) = read(FOURTH[kind](values))
        np.testing.assert_array_equal(picture.pixels, values)
    soft = (gaussian_filter(DISC * 1.0, 2) * full).round()
    (picture,) = read(FOURTH[kind](np.dstack([COLOURS, soft]).astype(dtype)))
    np.testing.assert_array_equal(picture.pixels, COLOURS)
    np.testing.assert_array_equal(picture.alpha > 0, soft > 0)


def test_jpeg_2000_has_alpha_only_where_it_says_so():
    values = np.dstack([COLOURS, DISC * np.uint8(255)])
    np.testing.assert_array_equal(read(imagecodecs.jpeg2k_encode(values))[0].pixels, values)
    np.testing.assert_array_equal(read(pillow(values, "JPEG2000"))[0].alpha, values[..., 3])


BIG = np.tile(COLOURS, (4, 4, 1))
HALF, QUARTER, LABEL = BIG[::2, ::2], BIG[::4, ::4], BIG[:40, :50]
BARE = {"metadata": None}
TILED = BARE | {"tile": (32, 32)}
APERIO = {"description": "Aperio Image Library v12\n256x192", "metadata": None}


def hamamatsu(magnification):
    return BARE | {"extratags": [(65420, "I", 1, 1), (271, "s", 0, "Hamamatsu"), (65421, "f", 1, magnification)]}


PYRAMIDS = {
    "SVS": lambda: pages((BIG, APERIO | TILED), (BIG[::3, ::3], APERIO), (QUARTER, APERIO | TILED), (LABEL, APERIO)),
    "NDPI": lambda: pages((BIG, hamamatsu(20)), (QUARTER, hamamatsu(5)), (LABEL, hamamatsu(-1))),
    "OME": lambda: pages(
        (BIG, {"subifds": 1}), (HALF, {"subfiletype": 1}), (LABEL, {"metadata": {"Name": "label image"}}), ome=True
    ),
    "overviews": lambda: pages((BIG, TILED), (HALF, TILED | {"subfiletype": 1}), (LABEL, BARE | {"subfiletype": 1})),
    "unmarked tiles": lambda: pages((BIG, TILED), (HALF, TILED)),
    "unmarked strips": lambda: pages((BIG, BARE), (HALF, BARE), (QUARTER, BARE)),
    "sub-directories": lambda: pages((BIG, BARE | {"subifds": 1}), (HALF, BARE | {"subfiletype": 1})),
    "tifffile": lambda: pages((BIG, {}), (HALF, {"subfiletype": 1}), (LABEL, {"subfiletype": 1})),
    "thumbnail first": lambda: pages((LABEL, BARE | {"subfiletype": 1}), (BIG, BARE)),
    "tifffile, thumbnail first": lambda: pages((LABEL, {"subfiletype": 1}), (BIG, {})),
}


@pytest.mark.parametrize("kind", PYRAMIDS)
def test_a_pyramid_is_one_picture(kind):
    (picture,) = read(PYRAMIDS[kind]())
    np.testing.assert_array_equal(picture.pixels, BIG)


@pytest.mark.parametrize("tags", [BARE, {}])
def test_pages_of_several_sizes_keep_their_order(tags):
    written = [BIG, HALF, LABEL, BIG]
    assert [page.pixels.shape for page in read(pages(*((one, tags) for one in written)))] == [w.shape for w in written]


@pytest.mark.parametrize("shape", [(40, 128, 128), (3, 48, 64), (200, 64, 64), (10, 96, 64)])
def test_a_stack_is_not_one_picture(shape):
    with pytest.raises(InputError, match=str(shape)[1:-1]):
        picture_from_array(np.zeros(shape))


@pytest.mark.parametrize("shape", [(145, 145, 200), (61, 34, 10), (51, 22, 20), (1, 4, 3)])
def test_many_bands_are_one_picture(shape):
    assert picture_from_array(np.zeros(shape)).pixels.shape == shape


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_a_pillow_image_is_read_as_its_file(kind, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    content = pillow(WIDE, kind, exif=exif, icc_profile=ADOBE)
    image = Image.open(io.BytesIO(content))
    for _ in range(2):
        np.testing.assert_array_equal(picture_from_array(image).pixels, read(content)[0].pixels)


def test_the_hosts_pillow_settings_stay(monkeypatch):
    code = (
        "import warnings, numpy, PIL.Image as I; before = I.MAX_IMAGE_PIXELS, list(warnings.filters); "
        "import cso_ray.io.pictures; assert before == (I.MAX_IMAGE_PIXELS, warnings.filters)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert read(pillow(COLOURS, "PNG"))[0].pixels.shape == COLOURS.shape and Image.MAX_IMAGE_PIXELS == 10


def test_a_jpeg_that_is_decoded_smaller_keeps_its_size(tmp_path):
    for number in range(4):
        disc = np.hypot(*np.ogrid[-550:550, -550:550]) < (160, 240)[number % 2]
        Image.fromarray(np.where(disc, 60, 255).astype("u1")).save(
            tmp_path / f"{number}.{'png' if number < 2 else 'jpg'}"
        )
    assert cluster_images(tmp_path, 2).table["class"].tolist() == [1, 2, 1, 2]


def test_four_bits_have_a_white_palette(tmp_path):
    (tmp_path / "a.tif").write_bytes(tiff(~DISC * np.uint8(15), bitspersample=4))
    assert cluster_pixels(tmp_path / "a.tif", 2).table["hex"].tolist() == ["#ffffff", "#000000"]
