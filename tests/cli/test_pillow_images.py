"""A Pillow image gives the same result as its file."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from cso_ray import cluster_objects, cluster_pixels


@pytest.mark.parametrize("cluster", [cluster_objects, cluster_pixels])
def test_an_image_is_turned_as_its_file_is(cluster, letters, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    with Image.open(letters) as upright:
        upright.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=exif)
    expected = cluster(letters, 2).label_image()
    with Image.open(tmp_path / "turned.png") as turned:
        for given in (turned, [turned]):
            assert np.array_equal(cluster(given, 2).label_image(), expected)
