"""Options of `objects`."""

from cso_ray.settings.channels import ReferenceSettings
from cso_ray.settings.features import FeatureSettings
from cso_ray.settings.segmentation import SegmentationSettings


class ObjectsSettings(FeatureSettings, ReferenceSettings, SegmentationSettings):
    mask: str | None = None
    """A label image, or a folder of them matched by stem, to use instead of segmenting. Its ids are kept."""
    truth: str | None = None
    """A CSV of row,col,class (and image, for several pictures). It adds accuracy to the result."""
    labels: str | None = None
    """A CSV of image,row,col,class that names a few objects, adds missed ones, or says what to ignore."""
    preview: bool = False
    """Only find and measure the objects, all in one class, to try settings quickly."""
