"""Random numbers inside kernels, from a state that is one 64-bit word (SplitMix64)."""

import numpy as np

from cso_ray.kernels.compile import inline, inner


def rng_state_from(rng: np.random.Generator) -> np.ndarray:
    return rng.bit_generator.random_raw(1)


@inline
def uniform(rng_state: np.ndarray) -> float:
    """In [0, 1)."""
    rng_state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = rng_state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@inner
def draw(odds: np.ndarray, rng_state: np.ndarray) -> int:
    """An index, drawn in proportion to its odds; 0 if they are all 0."""
    remaining = 0.0
    for value in odds:
        remaining += value
    remaining *= uniform(rng_state)
    drawn = 0
    for index in range(len(odds)):
        if odds[index] > 0:
            drawn = index
            remaining -= odds[index]
            if remaining < 0:
                break
    return drawn
