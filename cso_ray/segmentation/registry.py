"""From settings to a segmenter. Each name in `settings.segmentation.SegmenterName` is a module beside this one."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from cso_ray.segmentation.segmenter import Outline, Segmenter
from cso_ray.settings.segmentation import SegmentationSettings


def segmenter_for(settings: SegmentationSettings, *fitted: Any) -> Segmenter:
    """The class NameSegmenter of the chosen name. `fitted` is what it has learnt of the run, if it learns."""
    name = "grid" if settings.cells else settings.segmenter
    return getattr(import_module(f"cso_ray.segmentation.{name}"), f"{name.title()}Segmenter")(settings, *fitted)


def outliner_for(settings: SegmentationSettings) -> Callable[..., Outline | None]:
    """How one labelled object is outlined: by the segmenter's own `outline`, if it has one."""
    from cso_ray.segmentation import local_outline

    name = "threshold" if settings.segmenter == "auto" else settings.segmenter  # a run on masks has chosen none
    return getattr(import_module(f"cso_ray.segmentation.{name}"), "outline", local_outline.outline)
