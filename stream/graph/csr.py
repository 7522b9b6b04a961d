"""The undirected graph that partitioning kernels read, on the heap or in a map alike."""

from typing import NamedTuple

import numpy as np

from coterie.stream.runtime.intrinsics import borrow
from coterie.stream.runtime.jit import inline, kernel

LARGE_ENTRIES = 1 << 21


class Graph(NamedTuple):
    """Each edge appears at both ends. There are no loops and no repeats.

    A node's neighbours begin at `neighbors[starts[node]]`, and their weights at
    `weights[weight_starts[node]]`. Rows need not be adjacent, and may share their weights.
    """

    starts: np.ndarray  # int64
    degrees: np.ndarray  # int32
    neighbors: np.ndarray  # uint32
    weight_starts: np.ndarray  # int64
    weights: np.ndarray  # float32
    sizes: np.ndarray  # float64: the weight of each node


@inline
def edges_of(graph: Graph, node: int) -> tuple[np.ndarray, np.ndarray]:
    """A node's neighbours, and the weights of the edges to them."""
    start, weight_start, degree = graph.starts[node], graph.weight_starts[node], graph.degrees[node]
    return borrow(graph.neighbors, start, degree), borrow(graph.weights, weight_start, degree)


@kernel
def packed_graph(
    offsets: np.ndarray, neighbors: np.ndarray, weights: np.ndarray, sizes: np.ndarray
) -> Graph:
    """A graph from compressed sparse rows."""
    degrees = np.empty(len(sizes), np.int32)
    for node in range(len(sizes)):
        degrees[node] = offsets[node + 1] - offsets[node]
    return Graph(offsets[:-1], degrees, neighbors, offsets[:-1], weights, sizes)


def is_large(graph: Graph) -> bool:
    """Whether one pass over a graph is worth spreading over threads."""
    return entry_count(graph) > LARGE_ENTRIES


def entry_count(graph: Graph) -> int:
    """Twice the number of edges."""
    return int(graph.degrees.sum())


@kernel
def total_weight(graph: Graph) -> float:
    """Of the edges, counted from both ends."""
    total = 0.0
    for node in range(len(graph.sizes)):
        for weight in edges_of(graph, node)[1]:
            total += weight
    return total
