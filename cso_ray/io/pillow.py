"""Every format but TIFF: through Pillow, or through imagecodecs where Pillow would change the values."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import numpy as np
from PIL import Image

from cso_ray.errors import InputError, missing_extra
from cso_ray.io.page import ORIENTATION_TAG, DecodedPage, check_size
from cso_ray.io.srgb import from_cmyk, from_profile

_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
# Pillow loads its plugins in this order, as it needs them. Leaving the rest out keeps EPS from starting Ghostscript.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "JPEG2000", "AVIF")
_PLAIN_MODES = ("1", "L", "LA", "RGB", "RGBA", "CMYK", "I", "F", "I;16", "I;16L", "I;16B")
_PNG_DEPTH_AT = 24
_CODESTREAM = b"\xff\x4f\xff\x51"  # of JPEG 2000
_CODESTREAM_DEPTH_AT = 42


def pillow_pages(file: IO[bytes], head: bytes, name: str, at_least: int | None, indexed: bool) -> Iterator[DecodedPage]:
    try:
        with _open(file, head, name) as image:
            check_size(name, image.height, image.width, 1)
            draft = image.draft(None, (at_least, at_least)) if at_least else None
            reduction = image.decoderconfig[0] if draft and image.format in ("JPEG", "MPO") else 1
            # The further frames of a camera's JPEG are previews and depth maps.
            frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
            for frame in range(frames):
                image.seek(frame)
                check_size(name, image.height, image.width, 1)
                exact = _exact(image, file, head, indexed) if frames == 1 else None
                yield page_of(image, indexed, exact)._replace(reduction=reduction)
    except Image.DecompressionBombError as error:  # GIF and WebP check for themselves
        raise InputError(f"{name} is too large for Pillow: {error}") from None


def page_of(image: Image.Image, indexed: bool = False, page: DecodedPage | None = None) -> DecodedPage:
    """The image's current frame, upright and in sRGB. `page` gives its values, if they were decoded otherwise."""
    if page is None:
        plain = _plain(image, indexed)
        page = DecodedPage(np.atleast_3d(np.asarray(plain)))
        if plain.mode in ("LA", "RGBA"):
            page = page.with_alpha()
    profile = None if indexed else image.info.get("icc_profile")
    is_cmyk = image.mode == "CMYK" and page.pixels.shape[2] == 4
    page = from_cmyk(page, profile) if is_cmyk else from_profile(page, profile)
    with suppress(SyntaxError, ValueError, struct.error):  # damaged metadata beside sound pixels
        return page.turned(image.getexif().get(ORIENTATION_TAG))
    return page


def _open(file: IO[bytes], head: bytes, name: str) -> Any:
    """As `Image.open`, without its size limit, which is below a 120 MP scan and is the host program's to set."""
    if head[4:8] == b"ftyp" and head[8:12] in _HEIC_BRANDS and b"avif" not in head:
        try:
            from pillow_heif import HeifImageFile
        except ImportError:
            raise missing_extra(f"{name}, a HEIC picture,", "heic") from None
        return HeifImageFile(file)
    Image.preinit()
    for kind in _FORMATS:
        if kind not in Image.OPEN:
            Image.init()
        factory, accepts = Image.OPEN[kind]
        if accepts and accepts(head) is True:  # text says that the codec is not installed
            with suppress(SyntaxError, IndexError, TypeError, struct.error):
                return factory(file, "")
    raise ValueError("it is damaged, or in no format that is supported" if head else "it is empty")


def _plain(image: Image.Image, indexed: bool) -> Image.Image:
    """The image as grey, RGB or CMYK, with any transparency as a channel."""
    if indexed and image.mode == "P":
        return image
    if image.has_transparency_data and image.mode not in ("LA", "RGBA"):
        return image.convert("LA" if image.mode in ("1", "L") else "RGBA")
    return image if image.mode in _PLAIN_MODES else image.convert("RGB")


def _exact(image: Any, file: IO[bytes], head: bytes, indexed: bool) -> DecodedPage | None:
    """The values of files that Pillow would stretch, or cut to 8 bits a channel."""
    if image.format == "PPM" and head[:2] in (b"P2", b"P3", b"P5", b"P6"):
        return _netpbm(image, file, indexed)
    if image.format != "JPEG2000" and not (image.format == "PNG" and head[_PNG_DEPTH_AT] == 16):
        return None
    import imagecodecs

    file.seek(0)
    content = file.read()
    if image.format == "PNG":
        page, may_have_alpha = DecodedPage(np.atleast_3d(imagecodecs.png_decode(content))), True
    else:
        page, start = DecodedPage(np.atleast_3d(imagecodecs.jpeg2k_decode(content))), content.index(_CODESTREAM)
        # Only the box of channel definitions can declare alpha. A bare codestream has no boxes.
        may_have_alpha = image.mode != "CMYK" and (start == 0 or b"cdef" in content[:start])
        if not indexed and image.mode not in ("P", "PA"):
            page = page.with_white(2 ** (content[start + _CODESTREAM_DEPTH_AT] % 128 + 1) - 1)
    if may_have_alpha and page.pixels.shape[2] in (2, 4):
        return page.with_alpha() if indexed else page.with_alpha_if_opacity()
    return page


def _netpbm(image: Any, file: IO[bytes], indexed: bool) -> DecodedPage | None:
    (tile,) = image.tile
    if tile.args in ("L", "RGB"):  # binary, with 255 as white
        return None
    white = 65535 if tile.codec_name == "raw" else tile.args[-1]
    shape = (image.height, image.width, len(image.getbands()))
    dtype, count = np.dtype(">u2" if white > 255 else "u1"), int(np.prod(shape))
    file.seek(tile.offset)
    if tile.codec_name == "ppm_plain":
        values = np.fromstring(re.sub(rb"#.*", b"", file.read()), dtype.newbyteorder("="), sep=" ")[:count]
    else:
        values = np.frombuffer(file.read(count * dtype.itemsize), dtype, count)
    page = DecodedPage(values.reshape(shape), is_deep_pgm=image.mode == "I")
    return page if indexed else page.with_white(white)
