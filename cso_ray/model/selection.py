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
from cso_ray.model.dendrogram import Tree, draw, squared_distances
from cso_ray.settings.features import FeatureSettings

CLEAR = 1.3  # the contrast at which groups stand apart

_FULLNESS_OF_MARKS = 0.72
_PRINT_SPACING = 0.75  # printed letters have a twin this near; written ones do not
_COPY, _LETTER_SPACING = 0.3, 1.3
_FEW = 100
_UPRIGHT_MARKS, _UPRIGHT_SOLIDS, _SURELY_UPRIGHT = 1.15, 1.3, 1.6
_TURNING_NOISE = 0.18  # on a square grid of pixels, even a disc changes a little when it is turned
# People sort by hue first, then by shape. Lightness, size and texture must show clearer groups to be chosen.
_HUE_APPEAL, _OTHER_APPEAL = 1.25, 0.8
_LEAST_HUE = 2.5
_CLEAR_INKS = 2
_NEARLY_ALL, _SCORE_OF_STRAYS = 0.85, 1.05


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


class Features:
    """Parts of a description side by side, weighted so that each varies alike and a noticeable difference is 1."""

    def __init__(self, description: Description, parts: list[str]) -> None:
        self.parts = parts
        self.raw = joined_values(description, parts)
        units, spreads, widths = np.array([_scale(description, part) for part in parts]).T
        # A part that hardly varies is not blown up to match the others.
        weights = 1 / np.maximum(spreads, 2 * units)
        weights[np.equal(parts, "texture")] /= 2  # it varies most within a kind
        self.scales = np.repeat(weights / np.linalg.norm(weights * units), widths.astype(int)).astype(np.float32)
        self.are_marks = _are_marks(description)
        self.are_writing = self.are_marks and parts == ["upright"]
        # The body helps where a few handwritten letters must be told apart. Elsewhere it tells serifs and styles.
        body = self.scales[EDGES : int(widths[0]) if parts[0] == "upright" else 0]
        body[:] = 0
        self.are_print = self.are_writing and _is_print(self.tree)
        if self.are_writing and not self.are_print and len(self.raw) <= _FEW:
            body[:] = self.scales[0]
            del self.tree

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.raw * self.scales)

    @cached_property
    def appeal(self) -> float:
        if self.parts == ["colour"]:
            hues = self.tree.leaves[:, len(QUANTILES) :]
            return _HUE_APPEAL if np.linalg.norm(np.ptp(hues, axis=0)) > _LEAST_HUE else _OTHER_APPEAL
        return _OTHER_APPEAL if self.parts in (["size"], ["texture"]) else 1

    def clarity(self, k: int | None) -> float:
        """How well the features suit k classes, or any number. A stray object may stand apart as one group more."""
        if k is None:
            scores = self.k_scores()
            # Parting a few strays from all the rest, however clearly, says less than finding kinds does.
            for few in takewhile(lambda few: self.tree.shares(few).max() > _NEARLY_ALL, scores):
                scores[few] = min(scores[few], _SCORE_OF_STRAYS)
            return max(scores.values()) * self.appeal
        stray = self.tree.contrast(k + 1) ** 0.5 if k < self.tree.largest_k else 0
        contrast = self.tree.contrast(k)
        if contrast < CLEAR and self.tree.shares(k).max() > _NEARLY_ALL:  # no kinds, only a few badly cut objects
            contrast /= 2
        return max(contrast, stray if stray > CLEAR else 0) * self.appeal

    def k_scores(self) -> dict[int, float]:
        """The contrast of each k, leaning to the finer of two divisions: red from orange as well as from blue."""
        contrasts = {k: self.tree.contrast(k) for k in range(2, max(self.tree.largest_k, 2) + 1)}
        return {k: contrast ** (min(k, 12) / 3) ** 0.5 for k, contrast in contrasts.items()}


def select(description: Description, settings: FeatureSettings) -> Features:
    """The features that the settings name or, for auto, those by which the objects fall most clearly into groups."""
    k = None if settings.k == "auto" else settings.k
    by = cache(lambda *parts: Features(description, list(parts)))
    if settings.by != "auto":
        return by(*(_shape(description, k, by) if name == "shape" else name for name in settings.by.split(",")))
    shape = by(_shape(description, k, by))
    others = {part: by(part) for part in ("colour", "size", "texture") if part in description}
    if shape.are_marks:
        # Writing is sorted by what it says, unless it comes in just k inks or is all one shape.
        inks = others.get("colour")
        if k and inks and inks.tree.contrast(k) > _CLEAR_INKS and inks.appeal > 1 and shape.clarity(k) < CLEAR:
            return inks
        if shape.tree.gap(2) > 1:
            return shape
    best = max([shape, *others.values()], key=lambda features: features.clarity(k))
    if k and 2 < k < best.tree.largest_k and max(best.tree.contrast(k), best.tree.contrast(k + 1)) < CLEAR:
        # Some kinds may differ in one feature only, and some in another.
        parts = [*shape.parts, *(part for part in others if part != "texture")]
        pairs = (by(*pair) for pair in combinations(parts, 2))
        clear = [pair for pair in pairs if pair.tree.contrast(k) >= CLEAR and pair.tree.shares(k).min() > 1 / (4 * k)]
        return max(clear, key=lambda pair: pair.tree.contrast(k), default=best)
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


def _are_marks(description: Description) -> bool:
    """Whether the objects are made of strokes."""
    return bool(np.median(description["fullness"]) < _FULLNESS_OF_MARKS)


def _is_print(tree: Tree) -> bool:
    """Exact copies prove nothing, since a written sheet may be given twice, unless each is far from all the rest."""
    spacing = tree.spacing(beyond=_COPY)
    return spacing < _PRINT_SPACING or (tree.spacing() < _COPY and spacing > _LETTER_SPACING)


def _shape(description: Description, k: int | None, by: Callable[[str], Features]) -> str:
    if not ("upright" in description and "harmonics" in description):
        return "upright" if "upright" in description else "harmonics"
    found = uprightness(description["harmonics"])
    if found <= (_UPRIGHT_MARKS if _are_marks(description) else _UPRIGHT_SOLIDS):
        return "harmonics"
    if found < _SURELY_UPRIGHT:  # a few dozen objects at random angles can seem this upright by chance
        upright, turned = by("upright").clarity(k), by("harmonics").clarity(k)
        return "harmonics" if upright < CLEAR <= turned else "upright"
    return "upright"


def uprightness(harmonics: np.ndarray) -> float:
    """How much farther an object is from its nearest fellow once it is turned. If they lie at any angle, 1."""
    fellows = harmonics[draw(len(harmonics), 400)]
    tried = draw(len(fellows), 100)
    orders = np.arange(harmonics.shape[1]) % HARMONICS

    def distance(angle: float) -> float:
        turned = (fellows[tried] * np.exp(1j * angle * orders)).astype(np.complex64)
        squares = squared_distances(turned.view(np.float32), fellows.view(np.float32))
        squares[np.arange(len(tried)), tried] = 4  # as far as unit rows can be
        return float(np.log(np.maximum(squares.min(axis=1), _TURNING_NOISE**2)).mean() / 2)

    # No common symmetry undoes these angles.
    turned = np.mean([distance(angle) for angle in np.radians([40, 100, 140, 200, 260, 320])])
    return float(np.exp(turned - distance(0)))
