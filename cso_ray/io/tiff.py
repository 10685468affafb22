"""TIFF files, through tifffile: which pages are pictures, and what their tags say of the values."""

import logging
import math
import re
import struct
from collections.abc import Iterator
from itertools import groupby
from typing import IO, Any, NamedTuple

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from cso_ray.errors import InputError
from cso_ray.io.channels import numbered
from cso_ray.io.microscopy import channel_labels, declared_size, read_ome
from cso_ray.io.ome import OmeImage, spans_files
from cso_ray.io.page import MAX_VALUES, ORIENTATION_TAG, DecodedPage, PixelSize, check_size
from cso_ray.io.srgb import from_cmyk, from_lab, from_profile, from_ycbcr

# By tifffile's names: files whose metadata arrange their pages, and scans of one slide.
_STACKS = ("shaped", "imagej", "ome", "lsm", "stk", "fluoview", "scn")
_SLIDES = ("svs", "ndpi", "qpi", "bif", "philips")
_PREVIEW_NAME = re.compile(r"(thumbnail|label|macro|overview|preview)( image)?", re.IGNORECASE)
_NO_DATA_TAG = 42113  # GDAL's
_HUGE = 1e30
_LARGEST_RAMP_STEP = 16  # of 255, on average, between neighbouring colours of a display table

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # what it would print, we raise


class _Plane(NamedTuple):
    """One picture or slice as it is stored, with all its channels."""

    tags: Any
    pixels: np.ndarray
    mask: Any = None  # the page that tells which pixels are valid
    channels: tuple[str, ...] = ()
    pixel_size: PixelSize | None = None  # from OME
    stack: object = None  # the same for all slices of one Z stack
    slices: int = 1  # in that stack


def tiff_pages(file: IO[bytes], name: str, indexed: bool, project: bool) -> Iterator[DecodedPage]:
    # A series may name other files; only this one was asked for. Pages that look uniform may differ in their tags.
    with tifffile.TiffFile(file, name="picture.tif", _multifile=False, is_uniform=False) as tiff:
        _check_complete(tiff)
        unfinished: dict[object, DecodedPage] = {}
        for plane in _pictures(tiff, name):
            tags = plane.tags
            page = _stored(tags, plane.pixels) if indexed else _declared(tags, plane.pixels, plane.mask)
            if plane.stack in unfinished:
                page = unfinished.pop(plane.stack).projected_with(page)
            if project and page.slices < plane.slices:
                unfinished[plane.stack] = page
                continue
            size = plane.pixel_size or declared_size(tiff, tags)
            page = page._replace(channels=_labels(plane, page.pixels.shape[2]), pixel_size=size)
            yield page.turned(tags.tags.valueof(ORIENTATION_TAG))
        if unfinished:
            raise ValueError("it has fewer slices than it declares")


def _labels(plane: _Plane, count: int) -> tuple[str, ...]:
    """A label for each channel, or none for plain grey and for colours."""
    is_interleaved_rgb = plane.tags.photometric == PHOTOMETRIC.RGB and plane.tags.axes.endswith("S")
    if len(plane.channels) == count and (any(plane.channels) or not (count == 1 or is_interleaved_rgb)):
        return plane.channels
    is_colour = plane.tags.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
    return () if is_colour or count == 1 else ("",) * count


def _check_complete(tiff: Any) -> None:
    """tifffile stops quietly at a page that lies beyond the end of the file."""
    if len(tiff.pages):
        tiff.filehandle.seek(tiff.pages.next_page_offset)
        link = tiff.filehandle.read(tiff.tiff.offsetsize)
        if len(link) < tiff.tiff.offsetsize or struct.unpack(tiff.tiff.offsetformat, link)[0]:
            raise ValueError("it is truncated")


def _pictures(tiff: Any, name: str) -> Iterator[_Plane]:
    """Each picture or slice, without pyramid levels and previews."""
    images = read_ome(tiff, name)
    if spans_files(images):
        yield from _own_planes(tiff, images, name)
        return
    is_stack = any(getattr(tiff, f"is_{kind}") for kind in _STACKS)
    if is_stack or (len(tiff.pages) > 1 and any(getattr(tiff, f"is_{kind}") for kind in _SLIDES)):
        # A slide's scan comes first, though the photograph of the glass may have more pixels.
        main = max(tiff.series, key=_area) if is_stack else tiff.series[0]
        for number, series in enumerate(tiff.series):
            if series is main or (is_stack and not _is_preview(series, main)):
                image = images[number] if len(images) == len(tiff.series) else None
                channels, size = image[:2] if image else (channel_labels(tiff, series), None)
                yield from (plane._replace(channels=channels, pixel_size=size) for plane in _stack_planes(series, name))
        return
    pages = list(tiff.pages)
    levels = _level_offsets(tiff) if len({page.shape for page in pages}) > 1 else set()
    whole = [page for page in pages if len(pages) == 1 or not (page.is_reduced or page.offset in levels)]
    for page, following in zip(whole, [*whole[1:], None], strict=False):
        if len(pages) == 1 or not page.is_mask:
            mask = following if following and following.is_mask else None
            yield from (_Plane(tags, pixels, mask) for tags, pixels in _single_planes([page], name))


