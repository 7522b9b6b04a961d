"""Node vectors from walks and skip-gram (Grover and Leskovec, 2016), and ranking by cosine."""

import numpy as np

from coterie.recommend.related.methods import Params, Scores
from coterie.recommend.related.random_walk import ENDED, walk
from coterie.recommend.related.skip_gram import Pairs, SkipGram
from coterie.recommend.related.transitions import global_transitions
from coterie.stream.graph.source import GraphSource
from coterie.stream.runtime.random import shuffled
from coterie.stream.runtime.threads import in_order

_RATE = 0.05  # twice word2vec's, under which one pass over the walks learns too little
_BATCH_PAIRS = 1 << 20
_BATCHES = 4  # in a round, which has one learning rate
_LEAST_ROUNDS = 32
_COSINES_AT_ONCE = 1 << 22


def node2vec(source: GraphSource, seeds: np.ndarray, _: int, params: Params) -> Scores:
    return nearest_to_seeds(source.derived(embed_nodes, params), seeds)


def nearest_to_seeds(vectors: np.ndarray, seeds: np.ndarray) -> Scores:
    """Each node's highest cosine to any seed. A vector of zeros is related to nothing."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    seeds = seeds[lengths[seeds] > 0]
    if not len(seeds):
        return Scores(seeds, lengths[:0])
    directions = (vectors[seeds] / lengths[seeds, None]).T
    parts = np.array_split(vectors, 1 + len(vectors) * len(seeds) // _COSINES_AT_ONCE)
    best = np.concatenate([(part @ directions).max(axis=1) for part in parts])
    nodes = np.flatnonzero(lengths).astype(np.int32)
    return Scores(nodes, np.minimum(best[nodes] / lengths[nodes], 1))


def embed_nodes(source: GraphSource, params: Params) -> np.ndarray:
    """A float32 row for each node; zeros for one with no edges. Walks are never all held."""
    transitions, params = (
        source.derived(global_transitions),
        params.with_walk_defaults(walks=10, steps=80),
    )
    order, count = shuffled(transitions.size, params.seed), transitions.size * params.walks
    batch = _BATCH_PAIRS // ((params.steps + 1) * (params.window + 1))
    batch = max(1, min(batch, count // (_BATCHES * _LEAST_ROUNDS)))

    def walks_from(first: int) -> np.ndarray:
        starts = order[np.arange(first, min(first + batch, count)) % transitions.size]
        return walk(transitions, starts, params.steps, params.p, params.q, params.seed, first)

    def pairs_from(first: int) -> Pairs:
        return model.pairs(walks_from(first), params.window, first)

    visits = np.ones(transitions.size)
    for walks in in_order(walks_from, range(0, transitions.size, batch)):
        np.add.at(visits, walks[walks != ENDED], 1.0)
    model = SkipGram(visits, params.dimensions, params.seed)
    for first in range(0, count, batch * _BATCHES):
        last = min(first + batch * _BATCHES, count)
        batches = list(in_order(pairs_from, range(first, last, batch)))
        model.train(batches, _RATE * (1 - (first + last) / 2 / count))
        params.progress("Learning from walks", last, count)
    return model.vectors()
