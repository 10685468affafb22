"""Where to prompt: the centres of blobs, at each scale."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from cso_ray.segmentation.morphology import dilate

_SIGMA = 1.3  # in pixels of each level of the pyramid
_CLUTTER_SIDE, _CLUTTER_POWER = 13, 0.7
_FAINTEST = 0.1  # response, in grey levels, below which a peak is rounding noise


def blob_seeds(rgb: np.ndarray, levels: int) -> Iterator[np.ndarray]:
    """For radii of about 4, 8, 16... pixels, the (row, column) of each blob, strongest first.

    The response is the determinant of the Hessian, which answers to bright and dark blobs but not to edges.
    """
    image: np.ndarray = rgb.astype(np.float32)
    for level in range(levels):
        image = np.pad(image, ((0, len(image) % 2), (0, image.shape[1] % 2), (0, 0)), mode="edge")
        image = (image[::2, ::2] + image[1::2, ::2] + image[::2, 1::2] + image[1::2, 1::2]) / 4
        smooth = np.pad(ndimage.gaussian_filter(image, _SIGMA, axes=(0, 1)), ((1, 1), (1, 1), (0, 0)), mode="edge")
        down, across = np.diff(smooth[:, 1:-1], 2, axis=0), np.diff(smooth[1:-1], 2, axis=1)
        mixed = (smooth[2:, 2:] + smooth[:-2, :-2] - smooth[2:, :-2] - smooth[:-2, 2:]) / 4
        response = np.sqrt(np.maximum(down * across - mixed**2, 0).sum(2))
        peaks = np.argwhere((response == dilate(response, 1)) & (response > _FAINTEST))
        # Against the clutter around it, so that a faint blob on a plain ground is not lost among letters and glints.
        clutter = ndimage.uniform_filter(np.sqrt((down**2 + across**2 + 2 * mixed**2).sum(2)), _CLUTTER_SIDE)
        response /= (clutter + _FAINTEST) ** _CLUTTER_POWER
        peaks = peaks[np.argsort(-response[tuple(peaks.T)], kind="stable")]
        yield np.minimum((peaks + 0.5) * 2 ** (level + 1), np.array(rgb.shape[:2]) - 1)


def gap_seeds(free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and radius of each gap between the objects found so far, widest first."""
    depth = ndimage.distance_transform_edt(np.pad(free, 1))[1:-1, 1:-1]
    summits, count = ndimage.label((depth == dilate(depth, 2)) & (depth > 1), np.ones((3, 3)))
    centres = np.reshape(ndimage.maximum_position(depth, summits, np.arange(1, count + 1)), (-1, 2)).astype(int)
    centres = centres[np.argsort(-depth[tuple(centres.T)], kind="stable")]
    return centres + 0.5, depth[tuple(centres.T)]
