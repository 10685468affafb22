"""Segmentation by contrast with a plain background. `pipeline.py` calls the stages in order."""

from cso_ray.segmentation.threshold.pipeline import ThresholdSegmenter

__all__ = ["ThresholdSegmenter"]
