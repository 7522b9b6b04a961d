"""PageRank, in passes over edges that may lie in a map."""

from functools import partial

import numpy as np

from coterie.stream.graph.builder import SLICE_ENTRIES, even_spans
from coterie.stream.graph.csr import Graph, edges_of
from coterie.stream.runtime.jit import hot, kernel
from coterie.stream.runtime.progress import Progress
from coterie.stream.runtime.threads import in_order

TOLERANCE = 1e-8  # on the sum of all changes in one pass


def pagerank(followers: Graph, damping: float, progress: Progress) -> np.ndarray:
    """A node's row holds those who pass rank to it. Dead ends pass theirs to everyone.

    Passes carry only the latest changes. Rounding is then relative to those, so that float32 is
    enough, and what is read at random takes half the room in the processor's cache.
    """
    count, spans = len(followers.degrees), even_spans(followers.degrees, SLICE_ENTRIES)
    given = column_sums(followers).astype(np.float32)
    dead_ends = given == 0
    given[dead_ends] = np.inf
    ranks, changes = np.full(count, 1 / count), np.full(count, 1 / count, np.float32)
    shares, passes = np.empty_like(changes), 0
    while True:
        np.divide(changes, given, out=shares)
        floor = damping * (changes.sum(where=dead_ends, dtype=float) - (passes == 0)) / count
        moved = sum(in_order(partial(_gather, followers, shares, damping, floor, changes), spans))
        ranks += changes
        progress("PageRank passes", passes := passes + 1, None)
        if moved <= TOLERANCE:
            return ranks
        # Changes sum to 0. What rounding leaves of that sum would fade only with the damping.
        changes -= changes.mean(dtype=float)


@kernel
def column_sums(graph: Graph) -> np.ndarray:
    """For each node, its weight in the rows of all others."""
    sums = np.zeros(len(graph.degrees))
    for node in range(len(sums)):
        neighbors, weights = edges_of(graph, node)
        for at in range(len(neighbors)):
            sums[neighbors[at]] += weights[at]
    return sums


@hot
def _gather(
    followers: Graph,
    shares: np.ndarray,
    damping: float,
    floor: float,
    changes: np.ndarray,
    span: tuple[int, int],
) -> float:
    moved = 0.0
    for node in range(span[0], span[1]):
        neighbors, weights = edges_of(followers, node)
        taken = 0.0
        for at in range(len(neighbors)):
            taken += shares[neighbors[at]] * weights[at]
        changes[node] = change = floor + damping * taken
        moved += abs(change)
    return moved
