"""The outline of one object that a user points at, by a threshold of its own neighbourhood."""

import numpy as np
from scipy import ndimage

from cso_ray.segmentation.regions import rim
from cso_ray.segmentation.segmenter import Box, Outline

_BOX_MARGIN = 0.15  # of its longer side
_REACHES = (12, 24, 48, 96, 192, 384)  # pixels around a point, tried in turn
_BLUR = 0.8
_LEAST_CONTRAST = 3  # times that of the window's rim
_NEAR = 3  # pixels by which a point may miss
_MOSTLY = 0.5


def outline(pixels: np.ndarray, row: int, col: int, box: Box | None = None) -> Outline | None:
    """What stands out at a point or in a box, or None if nothing does."""
    if box:
        margin = round(_BOX_MARGIN * max(box[2] - box[0], box[3] - box[1])) + 1
        window = _window(box, margin)
        inside = np.zeros(pixels[window].shape[:2], bool)
        inside[_window(np.subtract(box, [window[0].start, window[1].start] * 2), 0)] = True
        pieces = _pieces(pixels[window])
        shares = np.bincount(pieces.ravel(), inside.ravel()) / np.maximum(np.bincount(pieces.ravel()), 1)
        # Where the object touches a neighbour, no piece lies mostly in the box, and the box parts them.
        mask = (pieces > 0) & inside & ((shares > _MOSTLY)[pieces] | ~(shares[1:] > _MOSTLY).any())
        return (window, mask) if mask.any() else None
    for reach in _REACHES:
        window = _window((row, col, row + 1, col + 1), reach)
        pieces, down, across = _pieces(pixels[window]), row - window[0].start, col - window[1].start
        piece = pieces[down, across] or pieces[_window((down, across, down + 1, across + 1), _NEAR)].max()
        cuts = [(0, window[0].start > 0), (-1, window[0].stop < len(pixels))]
        sides = [pieces[at] for at, is_cut in cuts if is_cut]
        sides += [
            pieces[:, at] for at, is_cut in [(0, window[1].start > 0), (-1, window[1].stop < pixels.shape[1])] if is_cut
        ]
        if piece and not any(piece in side for side in sides):
            return window, pieces == piece
    return None


def _window(box: Box | np.ndarray, margin: int) -> tuple[slice, slice]:
    top, left, bottom, right = (max(int(side), 0) for side in np.add(box, [-margin, -margin, margin, margin]))
    return slice(top, bottom), slice(left, right)


def _pieces(window: np.ndarray) -> np.ndarray:
    """The connected pieces that differ from the window's rim."""
    from skimage.filters import threshold_otsu

    smooth = ndimage.gaussian_filter(window.astype(np.float32), _BLUR, axes=(0, 1))
    contrast = np.linalg.norm(smooth - np.median(rim(smooth.transpose(2, 0, 1)), axis=1), axis=2)
    level = max(threshold_otsu(contrast), _LEAST_CONTRAST * np.median(rim(contrast)))
    return ndimage.label(contrast > level, np.ones((3, 3)))[0]
