"""How much each stain or band counts: by how clearly it parts the objects into groups, whatever its brightness."""

from dataclasses import dataclass

import numpy as np

from cso_ray.errors import InputError, check_shape
from cso_ray.features.colour import NOTICEABLE, QUANTILES
from cso_ray.features.parameters import Description
from cso_ray.io.channels import matched
from cso_ray.settings.features import FeatureSettings

# The separation of two groups is the gap between their means, in standard deviations within a group.
# Halving one normal group gives 2.7, and halving a uniform one 3.5.
_CLEAR, _FULLY_CLEAR = 5, 7
_STEEPNESS = 4  # so that dozens of channels without groups do not outweigh one that has them
_MOST_GROUPS = 4
_LINEAR_SHARE = 0.01  # of the brightest object; above it, stains vary by factors
_QUIET_PERCENTILE, _NOISE_SHARE = 10, 0.5  # groups are no tighter than this share of the noise inside quiet objects
_LEAST_DEVIATION = 0.002
# Standard deviations over all objects, in noticeable differences:
_SPREAD_OF_CLEAR, _SPREAD_OF_ONE_KIND = 5, 1.5
_NOTICEABLE_FACTOR = 0.1  # as a logarithm


@dataclass(frozen=True)
class ChannelWeights:
    """A channel's feature is `weight * arcsinh(mean / cofactor)`, as in cytometry."""

    names: list[str]
    cofactors: np.ndarray
    weights: np.ndarray
    separations: np.ndarray

    def __post_init__(self) -> None:  # it may come from a model file
        for name in ("cofactors", "weights", "separations"):
            check_shape(name, getattr(self, name), len(self.names))
        if not (self.cofactors > 0).all():
            raise ValueError("its channels are malformed")

    @property
    def are_clear(self) -> bool:
        """Whether any channel parts the objects into groups."""
        return bool(self.separations.max() >= _CLEAR)

    @property
    def shares(self) -> dict[str, float]:
        """Each channel's part in the distances, largest first."""
        strengths = _strengths(self.separations) ** 2
        shares = strengths / (strengths.sum() or 1)
        return {self.names[at]: round(float(shares[at]), 3) for at in np.argsort(-shares, kind="stable")}


def weigh_channels(
    description: Description, known: ChannelWeights | None = None
) -> tuple[Description, ChannelWeights | None]:
    """The description with its channels as the part "colour", and their weights: a model's, or else fitted ones."""
    if "channels" not in description or "colour" not in description:
        return description, None
    rest = {part: rows for part, rows in description.items() if part not in ("channels", "colour")}
    names = known.names if known else description["channels"][0].decode().split("\n")
    if (values := _in_order(description, names)) is None:
        if known:
            raise InputError(f"The model sorts by the channels {', '.join(names)}, which not all pictures have.")
        return rest, None
    means, deviations = values
    weights = known or _fitted(names, means, deviations)
    # Colour starts with columns of lightness, which must show clearer groups than hues to be chosen. These are hues.
    colour = np.pad(np.arcsinh(means / weights.cofactors) * weights.weights, ((0, 0), (len(QUANTILES), 0)))
    return rest | {"colour": colour.astype(np.float32), "brightness": np.ones(len(colour), np.float32)}, weights


def with_chosen_channels(settings: FeatureSettings, weights: ChannelWeights | None) -> FeatureSettings:
    """Whoever names channels to sort by means their values, if those show groups or the objects are from another."""
    if not (weights and settings.channels and settings.by == "auto"):
        return settings
    is_other = getattr(settings, "segment_channel", None) not in (None, settings.channels)
    return settings.changed(by="colour") if weights.are_clear or is_other else settings


def _in_order(description: Description, names: list[str]) -> np.ndarray | None:
    """The means and the deviations of these channels, wherever each picture has them; None if any lacks one."""
    kinds, rows = description["channels"], description["colour"]
    values = np.empty((len(rows), 2, len(names)), np.float32)
    for kind in np.unique(kinds[np.append(True, kinds[1:] != kinds[:-1])]):
        if (places := matched(kind.decode().split("\n"), names)) is None:
            return None
        own = kinds == kind
        values[own] = rows[own].reshape(own.sum(), 2, -1)[..., places]
    return values.swapaxes(0, 1)


def _fitted(names: list[str], means: np.ndarray, deviations: np.ndarray) -> ChannelWeights:
    peaks = np.abs(means).max(axis=0).astype(float)
    cofactors = _LINEAR_SHARE * np.where(peaks > 0, peaks, 1)
    levels = np.arcsinh(means / cofactors)
    noise = np.percentile(deviations / np.hypot(means, cofactors), _QUIET_PERCENTILE, axis=0)  # on the same scale
    floors = np.maximum(_NOISE_SHARE * noise, _LEAST_DEVIATION)
    separations = np.array([separation(level, floor) for level, floor in zip(levels.T, floors, strict=True)])
    strengths, spreads = _strengths(separations), np.maximum(levels.std(axis=0), _LEAST_DEVIATION)
    # Where no channel has groups, a visible difference still counts, but not so much as to suggest two kinds.
    visible = min(spreads[strengths.argmax()] / _NOTICEABLE_FACTOR, _SPREAD_OF_ONE_KIND)
    gain = max(_SPREAD_OF_CLEAR, visible / (np.linalg.norm(strengths) or 1))
    return ChannelWeights(names, cofactors, NOTICEABLE["colour"] * gain * strengths / spreads, separations)


def _strengths(separations: np.ndarray) -> np.ndarray:
    return np.minimum(separations / _FULLY_CLEAR, 1) ** _STEEPNESS


def separation(values: np.ndarray, least_deviation: float) -> float:
    """How far apart the nearest two groups stand, in the clearest division of some numbers into a few groups."""
    groups, best = [np.sort(values)], 0.0
    for count in range(2, _MOST_GROUPS + 1):
        cuts = [_best_cut(group) for group in groups]
        at = max(range(len(groups)), key=lambda at: cuts[at][0])
        if not cuts[at][0]:
            break
        groups[at : at + 1] = np.split(groups[at], [cuts[at][1]])
        # Each cut and each mean is fitted to the values, so a few values always seem to form tight groups.
        freedom = len(values) - 2 * count + 1
        if count > 2 and freedom < len(values) / 2:
            break
        within = (sum(group.var() * len(group) for group in groups) / max(freedom, 1)) ** 0.5
        best = max(best, np.diff([group.mean() for group in groups]).min() / max(within, least_deviation))
    return float(best)


def _best_cut(rising: np.ndarray) -> tuple[float, int]:
    """The most that one cut takes from the sum of squares, and how many values lie below it."""
    if rising[0] == rising[-1]:
        return 0, 0
    below = np.arange(1, len(rising))
    gains = np.cumsum(rising - rising.mean())[:-1] ** 2 * len(rising) / (below * below[::-1])
    return float(gains.max()), int(gains.argmax()) + 1
