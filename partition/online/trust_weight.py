"""The trust weight: how far two users' ratings bear out their friendship.

    weight = 0.75 + overlap * agreement / 4 = 0.75 + (similar - dissimilar) / (4 * union)

Overlap is the share of their items that both have. Agreement is similar less dissimilar ratings,
over those common items. The weight runs from 0.5 to 1, and is above 0.75 when they agree.
"""

import numpy as np

from coterie.stream.runtime.jit import inline
from coterie.stream.store.scale import Scale
from coterie.stream.store.schema import VALUE, VISITED

NEUTRAL = 0.75


@inline
def vote(one: float, other: float, scale: Scale) -> int:
    """1 for ratings within a quarter of the scale, else -1.

    A visit is similar to anything, and as values become amounts, so do they to each other.
    """
    low, high = scale.low, scale.high
    gap = abs(min(max(one, low), high) - min(max(other, low), high))
    near = gap <= (high - low) * (0.25 + 0.75 * scale.amounts) * (1 + 1e-9)
    same_side = (scale.amounts == 0) | ((one >= 0) == (other >= 0))
    return 2 * ((one == VISITED) | (other == VISITED) | (near & same_side)) - 1


@inline
def weight_from(votes: int, common: int, one_count: int, other_count: int) -> float:
    return NEUTRAL + votes / (4 * max(one_count + other_count - common, 1))


@inline
def trust_weight(
    one: tuple[np.ndarray, np.ndarray], other: tuple[np.ndarray, np.ndarray], scale: Scale
) -> float:
    """The weight of two users, each given as sorted items and the fields of their ratings."""
    (items, values), (other_items, other_values) = one, other
    at = other_at = votes = common = 0
    while at < len(items) and other_at < len(other_items):
        item, other_item = items[at], other_items[other_at]
        if item == other_item:
            votes += vote(values[at, VALUE], other_values[other_at, VALUE], scale)
            common += 1
        at += item <= other_item
        other_at += other_item <= item
    return weight_from(votes, common, len(items), len(other_items))
