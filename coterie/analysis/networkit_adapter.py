"""What NetworKit does for analysis: communities that do not overlap."""

import contextlib
from collections.abc import Iterator
from typing import Any

import networkit
import numpy as np

from coterie.partition.kway.metrics import score_parts
from coterie.stream.graph.csr import Graph
from coterie.stream.graph.from_store import edge_list


def by_modularity(graph: Graph, method: str, seed: int) -> np.ndarray:
    """Each node's community by "louvain" or "leiden"."""
    count = len(graph.degrees)
    if not graph.degrees.any():
        return np.arange(count)
    converted = _to_networkit(count, *edge_list(graph, 0, count))
    with _seeded(seed):
        if method == "leiden":
            search = networkit.community.ParallelLeiden(converted)
        else:
            search = networkit.community.PLM(converted, refine=True, par="none randomized")
        return np.array(search.run().getPartition().getVector())


def girvan_newman(graph: Graph, k: int | None) -> np.ndarray:
    """The first split into k communities or more; with no k, the split of greatest modularity."""

    def modularity(parts: np.ndarray) -> float:
        return score_parts(graph, parts, np.ones(parts.max() + 1)).modularity

    with _seeded(0):
        if k is None:
            return max(_splits(graph), key=modularity)
        return next(parts for parts in _splits(graph) if parts.max() + 1 >= k)


def _splits(graph: Graph) -> Iterator[np.ndarray]:
    """The components, each time that removing the edge on most shortest paths makes another."""
    count, known = len(graph.degrees), 0
    first, second, _ = edge_list(graph, 0, count)
    while True:
        whole = _to_networkit(
            count, first, second
        )  # named, since the search does not keep it alive
        search = networkit.components.ConnectedComponents(whole).run()
        if search.numberOfComponents() > known:
            known = search.numberOfComponents()
            yield np.array(search.getPartition().getVector(), np.int32)
        if not len(first):
            return
        # Nodes with no edges are left out, since each search takes time for every node.
        linked, ends = np.unique([first, second], return_inverse=True)
        converted = _to_networkit(len(linked), *ends.reshape(2, -1), indexed=True)
        paths = networkit.centrality.Betweenness(converted, computeEdgeCentrality=True).run()
        busiest = np.argmax(paths.edgeScores())
        first, second = np.delete(first, busiest), np.delete(second, busiest)


def _to_networkit(
    count: int,
    first: np.ndarray,
    second: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    indexed: bool = False,
) -> Any:
    ends = first.astype(np.uint64), second.astype(np.uint64)
    converted = networkit.Graph(count, weighted=weights is not None, edgesIndexed=indexed)
    if len(first):
        converted.addEdges(ends if weights is None else (weights, ends))
    return converted


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """On several threads, NetworKit's results differ from run to run."""
    threads = networkit.getMaxNumberOfThreads()
    networkit.setNumberOfThreads(1)
    networkit.setSeed(seed, False)
    try:
        yield
    finally:
        networkit.setNumberOfThreads(threads)
