"""Node vectors from a two-layer GCN over features, trained without labels on walks."""

from typing import Any

import numpy as np

from coterie.recommend.gnn.batches import BATCH_ENTRIES, Batch, Batches
from coterie.recommend.gnn.features import Features, read_features
from coterie.recommend.gnn.training import dropout_for, forward, optimizer_step, outputs_of, seeded
from coterie.recommend.related.methods import Params, Scores
from coterie.recommend.related.node2vec import nearest_to_seeds
from coterie.recommend.related.random_walk import walk
from coterie.recommend.related.transitions import all_transitions
from coterie.stream.errors import UsageError
from coterie.stream.graph.csr import Graph
from coterie.stream.graph.from_edges import EdgeSorter
from coterie.stream.graph.matrices import from_scipy, to_scipy
from coterie.stream.graph.source import GraphSource
from coterie.stream.runtime.memory import buffer_bytes
from coterie.stream.runtime.optional import importing_extra
from coterie.stream.runtime.scratch import Scratch

with importing_extra("gnn"):
    import torch
    from torch.nn import functional
    from torch_geometric.nn import GCN

_STEPS = 100
_RATE, _DROPOUT = 0.01, 0.5
_WIDTH = 128
_MOST_STARTS = 4096  # of walks, in one step
_NOISE_NODES = 256  # shared by all starts, so that scoring them is one matrix product


def gnn(source: GraphSource, seeds: np.ndarray, _: int, params: Params) -> Scores:
    if params.features is None:
        raise UsageError("gnn learns from the nodes' features; give --features or --text")
    return nearest_to_seeds(source.derived(_embed_features, params), seeds)


def _embed_features(source: GraphSource, params: Params) -> np.ndarray:
    features = params.features
    features = features if isinstance(features, Features) else read_features([features])
    nodes = source.find_all(features.ids)
    matrix = features.matrix(np.where(np.isin(nodes, source.blocked), -1, nodes), source.names.size)
    graph = _both_ways(source)
    batches = Batches(graph, matrix, params.seed, params.progress)
    passes, dropout = batches.passes(_STEPS), dropout_for(batches, _DROPOUT)
    params = params.with_walk_defaults(walks=1, steps=params.window)
    random = np.random.default_rng(params.seed)
    with seeded(params.seed):
        model = GCN(matrix.shape[1], _WIDTH, 2, params.dimensions)
        optimizer = torch.optim.Adam(model.parameters(), _RATE)
        for done in range(passes):
            params.progress("Training, passes", done, passes)
            for batch in batches.one_pass():
                if len(walks := _walks_in(batch, params, random)):
                    optimizer_step(optimizer, _walk_loss(forward(model, batch, dropout), walks))
        vectors = outputs_of(model, batches, params.dimensions)
    vectors[(graph.degrees == 0) & (np.diff(matrix.indptr) == 0)] = 0  # nothing is known of these
    return vectors


def _both_ways(source: GraphSource) -> Graph:
    """Without blocked nodes. Batches need the edges of a log of sessions to be undirected."""
    graph, sorter = source.load(), EdgeSorter(Scratch(buffer_bytes(None)))
    count = source.names.size
    for nodes in np.array_split(np.arange(count), 1 + graph.degrees.sum() // BATCH_ENTRIES):
        edges = to_scipy(graph, nodes).tocoo()
        ends, others = nodes[edges.row].astype(np.int32), edges.col
        kept = ~(np.isin(ends, source.blocked) | np.isin(others, source.blocked))
        sorter.add(ends[kept], others[kept], edges.data[kept].astype(float))
    return sorter.graph(count, 1.0, add_repeats=True)


def _walks_in(batch: Batch, params: Params, random: np.random.Generator) -> np.ndarray:
    """From nodes that have edges, so that none ends early."""
    graph = from_scipy(batch.adjacency)
    linked = np.flatnonzero(graph.degrees[: len(batch.nodes)])
    starts = random.permutation(linked)[:_MOST_STARTS]
    transitions = all_transitions(graph, Scratch(buffer_bytes(None)))
    return walk(transitions, starts, params.steps, params.p, params.q, int(random.integers(2**62)))


def _walk_loss(vectors: Any, walks: np.ndarray) -> Any:
    """Skip-gram with negative sampling, with each walk's start as the centre."""
    met = functional.embedding(torch.from_numpy(walks).long(), vectors)
    noise = vectors[torch.randint(len(vectors), (_NOISE_NODES,))]
    starts, contexts = met.split([1, walks.shape[1] - 1], dim=1)
    near, far = (starts * contexts).sum(dim=2), starts[:, 0] @ noise.T
    # One table serves centres and contexts, so negatives that outweigh the rest would collapse it.
    return functional.softplus(-near).mean() + functional.softplus(far).mean()
