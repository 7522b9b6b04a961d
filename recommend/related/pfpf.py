"""Scoring nodes by how many walks from the seeds meet them, and how often one walk returns."""

import numpy as np

from coterie.recommend.related.methods import Params, Scores
from coterie.recommend.related.random_walk import ENDED, walk
from coterie.recommend.related.transitions import local_transitions
from coterie.stream.errors import UsageError
from coterie.stream.graph.source import GraphSource
from coterie.stream.runtime.jit import hot

_MOST_STEPS = 20_000_000  # all are held at once


def pfpf(source: GraphSource, seeds: np.ndarray, _: int, params: Params) -> Scores:
    """(The walks that contain a node) * (its most visits in one walk), over all seeds' walks."""
    # First-order walks this long forget their seed, and rank the hubs of the whole graph.
    params = params.with_walk_defaults(walks=100, steps=100, p=0.25, q=4.0)
    if len(seeds) * params.walks * params.steps > _MOST_STEPS:
        raise UsageError(
            f"pfpf takes at most {_MOST_STEPS:,} steps in all; give fewer seeds, walks or steps"
        )
    starts, transitions = np.repeat(seeds, params.walks), local_transitions(source)
    return score_walks(walk(transitions, starts, params.steps, params.p, params.q, params.seed))


def score_walks(walks: np.ndarray) -> Scores:
    bits = len(walks).bit_length()
    # NumPy sorts narrow integers twice as fast.
    narrow = int(walks.max(initial=0)).bit_length() + bits < 32
    visits: np.ndarray = walks.astype(np.int32 if narrow else np.int64)
    visits <<= bits
    visits |= np.arange(len(walks), dtype=np.int32)[:, None]
    (visits := visits.ravel()).sort()
    visits = visits[visits.searchsorted(visits.dtype.type(ENDED), "right") :]
    nodes, scores = np.empty(len(visits) + 1, np.int32), np.empty(len(visits) + 1, np.int64)
    stop = _tally(visits.astype(np.int64, copy=False), bits, nodes, scores) + 1
    return Scores(nodes[1:stop], scores[1:stop])


@hot
def _tally(visits: np.ndarray, bits: int, nodes: np.ndarray, scores: np.ndarray) -> int:
    """Of sorted visits, each a node above the `bits` of its walk. Writes from index 1 on."""
    count = containing = repeats = most = 0
    previous = -1
    for visit in visits:
        # Products in place of branches, which would mostly be mispredicted.
        same_node, same_walk = visit >> bits == previous >> bits, visit == previous
        containing = containing * same_node + 1 - same_walk
        repeats = repeats * same_walk + 1
        most, previous = max(most * same_node, repeats), visit
        count += 1 - same_node
        nodes[count], scores[count] = visit >> bits, containing * most
    return count
