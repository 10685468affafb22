"""Picture formats, told apart by their content: TIFF through tifffile, the rest through Pillow."""

import logging
import math
import struct
import warnings
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError

from cso_ray.errors import InputError, missing_extra
from cso_ray.files.sources import Source

MAX_PIXELS = 250_000_000
MAX_VALUES = 4 * MAX_PIXELS
MAX_CHANNELS = 1024

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
# Pillow loads its plugins in this order, as it needs them. Leaving the rest out keeps EPS from starting Ghostscript.
_PILLOW_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "JPEG2000", "AVIF")
_PLAIN_MODES = ("1", "L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B")
_ORIENTATION_TAG = 274

# Pillow's own limit is below a 120 MP scan. What these libraries would print, we raise.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Page(NamedTuple):
    pixels: np.ndarray  # (H, W, C)
    alpha: np.ndarray | None = None
    orientation: int = 1  # the EXIF orientation that was undone


def decode(source: Source, *, at_least: int | None = None, indexed: bool = False) -> Iterator[Page]:
    """The upright pages of a file. `indexed` keeps the stored numbers of palettes and of white-is-zero pages."""
    with source.open() as file:
        head = file.read(32)
        file.seek(0)
        if head.startswith(_TIFF_SIGNATURES):
            yield from _tiff_pages(file, source.name, indexed)
            return
        try:
            yield from _pillow_pages(file, head, source.name, at_least, indexed)
        except Image.DecompressionBombError:
            raise InputError(f"{source.name} has more pixels than the limit of {MAX_PIXELS:,}.") from None
        except UnidentifiedImageError:
            raise ValueError("it is damaged, or in no format that is supported" if head else "it is empty") from None


def check_size(name: str, height: int, width: int, channels: int) -> None:
    if height * width > MAX_PIXELS:
        raise InputError(f"{name} has {width:,} x {height:,} pixels, more than the limit of {MAX_PIXELS:,}.")
    if channels > MAX_CHANNELS:
        raise InputError(f"{name} has {channels:,} channels, more than the limit of {MAX_CHANNELS:,}.")
    if height * width * channels > MAX_VALUES:
        raise InputError(f"{name} has more values (pixels times channels) than the limit of {MAX_VALUES:,}.")
    if not height * width * channels:
        raise InputError(f"{name} has no pixels.")


def upright(array: np.ndarray, orientation: int) -> np.ndarray:
    """A view of an array of (H, W, ...) with one of the eight EXIF orientations undone."""
    if orientation in (5, 6, 7, 8):
        array = array.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        array = array[:, ::-1]
    return array[::-1] if orientation in (3, 4, 7, 8) else array


def _page(pixels: np.ndarray, has_alpha: bool, orientation: Any) -> Page:
    orientation = int(orientation) if orientation in range(1, 9) else 1
    pixels = upright(np.atleast_3d(pixels), orientation)
    return Page(pixels[..., :-1], pixels[..., -1], orientation) if has_alpha else Page(pixels, None, orientation)


def _pillow_pages(file: IO[bytes], head: bytes, name: str, at_least: int | None, indexed: bool) -> Iterator[Page]:
    formats: tuple[str, ...] = _PILLOW_FORMATS
    if head[4:8] == b"ftyp" and head[8:12] in _HEIC_BRANDS and b"avif" not in head:
        try:
            from pillow_heif import register_heif_opener
        except ImportError:
            raise missing_extra(f"{name}, a HEIC picture,", "heic") from None
        register_heif_opener()
        formats = ("HEIF",)
    with Image.open(file, formats=formats) as image:
        check_size(name, image.height, image.width, 1)
        if at_least:
            image.draft(None, (at_least, at_least))
        # The further frames of a camera's JPEG are previews and depth maps.
        frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        for frame in range(frames):
            image.seek(frame)
            check_size(name, image.height, image.width, 1)
            pixels = _deep_colour(image, file, head) if frames == 1 else None
            if pixels is None:
                pixels = np.asarray(_plain(image, indexed))
            has_alpha = pixels.ndim == 3 and pixels.shape[2] in (2, 4)
            yield _page(pixels, has_alpha, _orientation(image))


def _orientation(image: Image.Image) -> Any:
    try:
        return image.getexif().get(_ORIENTATION_TAG)
    except (SyntaxError, ValueError, struct.error):  # damaged metadata beside sound pixels
        return None


def _plain(image: Image.Image, indexed: bool) -> Image.Image:
    """The image as grey or RGB, with any transparency as a channel."""
    if indexed and image.mode == "P":
        return image
    if image.has_transparency_data and image.mode not in ("LA", "RGBA"):
        return image.convert("LA" if image.mode in ("1", "L") else "RGBA")
    return image if image.mode in _PLAIN_MODES else image.convert("RGB")


def _deep_colour(image: Any, file: IO[bytes], head: bytes) -> np.ndarray | None:
    """The pixels of files that Pillow would cut to 8 bits a channel."""
    if image.format == "PPM" and head.startswith(b"P6") and image.tile[0].codec_name == "ppm":
        tile = image.tile[0]
        if tile.args[-1] > 255:
            file.seek(tile.offset)
            size = image.height * image.width * 3
            return np.frombuffer(file.read(2 * size), ">u2", size).reshape(image.height, image.width, 3)
    if image.format == "JPEG2000" or (image.format == "PNG" and head[24] == 16):
        import imagecodecs

        file.seek(0)
        return (imagecodecs.png_decode if image.format == "PNG" else imagecodecs.jpeg2k_decode)(file.read())
    return None


