"""Restoring the balance by single moves: heavy parts shed the nodes that cost least."""

import numpy as np

from coterie.partition.kway.connectivity import Tally
from coterie.partition.kway.moves import State, shift_node, tally_parts
from coterie.stream.graph.csr import Graph, edges_of
from coterie.stream.runtime.heap import Heap, clear, heapify, pop, set_key
from coterie.stream.runtime.jit import hot, inline


@inline
def priority(gain: float, size: float) -> np.float32:
    return np.float32(gain * size if gain > 0 else gain / size)


@inline
def _way_out(
    graph: Graph, state: State, node: int, roomy: int, tally: Tally
) -> tuple[np.int64, float]:
    """The best part with room for a node, or else `roomy`, and the gain of moving there."""
    count, _ = tally_parts(graph, state, node, tally)
    target, best, ties = np.int64(roomy), np.float32(0), tally.sums[state.parts[node]]
    for part in tally.seen[:count]:
        if tally.sums[part] > best and state.loads[part] + graph.sizes[node] <= state.limits[part]:
            target, best = np.int64(part), tally.sums[part]
        tally.sums[part] = 0
    return target, best - ties


@inline
def roomiest(state: State) -> int:
    best = 0
    for part in range(len(state.loads)):
        if state.limits[part] - state.loads[part] > state.limits[best] - state.loads[best]:
            best = part
    return best


@hot
def shed(graph: Graph, state: State, heap: Heap, tally: Tally) -> None:
    """Keys start from gains that ignore room, and each is checked when it reaches the top."""
    loads, limits, parts = state.loads, state.limits, state.parts
    heavy = length = 0
    for part in range(len(loads)):
        heavy += loads[part] > limits[part]
    for node in range(len(parts)):
        heap.nodes[length] = node
        heap.keys[length] = priority(state.gains[node], graph.sizes[node])
        length += (loads[parts[node]] > limits[parts[node]]) & (graph.sizes[node] > 0)
    heapify(heap, length)
    roomy = roomiest(state)
    while heavy and heap.length[0]:
        node = pop(heap)
        own, size = parts[node], graph.sizes[node]
        if loads[own] <= limits[own]:
            continue
        if loads[roomy] + size > limits[roomy]:
            roomy = roomiest(state)
            if loads[roomy] + size > limits[roomy]:
                continue
        target, gain = _way_out(graph, state, node, roomy, tally)
        if heap.length[0] and priority(gain, size) < heap.keys[0]:
            set_key(heap, node, priority(gain, size))
            continue
        shift_node(graph, state, node, target)
        heavy -= loads[own] <= limits[own]
        neighbors, weights = edges_of(graph, node)
        for at in range(len(neighbors)):
            place = heap.places[neighbors[at]]
            if place >= 0 and parts[neighbors[at]] == own:
                raised = heap.keys[place] + 2 * weights[at] / graph.sizes[neighbors[at]]
                set_key(heap, neighbors[at], raised)
    clear(heap)
