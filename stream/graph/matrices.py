"""A `Graph` as a SciPy matrix, and back."""

import numpy as np
from scipy import sparse

from coterie.stream.graph.csr import Graph, packed_graph


def to_scipy(graph: Graph, nodes: np.ndarray | slice = np.s_[:]) -> sparse.csr_array:
    """A copy of the rows of these nodes, in float32. Each keeps the order of its edges."""
    degrees = graph.degrees[nodes]
    offsets = np.append(0, np.cumsum(degrees, dtype=np.int64))

    def gather(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
        return values[np.repeat(starts[nodes] - offsets[:-1], degrees) + np.arange(offsets[-1])]

    index = np.int32 if offsets[-1] < 2**31 else np.int64
    places = gather(graph.neighbors, graph.starts).astype(index), offsets.astype(index)
    weights = gather(graph.weights, graph.weight_starts)
    return sparse.csr_array((weights, *places), (len(degrees), len(graph.degrees)))


def from_scipy(matrix: sparse.csr_array) -> Graph:
    """Row i has the edges out of node i. Each node weighs 1."""
    offsets, neighbors = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32)
    weights = matrix.data.astype(np.float32, copy=False)
    return packed_graph(offsets, neighbors, weights, np.ones(matrix.shape[0]))
