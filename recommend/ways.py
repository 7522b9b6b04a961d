"""The ways out of each node and their probabilities, from a whole graph or a store's pages alike."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from coterie.partition.assembly import SLICE_ENTRIES, Kept, Slice, assemble, even_spans
from coterie.partition.graph import Graph, edges_of
from coterie.stream.jit import hot, inline, kernel
from coterie.stream.machine import borrow
from coterie.stream.pages import Cursor, read_row
from coterie.stream.schema import TIES, link_weight
from coterie.stream.scratch import Scratch
from coterie.stream.table import Table
from coterie.stream.threads import in_order

NO_NODES = np.empty(0, np.int32)
NO_ROWS = Table(TIES, []).cursor()


class Ways(NamedTuple):
    """Read a node's ways with `ways_of`. Edges may be directed.

    Those of a whole graph are laid out in `graph`, whose weights are running shares, and threads
    may share them. Those of a store are read from `ties` as they are needed, into two slots at the
    start of `graph`'s arrays, by one thread.
    """

    graph: Graph
    even: np.ndarray  # for each node of a whole graph, whether its ways are equally likely
    stored: bool
    ties: Cursor
    closed: np.ndarray  # int32, rising: the nodes to which no way leads

    @property
    def size(self) -> int:
        return len(self.graph.degrees)


def whole_ways(graph: Graph, scratch: Scratch, closed: np.ndarray = NO_NODES) -> Ways:
    """Takes one pass. Edges past the allowance of `scratch` stay off the heap."""
    even = np.ones(len(graph.degrees), np.bool_)

    def make_all(keep: Callable[[Slice], Kept]) -> Iterator[Kept]:
        def make(span: tuple[int, int]) -> Kept:
            return keep(Slice(slice(*span), *_lay_out(graph, *span, closed, even)))

        return in_order(make, even_spans(graph.degrees, SLICE_ENTRIES))

    return Ways(assemble(make_all, len(even), scratch), even, False, NO_ROWS, closed)


def stored_ways(ties: Cursor, degrees: np.ndarray, closed: np.ndarray) -> Ways:
    """Reads nothing yet."""
    room, starts = 2 * len(ties.columns), np.empty(0, np.int64)
    neighbors, shares = np.empty(room, np.uint32), np.empty(room, np.float32)
    slots = Graph(starts, degrees, neighbors, starts, shares, np.empty(0))
    return Ways(slots, np.empty(0, np.bool_), True, ties, closed)


@inline
def count_up_to(rising: np.ndarray, value: float) -> int:
    """How many elements are no greater than a value."""
    low, size = 0, len(rising)
    while size > 0:
        half = size >> 1
        low += (size - half) * (rising[np.uint64(low + half)] <= value)
        size = half
    return low


@inline
def holds(rising: np.ndarray, node: int) -> bool:
    count = count_up_to(rising, node)
    return count > 0 and rising[np.uint64(count - 1)] == node


@inline
def _accumulate(weights: np.ndarray, shares: np.ndarray) -> bool:
    """Write the running shares of the weights. Returns whether all are the same."""
    heaviest, lightest, total, running = 0.0, np.inf, 0.0, 0.0
    for weight in weights:
        heaviest, lightest = max(heaviest, weight), min(lightest, weight)
    for weight in weights:
        total += weight / heaviest
    for at in range(len(weights)):
        running += weights[at] / heaviest
        shares[at] = running / total
    return lightest >= heaviest


@kernel
def _lay_out(
    graph: Graph, low: int, high: int, closed: np.ndarray, even: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    room, end, weighted = 0, 0, False
    for node in range(low, high):
        room += graph.degrees[node]
    degrees = np.empty(high - low, np.int32)
    neighbors, shares = np.empty(room, np.uint32), np.empty(room, np.float32)
    for node in range(low, high):
        start, (others, weights) = end, edges_of(graph, node)
        for at in np.argsort(others):
            neighbors[end], shares[end] = others[at], weights[at]
            end += not holds(closed, others[at])
        degrees[node - low] = end - start
        even[node] = _accumulate(shares[start:end], shares[start:end])
        weighted |= not even[node]
    return degrees, neighbors[:end], shares[: end * weighted]


@hot
def _read_ways(
    ties: Cursor, node: int, closed: np.ndarray, neighbors: np.ndarray, shares: np.ndarray
) -> tuple[int, bool]:
    # The weights move to the front of the cursor's values, behind the entry being read.
    count, weights, even = 0, borrow(ties.values[0], 0, len(ties.columns)), True
    for entry in range(read_row(ties, node)):
        weight, other = link_weight(ties.values, entry), ties.columns[entry]
        if weight > 0 and not holds(closed, other):
            neighbors[count], weights[count] = other, weight
            even &= weight == weights[0]
            count += 1
    return count, even or _accumulate(borrow(weights, 0, count), shares)


@inline
def ways_of(ways: Ways, node: int, slot: int) -> tuple[np.ndarray, np.ndarray]:
    """A node's rising neighbours, and their running shares; no shares if all are equally likely.

    They last until the same slot, 0 or 1, is used again.
    """
    if ways.stored:
        room = len(ways.ties.columns)
        neighbors = borrow(ways.graph.neighbors, slot * room, room)
        shares = borrow(ways.graph.weights, slot * room, room)
        count, even = 0, True
        if room:
            count, even = _read_ways(ways.ties, np.int64(node), ways.closed, neighbors, shares)
    else:
        neighbors, shares = edges_of(ways.graph, np.uint64(node))
        count, even = len(neighbors), ways.even[np.uint64(node)]
    return borrow(neighbors, 0, count), borrow(shares, 0, 0 if even else count)
