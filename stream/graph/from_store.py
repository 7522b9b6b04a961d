"""A store's links as a graph that partitioning kernels can read."""

import numpy as np

from coterie.stream.graph.builder import GraphBuilder, Slice
from coterie.stream.graph.csr import Graph, edges_of
from coterie.stream.graph.edge_weights import count_exponents, scaled, weight_scale
from coterie.stream.runtime.jit import kernel
from coterie.stream.runtime.scratch import Scratch
from coterie.stream.store.pages import SparseRows
from coterie.stream.store.schema import DEGREE, TIES, USERS, link_weight, link_weights
from coterie.stream.store.view import View

_SAMPLED_USERS = 64


def link_scale(view: View) -> float:
    """The `weight_scale` of the links. Only their magnitude matters, so a few users' will do."""
    linked = np.flatnonzero(view.array(DEGREE, USERS))
    sample = linked[:: len(linked) // _SAMPLED_USERS + 1]
    weights = link_weights(view.table(TIES).rows(sample).values)
    return weight_scale(count_exponents(weights[weights > 0]))


def link_graph(
    view: View, users: np.ndarray, scratch: Scratch, without: int | None = None
) -> Graph:
    """Node i is `users[i]`, and weights are multiplied by `link_scale`. Takes one pass.

    `without` leaves out one direction of trust, and so gives a directed graph.
    """
    nodes, scale = nodes_of(view, users), link_scale(view)

    def make(ties: SparseRows) -> Slice:
        if without is not None:
            ties.values[:, without] = np.nan
        return Slice(*_link_rows(ties, nodes, scale))

    builder = GraphBuilder(len(users), scratch)
    return builder.finish(view.table(TIES).map(lambda ties: builder.add(make(ties))))


def nodes_of(view: View, users: np.ndarray) -> np.ndarray:
    nodes = np.full(view.count(USERS), -1, np.int32)
    nodes[users] = np.arange(len(users))
    return nodes


@kernel
def edge_list(graph: Graph, low: int, high: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The edges from these nodes to greater ones."""
    room, count = graph.degrees[low:high].sum() + 1, 0
    first, second, kept = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room)
    for node in range(low, high):
        neighbors, weights = edges_of(graph, node)
        for at in range(len(neighbors)):
            first[count], second[count], kept[count] = node, neighbors[at], weights[at]
            count += neighbors[at] > node
    return first[:count], second[:count], kept[:count]


@kernel
def _link_rows(
    ties: SparseRows, nodes: np.ndarray, scale: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    rows, degrees = np.empty(len(ties.ids), np.int32), np.empty(len(ties.ids), np.int32)
    neighbors, weights = (
        np.empty(len(ties.columns), np.uint32),
        np.empty(len(ties.columns), np.float32),
    )
    count = end = 0
    weighted = False
    for index, user in enumerate(ties.ids):
        start = end
        for entry in range(ties.offsets[index], ties.offsets[index + 1] * (nodes[user] >= 0)):
            weight, node = link_weight(ties.values, entry), nodes[ties.columns[entry]]
            if weight > 0 and node >= 0:
                neighbors[end], weights[end] = node, scaled(weight, scale)
                weighted |= weight * scale != 1
                end += 1
        rows[count], degrees[count] = nodes[user], end - start
        count += end > start
    return rows[:count], degrees[:count], neighbors[:end], weights[: end * weighted]
