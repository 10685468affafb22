"""Picture formats, told apart by their content: TIFF through tifffile, the rest through Pillow."""

from collections.abc import Iterator

from cso_ray.io.page import DecodedPage
from cso_ray.io.pillow import pillow_pages
from cso_ray.io.sources import Source

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def decode(
    source: Source, *, at_least: int | None = None, indexed: bool = False, project: bool = False
) -> Iterator[DecodedPage]:
    """The upright pages of a file. `indexed` keeps the stored numbers, whatever the file says that they stand for.

    With `project`, the slices along a declared Z axis make one page.
    """
    with source.open() as file:
        head = file.read(32)
        file.seek(0)
        if head.startswith(_TIFF_SIGNATURES):
            from cso_ray.io.tiff import tiff_pages

            yield from tiff_pages(file, source.name, indexed, project)
        else:
            yield from pillow_pages(file, head, source.name, at_least, indexed)
