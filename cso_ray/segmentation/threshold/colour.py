"""How a colour differs from its background, for any number of channels. Channels come first."""

import numpy as np

HUE_WEIGHT = 2  # a shadow changes brightness only, so a change of hue is better evidence of an object
GREY_PULL = 0.1  # the share of a change that is added to each channel of the background, so that black has a hue
SHADOW_PURITY, SHADOW_DEPTH = 4, 0.6  # a shadow darkens so many times more than it tints, by at most this share


def rms(colours: np.ndarray) -> np.ndarray:
    """The root mean square over the channels."""
    return np.abs(colours[0]) if len(colours) == 1 else np.sqrt((colours**2).mean(axis=0))


def departure(colours: np.ndarray, background: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How much lighter colours are than their background, and how far off its hue."""
    change = colours - background
    if len(change) == 1:
        return change[0], np.zeros((), change.dtype)
    # Shade moves a colour along the line from black through the background. Near black, that line is grey.
    distance = rms(change)
    line = np.abs(background) + (GREY_PULL * distance + 1e-12)
    lighter = (change * line).mean(axis=0) / rms(line)
    return lighter, np.sqrt(np.maximum(distance**2 - lighter**2, 0))


def colour_distance(lighter: np.ndarray, hue: np.ndarray) -> np.ndarray:
    return np.sqrt(lighter**2 + (HUE_WEIGHT * hue) ** 2) if hue.ndim else np.abs(lighter)


def may_be_shadow(lighter: np.ndarray, hue: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Whether a departure is only a partial loss of light."""
    return (lighter < -SHADOW_PURITY * hue) & (lighter > -SHADOW_DEPTH * rms(background))
