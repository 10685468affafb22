"""What a microscope's TIFF declares beside its values: the names of its channels and the size of its pixels."""

import re
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

from cso_ray.io.ome import OmeImage, ome_images
from cso_ray.io.page import PixelSize
from cso_ray.io.units import micrometres_in

# Damaged metadata beside sound pixels declare nothing.
_DAMAGE = (ElementTree.ParseError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
_INCH = 25400  # micrometres
_RESOLUTION_UNITS = {2: _INCH, 3: 1e4, 4: 1e3, 5: 1}  # by the value of the tag
# Cameras and editors fill the resolution tags with a size for printing, which is never as fine as this.
_FINEST_PRINT_DPI = 2540
_USUAL_DPI = (72, 96, 150, 180, 200, 240, 300, 350, 600)
_SLICE_LABEL = re.compile(r"[czt]:\d+")  # Bio-Formats labels each slice with its place
_APERIO_SIZE = re.compile(r"\|\s*MPP\s*=\s*([\d.]+)")


def read_ome(tiff: Any, name: str) -> list[OmeImage]:
    with suppress(*_DAMAGE):
        return ome_images(tiff.ome_metadata, name) if tiff.is_ome else []
    return []


def channel_labels(tiff: Any, series: Any) -> tuple[str, ...]:
    """The names along the channel axis of a series that is not OME. Any may be empty."""
    count = series.shape[series.axes.index("C")] if "C" in series.axes else 0
    with suppress(*_DAMAGE):
        if tiff.is_qpi:
            pages = [ElementTree.fromstring(page.description) for page in series.pages]
            return tuple(page.findtext("Biomarker") or page.findtext("Name", "") for page in pages)
        if tiff.is_lsm and count:
            return tuple(tiff.lsm_metadata["ChannelColors"]["ColorNames"])
        if tiff.is_imagej and count:
            labels = [label.partition("\n")[0] for label in tiff.imagej_metadata["Labels"]]
            # Each slice has a label. They name the channels only if they repeat with them.
            if labels == labels[:count] * (len(labels) // count) and not _SLICE_LABEL.match(labels[0]):
                return tuple(labels[:count])
    return ("",) * count


def declared_size(tiff: Any, tags: Any) -> PixelSize | None:
    """The pixel size of a page that is not OME."""
    with suppress(*_DAMAGE):
        if tiff.is_lsm:
            return PixelSize.of(*(tiff.lsm_metadata[f"VoxelSize{axis}"] * 1e6 for axis in "XY"))
        if tiff.is_svs and (found := _APERIO_SIZE.search(tags.description)):
            return PixelSize.of(float(found[1]), float(found[1]))
        if tiff.is_fei:
            return PixelSize.of(*(tiff.fei_metadata["Scan"][side] * 1e6 for side in ("PixelWidth", "PixelHeight")))
        across, down = tags.resolution
        unit = micrometres_in(str(tiff.imagej_metadata.get("unit", ""))) if tiff.is_imagej else None
        if unit and unit != _INCH:  # ImageJ carries a camera's resolution over, in inches or centimetres
            is_real = unit != 1e4 or all(abs(across * 2.54 - dpi) > 0.1 for dpi in _USUAL_DPI)
        else:
            unit = unit or _RESOLUTION_UNITS[tags.resolutionunit]
            is_real = tiff.is_qpi or tiff.is_ndpi or across * _INCH / unit > _FINEST_PRINT_DPI
        return PixelSize.of(unit / across, unit / down) if is_real else None
    return None
