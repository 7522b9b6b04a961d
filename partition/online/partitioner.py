"""The `three-case` partitioner: a store's live clusters, packed into k parts."""

import numpy as np

from coterie.partition.kway.bin_packing import capacities, complete, first_fit
from coterie.partition.online.membership import CLUSTER
from coterie.partition.online.residency import ClusterSlots
from coterie.partition.problem import Problem
from coterie.stream.graph.csr import Graph, edges_of
from coterie.stream.runtime.heap import Heap, new_heap, pop, set_key
from coterie.stream.runtime.jit import hot
from coterie.stream.runtime.tournament import new_tournament
from coterie.stream.store.schema import USERS


def pack_clusters(problem: Problem) -> np.ndarray:
    """Whole clusters go in first, the heaviest first. Those that fit nowhere fill the gaps."""
    assert problem.view is not None
    labels = problem.view.array(CLUSTER, USERS)[problem.users]
    weights, counts = np.bincount(labels, problem.sizes), np.bincount(labels)
    homes = np.full(len(weights), -1, np.int32)
    heaviest_first = np.argsort(-weights, kind="stable").astype(np.int32)
    rooms = capacities(problem)
    first_fit(new_tournament(rooms), weights, heaviest_first, homes)

    order, ends = np.argsort(labels, kind="stable"), np.cumsum(counts)
    slots = ClusterSlots()
    for cluster in np.flatnonzero((homes < 0) & (counts > 2)):
        nodes = order[ends[cluster] - counts[cluster] : ends[cluster]]
        with slots.load(problem.view, problem.users[nodes]) as loaded:
            nodes[:] = nodes[growth_order(loaded.links)]
    return complete(problem, rooms, homes[labels], order)


def growth_order(graph: Graph) -> np.ndarray:
    """An order of the nodes that can be broken anywhere along a light cut.

    Each next node is the one with the greatest share of its links going to those before it.
    """
    count = len(graph.sizes)
    order = np.empty(count, np.int32)
    _grow(graph, new_heap(count), np.zeros(count), np.zeros(count), order)
    return order


@hot
def _grow(
    graph: Graph, queue: Heap, total: np.ndarray, reached: np.ndarray, order: np.ndarray
) -> None:
    for node in range(len(order)):
        for weight in edges_of(graph, node)[1]:
            total[node] += weight
        set_key(queue, node, 0.0)
    for at in range(len(order)):
        order[at] = pop(queue)
        neighbors, weights = edges_of(graph, order[at])
        for entry in range(len(neighbors)):
            other = np.int64(neighbors[entry])
            if queue.places[other] >= 0:
                reached[other] += weights[entry]
                set_key(queue, other, reached[other] / total[other])
