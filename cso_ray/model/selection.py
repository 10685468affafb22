"""Which features a set of objects or pictures is compared by, and how much each counts."""

from collections.abc import Callable
from functools import cache, cached_property
from itertools import combinations, takewhile

import numpy as np

from cso_ray.errors import InputError
from cso_ray.features.colour import QUANTILES
from cso_ray.features.extract import noticeable
from cso_ray.features.parameters import Description
from cso_ray.features.shape import EDGES, HARMONICS
from cso_ray.model.dendrogram import Dendrogram, draw, squared_distances
from cso_ray.settings.features import FeatureSettings

CLEAR = 1.3  # the contrast at which groups stand apart

_THIN = 0.72  # the share of its moment ellipse below which an object is made of strokes
_LEAST_WIDTH = 1.3  # no group counts as narrower, so that noise between near copies is no structure
_PRINT_SPACING = 0.75  # printed letters have a twin this near; written ones do not
_COPY, _LETTER_SPACING = 0.3, 1.3  # exact copies are nearer than the first; printed letters, farther than the second
_FEW = 100  # handwritten marks, up to which their bodies count
_UPRIGHT_MARKS, _UPRIGHT_SOLIDS, _SURELY_UPRIGHT = 1.15, 1.3, 1.6
_TURNING_NOISE = 0.18  # on a square grid of pixels, even a disc changes a little when it is turned
# People sort by hue first, then by shape. Lightness, size and texture must show clearer groups to be chosen.
_HUE_PRIOR, _OTHER_PRIOR = 1.25, 0.8
_LEAST_HUE = 2.5  # the range of hues, in noticeable differences, below which colour is mere lightness
_CLEAR_INKS = 2  # the contrast at which writing is sorted by its ink
_NEARLY_ALL, _SCORE_OF_OUTLIERS = 0.85, 1.05  # a cut that leaves this share in one group scores no more than this


def values(description: Description, part: str) -> np.ndarray:
    """One part of the description, as rows to compare."""
    if part not in description:
        raise InputError(f"The pictures cannot be compared by {part}, because they differ in their channels.")
    return np.abs(description[part]) if part == "harmonics" else description[part]


def joined_values(description: Description, parts: list[str]) -> np.ndarray:
    return np.hstack([values(description, part) for part in parts])


def in_words(parts: list[str]) -> str:
    names = {"upright": "upright shape", "harmonics": "shape at any angle", "deep": "deep features", "grid": "the grid"}
    return " and ".join(names.get(part, part) for part in parts)


def by_option(parts: list[str]) -> dict[str, str]:
    """The settings that select these parts."""
    rotations = {"upright": "upright", "harmonics": "any"}
    options = {"by": ",".join("shape" if part in rotations else part for part in parts)}
    return options | ({"rotation": rotations[parts[0]]} if parts[0] in rotations else {})


class FeatureSet:
    """Parts of a description side by side, weighted so that each varies alike and a noticeable difference is 1."""

    def __init__(self, description: Description, parts: list[str]) -> None:
        self.parts = parts
        self.raw = joined_values(description, parts)
        units, spreads, widths = np.array([_scale(description, part) for part in parts]).T
        # A part that hardly varies is not blown up to match the others.
        weights = 1 / np.maximum(spreads, 2 * units)
        weights[np.equal(parts, "texture")] /= 2  # it varies most within a kind
        self.scales = np.repeat(weights / np.linalg.norm(weights * units), widths.astype(int)).astype(np.float32)
        self.are_thin = _are_thin(description)
        self.are_writing = self.are_thin and parts == ["upright"]
        # The body's columns tell a few handwritten letters apart. In larger sets they split letters by style.
        body = self.scales[EDGES : int(widths[0]) if parts[0] == "upright" else 0]
        body[:] = 0
        self.are_print = self.are_writing and _is_print(self.dendrogram)
        if self.are_writing and not self.are_print and len(self.raw) <= _FEW:
            body[:] = self.scales[0]
            del self.dendrogram

    @cached_property
    def dendrogram(self) -> Dendrogram:
        return Dendrogram(self.raw * self.scales)

    @cached_property
    def prior(self) -> float:
        """How likely people are to sort by these parts."""
        if self.parts == ["colour"]:
            hues = self.dendrogram.leaves[:, len(QUANTILES) :]
            return _HUE_PRIOR if np.linalg.norm(np.ptp(hues, axis=0)) > _LEAST_HUE else _OTHER_PRIOR
        return _OTHER_PRIOR if self.parts in (["size"], ["texture"]) else 1

    def contrast(self, k: int) -> float:
        """The gap between k groups over the widest one inside a group. Evenly spread samples score about 1."""
        tree = self.dendrogram
        # With no groups at all, gaps halve once every direction has been cut.
        return tree.gap(k) / max(tree.gap(k + 1) * 2 ** (1 / tree.dimensions), _LEAST_WIDTH)

    def separation(self, k: int | None) -> float:
        """How well the features suit k classes, or any number. An outlier may stand apart as one group more."""
        if k is None:
            scores = self.k_scores()
            # Parting a few outliers from all the rest, however clearly, says less than finding kinds does.
            for few in takewhile(lambda few: self.dendrogram.shares(few).max() > _NEARLY_ALL, scores):
                scores[few] = min(scores[few], _SCORE_OF_OUTLIERS)
            return max(scores.values()) * self.prior
        with_outlier = self.contrast(k + 1) ** 0.5 if k < self.dendrogram.largest_k else 0
        contrast = self.contrast(k)
        if contrast < CLEAR and self.dendrogram.shares(k).max() > _NEARLY_ALL:  # no kinds, only a few badly cut objects
            contrast /= 2
        return max(contrast, with_outlier if with_outlier > CLEAR else 0) * self.prior

    def k_scores(self) -> dict[int, float]:
        """The contrast of each k, leaning to the finer of two divisions: red from orange as well as from blue."""
        contrasts = {k: self.contrast(k) for k in range(2, max(self.dendrogram.largest_k, 2) + 1)}
        return {k: contrast ** (min(k, 12) / 3) ** 0.5 for k, contrast in contrasts.items()}


