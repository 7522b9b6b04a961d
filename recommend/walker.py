"""The one random walker: weighted, and of first or second order (Grover and Leskovec, 2016).

Having come from t to v, a walk takes the edge to x in proportion to its weight times 1/p if x is
t, 1 if t has an edge to x, and 1/q otherwise. It draws by weight alone and accepts in proportion to
that factor, so it needs no table for each pair of edges.
"""

import numpy as np

from coterie.partition.chance import draw
from coterie.recommend.ways import Ways, count_up_to, holds, ways_of
from coterie.stream.jit import hot, inline

ENDED = -1  # fills a walk after a dead end
_ABREAST = 64  # walks that advance together, so that their cache misses overlap
_TRIAL_BITS = 22  # of a random counter, left for the trials of one step
_UNIT = 2.0**-31


def walk(
    ways: Ways,
    starts: np.ndarray,
    steps: int,
    p: float = 1.0,
    q: float = 1.0,
    seed: int = 0,
    first: int = 0,
) -> np.ndarray:
    """A row of `steps + 1` int32 nodes for each start.

    Row i is walk number `first + i` of the seed, so the walks never depend on how they are batched.
    """
    walks = np.empty((len(starts), steps + 1), np.int32)
    walks[:, 0] = starts
    _fill(ways, walks, 1 / p, 1 / q, int(seed), int(first))
    return walks


@inline
def _by_weight(neighbors: np.ndarray, shares: np.ndarray, bits: int) -> int:
    at = count_up_to(shares, bits * _UNIT) if len(shares) else bits * len(neighbors) >> 31
    return np.int64(neighbors[np.uint64(at)])


@hot
def _fill(ways: Ways, walks: np.ndarray, back: float, away: float, seed: int, first: int) -> None:
    count, length = walks.shape
    second_order, ceiling = back != 1 or away != 1, max(back, away, 1.0)
    for low in range(0, count, _ABREAST):
        for step in range(1, length):
            for row in range(low, min(low + _ABREAST, count)):
                here, walks[row, step] = walks[row, step - 1], ENDED
                if here == ENDED:
                    continue
                neighbors, shares = ways_of(ways, here, 0)
                if not len(neighbors):
                    continue
                counter = ((first + row) * length + step) << _TRIAL_BITS
                there = _by_weight(neighbors, shares, draw(seed, counter))
                if second_order and step > 1 and len(neighbors) > 1:
                    before = walks[row, step - 2]
                    near, _ = ways_of(ways, before, 1)
                    while not _accepts(
                        before, near, there, back, away, draw(seed, counter + 1) * _UNIT * ceiling
                    ):
                        counter += 2
                        there = _by_weight(neighbors, shares, draw(seed, counter))
                walks[row, step] = there


@inline
def _accepts(
    before: int, near: np.ndarray, there: int, back: float, away: float, dart: float
) -> bool:
    if there == before:
        return dart < back
    if (dart < 1) == (dart < away):  # the search could not change the answer
        return dart < 1
    return holds(near, there) == (dart < 1)
