"""The `cst` partitioner: a knapsack over the subtrees of a store's condensed spanning tree."""

from typing import NamedTuple

import numpy as np

from coterie.partition.cst.condense import Tree, condense, weigh
from coterie.partition.cst.forest import sum_subtrees
from coterie.partition.cst.stored import read_forest
from coterie.partition.kway.bin_packing import capacities, complete
from coterie.partition.problem import Problem
from coterie.stream.graph.edge_weights import count_exponents, weight_scale
from coterie.stream.runtime.heap import Heap, new_heap, pop, set_key
from coterie.stream.runtime.jit import hot, inline
from coterie.stream.runtime.tournament import (
    first_with,
    greatest,
    new_tournament,
    set_value,
    value_of,
)

_LEAST_SUMMARY, _SUMMARY_NODES_A_PART = 1 << 14, 32


class _Items(NamedTuple):
    """What is left of each subtree."""

    above: np.ndarray
    crossing: np.ndarray
    size: np.ndarray  # exact for one that fits a bin; otherwise it may be too high
    owed: np.ndarray  # taken from below it, and not yet from its ancestors' sizes
    taken: np.ndarray  # the bin, or -1


def cut_tree(problem: Problem) -> np.ndarray:
    assert problem.view is not None
    rooms = capacities(problem)
    bins = rooms[:-1]  # the rest is the last part
    tree, nodes = weigh(read_forest(problem.view), problem.users, problem.sizes)
    tree.crossing[:] *= weight_scale(count_exponents(tree.crossing[tree.crossing > 0]))
    most_nodes = max(_LEAST_SUMMARY, _SUMMARY_NODES_A_PART * len(problem.limits))
    tree, groups = condense(tree, most_nodes, bins.max())
    return complete(problem, rooms, fill_bins(tree, bins)[groups[nodes]], np.argsort(nodes))


def fill_bins(tree: Tree, bins: np.ndarray) -> np.ndarray:
    """Each node's bin, or -1. Subtrees go, in rising cost, to the first bin that they fit."""
    count = len(tree.above)
    taken = np.full(count, -1, np.int32)
    items = _Items(tree.above, tree.crossing, tree.size.copy(), np.zeros(count), taken)
    spans = np.ones(count)  # the nodes in each subtree
    sum_subtrees(tree.above, spans)
    _take_cheapest(items, spans.astype(np.int32), new_tournament(bins), new_heap(count))
    return taken


@hot
def _take_cheapest(items: _Items, spans: np.ndarray, rooms: np.ndarray, queue: Heap) -> None:
    for top in range(len(spans)):
        _offer(items, queue, top)
    while queue.length[0]:
        node = np.int64(pop(queue))
        # Rooms only shrink, so a subtree that does not fit waits until a piece is taken from it.
        part = first_with(rooms, items.size[node])
        if part >= 0 and items.taken[node] < 0 and items.size[node] > 0:
            set_value(rooms, part, value_of(rooms, part) - items.size[node])
            _mark_taken(items.taken, spans, node, part)
            _correct_ancestors(items, queue, node, greatest(rooms))


@inline
def _offer(items: _Items, queue: Heap, node: int) -> None:
    if items.size[node] > 0:
        set_key(queue, node, -items.crossing[node] / items.size[node])


@inline
def _mark_taken(taken: np.ndarray, spans: np.ndarray, top: int, part: int) -> None:
    node = top
    while node < top + spans[top]:
        if taken[node] < 0:
            taken[node] = part
            node += 1
        else:
            node += spans[node]


@inline
def _correct_ancestors(items: _Items, queue: Heap, node: int, most_room: float) -> None:
    """Take a subtree's size from its ancestors, up to the first that is still too large to fit.

    Those above it are larger yet, and a deep tree has too many of them to visit each time.
    Their E stays: it bounds what cutting off the remainder adds to the cut.
    """
    amount = items.size[node]
    node = items.above[node]
    while node >= 0:
        items.size[node] -= amount
        if items.size[node] > most_room:
            items.owed[node] += amount
            return
        _offer(items, queue, np.int64(node))
        amount += items.owed[node]
        items.owed[node] = 0
        node = items.above[node]