def select(description: Description, settings: FeatureSettings) -> FeatureSet:
    """The features that the settings name or, for auto, those by which the objects fall most clearly into groups."""
    k = None if settings.k == "auto" else settings.k
    by = cache(lambda *parts: FeatureSet(description, list(parts)))
    if settings.by != "auto":
        return by(*(_shape(description, k, by) if name == "shape" else name for name in settings.by.split(",")))
    shape = by(_shape(description, k, by))
    others = {part: by(part) for part in ("colour", "size", "texture") if part in description}
    if shape.are_thin:
        # Writing is sorted by what it says, unless it comes in just k inks or is all one shape.
        inks = others.get("colour")
        if k and inks and inks.contrast(k) > _CLEAR_INKS and inks.prior > 1 and shape.separation(k) < CLEAR:
            return inks
        if shape.dendrogram.gap(2) > 1:
            return shape
    best = max([shape, *others.values()], key=lambda features: features.separation(k))
    if k and 2 < k < best.dendrogram.largest_k and max(best.contrast(k), best.contrast(k + 1)) < CLEAR:
        # Some kinds may differ in one feature only, and some in another.
        parts = [*shape.parts, *(part for part in others if part != "texture")]
        pairs = (by(*pair) for pair in combinations(parts, 2))
        clear = [pair for pair in pairs if pair.contrast(k) >= CLEAR and pair.dendrogram.shares(k).min() > 1 / (4 * k)]
        return max(clear, key=lambda pair: pair.contrast(k), default=best)
    return best


def _scale(description: Description, part: str) -> tuple[float, float, int]:
    """A part's noticeable difference, its spread and its number of columns."""
    rows = values(description, part)
    unit = noticeable()[part]
    if part == "colour":
        unit *= float(description["brightness"].max()) or 1
    elif part == "grid":
        unit *= rows.shape[1] ** 0.5
    return unit, float(rows[:, : EDGES if part == "upright" else None].var(axis=0).sum()) ** 0.5, rows.shape[1]


def _are_thin(description: Description) -> bool:
    return bool(np.median(description["fullness"]) < _THIN)


def _is_print(tree: Dendrogram) -> bool:
    """Exact copies prove nothing, since a written sheet may be given twice, unless each is far from all the rest."""
    spacing = tree.spacing(beyond=_COPY)
    return spacing < _PRINT_SPACING or (tree.spacing() < _COPY and spacing > _LETTER_SPACING)


def _shape(description: Description, k: int | None, by: Callable[[str], FeatureSet]) -> str:
    if not ("upright" in description and "harmonics" in description):
        return "upright" if "upright" in description else "harmonics"
    found = uprightness(description["harmonics"])
    if found <= (_UPRIGHT_MARKS if _are_thin(description) else _UPRIGHT_SOLIDS):
        return "harmonics"
    if found < _SURELY_UPRIGHT:  # a few dozen objects at random angles can seem this upright by chance
        upright, turned = by("upright").separation(k), by("harmonics").separation(k)
        return "harmonics" if upright < CLEAR <= turned else "upright"
    return "upright"


def uprightness(harmonics: np.ndarray) -> float:
    """How much farther an object is from its nearest neighbour once it is turned. If they lie at any angle, 1."""
    drawn = harmonics[draw(len(harmonics), 400)]
    tried = draw(len(drawn), 100)
    orders = np.arange(harmonics.shape[1]) % HARMONICS

    def distance(angle: float) -> float:
        turned = (drawn[tried] * np.exp(1j * angle * orders)).astype(np.complex64)
        squares = squared_distances(turned.view(np.float32), drawn.view(np.float32))
        squares[np.arange(len(tried)), tried] = 4  # as far as unit rows can be
        return float(np.log(np.maximum(squares.min(axis=1), _TURNING_NOISE**2)).mean() / 2)

    # No common symmetry undoes these angles.
    turned = np.mean([distance(angle) for angle in np.radians([40, 100, 140, 200, 260, 320])])
    return float(np.exp(turned - distance(0)))
