"""DINOv2 small: what a picture, and each patch of it, looks like."""

import numpy as np

from cso_ray.networks.session import run
from cso_ray.networks.weights import DINO

PATCH = 14
WIDTH = 384
_BATCH_TOKENS = 512  # small enough for the activations to stay in the processor's cache


def embed(crops: np.ndarray, *, int8: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """The class tokens (n, 384) and patch tokens (n, H / 14, W / 14, 384) of 8-bit RGB crops (n, H, W, 3).

    H and W are multiples of 14. A crop's tokens do not depend on the other crops.
    """
    count, rows, columns = len(crops), crops.shape[1] // PATCH, crops.shape[2] // PATCH
    patches = crops.reshape(count, rows, PATCH, columns, PATCH, 3).swapaxes(2, 3)
    tokens = np.empty((count, 1 + rows * columns, WIDTH), np.float32)
    step = max(_BATCH_TOKENS // tokens.shape[1], 1)
    for first in range(0, count, step):
        batch = patches[first : first + step].reshape(-1, rows, columns, PATCH**2, 3)
        tokens[first : first + step] = run(DINO, "dino_graph.network", int8, patches=batch)[0]
    return tokens[:, 0], tokens[:, 1:].reshape(count, rows, columns, WIDTH)