def _own_planes(tiff: Any, images: list[OmeImage], name: str) -> Iterator[_Plane]:
    """This file's share of an OME data set that lies in several."""
    for image in images:
        own = sorted(plane for plane in image.planes if plane.is_own and plane.page < len(tiff.pages))
        for time, at_once in groupby(own, lambda plane: plane.time):
            slices = [list(planes) for _, planes in groupby(at_once, lambda plane: plane.z)]
            for planes in slices:
                pages = [tiff.pages[plane.page] for plane in planes]
                tags = pages[0].keyframe
                check_size(name, tags.imagelength, tags.imagewidth, tags.samplesperpixel * len(pages))
                pixels = np.dstack([pixels for _, pixels in _single_planes(pages, name)])
                unnamed = numbered(len(image.channels)) if len(image.channels) > 1 else [""]
                channels = tuple(image.channels[plane.channel] or unnamed[plane.channel] for plane in planes)
                yield _Plane(tags, pixels, None, channels, image.pixel_size, time, len(slices))


def _area(series: Any) -> int:
    return series.keyframe.imagewidth * series.keyframe.imagelength


def _is_preview(series: Any, main: Any) -> bool:
    tags, is_smaller = series.keyframe, _area(series) < _area(main)
    return bool(tags.is_reduced or tags.is_mask or (is_smaller and _PREVIEW_NAME.fullmatch(series.name)))


def _level_offsets(tiff: Any) -> set[int]:
    """The pages that are pyramid levels without saying so. A lone untiled page may be half the size by chance."""
    pyramids = (series for series in tiff.series if series.keyframe.is_tiled or len(series.levels) > 2)
    return {page.offset for series in pyramids for level in series.levels[1:] for page in level}


def _single_planes(pages: Any, name: str) -> Iterator[tuple[Any, np.ndarray]]:
    for page in pages:
        tags = page.keyframe
        check_size(name, tags.imagedepth * tags.imagelength, tags.imagewidth, tags.samplesperpixel)
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > page.parent.filehandle.size:
            raise ValueError("it is truncated")
        for plane in _planes(page.asarray(maxworkers=1), tags.axes):
            yield tags, plane


def _stack_planes(series: Any, name: str) -> Iterator[_Plane]:
    """The planes of a series whose metadata may say that some pages are channels."""
    axes, shape = series.axes, series.shape
    # tifffile stores an array of (H, W, 5) as H pages, each 5 pixels wide.
    if series.kind == "shaped" and axes == "QYX" and shape[2] <= 16 and shape[2] < min(shape[:2]) / 2:
        axes = "YXC"
    # tifffile may store three or four slices as the samples of one page.
    has_slices_as_samples = "Z" in axes and "S" not in axes and series.keyframe.samplesperpixel > 1
    if "C" not in axes and not has_slices_as_samples and len(series) * series.keyframe.size == series.size:
        planes = _single_planes(series, name)
    else:
        check_size(name, shape[axes.index("Y")], shape[axes.index("X")], _channels(shape, axes))
        if series.size > MAX_VALUES:
            raise InputError(f"{name} is a stack of more values than the limit of {MAX_VALUES:,}.")
        planes = ((series.keyframe, plane) for plane in _planes(series.asarray(maxworkers=1), axes))
    outer = [(axis, length) for axis, length in zip(axes, shape, strict=True) if axis not in "YXCS"]
    places = np.ndindex(*(length for _, length in outer))
    for tags, pixels in planes:
        stack = tuple(index for (axis, _), index in zip(outer, next(places, ()), strict=False) if axis != "Z")
        yield _Plane(tags, pixels, stack=stack, slices=dict(outer).get("Z", 1))


def _channels(shape: tuple[int, ...], axes: str) -> int:
    return math.prod(length for axis, length in zip(axes, shape, strict=True) if axis in "CS")


