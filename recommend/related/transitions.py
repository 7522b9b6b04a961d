"""The edges out of each node and their probabilities, from a whole graph or a store's pages."""

from typing import NamedTuple

import numpy as np

from coterie.stream.graph.builder import SLICE_ENTRIES, Slice, Span, assemble, even_spans
from coterie.stream.graph.csr import Graph, edges_of
from coterie.stream.graph.source import GraphSource
from coterie.stream.runtime.intrinsics import borrow
from coterie.stream.runtime.jit import hot, inline, kernel
from coterie.stream.runtime.memory import buffer_bytes
from coterie.stream.runtime.scratch import Scratch
from coterie.stream.store.pages import Cursor, read_row
from coterie.stream.store.schema import DEGREE, TIES, USERS, link_weight
from coterie.stream.store.table import Table

NO_NODES = np.empty(0, np.int32)
NO_ROWS = Table(TIES, []).cursor()
_CACHED_ROWS = 1 << 16
_CACHED_EDGES = 1 << 22  # room that takes memory only as it is written


class Transitions(NamedTuple):
    """Read a node's edges with `out_edges`. Edges may be directed.

    Those of a whole graph are laid out in `graph`, whose weights are running shares, and threads
    may share them. Those of a store are read from `ties` as they are needed, by one thread, into
    two slots at the start of `graph`'s arrays. Since walks keep returning, rows are cached after
    the slots while there is room; of two that want one entry, the longer has it.
    """

    graph: Graph
    even: np.ndarray  # for each node of a whole graph, whether its edges are equally likely
    stored: bool
    ties: Cursor
    blocked: np.ndarray  # int32, rising: the nodes to which no edge leads
    cache: np.ndarray  # of rows: node + 1, start, count, even. A last row says where they end

    @property
    def size(self) -> int:
        return len(self.graph.degrees)


def all_transitions(graph: Graph, scratch: Scratch, blocked: np.ndarray = NO_NODES) -> Transitions:
    """Takes one pass. Edges past the allowance of `scratch` stay off the heap."""
    even = np.ones(len(graph.degrees), np.bool_)

    def make(span: Span) -> Slice:
        return Slice(slice(*span), *_lay_out(graph, *span, blocked, even))

    laid_out = assemble(make, even_spans(graph.degrees, SLICE_ENTRIES), len(even), scratch)
    return Transitions(laid_out, even, False, NO_ROWS, blocked, np.empty((0, 4), np.int32))


def global_transitions(source: GraphSource) -> Transitions:
    """For walking everywhere, on any number of threads."""
    return all_transitions(source.load(), Scratch(buffer_bytes(None)), source.blocked)


def local_transitions(source: GraphSource) -> Transitions:
    """For walking near the seeds. Of a store, this reads nothing yet."""
    if source.view is None:
        return source.derived(global_transitions)
    ties, degrees = source.view.table(TIES).cursor(), source.view.array(DEGREE, USERS)
    room, starts = 3 * len(ties.columns) + _CACHED_EDGES, np.empty(0, np.int64)
    cache = np.zeros((_CACHED_ROWS + 1, 4), np.int32)
    cache[_CACHED_ROWS, 0] = 2 * len(ties.columns)
    neighbors, shares = np.empty(room, np.uint32), np.empty(room, np.float32)
    slots = Graph(starts, degrees, neighbors, starts, shares, np.empty(0))
    return Transitions(slots, np.empty(0, np.bool_), True, ties, source.blocked, cache)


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
    graph: Graph, low: int, high: int, blocked: np.ndarray, even: np.ndarray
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
            end += not holds(blocked, others[at])
        degrees[node - low] = end - start
        even[node] = _accumulate(shares[start:end], shares[start:end])
        weighted |= not even[node]
    return degrees, neighbors[:end], shares[: end * weighted]


@inline
def _read_transitions(
    ties: Cursor, node: int, blocked: np.ndarray, neighbors: np.ndarray, shares: np.ndarray
) -> tuple[int, bool]:
    # The weights move to the front of the cursor's values, behind the entry being read.
    count, weights, even = 0, borrow(ties.values[0], 0, len(ties.columns)), True
    for entry in range(read_row(ties, node)):
        weight, other = link_weight(ties.values, entry), ties.columns[entry]
        if weight > 0 and not holds(blocked, other):
            neighbors[count], weights[count] = other, weight
            even &= weight == weights[0]
            count += 1
    return count, even or _accumulate(borrow(weights, 0, count), shares)


@hot
def _stored_span(transitions: Transitions, node: int, slot: int) -> tuple[int, int, bool]:
    """Where a node's edges start, their number, and whether they are equally likely."""
    cache, room = transitions.cache, len(transitions.ties.columns)
    entry, end = cache[node % _CACHED_ROWS], cache[_CACHED_ROWS, 0]
    if entry[0] == node + 1 or not room:
        return entry[1], entry[2], entry[3] != 0
    cached = transitions.graph.degrees[node] >= entry[2] and end + room <= len(
        transitions.graph.neighbors
    )
    start = end if cached else slot * room
    neighbors, shares = transitions.graph.neighbors[start:], transitions.graph.weights[start:]
    count, even = _read_transitions(transitions.ties, node, transitions.blocked, neighbors, shares)
    if cached:
        entry[0], entry[1], entry[2], entry[3] = node + 1, start, count, even
        cache[_CACHED_ROWS, 0] += count
    return start, count, even


@inline
def out_edges(transitions: Transitions, node: int, slot: int) -> tuple[np.ndarray, np.ndarray]:
    """A node's rising neighbours, and their running shares; no shares if all are equally likely.

    They last at least until the same slot, 0 or 1, is used again.
    """
    if transitions.stored:
        start, count, even = _stored_span(transitions, np.int64(node), np.int64(slot))
        neighbors = borrow(transitions.graph.neighbors, start, count)
        shares = borrow(transitions.graph.weights, start, count)
    else:
        neighbors, shares = edges_of(transitions.graph, np.uint64(node))
        even = transitions.even[np.uint64(node)]
    return neighbors, borrow(shares, 0, 0 if even else len(shares))
