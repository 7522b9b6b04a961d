"""The pieces of a graph that a network sees at once (after Cluster-GCN: Chiang et al., 2019).

A large graph is cut by the multilevel partitioner. A batch is some random parts, and a halo of the
other nodes with most edges into them, so that few edges are lost at its boundary.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from coterie.stream.graph.csr import Graph
from coterie.stream.graph.matrices import to_scipy
from coterie.stream.runtime.memory import buffer_bytes
from coterie.stream.runtime.progress import Progress
from coterie.stream.runtime.scratch import Scratch

BATCH_ENTRIES = 1 << 18  # a node's entries are its edges, its features and a few for itself
_NODE_ENTRIES = 4
_PARTS_IN_A_BATCH = 32  # with few, each step pulls toward the labels that they happen to hold


class Batch(NamedTuple):
    """The first rows of the matrices are those of `nodes`, and the rest are the halo's."""

    nodes: np.ndarray
    adjacency: sparse.csr_array  # symmetric, with a mean weight of 1
    features: sparse.csr_array
    unseen: np.ndarray  # by row: its edges that are not in the batch


class Batches:
    def __init__(
        self, graph: Graph, features: sparse.csr_array, seed: int, progress: Progress
    ) -> None:
        """The graph is undirected. Rows of `features` past its nodes are nodes with no edges."""
        self.features, self._random = features, np.random.default_rng(seed)
        self._graph = graph = _with_lone_nodes(graph, features.shape[0])
        self._own_entries = np.diff(features.indptr) + _NODE_ENTRIES
        largest = BATCH_ENTRIES // (4 * _PARTS_IN_A_BATCH)  # so that a hub fits in a part
        sizes = np.minimum(graph.degrees + self._own_entries, largest).astype(float)
        self.count = int(np.ceil(sizes.sum() / BATCH_ENTRIES))
        if self.count > 1:
            self._parts = _cut(graph, sizes, self.count * _PARTS_IN_A_BATCH, seed, progress)

    def one_pass(self) -> Iterator[Batch]:
        """Each node is in one batch. Parts are grouped anew each time."""
        if self.count == 1:
            yield self._whole
            return
        for group in self._random.permutation(len(self._parts)).reshape(self.count, -1):
            yield self._batch(np.sort(np.concatenate([self._parts[part] for part in group])))

    def passes(self, steps: int) -> int:
        """Enough for this many batches; at least two, since the first meets each node untrained."""
        return max(2, -(-steps // self.count))

    @cached_property
    def _whole(self) -> Batch:
        return self._batch(np.arange(self.features.shape[0]))

    def _batch(self, nodes: np.ndarray) -> Batch:
        edges = to_scipy(self._graph, nodes).tocoo()
        rows, neighbors, weights = edges.row, edges.col, edges.data
        outside, counts = np.unique(neighbors[~np.isin(neighbors, nodes)], return_counts=True)
        outside = outside[np.argsort(-counts, kind="stable")]
        halo = outside[np.cumsum(self._own_entries[outside]) <= BATCH_ENTRIES]
        members = np.concatenate([nodes, halo])
        places = np.full(self.features.shape[0], -1, np.int32)
        places[members] = np.arange(len(members))
        columns = places[neighbors]
        kept, usual = columns >= 0, float(np.median(weights)) if len(weights) else 1.0
        entries = (weights[kept] / usual).astype(np.float32), (rows[kept], columns[kept])
        adjacency = sparse.csr_array(entries, (len(members), len(members)))
        adjacency = adjacency.maximum(adjacency.T)
        unseen = self._graph.degrees[members] - np.diff(adjacency.indptr)
        return Batch(nodes, adjacency, self.features[members], unseen)


def _with_lone_nodes(graph: Graph, count: int) -> Graph:
    by_node = {name: getattr(graph, name) for name in ("starts", "degrees", "weight_starts")}
    return graph._replace(**{name: np.pad(x, (0, count - len(x))) for name, x in by_node.items()})


def _cut(
    graph: Graph, sizes: np.ndarray, k: int, seed: int, progress: Progress
) -> list[np.ndarray]:
    from coterie.partition.kway.balance import part_bounds, repair
    from coterie.partition.multilevel.partitioner import multilevel
    from coterie.partition.problem import Problem

    # No node is over half of a part, so with this much slack they always fit.
    bounds, scratch = part_bounds(sizes, [1] * k, 0.5), Scratch(buffer_bytes(None))
    problem = Problem(sizes, *bounds, lambda: graph, scratch, "fast", seed % 2**32)
    problem.progress = progress
    parts = repair(problem, multilevel(problem))
    return np.split(np.argsort(parts, kind="stable"), np.cumsum(np.bincount(parts))[:-1])
