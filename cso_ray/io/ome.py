"""OME-XML: each image's channels and pixel size, and which file holds each of its planes."""

import math
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from cso_ray.io.page import PixelSize
from cso_ray.io.units import micrometres_in


class Plane(NamedTuple):
    time: int
    z: int
    channel: int
    file: str  # its UUID
    is_own: bool  # whether that is the file which holds this XML
    page: int


class OmeImage(NamedTuple):
    channels: tuple[str, ...]  # a name may be empty
    pixel_size: PixelSize | None
    planes: list[Plane]  # only of an image that names its files


def ome_images(xml: str, file_name: str) -> list[OmeImage]:
    """The images that have TIFF data, in order."""
    root = ElementTree.fromstring(xml)

    def is_own(file: ElementTree.Element) -> bool:
        if uuid := root.get("UUID"):
            return file.text == uuid
        return file.get("FileName", "").casefold() == PurePosixPath(file_name).name.casefold()

    images = []
    for pixels in root.iterfind("{*}Image/{*}Pixels[{*}TiffData]"):
        channels = tuple(one.get("Name") or one.get("Fluor", "") for one in pixels.iterfind("{*}Channel"))
        channels = channels or ("",) * int(pixels.attrib["SizeC"])
        planes = [
            Plane(time, z, channel, file.text or "", is_own(file), page)
            for data in pixels.iterfind("{*}TiffData")
            if (file := data.find("{*}UUID")) is not None
            for page, (time, z, channel) in _places(data, pixels, len(channels))
        ]
        images.append(OmeImage(channels, _pixel_size(pixels), planes))
    return images


def spans_files(images: list[OmeImage]) -> bool:
    owned = {plane.is_own for image in images for plane in image.planes}
    return owned == {True, False}


def _places(data: ElementTree.Element, pixels: ElementTree.Element, channels: int) -> Iterator[tuple[int, list[int]]]:
    """The time, slice and channel of each page in a run of pages."""
    order = pixels.attrib["DimensionOrder"][:1:-1]  # slowest first, without X and Y
    sizes = [channels if axis == "C" else int(pixels.attrib[f"Size{axis}"]) for axis in order]
    first = int(np.ravel_multi_index([int(data.get(f"First{axis}", 0)) for axis in order], sizes))
    count = int(data.get("PlaneCount", 1 if "IFD" in data.attrib else math.prod(sizes)))
    for step in range(min(count, math.prod(sizes) - first)):
        place = np.unravel_index(first + step, sizes)
        yield int(data.get("IFD", 0)) + step, [int(place[order.index(axis)]) for axis in "TZC"]


def _pixel_size(pixels: ElementTree.Element) -> PixelSize | None:
    width, height = (
        float(pixels.get(f"PhysicalSize{axis}") or 0)
        * (micrometres_in(pixels.get(f"PhysicalSize{axis}Unit", "um")) or 0)
        for axis in "XY"
    )
    return PixelSize.of(width, height or width)
