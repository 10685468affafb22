"""Colours in any declared space as sRGB, through Little CMS."""

from functools import lru_cache

import numpy as np
from PIL import Image

from cso_ray.io.page import DecodedPage

_SPACES = {1: b"GRAY", 3: b"RGB ", 4: b"CMYK"}  # by the number of channels, as a profile's header names them
_SPACE_AT = slice(16, 20)
_ROUNDING = 2  # of 255: the many profiles of sRGB itself differ by this much
_RELATIVE_COLORIMETRIC = 1  # the intent that leaves each colour which sRGB can hold as it is
_BLACK_POINT_COMPENSATION = 0x2000


def from_profile(page: DecodedPage, profile: bytes | None) -> DecodedPage:
    """A grey or RGB page in sRGB, at its own depth. A profile that is damaged or does not fit the page is ignored."""
    if page.pixels.shape[2] in (1, 3) and profile and _is_needed(page, profile):
        return _managed(page, profile)
    return page


def from_cmyk(page: DecodedPage, profile: bytes | None) -> DecodedPage:
    if profile and _is_needed(page, profile):
        return _managed(page, profile)
    paper = 1 - page.pixels / np.float32(page.full_scale)
    return _with_shares(page, paper[..., :3] * paper[..., 3:])


def from_lab(page: DecodedPage, *, signed: bool) -> DecodedPage:
    """TIFF's integers: L* spans the type, and a* and b* are `signed` or else offset by half of it."""
    from imagecodecs import cms_profile

    lab = page.pixels.astype(np.float32)
    if page.pixels.dtype.kind != "f":
        levels = 256**page.pixels.itemsize
        lab[..., 0] = lab[..., 0] % levels * (100 / (levels - 1))
        lab[..., 1:] = (lab[..., 1:] + signed * levels / 2) % levels * (256 / levels) - 128
    dtype = np.uint8 if page.pixels.itemsize == 1 else np.uint16
    return page._replace(pixels=_transform(lab, cms_profile("lab4"), dtype))


def from_ycbcr(page: DecodedPage) -> DecodedPage:
    image = Image.frombytes("YCbCr", page.pixels.shape[1::-1], page.pixels.tobytes())
    return page._replace(pixels=np.asarray(image.convert("RGB")))


def _is_needed(page: DecodedPage, profile: bytes) -> bool:
    pixels = page.pixels
    if profile[_SPACE_AT] != _SPACES[pixels.shape[2]] or not _changes_colours(bytes(profile), pixels.shape[2]):
        return False
    # A profile describes values from black to white, and no others.
    return pixels.dtype.kind == "u" or (pixels.dtype.kind == "f" and pixels.min() >= 0 and pixels.max() <= 1)


@lru_cache(maxsize=16)
def _changes_colours(profile: bytes, channels: int) -> bool:
    from imagecodecs import CmsError

    steps = np.arange(0, 256, 51, dtype=np.uint8)
    colours = np.stack(np.meshgrid(*[steps] * channels), axis=-1).reshape(1, -1, channels)
    try:
        shown = _transform(colours, profile, np.uint8)
    except CmsError:
        return False
    return channels == 4 or np.abs(shown.astype(int) - colours).max() > _ROUNDING


def _managed(page: DecodedPage, profile: bytes) -> DecodedPage:
    if page.pixels.dtype in (np.uint8, np.uint16) and not page.white:
        return page._replace(pixels=_transform(page.pixels, profile, page.pixels.dtype.type))
    deep = (page.pixels * np.float32(65535 / page.full_scale)).round().clip(0, 65535).astype(np.uint16)
    return _with_shares(page, _transform(deep, profile, np.uint16) / np.float32(65535))


def _with_shares(page: DecodedPage, shares: np.ndarray) -> DecodedPage:
    """The page with values from 0 to 1 put into its own type."""
    values = shares if page.pixels.dtype.kind == "f" else (shares * page.full_scale).round()
    return page._replace(pixels=values.astype(page.pixels.dtype))


def _transform(pixels: np.ndarray, profile: bytes, dtype: type) -> np.ndarray:
    from imagecodecs import cms_profile, cms_transform

    is_grey, space = pixels.shape[2] == 1, profile[_SPACE_AT].decode().strip().lower()
    rgb = cms_transform(
        np.ascontiguousarray(pixels[..., 0] if is_grey else pixels),
        profile,
        cms_profile("srgb"),
        colorspace=space,
        planar=False,
        outcolorspace="rgb",
        outdtype=dtype,
        intent=_RELATIVE_COLORIMETRIC,
        flags=_BLACK_POINT_COMPENSATION if space == "cmyk" else 0,  # the darkest ink is the picture's black
    )
    return rgb[..., 1:2] if is_grey else rgb