def _planes(stack: np.ndarray, axes: str) -> Iterator[np.ndarray]:
    inner = [axes.index(axis) for axis in "YXCS" if axis in axes]
    stack = np.moveaxis(stack, inner, range(-len(inner), 0))
    for index in np.ndindex(stack.shape[: -len(inner)]):
        yield stack[index].reshape(*stack[index].shape[:2], -1)


def _alpha_channel(tags: Any, pixels: np.ndarray) -> tuple[int, Any]:
    """The first channel that is tagged as alpha, and its tag; 0 if there is none."""
    if pixels.shape[2] == tags.samplesperpixel:
        for channel, kind in enumerate(tags.extrasamples, pixels.shape[2] - len(tags.extrasamples)):
            if channel > 0 and kind in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA):
                return channel, kind
    return 0, None


def _stored(tags: Any, pixels: np.ndarray) -> DecodedPage:
    channel, _ = _alpha_channel(tags, pixels)
    return DecodedPage(pixels).with_alpha(channel) if channel else DecodedPage(pixels)


def _declared(tags: Any, pixels: np.ndarray, mask: Any) -> DecodedPage:
    kind, colours = tags.photometric, _palette(tags, pixels)
    page = DecodedPage(pixels, missing=_missing(tags, pixels, mask))
    if kind != PHOTOMETRIC.PALETTE and isinstance(tags.bitspersample, int):
        page = page.with_white(2**tags.bitspersample - 1)
    channel, alpha_kind = _alpha_channel(tags, pixels)
    if alpha_kind == EXTRASAMPLE.ASSOCALPHA:
        page = _unmultiplied(page, channel)
    elif channel:
        page = page.with_alpha_if_opacity(channel)
    pixels = page.pixels
    if colours is not None:
        page = page._replace(pixels=colours[pixels[..., 0].astype(np.intp)])
    elif kind == PHOTOMETRIC.MINISWHITE and not tags.parent.is_imagej:  # ImageJ means only an inverting display table
        page = page._replace(pixels=~pixels if pixels.dtype.kind in "bi" else page.full_scale - pixels)
    elif kind == PHOTOMETRIC.SEPARATED and pixels.shape[2] == 4:
        return from_cmyk(page, tags.iccprofile)
    elif kind in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB) and pixels.shape[2] == 3:
        return from_lab(page, signed=kind == PHOTOMETRIC.CIELAB)
    elif kind == PHOTOMETRIC.YCBCR and tags.compression not in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
        page = from_ycbcr(page)
    return from_profile(page, tags.iccprofile)


def _palette(tags: Any, pixels: np.ndarray) -> np.ndarray | None:
    """The colours that the values stand for. A microscope's smooth table only displays values that were measured."""
    if tags.photometric != PHOTOMETRIC.PALETTE or pixels.shape[2] - len(tags.extrasamples) != 1:
        return None
    colours = tags.colormap.T
    colours = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
    if tags.parent.is_imagej or tags.parent.is_lsm or tags.parent.is_ome:
        steps = np.abs(np.diff(colours[: max(int(pixels.max()), 1) + 1].astype(int), axis=0))
        if steps.max(axis=1).mean() <= _LARGEST_RAMP_STEP:
            return None
    return colours


def _unmultiplied(page: DecodedPage, channel: int) -> DecodedPage:
    """Associated alpha: the colours are stored multiplied by it."""
    full, alpha = page.full_scale, page.pixels[..., channel]
    page = page.with_alpha(channel)
    straight = page.pixels * (full / np.where(alpha > 0, alpha, full))[..., None]
    return page._replace(pixels=(straight.round().clip(0, full) if full > 1 else straight).astype(page.pixels.dtype))


def _missing(tags: Any, pixels: np.ndarray, mask: Any) -> np.ndarray | None:
    """The pixels without data, by the page's mask or its no-data value."""
    if mask is not None and mask.shape == pixels.shape[:2]:
        return mask.asarray(maxworkers=1) == 0
    # tifffile's own `nodata` is 0 both where there is no tag and where it cannot read one.
    if (spelling := tags.tags.valueof(_NO_DATA_TAG)) is None:
        return None
    try:
        value = float(str(spelling).replace(",", "."))
    except ValueError:
        return None
    if pixels.dtype.kind == "f" and abs(value) > _HUGE:  # the type's limit, which writers round in many ways
        found = pixels < -_HUGE if value < 0 else pixels > _HUGE
    else:
        found = pixels == value
    # In one band alone, 0 or any 8-bit value is an ordinary reading: pure red has no green.
    return np.asarray(found.all(axis=2) if value == 0 or pixels.dtype == np.uint8 else found.any(axis=2))
