"""Putting a graph together from slices of its rows, without holding its edges on the heap."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from coterie.stream.graph.csr import Graph
from coterie.stream.runtime.scratch import Arena, Scratch
from coterie.stream.runtime.threads import in_order

SLICE_ENTRIES = 1 << 19


class Slice(NamedTuple):
    """The rows of some nodes, one after another. With no weights, every edge weighs 1."""

    nodes: np.ndarray | slice
    degrees: np.ndarray
    neighbors: np.ndarray
    weights: np.ndarray


Span = tuple[int, int]
_Stored = tuple[np.ndarray | slice, np.ndarray, np.ndarray]


class GraphBuilder:
    """A graph of `count` nodes that weigh 1. Those in no slice have no edges."""

    def __init__(self, count: int, scratch: Scratch) -> None:
        self._arena = Arena(scratch)
        self._starts, self._degrees = np.zeros(count, np.int64), np.zeros(count, np.int32)

    def add(self, made: Slice) -> _Stored:
        """Any thread may call this."""
        self._degrees[made.nodes] = made.degrees
        self._starts[made.nodes] = np.cumsum(made.degrees) - made.degrees
        return made.nodes, self._arena.keep(made.neighbors), self._arena.keep(made.weights)

    def finish(self, added: Iterable[_Stored]) -> Graph:
        arena, starts, degrees, kept = self._arena, self._starts, self._degrees, list(added)
        ones = arena.keep(np.ones(degrees.max(initial=1), np.float32))
        neighbors, neighbor_bases = arena.span([ones, *(made[1] for made in kept)], np.uint32)
        weights, weight_bases = arena.span(
            [ones, *(made[2] for made in kept if len(made[2]))], np.float32
        )
        weight_starts = np.zeros(len(starts), np.int64)  # takes no memory unless it is written
        bases = iter(weight_bases)
        if ones_base := next(bases):
            weight_starts[:] = ones_base
        for (nodes, _, own_weights), base in zip(kept, neighbor_bases[1:], strict=True):
            if len(own_weights):
                weight_starts[nodes] = starts[nodes] + next(bases)
            starts[nodes] += base
        return Graph(starts, degrees, neighbors, weight_starts, weights, np.ones(len(starts)))


def assemble(
    make: Callable[[Span], Slice], spans: list[Span], count: int, scratch: Scratch
) -> Graph:
    """The slices are made on all threads."""
    builder = GraphBuilder(count, scratch)
    return builder.finish(in_order(lambda span: builder.add(make(span)), spans))


def even_spans(loads: np.ndarray, each: int) -> list[Span]:
    """Ranges that cover `loads`, each summing to about `each`."""
    ends = np.cumsum(loads)
    marks = np.searchsorted(ends, np.arange(each, ends[-1] if len(ends) else 0, each)).tolist()
    bounds = sorted({0, *marks, len(loads)})
    return list(pairwise(bounds))
