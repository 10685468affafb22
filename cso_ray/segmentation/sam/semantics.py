"""What each proposal shows, by DINOv2. SAM's own embedding tells outlines well, but kinds of thing poorly."""

import numpy as np
from PIL import Image
from scipy import sparse

from cso_ray.networks import dino
from cso_ray.segmentation.sam.masks import LogitMask, pixel_matrix

_PATCHES = 1600  # of the whole picture
_PATCHES_A_SIDE = 1, 160
_STEPS = 7  # to a patch's side, at which the masks are drawn


def describe(picture: Image.Image, masks: list[LogitMask]) -> np.ndarray:
    """The mean of the patches under each mask. Those that it fills count most."""
    sides = np.array([picture.height, picture.width], float)
    grid = np.rint(sides * np.sqrt(_PATCHES / sides.prod())).clip(*_PATCHES_A_SIDE).astype(int)
    resized = picture.resize(tuple(grid[::-1] * dino.PATCH), Image.Resampling.BICUBIC)
    patches = dino.embed(np.asarray(resized)[None])[1].reshape(-1, dino.WIDTH)
    patch_of_pixel = np.ravel_multi_index(tuple(np.indices(grid * _STEPS) // _STEPS), grid).ravel()
    pixels = pixel_matrix(masks, tuple(grid * _STEPS))
    weights = (pixels @ sparse.eye_array(len(patches), dtype=np.float32, format="csr")[patch_of_pixel]).power(2)
    return (weights @ patches / weights.sum(1)[:, None]).astype(np.float16)
