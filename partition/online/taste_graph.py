"""The graph that regrouping cuts: the links, and edges between users of like taste."""

import numpy as np

from coterie.partition.online.floating import TASTE_KNN
from coterie.stream.graph.builder import SLICE_ENTRIES, even_spans
from coterie.stream.graph.csr import Graph
from coterie.stream.graph.edge_weights import mean_weight
from coterie.stream.graph.from_edges import EdgeSorter
from coterie.stream.graph.from_store import edge_list, link_graph, nodes_of
from coterie.stream.runtime.scratch import Scratch
from coterie.stream.runtime.sorting import pair_order
from coterie.stream.store.pages import SparseRows
from coterie.stream.store.view import View

_TASTE_EDGES = 10


def link_and_taste_graph(view: View, users: np.ndarray, scratch: Scratch) -> Graph:
    """The links, and edges from each user to their nearest in taste, as heavy as a mean link."""
    links = link_graph(view, users, scratch)
    if not view.table(TASTE_KNN) or "floating" in view.settings.without:
        return links
    nodes, sorter = nodes_of(view, users), EdgeSorter(scratch)
    mean = mean_weight(links)
    for low, high in even_spans(links.degrees, SLICE_ENTRIES):
        sorter.add(*edge_list(links, low, high))
    del links
    for first, second in view.table(TASTE_KNN).map(lambda rows: _nearest(rows, nodes)):
        sorter.add(first, second, np.full(len(first), mean))
    return sorter.graph(len(users), 1.0, add_repeats=True)


def _nearest(nearest: SparseRows, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    owners = nearest.owners()
    weakness = np.iinfo(np.int32).max - nearest.values[:, 0].astype(np.float32).view(np.int32)
    order = pair_order(owners, weakness)
    ranks = np.arange(len(order)) - np.repeat(nearest.offsets[:-1], np.diff(nearest.offsets))
    first, second = nodes[owners], nodes[nearest.columns[order]]
    chosen = (ranks < _TASTE_EDGES) & (first >= 0) & (second >= 0)
    return first[chosen], second[chosen]
