"""Pictures and files as a microscope makes them."""

from pathlib import Path

import numpy as np
import tifffile
from scipy.ndimage import gaussian_filter

TWO_KINDS = [1, 2] * 12
ODD = np.arange(24) % 2 == 1


def nuclei(small=12, large=None, zoom=1):
    """A label image of 4 x 6 round nuclei, small and large by turns."""
    rows, cols = np.indices((240 * zoom, 360 * zoom)) / zoom
    ids = (rows // 60 * 6 + cols // 60 + 1).astype(np.uint16)
    return ids * (np.hypot(rows % 60 - 30, cols % 60 - 30) <= np.where(ids % 2, small, large or small))


def exposed(ids, levels=2000, offset=200, noise=8, seed=0):
    """One channel, in which each nucleus has its own level."""
    light = gaussian_filter(np.append(0.0, np.broadcast_to(levels, ids.max()))[ids], 1)
    return (offset + light + np.random.default_rng(seed).normal(0, noise, ids.shape)).clip(0, 65535).astype(np.uint16)


def stain(ids, seed=0):
    """Bright, and uneven from nucleus to nucleus, but without groups."""
    return exposed(ids, 25000 * np.random.default_rng(seed).lognormal(0, 0.2, ids.max()), noise=80, seed=seed)


def marker(ids, level=150, offset=200, seed=1):
    """Dim, and only in every second nucleus."""
    return exposed(ids, level * ODD, offset, seed=seed)


def save_ome(path, channels, **metadata):
    """`channels` holds the planes by name."""
    metadata = {"axes": "CYX", "Channel": {"Name": list(channels)}} | metadata
    tifffile.imwrite(path, np.array(list(channels.values())), ome=True, photometric="minisblack", metadata=metadata)


def save_scaled(path, pixels, micrometres):
    tifffile.imwrite(path, pixels, imagej=True, resolution=(1 / micrometres,) * 2, metadata={"unit": "micron"})


def save_ome_set(folder, planes, names=("DAPI", "GFP")):
    """An OME data set with a file for each plane of an array of (T, Z, C, H, W). Each file holds all the XML."""
    files = {place: "t{}_z{}_c{}.ome.tif".format(*place) for place in np.ndindex(planes.shape[:3])}
    body = "".join(f'<Channel ID="Channel:{at}" Name="{name}"/>' for at, name in enumerate(names)) + "".join(
        f'<TiffData FirstT="{t}" FirstZ="{z}" FirstC="{c}" IFD="0"><UUID FileName="{file}">urn:{file}</UUID></TiffData>'
        for (t, z, c), file in files.items()
    )
    sizes = " ".join(f'Size{axis}="{size}"' for axis, size in zip("TZCYX", planes.shape, strict=True))
    for place, file in files.items():
        xml = (
            f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:{file}">'
            f'<Image ID="Image:0"><Pixels DimensionOrder="XYCZT" Type="uint16" PhysicalSizeX="0.5" {sizes}>{body}'
            "</Pixels></Image></OME>"
        )
        tifffile.imwrite(folder / file, planes[place], description=xml, metadata=None)


def save_plate(folder, wells=("A01", "A02")):
    """A file for each well and channel."""
    Path(folder).mkdir()
    for seed, well in enumerate(wells):
        tifffile.imwrite(f"{folder}/{well}_DAPI.tif", stain(nuclei(), seed))
        tifffile.imwrite(f"{folder}/{well}_GFP.tif", marker(nuclei(), seed=seed))
    return folder
