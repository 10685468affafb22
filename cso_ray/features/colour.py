"""Colour: quantiles of the values inside each outline."""

import numpy as np

from cso_ray.features.crops import Objects, inside, rim_median
from cso_ray.features.parameters import Description, FeatureParameters

NOTICEABLE = {"colour": 0.05}  # of the brightest value
QUANTILES = np.array([0.2, 0.35, 0.5, 0.65, 0.8])  # glints and rims lie outside them

# Lightness, red over green, and yellow over blue. CIELAB stretches shades of blue and crowds red with orange.
_OPPONENTS = (np.array([[1, 1, 1], [1, -1, 0], [1, 1, -2]]) / np.sqrt([[9], [2], [6]])).astype(np.float32)


def describe(objects: Objects, parameters: FeatureParameters) -> Description:
    """Opponent colours for grey and RGB. Stains and bands each give their mean, for `channels.weigh_channels`.

    The brightness, the highest value on or around each object, is the scale on which a difference of colour is seen.
    The background tells a difference of colour from one of lighting.
    """
    crops = objects.crops
    count, channels = crops.channels.shape[:2]
    values = crops.channels[..., ::2, ::2].reshape(count, channels, -1)
    own = inside(crops.own[:, ::2, ::2]).reshape(count, 1, -1)
    brightness, picture = np.abs(crops.channels).max(axis=(1, 2, 3)), objects.cutter.picture
    if parameters.is_by_channel(picture.channels):
        return _by_channel(values, own, picture.channel_names) | {"brightness": brightness}
    values = np.where(own, _OPPONENTS @ values if channels == 3 else values, np.inf)
    ranks = (own.sum(axis=2, keepdims=True) * QUANTILES).astype(int)
    found = np.take_along_axis(np.sort(values), ranks, axis=2)
    if channels == 1:
        found = np.pad(found, ((0, 0), (0, 2), (0, 0)))
    colour = found.reshape(count, -1) / np.float32(len(QUANTILES) ** 0.5)
    background = rim_median(crops.channels[..., ::2, ::2])
    background = background @ _OPPONENTS.T if channels == 3 else background
    return {"colour": colour, "brightness": brightness, "background": background}


def _by_channel(values: np.ndarray, own: np.ndarray, names: list[str]) -> Description:
    """Each channel's mean inside the outline, then each one's standard deviation; and their names, a line each."""
    means = values.mean(axis=2, where=own, keepdims=True)
    colour = np.hstack([means[..., 0], values.std(axis=2, where=own)])
    return {"colour": colour, "channels": np.full(len(values), "\n".join(names).encode())}
