"""Which features a set of objects or pictures is compared by, and how much each counts."""

import math
from collections.abc import Callable, Collection
from functools import cache, cached_property
from itertools import combinations, takewhile

import numpy as np

from cso_ray.errors import InputError
from cso_ray.features.colour import QUANTILES
from cso_ray.features.extract import noticeable
from cso_ray.features.parameters import Description
from cso_ray.features.shape import EDGES, HARMONICS
from cso_ray.model.dendrogram import Dendrogram, blocks, draw, squared_distances
from cso_ray.settings.features import FEATURES, FeatureSettings

CLEAR = 1.3  # the contrast at which groups stand apart

_THIN = 0.76  # the share of its moment ellipse below which an object is made of strokes
_VERY_THIN = 0.56  # feathery plants fill more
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
_MINOR = 0.15  # the weight of a part beside the main ones
_NEAR_K = 0.25  # clear groups decide the features for any k within this share of their number
_TIGHT = 2.5  # a group with no wider gap inside is one kind
_ALIKE = {"upright": 1.2, "harmonics": 1.5, "colour": 3, "texture": 3}  # the spreads of one kind
_LEAST_KIND, _ROOMY = 3, 6  # the members of a kind, where groups have so many on average
_TINY = 32  # pixels; in upright things no larger, shape tells more than the network sees
_LIGHTING = 0.5  # groups of colour are lighting if their backgrounds differ by this share of what they do
_ROTATIONS = {"upright": "upright", "harmonics": "any"}


def values(description: Description, part: str) -> np.ndarray:
    """One part of the description, as rows to compare."""
    if part not in description:
        raise InputError(f"The pictures cannot be compared by {part}, because they differ in their channels.")
    return np.abs(description[part]) if part == "harmonics" else description[part]


def joined_values(description: Description, parts: list[str]) -> np.ndarray:
    columns = [values(description, part) for part in parts]
    return np.hstack(columns) if columns[1:] else columns[0]


def in_words(parts: list[str]) -> str:
    names = {"upright": "upright shape", "harmonics": "shape at any angle", "deep": "deep features", "grid": "the grid"}
    *firsts, last = (names.get(part, part) for part in parts)
    return f"{', '.join(firsts)} and {last}" if firsts else last


def by_option(parts: list[str]) -> dict[str, str]:
    """The settings that select these parts."""
    rotations = [rotation for part, rotation in _ROTATIONS.items() if part in parts]
    names = {"shape" if part in _ROTATIONS else part for part in parts}
    options = {"by": ",".join(name for name in FEATURES if name in names)}
    return options | ({"rotation": "auto" if rotations[1:] else rotations[0]} if rotations else {})


class FeatureSet:
    """Parts of a description side by side, weighted so that each varies alike and a noticeable difference is 1."""

    def __init__(self, description: Description, parts: list[str], minor: Collection[str] = ()) -> None:
        self.description, self.parts, self.minor = description, parts, minor
        self.raw = joined_values(description, parts)
        units, spreads, widths = np.array([_scale(description, part) for part in parts]).T
        # A part that hardly varies is not blown up to match the others.
        weights = 1 / np.maximum(spreads, 2 * units)
        weights[np.equal(parts, "texture")] /= 2  # it varies most within a kind
        weights[np.isin(parts, list(minor))] *= _MINOR
        weights /= np.linalg.norm(weights * units)
        self.widths, self.spread = widths.astype(int).tolist(), float(np.linalg.norm(weights * spreads))
        self.scales = np.repeat(weights, self.widths).astype(np.float32)
        self.are_thin = _are_thin(description)
        self.are_writing = self.are_thin and parts == ["upright"]
        # The body's columns tell a few handwritten letters apart. In larger sets they split letters by style.
        body = self.scales[EDGES : int(widths[0]) if parts[0] == "upright" else 0]
        body[:] = 0
        self.are_print = self.are_writing and _is_print(self.dendrogram)
        if self.are_writing and not self.are_print and len(self.raw) <= _FEW:
            body[:] = self.scales[0]
            del self.dendrogram

    def widened(self, settings: FeatureSettings, description: Description | None = None) -> "FeatureSet":
        """These parts and, as minor ones, all others that labels may choose. Deep features are never minor."""
        description = description or self.description
        if settings.by != "auto":
            return self
        shape = [part for part in self.parts if part in _ROTATIONS]
        if not shape and _ROTATIONS.keys() & description.keys():
            shape = [_shape(description, None, lambda part: FeatureSet(description, [part]))]
        parts = shape + [part for part in ("colour", "size", "texture", "markings", "deep") if part in description]
        return FeatureSet(description, parts, set(parts) - (set(self.parts) - set(self.minor)) - {"deep"})

    @cached_property
    def dendrogram(self) -> Dendrogram:
        return Dendrogram(self.raw, self.scales)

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
        if "deep" in self.parts and self.kinds_among(k) < k:
            return 0  # to the network every flaw is a kind of its own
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
        if self.kinds_among(k) < k:  # any feature that shows k whole kinds goes before it
            contrast = min(contrast, CLEAR / self.prior)
        return max(contrast, with_outlier if with_outlier > CLEAR else 0) * self.prior

    def kinds_among(self, k: int) -> int:
        """How many of k groups are kinds. Where the classes are large, one or two samples are more likely debris."""
        leaves = len(self.dendrogram.leaves)
        return k if leaves < _ROOMY * k else int((np.bincount(self.dendrogram.cut(k)) >= _LEAST_KIND).sum())

    def k_scores(self) -> dict[int, float]:
        """The contrast of each k, leaning to the finer of two divisions: red from orange as well as from blue."""
        contrasts = {k: self.contrast(k) for k in range(2, max(self.dendrogram.largest_k, 2) + 1)}
        return {k: contrast ** (min(k, 12) / 3) ** 0.5 for k, contrast in contrasts.items()}


