"""How trust, distrust and blocks scale what one user counts for with another."""

from typing import NamedTuple

import numpy as np

from coterie.recommend.ranking.context import QueryContext
from coterie.stream.runtime.jit import inline
from coterie.stream.store.pages import Cursor, find_entry
from coterie.stream.store.schema import BLOCKS, TIES, TRUST_GIVEN

MOST_TRUST_FACTOR = 4.0  # of a trusted user, beside a friend's 1


class Relations(NamedTuple):
    ties: Cursor
    blocks: Cursor


def relations_of(context: QueryContext) -> Relations:
    return Relations(context.cursor(TIES), context.cursor(BLOCKS))


@inline
def trust_factor(relations: Relations, user: int, other: int, tie: np.ndarray) -> float:
    """What scales another user's weight: 0 if distrusted or blocked, explicit trust, or else 1.

    `tie` is scratch of shape (1, 3), and is left holding the pair's tie.
    """
    find_entry(relations.ties, user, other, tie, 0)
    if len(relations.blocks.runs):
        block = relations.blocks.values
        find_entry(relations.blocks, user, other, block, 0)
        if block[0, 0] == 1 or block[0, 1] == 1:
            return 0.0
    trust = tie[0, TRUST_GIVEN]
    if trust > MOST_TRUST_FACTOR / 2:  # from here it bends toward the most, which no weight reaches
        return MOST_TRUST_FACTOR - MOST_TRUST_FACTOR**2 / 4 / trust
    return 1.0 if np.isnan(trust) else max(trust, 0.0)
