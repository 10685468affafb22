"""Regular sheets, cut into cells."""

from dataclasses import dataclass

import numpy as np

from cso_ray.errors import InputError
from cso_ray.segmentation.postprocess import postprocess, region_window
from cso_ray.segmentation.regions import Regions
from cso_ray.segmentation.segmenter import Candidates, Segmentation
from cso_ray.segmentation.threshold.background import fit_background, normalised
from cso_ray.segmentation.threshold.contrast import measure_contrast
from cso_ray.settings.segmentation import SegmentationSettings

LEAST_PEAK = 2  # times the noise; a cell that stays below it is blank


@dataclass(frozen=True)
class GridSegmenter:
    """Takes all that stands out in each of `settings.cells` as one object."""

    settings: SegmentationSettings

    def __call__(self, pixels: np.ndarray) -> Segmentation:
        view = normalised(pixels[region_window(pixels.shape, self.settings)])
        (rows, columns), (height, width) = self.settings.cell_grid or (1, 1), view.shape[:2]
        if rows > height or columns > width:
            raise InputError(f"{rows}x{columns} cells do not fit in {height} rows and {width} columns of pixels.")
        contrast = measure_contrast(view, fit_background(view, self.settings), 1, self.settings)
        cells = (np.arange(height) * rows // height)[:, None] * columns + np.arange(width) * columns // width + 1
        cells = cells.astype(np.int32)
        inked = Regions(cells * contrast.visible())
        inked = inked.subset(inked.peak(contrast.image) >= LEAST_PEAK * contrast.noise)
        found = Candidates(inked)
        found.record(np.delete(Regions(cells).boxes, inked.ids - 1, axis=0), "blank")
        return postprocess(Segmentation(inked.labels, found.dropped, []), pixels.shape, self.settings, "ascending")
