"""Options of `images`."""

from typing import Literal

from cso_ray.settings.features import FeatureSettings


class ImagesSettings(FeatureSettings):
    exports = ("features", "crops", "xlsx")

    truth: str | None = None
    """A CSV of image,class. It adds accuracy to the result."""
    labels: str | None = None
    """A CSV of image,class that names the classes of a few pictures."""
    folders: Literal["none", "copy", "link"] = "none"
    """Also copy or link the pictures into a folder per class, under classes/."""
