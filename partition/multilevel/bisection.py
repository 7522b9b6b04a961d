"""Cutting a small graph in two: grow one side greedily, then improve it by Fiduccia-Mattheyses."""

import numpy as np

from coterie.stream.graph.csr import Graph, edges_of
from coterie.stream.runtime.heap import Heap, clear, new_heap, pop, set_key
from coterie.stream.runtime.jit import hot, inline, kernel
from coterie.stream.runtime.random import shuffled


@hot
def _measure(graph: Graph, sides: np.ndarray, gains: np.ndarray, loads: np.ndarray) -> float:
    """Fill in each node's gain from changing sides, and each side's load. Returns the cut."""
    cut = loads[0] = loads[1] = 0.0
    for node in range(len(sides)):
        neighbors, weights = edges_of(graph, node)
        across = total = 0.0
        for at in range(len(neighbors)):
            across += weights[at] * (sides[neighbors[at]] != sides[node])
            total += weights[at]
        gains[node] = 2 * across - total
        loads[sides[node]] += graph.sizes[node]
        cut += across
    return cut / 2


@inline
def _flip(graph: Graph, node: int, sides: np.ndarray, gains: np.ndarray, loads: np.ndarray) -> None:
    loads[sides[node]] -= graph.sizes[node]
    sides[node] = 1 - sides[node]
    loads[sides[node]] += graph.sizes[node]
    gains[node] = -gains[node]
    neighbors, weights = edges_of(graph, node)
    for at in range(len(neighbors)):
        gains[neighbors[at]] += weights[at] * (2 if sides[neighbors[at]] != sides[node] else -2)


@kernel
def grow_side(graph: Graph, target: float, limit: float, seed: int) -> np.ndarray:
    """Sides, 0 or 1: side 0 is grown from a random node by best gain until it weighs `target`."""
    count = len(graph.sizes)
    sides, gains, loads = np.ones(count, np.int32), np.empty(count), np.empty(2)
    _measure(graph, sides, gains, loads)
    heap = new_heap(count)
    for start in shuffled(count, seed):
        if sides[start]:
            set_key(heap, start, gains[start])
        while heap.length[0] and loads[0] < target:
            node = pop(heap)
            if loads[0] + graph.sizes[node] <= limit:
                _flip(graph, node, sides, gains, loads)
                for neighbor in edges_of(graph, node)[0]:
                    if sides[neighbor]:
                        set_key(heap, neighbor, gains[neighbor])
        if loads[0] >= target:
            break
    return sides


@inline
def _excess(loads: np.ndarray, limits: np.ndarray) -> float:
    return max(loads[0] - limits[0], loads[1] - limits[1], 0.0)


@inline
def _next_side(heaps: tuple[Heap, Heap], loads: np.ndarray, limits: np.ndarray) -> int:
    """The side to move a node from: one that is too heavy, or else the one with the best gain."""
    if _excess(loads, limits) > 0:
        return int(loads[1] - limits[1] > loads[0] - limits[0])
    if heaps[0].length[0] == 0 or heaps[1].length[0] == 0:
        return int(heaps[0].length[0] == 0)
    return int(heaps[1].keys[0] > heaps[0].keys[0])


@kernel
def improve_sides(
    graph: Graph, sides: np.ndarray, limits: np.ndarray, rounds: int, seed: int
) -> tuple[float, float]:
    """Lower the load over `limits`, then the cut, in place. Returns both."""
    count = len(sides)
    gains, loads = np.empty(count), np.empty(2)
    heaps, moves = (new_heap(count), new_heap(count)), np.empty(count, np.int32)
    cut = _measure(graph, sides, gains, loads)
    best, order = (_excess(loads, limits), cut), shuffled(count, seed)
    patience = min(max(count // 10, 25), 150)
    for _ in range(rounds):
        for node in order:
            set_key(heaps[sides[node]], node, gains[node])
        made = kept = 0
        while made - kept < patience:
            heap = heaps[_next_side(heaps, loads, limits)]
            if heap.length[0] == 0:
                break
            node = moves[made] = pop(heap)
            made += 1
            cut -= gains[node]
            _flip(graph, node, sides, gains, loads)
            for neighbor in edges_of(graph, node)[0]:
                if heaps[sides[neighbor]].places[neighbor] >= 0:
                    set_key(heaps[sides[neighbor]], neighbor, gains[neighbor])
            if (_excess(loads, limits), cut) < best:
                best, kept = (_excess(loads, limits), cut), made
        for move in range(made - 1, kept - 1, -1):
            _flip(graph, moves[move], sides, gains, loads)
        cut = best[1]
        clear(heaps[0])
        clear(heaps[1])
        if kept == 0:
            break
    return best