def _tiff_pages(file: IO[bytes], name: str, indexed: bool) -> Iterator[Page]:
    import tifffile

    # A series may name other files; only this one was asked for.
    with tifffile.TiffFile(file, name="picture.tif", _multifile=False) as tiff:
        _check_complete(tiff)
        for series in tiff.series if tiff.is_shaped or tiff.is_imagej or tiff.is_ome or tiff.is_lsm else [None]:
            for tags, pixels in _stack_planes(series, name) if series else _single_planes(tiff.pages, name):
                yield _tiff_page(tags, pixels, indexed)


def _check_complete(tiff: Any) -> None:
    """tifffile stops quietly at a page that lies beyond the end of the file."""
    if len(tiff.pages):
        tiff.filehandle.seek(tiff.pages.next_page_offset)
        link = tiff.filehandle.read(tiff.tiff.offsetsize)
        if len(link) < tiff.tiff.offsetsize or struct.unpack(tiff.tiff.offsetformat, link)[0]:
            raise ValueError("it is truncated")


def _single_planes(pages: Any, name: str) -> Iterator[tuple[Any, np.ndarray]]:
    for page in pages:
        tags = page.keyframe
        if len(pages) > 1 and (tags.is_reduced or tags.is_mask):  # thumbnails and pyramid levels
            continue
        check_size(name, tags.imagedepth * tags.imagelength, tags.imagewidth, tags.samplesperpixel)
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > page.parent.filehandle.size:
            raise ValueError("it is truncated")
        for plane in _planes(page.asarray(maxworkers=1), tags.axes):
            yield tags, plane


def _stack_planes(series: Any, name: str) -> Iterator[tuple[Any, np.ndarray]]:
    """The planes of a series whose metadata may say that some pages are channels."""
    axes, shape = series.axes, series.shape
    # tifffile stores an array of (H, W, 5) as H pages, each 5 pixels wide.
    if series.kind == "shaped" and axes == "QYX" and shape[2] <= 16 and shape[2] < min(shape[:2]) / 2:
        axes = "YXC"
    if "C" not in axes and len(series) * series.keyframe.size == series.size:
        yield from _single_planes(series, name)
        return
    check_size(name, shape[axes.index("Y")], shape[axes.index("X")], _channels(shape, axes))
    if series.size > MAX_VALUES:
        raise InputError(f"{name} is a stack of more values than the limit of {MAX_VALUES:,}.")
    for plane in _planes(series.asarray(maxworkers=1), axes):
        yield series.keyframe, plane


def _channels(shape: tuple[int, ...], axes: str) -> int:
    return math.prod(length for axis, length in zip(axes, shape, strict=True) if axis in "CS")


def _planes(stack: np.ndarray, axes: str) -> Iterator[np.ndarray]:
    inner = [axes.index(axis) for axis in "YXCS" if axis in axes]
    stack = np.moveaxis(stack, inner, range(-len(inner), 0))
    for index in np.ndindex(stack.shape[: -len(inner)]):
        yield stack[index].reshape(*stack[index].shape[:2], -1)


def _tiff_page(tags: Any, pixels: np.ndarray, indexed: bool) -> Page:
    from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

    extra = tuple(tags.extrasamples)
    has_alpha = extra in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,)) and pixels.shape[2] > 1
    pixels, alpha, orientation = _page(pixels, has_alpha, tags.tags.valueof(_ORIENTATION_TAG))
    full = 2**tags.bitspersample - 1 if pixels.dtype.kind == "u" else 1
    kind = tags.photometric
    if alpha is not None and extra == (EXTRASAMPLE.ASSOCALPHA,):  # the colours are stored multiplied by alpha
        straight = pixels * (full / np.where(alpha > 0, alpha, full))[..., None]
        pixels = (straight.round().clip(0, full) if full > 1 else straight).astype(pixels.dtype)
    if kind == PHOTOMETRIC.MINISWHITE and not indexed:
        pixels = ~pixels if pixels.dtype.kind in "bi" else full - pixels
    elif kind == PHOTOMETRIC.PALETTE and not indexed and pixels.shape[2] == 1:
        colours = tags.colormap.T
        pixels = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[pixels[..., 0].astype(np.intp)]
    elif kind == PHOTOMETRIC.SEPARATED and pixels.shape[2] == 4:
        paper = 1 - pixels / np.float32(full)
        light = paper[..., :3] * paper[..., 3:] * full
        pixels = (light.round() if full > 1 else light).astype(pixels.dtype)
    elif kind == PHOTOMETRIC.CIELAB and pixels.dtype == np.uint8 and pixels.shape[2] == 3:
        pixels = _converted("LAB", pixels)
    elif kind == PHOTOMETRIC.YCBCR and tags.compression not in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
        pixels = _converted("YCbCr", pixels)
    return Page(pixels, alpha, orientation)


def _converted(mode: str, pixels: np.ndarray) -> np.ndarray:
    return np.asarray(Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes()).convert("RGB"))
