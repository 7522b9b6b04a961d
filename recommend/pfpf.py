"""Scoring nodes by how many walks from the seeds meet them, and how often one walk returns."""

import numpy as np

from coterie.recommend.network import Network
from coterie.recommend.related_methods import Recipe, Scores
from coterie.recommend.walker import ENDED, walk
from coterie.stream.errors import UsageError

_MOST_STEPS = 20_000_000  # all are held at once


def pfpf(network: Network, seeds: np.ndarray, _: int, recipe: Recipe) -> Scores:
    """(The walks that contain a node) * (its most visits in one walk), over all seeds' walks."""
    # First-order walks this long forget their seed, and rank the hubs of the whole graph.
    recipe = recipe.walking(walks=100, steps=100, p=0.25, q=4.0)
    if len(seeds) * recipe.walks * recipe.steps > _MOST_STEPS:
        raise UsageError(
            f"pfpf takes at most {_MOST_STEPS:,} steps in all; give fewer seeds, walks or steps"
        )
    starts, ways = np.repeat(seeds, recipe.walks), network.local_ways()
    return score_walks(walk(ways, starts, recipe.steps, recipe.p, recipe.q, recipe.seed))


def score_walks(walks: np.ndarray) -> Scores:
    visits = walks.astype(np.int64) << 32 | np.arange(len(walks))[:, None]
    meetings, counts = np.unique(visits[walks != ENDED], return_counts=True)
    nodes = (meetings >> 32).astype(np.int32)
    firsts = np.flatnonzero(np.diff(nodes, prepend=-1))
    containing = np.diff(firsts, append=len(nodes))
    return Scores(nodes[firsts], containing * np.maximum.reduceat(counts, firsts))
