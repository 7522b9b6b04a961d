"""The one random walker: weighted, and of first or second order (Grover and Leskovec, 2016).

Having come from t to v, a walk takes the edge to x in proportion to its weight times 1/p if x is
t, 1 if t has an edge to x, and 1/q otherwise. It draws by weight alone and accepts in proportion to
that factor, so it needs no table for each pair of edges.
"""

import numpy as np

from coterie.recommend.related.transitions import Transitions, count_up_to, holds, out_edges
from coterie.stream.runtime.jit import hot, inline
from coterie.stream.runtime.random import draw

ENDED = -1  # fills a walk after a dead end
_INTERLEAVED = 64  # walks that advance together, so that their cache misses overlap
_TRIAL_BITS = 22  # of a random counter, left for the trials of one step
_UNIT = 2.0**-31


def walk(
    transitions: Transitions,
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
    _fill(transitions, walks, 1 / p, 1 / q, int(seed), int(first))
    return walks


@inline
def _by_weight(neighbors: np.ndarray, shares: np.ndarray, bits: int) -> np.int64:
    at = count_up_to(shares, bits * _UNIT) if len(shares) else bits * len(neighbors) >> 31
    return np.int64(neighbors[np.uint64(at)])


@hot
def _fill(
    transitions: Transitions, walks: np.ndarray, back: float, away: float, seed: int, first: int
) -> None:
    count, length = walks.shape
    for low in range(0, count, _INTERLEAVED):
        for step in range(1, length):
            for row in range(low, min(low + _INTERLEAVED, count)):
                here, walks[row, step] = walks[row, step - 1], ENDED
                if here == ENDED:
                    continue
                neighbors, shares = out_edges(transitions, here, 0)
                counter = ((first + row) * length + step) << _TRIAL_BITS
                if (back != 1 or away != 1) and step > 1 and len(neighbors) > 1:
                    before = walks[row, step - 2]
                    near, _ = out_edges(transitions, before, 1)
                    walks[row, step] = _biased(
                        neighbors, shares, before, near, back, away, seed, counter
                    )
                elif len(neighbors):
                    walks[row, step] = _by_weight(neighbors, shares, draw(seed, counter))


@inline
def _biased(
    neighbors: np.ndarray,
    shares: np.ndarray,
    before: np.int64,
    near: np.ndarray,
    back: float,
    away: float,
    seed: int,
    counter: int,
) -> np.int64:
    """What the way back has above the others' bound is drawn apart, so that few trials fail."""
    bound = max(away, 1.0)
    excess = (back - bound) * _share_of(neighbors, shares, before) if back > bound else 0.0
    while True:
        sample = draw(seed, counter + 1) * _UNIT * (bound + excess)
        if sample >= bound:
            return before
        there = _by_weight(neighbors, shares, draw(seed, counter))
        if _accepts(before, near, there, back, away, sample):
            return there
        counter += 2


@inline
def _share_of(neighbors: np.ndarray, shares: np.ndarray, node: int) -> float:
    at = count_up_to(neighbors, node) - 1
    if at < 0 or neighbors[at] != node:
        return 0.0
    return shares[at] - (shares[at - 1] if at else 0) if len(shares) else 1 / len(neighbors)


@inline
def _accepts(
    before: int, near: np.ndarray, there: int, back: float, away: float, sample: float
) -> bool:
    if there == before:
        return sample < back
    if (sample < 1) == (sample < away):  # the search could not change the answer
        return sample < 1
    return holds(near, there) == (sample < 1)
