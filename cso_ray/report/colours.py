"""Class colours: Okabe and Ito's colour-blind-safe set, extended from IBM's and Paul Tol's."""

import numpy as np

_HEX = "0072b2 d55e00 009e73 cc79a7 e69f00 56b4e9 785ef0 f0e442 dc267f 999933 44aa99 aa4499"

# Beyond twelve classes the colours repeat, and the class number tells them apart.
CLASS_COLOURS = np.frombuffer(bytes.fromhex(_HEX), np.uint8).reshape(-1, 3)
UNKNOWN = np.array([0x8A, 0x8F, 0x98], np.uint8)  # class 0


def class_colours(k: int) -> np.ndarray:
    return CLASS_COLOURS[np.arange(k) % len(CLASS_COLOURS)]


def ink_on(colours: np.ndarray) -> np.ndarray:
    """Black or white, whichever reads better on each 8-bit RGB colour."""
    luminance = (colours / 255) ** 2.2 @ (0.2126, 0.7152, 0.0722)
    return np.where(luminance[..., None] > 0.18, 0, 255).repeat(3, -1).astype(np.uint8)


def css(colour: np.ndarray) -> str:
    return "#" + colour.astype(np.uint8).tobytes().hex()
