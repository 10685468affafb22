"""SAM 2.1 tiny: encode a picture once, then outline what points and boxes indicate."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cso_ray.networks.session import run
from cso_ray.networks.weights import SAM

SIDE = 1024
"""The side of the pictures that it was trained on."""
CELL = 32
"""A picture's sides must be multiples of this."""
WIDTH = 256
"""The length of a token's embedding."""
TOKEN = 16
STRIDE = 4
"""Pixels to a token, and to a logit, along each side."""

_INSIDE, _TOP_LEFT, _BOTTOM_RIGHT, _PADDING = 1, 2, 3, 4
_BATCH_CELLS = 16  # small enough for the activations to stay in the processor's cache


@dataclass(frozen=True)
class Encoding:
    """Each array has a row per token, row by row."""

    shape: tuple[int, int]
    """In tokens."""
    embedding: np.ndarray
    positions: np.ndarray
    stride8: np.ndarray
    stride4: np.ndarray
    int8: bool


class Decoded(NamedTuple):
    """Four masks a prompt. The first answers a box; the others are what a point may mean, such as part and whole."""

    logits: np.ndarray
    """(prompts, 4, rows, columns) over the window, positive inside."""
    quality: np.ndarray
    """(prompts, 4): the IoU that the network expects."""


def encode(rgb: np.ndarray, *, threads: int = 1, int8: bool = True) -> Encoding:
    """Encode 8-bit RGB (H, W, 3). The number of threads does not change the result."""
    rows, columns = rgb.shape[0] // TOKEN, rgb.shape[1] // TOKEN
    (cells,) = run(SAM, "sam_graph.stem", int8, pixels=rgb)
    batches = [
        run(SAM, "sam_graph.local_blocks", int8, cells=cells[first : first + _BATCH_CELLS])
        for first in range(0, len(cells), _BATCH_CELLS)
    ]
    children, in_cells = _partition(rows, columns, 2)
    tokens, stride8, stride4 = (
        np.concatenate(part).reshape(rows * columns, -1)[in_cells[0]] for part in zip(*batches, strict=True)
    )
    windows, places = _partition(rows, columns, 14)
    coarse_windows, coarse_places = _partition(rows // 2, columns // 2, 7)
    (embedding,) = run(
        SAM,
        "sam_graph.wide_blocks",
        int8,
        threads,
        tokens=tokens[None],
        windows=windows,
        places=places,
        coarse_windows=coarse_windows,
        coarse_places=coarse_places,
        parents=in_cells[0] // 4,
        children=children,
    )
    centres = (np.indices((rows, columns)).reshape(2, -1).T + 0.5) / _extent((rows, columns))
    (positions,) = run(SAM, "sam_graph.position_code", int8, points=centres.astype(np.float32))
    return Encoding((rows, columns), embedding[0], positions, stride8, stride4, int8)


def _extent(shape: tuple[int, int]) -> np.ndarray:
    """What positions are divided by. The decoder fails where tokens lie further apart than they did in training."""
    return np.maximum(shape, SIDE // TOKEN)


def _partition(rows: int, columns: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The tokens of each square window, with rows x columns for padding; and each token's place in that list."""
    count = rows * columns
    grid = np.arange(count, dtype=np.int64).reshape(rows, columns)
    grid = np.pad(grid, ((0, -rows % side), (0, -columns % side)), constant_values=count)
    windows = grid.reshape(len(grid) // side, side, -1, side).swapaxes(1, 2).reshape(-1, side**2)
    return windows, np.argsort(windows, axis=None)[None, :count].astype(np.int64)


def decode(encoding: Encoding, prompts: np.ndarray, corners: np.ndarray, window: tuple[int, int]) -> Decoded:
    """Decode a batch of prompts, each from a window of tokens around it. The cost grows with the window's area.

    `prompts` are points (n, 2) as row and column, or boxes (n, 4) as top, left, bottom, right, in pixels from the
    picture's corner: the first pixel's centre is 0.5. `corners` (n, 2) and `window`, its size, are in tokens.
    """
    count, (rows, columns) = len(prompts), window
    kinds = [_INSIDE, _PADDING] if prompts.shape[1] == 2 else [_TOP_LEFT, _BOTTOM_RIGHT, _PADDING]
    points = np.zeros((count, len(kinds), 2), np.float32)
    points[:, :-1] = prompts.reshape(count, -1, 2) / TOKEN / _extent(encoding.shape)
    offsets = np.arange(rows)[:, None] * encoding.shape[1] + np.arange(columns)
    logits, quality = run(
        SAM,
        "sam_graph.decoder",
        encoding.int8,
        windows=(corners[:, :1] * encoding.shape[1] + corners[:, 1:] + offsets.ravel()).astype(np.int64),
        embedding=encoding.embedding,
        positions=encoding.positions,
        stride8=encoding.stride8,
        stride4=encoding.stride4,
        points=points,
        kinds=np.tile(np.array(kinds, np.int64), (count, 1)),
    )
    logits = logits.reshape(count, 4, rows, columns, 2, 2, 2, 2).transpose(0, 1, 2, 4, 6, 3, 5, 7)
    return Decoded(logits.reshape(count, 4, 4 * rows, 4 * columns), quality)
