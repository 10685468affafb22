"""The keeper of C_gd, the best position of each restart. It cuts C_gd into regions, and joins their gains."""

from typing import NamedTuple

import numpy as np

_POWER_STEPS = 3


class Elite(NamedTuple):
    """An island's best position, and who found it."""

    centres: np.ndarray
    cost: float
    restart: int = 0
    island: int = 0


class Coordinator:
    def __init__(self, bests: dict[int, Elite] | None = None) -> None:
        self.bests = dict(bests or {})

    def gather(self, elites: list[Elite]) -> dict[int, Elite]:
        """Take the islands' bests, in island order, and return each restart's C_gd."""
        for elite in elites:
            if elite.restart not in self.bests or elite.cost < self.bests[elite.restart].cost:
                self.bests[elite.restart] = elite
        return dict(self.bests)

    def cut(
        self, restart: int, count: int, errors: np.ndarray | None, seed: np.random.SeedSequence
    ) -> list[np.ndarray]:
        """The centres of `count` regions of equal size.

        Given each centre's cost in `errors`, a region is two patches: one with a costly centre and one without, so
        that its cats can move centres from one to the other.
        """
        centres, rng = self.bests[restart].centres, np.random.default_rng(seed)
        if errors is None:
            return _bisect(centres, np.arange(len(centres)), count, rng)
        patches = sorted(_bisect(centres, np.arange(len(centres)), 2 * count, rng), key=lambda own: errors[own].max())
        return [np.concatenate(pair) for pair in zip(patches[:count], patches[: count - 1 : -1], strict=True)]

    def join(self, restart: int, gains: list[tuple[np.ndarray, np.ndarray]], cost: float) -> dict[int, Elite]:
        """Put the new centres of some regions into C_gd, which then has this cost."""
        centres = self.bests[restart].centres.copy()
        for region, moved in gains:
            centres[region] = moved
        self.bests[restart] = Elite(centres, cost, restart)
        return dict(self.bests)


def _bisect(centres: np.ndarray, own: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    if count == 1:
        return [own]
    points = centres[own]
    points -= points.mean(axis=0)
    points /= max(points.max(), -points.min()) or 1
    # Power iteration turns a random direction towards the long axes, which makes the border short.
    # einsum, unlike BLAS, rounds alike on every worker.
    heights = np.einsum("ij,j->i", points, rng.normal(size=points.shape[1]))
    for _ in range(_POWER_STEPS):
        heights = np.einsum("ij,j->i", points, np.einsum("ij,i->j", points, heights))
    # Uneven halves put the borders elsewhere in each cut.
    own, low = own[heights.argsort(kind="stable")], min(max(round(count * rng.uniform(0.25, 0.75)), 1), count - 1)
    middle = len(own) * low // count
    return _bisect(centres, own[:middle], low, rng) + _bisect(centres, own[middle:], count - low, rng)
