"""Finding objects with SAM. `segmenter.py` calls the stages: propose, choose once for the run, and select."""

from cso_ray.segmentation.sam.segmenter import SamSegmenter, outline

__all__ = ["SamSegmenter", "outline"]
