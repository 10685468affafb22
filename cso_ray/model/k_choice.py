"""What every way of choosing k shares: the range that is searched, and the record of the choice."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

EDGE = 0.75  # a best k beyond this share of the range may owe its place to the range's end


class KChoice(NamedTuple):
    k: int
    criterion: str  # the score's name; higher is better
    scores: dict[int, float]  # every k tried, in rising order

    @classmethod
    def of(cls, criterion: str, score: Callable[[int], float], tried: Iterable[int], k: int = 0) -> "KChoice":
        """The choice of `k` or, without one, of the k that scores highest."""
        scores = {each: score(each) for each in sorted(tried)}
        k = k or max(scores, key=scores.__getitem__)
        return cls(k, criterion, {each: float(f"{value:.4g}") for each, value in scores.items()})

    @property
    def runners_up(self) -> list[int]:
        return sorted((k for k in self.scores if k != self.k), key=lambda k: -self.scores[k])[:3]

    @property
    def note(self) -> str:
        if not self.scores:
            return f"Chose k = {self.k} by {self.criterion}."
        top = max(self.scores)
        verdict = {1: "; no distinct groups were found", top: ", the widest range for this input; there may be more"}
        return f"k was searched from 1 to {top}{verdict.get(self.k, '')}."


def widened(top: int, widest: int, promises_more: Callable[[int], bool]) -> int:
    """The end of the range of k: `top`, doubled for as long as the scores up to it promise more."""
    while promises_more(top := min(top, widest)) and top < widest:
        top *= 2
    return top