def select(
    description: Description, settings: FeatureSettings, with_deep: Callable[[], Description] | None = None
) -> FeatureSet:
    """The features that the settings name or, for auto, cheap ones that show clear groups, or else deep ones."""
    k = None if settings.k == "auto" else settings.k
    by = cache(lambda *parts: FeatureSet(description, list(parts)))
    if settings.by != "auto":
        return by(*(_shape(description, k, by) if name == "shape" else name for name in settings.by.split(",")))
    shapes = [_shape(description, k, by)] if _ROTATIONS.keys() & description.keys() else []
    parts = shapes + [part for part in ("colour", "size", "texture") if part in description]
    is_alike = bool(shapes) and all(by(part).spread < _ALIKE.get(part, np.inf) for part in parts)
    if "colour" in parts and with_deep and _is_lighting(by("colour"), k):
        parts.remove("colour")
    best = _best_cheap(parts, k, by)
    is_tiny = shapes == ["upright"] and np.median(description["side"]) <= _TINY
    if not with_deep or k == 1 or are_marks(description) or is_tiny or (is_alike and not k):
        return best
    for features in (best, *map(by, parts)):
        if _shows_groups(features, k):
            return features
    minor = [part for part in ("colour", "size") if part in description]
    return FeatureSet(with_deep(), [*minor, "deep"], minor)


def _near(k: int | None, tree: Dendrogram) -> range:
    """The numbers of groups that would bear out k."""
    if k is None:
        return range(2, tree.largest_k + 1)
    return range(math.ceil(k * (1 - _NEAR_K)), max(min(math.ceil(k * (1 + _NEAR_K)), tree.largest_k), k) + 1)


def _shows_groups(features: FeatureSet, k: int | None) -> bool:
    """A few outliers beside one varied mass are no groups. Just k groups of hues need be less clear than others."""
    tree, favour = features.dendrogram, max(features.prior, 1)
    clear = (near for near in _near(k, tree) if features.contrast(near) * (favour if near == k else 1) >= CLEAR)
    return any(tree.shares(near).max() <= _NEARLY_ALL or tree.gap(near + 1) < _TIGHT for near in clear)


def _is_lighting(colour: FeatureSet, k: int | None) -> bool:
    """Whether the clearest groups of colour differ in their backgrounds too. A scene has none, and needs hues."""
    if "background" not in colour.description:
        return not _ROTATIONS.keys() & colour.description.keys() and colour.prior < 1
    groups = colour.dendrogram.groups(max(_near(k, colour.dendrogram), key=colour.contrast, default=1))

    def between(rows: np.ndarray) -> float:
        means = (
            np.column_stack([np.bincount(groups, column)[groups] for column in rows.T])
            / np.bincount(groups)[groups, None]
        )
        return float(means.var(axis=0).sum() ** 0.5)

    return between(colour.description["background"]) > _LIGHTING * between(colour.raw)


def _best_cheap(parts: list[str], k: int | None, by: Callable[..., FeatureSet]) -> FeatureSet:
    """The part, or pair of parts, by which the samples fall most clearly into groups."""
    shape = by(parts[0])
    if shape.are_thin:
        # Writing is sorted by what it says, unless it comes in just k inks or is all one shape.
        inks = "colour" in parts and by("colour")
        if k and inks and inks.contrast(k) > _CLEAR_INKS and inks.prior > 1 and shape.separation(k) < CLEAR:
            return inks
        if shape.dendrogram.gap(2) > 1:
            return shape
    best = max(map(by, parts), key=lambda features: features.separation(k))
    if k and 2 < k < best.dendrogram.largest_k and max(best.contrast(k), best.contrast(k + 1)) < CLEAR:
        # Some kinds may differ in one feature only, and some in another.
        pairs = (by(*pair) for pair in combinations(parts, 2) if "texture" not in pair)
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
    counted = rows[:, : EDGES if part == "upright" else None]
    mean = counted.mean(axis=0)
    variances = sum(np.square(block - mean).sum(axis=0) for block in blocks(counted)) / len(rows)
    return unit, float(np.sum(variances)) ** 0.5, rows.shape[1]


def _are_thin(description: Description) -> bool:
    return bool(np.median(description["fullness"]) < _THIN)


def are_marks(description: Description) -> bool:
    """Whether the objects are written or printed: made of strokes and upright, or else of very thin strokes."""
    if not _are_thin(description):
        return False
    is_upright = "harmonics" not in description or uprightness(description["harmonics"]) > _UPRIGHT_MARKS
    return is_upright or bool(np.median(description["fullness"]) < _VERY_THIN)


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
