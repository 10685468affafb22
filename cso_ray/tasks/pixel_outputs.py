"""The files that `pixels` writes: the palette, and each picture's classes, confidence and quantized colours."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cso_ray.features.colour_space import ColourSpace
from cso_ray.io.encode import csv_bytes, label_tiff_bytes, png_bytes, tiff_bytes
from cso_ray.io.pictures import Origin, Picture, first_page
from cso_ray.io.publish import Content
from cso_ray.io.units import MICROMETRES
from cso_ray.parallel.pool import Pool
from cso_ray.search.shards import Block
from cso_ray.search.statistics import label
from cso_ray.tasks.outcome import Outcome, Scene
from cso_ray.tasks.pixel_samples import Colours


@dataclass(kw_only=True, eq=False)
class PixelsOutcome(Outcome):
    space: ColourSpace  # the model's, with the bit depths of these pictures

    def files(self, pool: Pool) -> Iterator[tuple[str, Content]]:
        yield "palette.csv", csv_bytes(self.columns)
        if "picture" in self.cache:  # the threads share its blocks, and then its files
            encoders = self._encoders(self.cache["picture"], pool.map)
            yield from zip(encoders, pool.map(lambda encode: encode(), encoders.values()), strict=True)
            return
        for files in pool.map(self._picture_files, self.with_pictures(self.scenes)):
            yield from files

    def label_image(self, scene: Scene, picture: Origin | None = None) -> np.ndarray:
        return self._maps(first_page(picture or next(self.with_pictures([scene]))[1]))[0]

    def _maps(self, picture: Picture, each: Callable[..., Iterator[Any]] = map) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's class, and its confidence from 0 to 255."""
        if "maps" in self.cache:
            return self.cache["maps"]
        colours = self.cache.get("colours") or Colours.of(picture, self.space)
        dtype = np.min_scalar_type(len(self.counts))

        def label_block(block: Block) -> tuple[np.ndarray, np.ndarray]:
            classes, confidence = label(block.samples, self.solution.centres)
            return classes.astype(dtype), (confidence * 255).round().astype(np.uint8)

        blocks = [(np.empty(0, dtype), np.empty(0, np.uint8)), *each(label_block, colours.blocks())]
        classes, confidence = (colours.to_image(np.concatenate(side)) for side in zip(*blocks, strict=True))
        if "picture" in self.cache:
            self.cache["maps"] = classes, confidence
        return classes, confidence

    def _picture_files(self, item: tuple[Scene, Origin]) -> list[tuple[str, bytes]]:
        return [(name, encode()) for name, encode in self._encoders(first_page(item[1])).items()]

    def _encoders(self, picture: Picture, each: Callable[..., Iterator[Any]] = map) -> dict[str, Callable[[], bytes]]:
        (classes, confidence), palette = self._maps(picture, each), self.space.palette(self.solution.centres)
        fits_png = self.space.channels in (1, 3) and self.space.dtype in ("uint8", "uint16")
        fits_png &= len(self.space.declared) < 2  # stains are not red, green and blue
        pixel_size = picture.header().pixel_size
        assert self.palette is not None
        encoders: dict[str, Callable[[], bytes]] = {
            "confidence.png": partial(png_bytes, confidence),
            "quantized.png": partial(_quantized_png, classes, palette if fits_png else self.palette, picture.alpha),
            "classes.tif": partial(label_tiff_bytes, classes, pixel_size, MICROMETRES),
        }
        if not fits_png:
            values = _with_blank(palette, np.nan if palette.dtype.kind == "f" else 0)
            encoders["quantized.tif"] = lambda: tiff_bytes(values[classes])
        return {f"{picture.stem}.{ending}": encode for ending, encode in encoders.items()}


def _with_blank(palette: np.ndarray, blank: float = 0) -> np.ndarray:
    """A palette that class numbers index: row 0 is for transparent pixels."""
    return np.insert(palette, 0, blank, axis=0)


def _quantized_png(classes: np.ndarray, palette: np.ndarray, alpha: np.ndarray | None) -> bytes:
    if palette.dtype == np.uint8:
        rgb = np.broadcast_to(palette, (len(palette), 3))
        if alpha is None and len(palette) <= 256:
            return png_bytes((classes - 1).astype(np.uint8, copy=False), rgb)
        if alpha is not None and len(palette) < 256 and not ((alpha > 0) & (alpha < 255)).any():
            return png_bytes(classes, _with_blank(np.insert(rgb, 3, 255, axis=1)))
    pixels = _with_blank(palette).take(classes, axis=0)
    if alpha is None:
        return png_bytes(pixels)
    return png_bytes(np.dstack([pixels, alpha * pixels.dtype.type(np.iinfo(pixels.dtype).max // 255)]))
