import io
import struct
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from cso_ray.errors import InputError
from cso_ray.io.encode import label_tiff_bytes, png_bytes
from cso_ray.io.masks import read_masks
from cso_ray.io.pictures import picture_from_array, read_pictures
from cso_ray.io.sources import Source

INK = np.zeros((48, 64), bool)
INK[8:40, 8:16] = INK[32:40, 8:40] = INK[8:16, 48:56] = True
GREY = np.where(INK, 0, 255).astype(np.uint8)
RGB = np.dstack([GREY] * 3)
DIM = np.where(INK, 400, 3000).astype(np.uint16)


def source(content):
    return Source("x.png", "x.png", "x", content)


def read(content):
    return list(read_pictures(source(content)))


def read_labels(mask):
    return [page.values for page in read_masks(mask)]


def pillow(image, kind, **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, kind, **options)
    return file.getvalue()


def tiff(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


def png_declaring(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    content = png_bytes(GREY)
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


FORMATS = ["PNG", "JPEG", "BMP", "GIF", "WEBP", "PPM", "JPEG2000", "AVIF", "TIFF"]
SHEETS = {
    **{kind: lambda kind=kind: pillow(RGB, kind) for kind in FORMATS},
    **{
        f"{kind} {mode}": lambda kind=kind, mode=mode: pillow(Image.fromarray(RGB).convert(mode), kind)
        for kind, modes in {"PNG": "1 P L", "TIFF": "1 P CMYK YCbCr LAB F I", "JPEG": "CMYK L", "BMP": "1 P"}.items()
        for mode in modes.split()
    },
    "16-bit PNG": lambda: pillow(DIM, "PNG"),
    "16-bit RGB PNG": lambda: imagecodecs.png_encode(np.dstack([DIM] * 3)),
    "16-bit RGB JPEG 2000": lambda: imagecodecs.jpeg2k_encode(np.dstack([DIM] * 3)),
    "16-bit PPM": lambda: b"P6 64 48 65535\n" + np.dstack([DIM] * 3).astype(">u2").tobytes(),
    "16-bit PGM": lambda: b"P5 64 48 65535\n" + DIM.astype(">u2").tobytes(),
    "big-endian": lambda: tiff(DIM, byteorder=">"),
    "BigTIFF, tiled, LZW": lambda: tiff(DIM, bigtiff=True, tile=(16, 16), compression="lzw"),
    "signed": lambda: tiff(DIM.astype(np.int16) - 2000),
    "half floats": lambda: tiff((GREY / 255).astype(np.float16)),
    "planar RGB": lambda: tiff(RGB.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"),
    "JPEG in TIFF": lambda: tiff(RGB, compression="jpeg"),
    "fax": lambda: pillow(~INK, "TIFF", compression="group4"),
    "white is zero": lambda: tiff(255 - GREY, photometric="miniswhite"),
    "white is zero, 1-bit": lambda: tiff(INK, photometric="miniswhite"),
    "black on transparent black": lambda: pillow(np.dstack([RGB * 0, ~GREY]), "PNG"),
    "grey with alpha": lambda: pillow(np.dstack([GREY * 0, ~GREY]), "PNG"),
    "16-bit with alpha": lambda: imagecodecs.png_encode(np.dstack([DIM * 0, INK * np.uint16(65535)])),
    "TIFF with alpha": lambda: tiff(np.dstack([RGB * 0, ~GREY]), photometric="rgb", extrasamples=["assocalpha"]),
    "transparent colour": lambda: pillow(Image.fromarray(GREY // 255).convert("P"), "PNG", transparency=1),
}


@pytest.mark.parametrize("kind", SHEETS)
def test_every_kind_of_file_shows_the_same_sheet(kind):
    (picture,) = read(SHEETS[kind]())
    shown = picture.display()
    assert shown.dtype == np.uint8 and picture.pixels.dtype.isnative
    np.testing.assert_array_equal(shown < 128, RGB < 128)


@pytest.mark.parametrize("kind", ["16-bit PNG", "16-bit RGB PNG", "16-bit PPM", "16-bit RGB JPEG 2000", "big-endian"])
def test_sixteen_bits_are_kept(kind):
    pixels = read(SHEETS[kind]())[0].pixels
    assert pixels.dtype == np.uint16
    np.testing.assert_array_equal(pixels[..., -1], DIM)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_upright(kind, orientation):
    stored = Image.fromarray(RGB)
    stored.getexif()[274] = orientation
    upright = np.asarray(ImageOps.exif_transpose(stored))
    (picture,) = read(pillow(RGB, kind, exif=stored.getexif()))
    np.testing.assert_array_equal(picture.pixels < 128, upright < 128)


def test_damaged_metadata_does_not_hide_sound_pixels():
    np.testing.assert_array_equal(read(pillow(RGB, "PNG", exif=b"Exif\0\0nonsense"))[0].pixels, RGB)


def test_heic_is_read_upright_or_asks_for_its_extra(monkeypatch):
    pytest.importorskip("pillow_heif").register_heif_opener()
    exif = Image.Exif()
    exif[274] = 6
    content = pillow(np.rot90(RGB), "HEIF", exif=exif.tobytes())
    np.testing.assert_array_equal(read(content)[0].pixels < 128, RGB < 128)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"\.\[heic\]"):
        read(content)


def test_light_ink_is_laid_on_black_and_a_page_on_white():
    np.testing.assert_array_equal(picture_from_array(np.dstack([RGB * 0 + 255, ~GREY])).opaque(), ~RGB)
    torn = np.full(GREY.shape, 255, np.uint8)
    torn[:4] = 0
    np.testing.assert_array_equal(picture_from_array(np.dstack([RGB * (torn > 0)[..., None], torn])).opaque(), RGB)


PAGES = np.stack([GREY, GREY // 2, GREY // 3])
FRAMES = [Image.fromarray(page) for page in PAGES]


@pytest.mark.parametrize(
    "content",
    [
        tiff(PAGES, photometric="minisblack"),
        tiff(PAGES, imagej=True, metadata={"axes": "TYX"}),
        tiff(PAGES, ome=True, photometric="minisblack", metadata={"axes": "TYX"}),
        *(pillow(FRAMES[0], kind, save_all=True, append_images=FRAMES[1:]) for kind in ("TIFF", "GIF", "PNG")),
    ],
    ids=["tifffile", "ImageJ", "OME", "Pillow", "GIF", "APNG"],
)
def test_every_page_is_a_picture(content):
    pictures = read(content)
    assert [picture.stem for picture in pictures] == ["x.page1", "x.page2", "x.page3"]
    np.testing.assert_array_equal([picture.pixels[..., 0] for picture in pictures], PAGES)


def test_previews_are_not_pages():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(GREY, metadata=None)
        writer.write(GREY[::4, ::4], subfiletype=1, metadata=None)
    assert len(read(file.getvalue())) == 1
    assert len(read(pillow(RGB, "MPO", save_all=True, append_images=[Image.fromarray(RGB)]))) == 1


FIVE = np.random.default_rng(0).integers(0, 4096, (48, 64, 5), np.uint16)


@pytest.mark.parametrize(
    "content",
    [
        tiff(FIVE),
        tiff(FIVE, photometric="minisblack", planarconfig="contig"),
        tiff(FIVE.transpose(2, 0, 1), photometric="minisblack", planarconfig="separate"),
        tiff(FIVE.transpose(2, 0, 1), imagej=True, metadata={"axes": "CYX"}),
        tiff(FIVE.transpose(2, 0, 1), ome=True, metadata={"axes": "CYX"}),
    ],
    ids=["plain", "interleaved", "planar", "ImageJ", "OME"],
)
def test_all_channels_are_kept(content):
    (picture,) = read(content)
    np.testing.assert_array_equal(picture.pixels, FIVE)
    assert picture.display().shape == (48, 64, 3)


def test_pixels_without_data_are_transparent():
    (picture,) = read(tiff(np.where(INK, np.nan, 0.5).astype(np.float32)))
    assert np.isfinite(picture.pixels).all()
    np.testing.assert_array_equal(picture.alpha, GREY)


def test_a_declared_size_past_the_limit_is_refused():
    file = io.BytesIO(tiff(GREY, metadata=None))
    with tifffile.TiffFile(file) as opened:
        for tag in ("ImageWidth", "ImageLength"):
            opened.pages[0].tags[tag].overwrite(100_000)
    for content in (png_declaring(100_000, 100_000), png_declaring(16_000, 16_000), file.getvalue()):
        with pytest.raises(InputError, match="limit of 250,000,000"):
            read(content)


@pytest.mark.filterwarnings("error")
def test_a_scan_of_120_megapixels_is_read():
    assert read(png_bytes(np.zeros((10_000, 12_000), np.uint8)))[0].pixels.shape == (10_000, 12_000, 1)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "WEBP", "pages"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.45, 0.8])
def test_a_truncated_file_is_named(kind, kept):
    noise = (FIVE[..., :3] // 16).astype(np.uint8)
    content = (
        pillow(FRAMES[0], "TIFF", save_all=True, append_images=FRAMES[1:]) if kind == "pages" else pillow(noise, kind)
    )
    with pytest.raises(InputError, match="x.png"):
        read(content[: int(kept * len(content))])


def test_masks_keep_their_ids():
    ids = np.array([[0, 3], [7, 70_000]])
    np.testing.assert_array_equal(*read_labels(source(label_tiff_bytes(ids))), ids)
    indices = np.array([[0, 3], [7, 9]], np.uint8)
    np.testing.assert_array_equal(*read_labels(source(png_bytes(indices, np.full((10, 3), 200)))), indices)
    colours = np.array([[[0, 0, 0], [255, 0, 0]], [[0, 0, 255], [255, 0, 0]]], np.uint8)
    np.testing.assert_array_equal(*read_labels(source(png_bytes(colours))), [[0, 2], [1, 2]])
    with pytest.raises(InputError, match="whole numbers"):
        list(read_labels(source(tiff(np.array([[0.5, 1]])))))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_our_png_is_read_back_by_libpng(dtype, channels):
    pixels = (FIVE[:, ::2, :channels] * 13).astype(dtype)
    np.testing.assert_array_equal(np.atleast_3d(imagecodecs.png_decode(png_bytes(pixels))), pixels)
