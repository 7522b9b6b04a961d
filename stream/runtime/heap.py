"""A binary max-heap of nodes whose keys can change."""

from typing import NamedTuple

import numpy as np

from coterie.stream.runtime.jit import hot, inline, kernel


class Heap(NamedTuple):
    nodes: np.ndarray  # int32; the top is nodes[0]
    keys: np.ndarray  # float32, in the same order
    places: np.ndarray  # int32: where each node is, or -1
    length: np.ndarray  # int64[1]


@kernel
def new_heap(size: int) -> Heap:
    nodes, keys = np.empty(size, np.int32), np.empty(size, np.float32)
    return Heap(nodes, keys, np.full(size, -1, np.int32), np.zeros(1, np.int64))


@inline
def _store(heap: Heap, place: int, node: int, key: float) -> None:
    heap.nodes[place], heap.keys[place], heap.places[node] = node, key, place


@hot
def _settle(heap: Heap, place: int, node: int, key: float) -> None:
    while place > 0 and heap.keys[(place - 1) >> 1] < key:
        parent = (place - 1) >> 1
        _store(heap, place, heap.nodes[parent], heap.keys[parent])
        place = parent
    _sink(heap, place, node, key)


@inline
def _sink(heap: Heap, place: int, node: int, key: float) -> None:
    while 2 * place + 1 < heap.length[0]:
        child = 2 * place + 1
        child += child + 1 < heap.length[0] and heap.keys[child + 1] > heap.keys[child]
        if heap.keys[child] <= key:
            break
        _store(heap, place, heap.nodes[child], heap.keys[child])
        place = child
    _store(heap, place, node, key)


@hot
def heapify(heap: Heap, length: int) -> None:
    """Make a heap of the first `length` of `nodes` and `keys`, which were written directly."""
    heap.length[0] = length
    for place in range(length - 1, -1, -1):
        _sink(heap, place, heap.nodes[place], heap.keys[place])


@inline
def set_key(heap: Heap, node: int, key: float) -> None:
    """Add a node, or change its key."""
    place = np.int64(heap.places[node])
    if place < 0:
        place = heap.length[0]
        heap.length[0] += 1
    _settle(heap, place, np.int32(node), np.float32(key))


@inline
def pop(heap: Heap) -> int:
    node = heap.nodes[0]
    heap.places[node] = -1
    heap.length[0] -= 1
    if heap.length[0]:
        _settle(heap, np.int64(0), heap.nodes[heap.length[0]], heap.keys[heap.length[0]])
    return node


@inline
def clear(heap: Heap) -> None:
    for place in range(heap.length[0]):
        heap.places[heap.nodes[place]] = -1
    heap.length[0] = 0
