"""Summing a node's edges by the label at their other end: the inner loop of most kernels here."""

import threading
from typing import NamedTuple

import numpy as np

from coterie.stream.graph.csr import Graph, edges_of
from coterie.stream.runtime.jit import inline


class Tally(NamedTuple):
    """One thread's scratch. Whoever adds to `sums` sets them back to zero."""

    sums: np.ndarray  # a power of two long; labels past its end wrap around
    seen: np.ndarray


class Tallies(threading.local):
    def __init__(self, labels: int) -> None:
        length = 1 << (labels - 1).bit_length()
        self.own = Tally(np.zeros(length, np.float32), np.empty(length + 1, np.uint32))


@inline
def add_edges(graph: Graph, node: int, labels: np.ndarray, tally: Tally, count: int) -> int:
    """Add a node's edges to the sums, and list new labels in `seen` from `count` on. Returns it."""
    neighbors, weights = edges_of(graph, node)
    mask = np.uint32(len(tally.sums) - 1)
    for at in range(len(neighbors)):
        label = np.uint32(labels[neighbors[at]])
        before = tally.sums[label & mask]
        tally.sums[label & mask] = before + weights[at]
        tally.seen[np.uint64(count)] = label
        count += before == 0
    return count
