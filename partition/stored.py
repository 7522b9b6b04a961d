"""A store's links as a graph that partitioning kernels can read."""

import numpy as np

from coterie.partition.assembly import SLICE_ENTRIES, Slice, assemble, even_spans
from coterie.partition.edge_weights import count_exponents, mean_weight, scaled, weight_scale
from coterie.partition.floating import KINDRED
from coterie.partition.graph import Graph, edges_of
from coterie.partition.membership import DEGREE
from coterie.partition.sorter import EdgeSorter
from coterie.stream.jit import kernel
from coterie.stream.pages import Rows
from coterie.stream.schema import TIES, USERS, link_weight, link_weights
from coterie.stream.scratch import Scratch
from coterie.stream.table import pair_order
from coterie.stream.view import View

_TASTE_EDGES = 10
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
    nodes, scale = _nodes_of(view, users), link_scale(view)

    def make(ties: Rows) -> Slice:
        if without is not None:
            ties.values[:, without] = np.nan
        return Slice(*_link_rows(ties, nodes, scale))

    return assemble(lambda keep: view.table(TIES).map(lambda x: keep(make(x))), len(users), scratch)


def link_and_taste_graph(view: View, users: np.ndarray, scratch: Scratch) -> Graph:
    """The links, and edges from each user to their nearest in taste, as heavy as a mean link."""
    links = link_graph(view, users, scratch)
    if not view.table(KINDRED) or "floating" in view.settings.without:
        return links
    nodes, sorter = _nodes_of(view, users), EdgeSorter(scratch)
    mean = mean_weight(links)
    for low, high in even_spans(links.degrees, SLICE_ENTRIES):
        sorter.add(*edge_list(links, low, high))
    del links
    for first, second in view.table(KINDRED).map(lambda rows: _nearest(rows, nodes)):
        sorter.add(first, second, np.full(len(first), mean))
    return sorter.graph(len(users), 1.0, add_repeats=True)


def _nodes_of(view: View, users: np.ndarray) -> np.ndarray:
    nodes = np.full(view.count(USERS), -1, np.int32)
    nodes[users] = np.arange(len(users))
    return nodes


def _nearest(kindred: Rows, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    owners = kindred.owners()
    weakness = np.iinfo(np.int32).max - kindred.values[:, 0].astype(np.float32).view(np.int32)
    order = pair_order(owners, weakness)
    ranks = np.arange(len(order)) - np.repeat(kindred.offsets[:-1], np.diff(kindred.offsets))
    first, second = nodes[owners], nodes[kindred.columns[order]]
    chosen = (ranks < _TASTE_EDGES) & (first >= 0) & (second >= 0)
    return first[chosen], second[chosen]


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
    ties: Rows, nodes: np.ndarray, scale: float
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
