"""From settings to a segmenter."""

from cso_ray.segmentation.grid import GridSegmenter
from cso_ray.segmentation.segmenter import Segmenter
from cso_ray.segmentation.threshold import ThresholdSegmenter
from cso_ray.settings.segmentation import SegmentationSettings


def segmenter_for(settings: SegmentationSettings) -> Segmenter:
    return GridSegmenter(settings) if settings.cells else ThresholdSegmenter(settings)
