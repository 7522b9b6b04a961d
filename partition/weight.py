"""The trust weight: how far two users' ratings bear out their friendship.

    weight = 0.75 + overlap * agreement / 4 = 0.75 + (similar - dissimilar) / (4 * union)

Overlap is the share of their items that both have. Agreement is similar less dissimilar ratings,
over those common items. The weight runs from 0.5 to 1, and is above 0.75 when they agree.
"""

import numpy as np

from coterie.stream.jit import inline
from coterie.stream.schema import VALUE, VISITED

NEUTRAL = 0.75


def tolerance_of(scale: tuple[float, float]) -> float:
    """The most by which two similar ratings differ: a quarter of the scale, with room to round."""
    return (scale[1] / 4 - scale[0] / 4) * (1 + 1e-9)


@inline
def vote(one: float, other: float, tolerance: float) -> int:
    """1 for similar ratings, else -1. A visit is similar to anything."""
    return 2 * ((one == VISITED) | (other == VISITED) | (abs(one - other) <= tolerance)) - 1


@inline
def weight_from(votes: int, common: int, one_count: int, other_count: int) -> float:
    return NEUTRAL + votes / (4 * max(one_count + other_count - common, 1))


@inline
def trust_weight(
    one: tuple[np.ndarray, np.ndarray], other: tuple[np.ndarray, np.ndarray], tolerance: float
) -> float:
    """The weight of two users, each given as sorted items and the fields of their ratings."""
    (items, values), (other_items, other_values) = one, other
    at = other_at = votes = common = 0
    while at < len(items) and other_at < len(other_items):
        item, other_item = items[at], other_items[other_at]
        if item == other_item:
            votes += vote(values[at, VALUE], other_values[other_at, VALUE], tolerance)
            common += 1
        at += item <= other_item
        other_at += other_item <= item
    return weight_from(votes, common, len(items), len(other_items))
