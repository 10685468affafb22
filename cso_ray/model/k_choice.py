"""The record of how k was chosen."""

from typing import NamedTuple


class KChoice(NamedTuple):
    k: int
    criterion: str  # the score's name; higher is better
    scores: dict[int, float]  # every k tried, in rising order

    @property
    def runners_up(self) -> list[int]:
        return sorted((k for k in self.scores if k != self.k), key=lambda k: -self.scores[k])[:3]
