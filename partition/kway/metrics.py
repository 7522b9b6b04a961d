"""The one scorer of a partition, whoever made it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from coterie.stream.graph.builder import SLICE_ENTRIES, even_spans
from coterie.stream.graph.csr import Graph, edges_of, entry_count
from coterie.stream.graph.shares import over_shares
from coterie.stream.runtime.jit import kernel
from coterie.stream.runtime.threads import in_order

_Sums = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Score:
    nodes: int
    edges: int
    k: int
    cut: float  # the share of edge weight that joins two parts
    cut_edges: int
    cut_weight: float
    balance: float  # the greatest of a part's weight over its target; 1 is perfect
    volume: int  # over all nodes, the other parts among each one's neighbours
    modularity: float


def score_parts(graph: Graph, parts: np.ndarray, targets: np.ndarray, scale: float = 1.0) -> Score:
    """`scale` is what the graph's weights were multiplied by."""
    k = len(targets)
    totals, strengths = _add_up(over_shares(graph, _measure_share, parts, k), k)
    cut_ends, across, volume = totals.tolist()
    whole = float(strengths.sum()) or 1.0
    return Score(
        nodes=len(parts),
        edges=entry_count(graph) // 2,
        k=k,
        cut=across / whole,
        cut_edges=int(cut_ends) // 2,
        cut_weight=across / 2 / scale,
        balance=float((np.bincount(parts, graph.sizes, k) / targets).max()),
        volume=int(volume),
        modularity=float((strengths.sum() - across) / whole - np.square(strengths / whole).sum()),
    )


def _measure_share(graph: Graph, parts: np.ndarray, k: int) -> _Sums:
    spans = even_spans(graph.degrees, max(SLICE_ENTRIES, k))
    return _add_up(in_order(lambda span: _measure(graph, parts, k, *span), spans), k)


def _add_up(measured: Iterable[_Sums], k: int) -> _Sums:
    totals, strengths = np.zeros(3), np.zeros(k)
    for sums, own_strengths in measured:
        totals += sums
        strengths += own_strengths
    return totals, strengths


@kernel
def _measure(
    graph: Graph, parts: np.ndarray, k: int, low: int, high: int
) -> tuple[np.ndarray, np.ndarray]:
    """The cut's ends, their weight and the volume; and the weight of each part's ends."""
    strengths, last_seen_by = np.zeros(k), np.full(k, -1, np.int32)
    cut_ends, across, volume = 0, 0.0, 0
    for node in range(low, high):
        neighbors, weights = edges_of(graph, node)
        own, strength = parts[node], 0.0
        last_seen_by[own] = node
        for at in range(len(neighbors)):
            part = np.uint32(parts[neighbors[at]])
            strength += weights[at]
            across += np.float64(weights[at]) * (part != own)
            cut_ends += part != own
            volume += last_seen_by[part] != node
            last_seen_by[part] = node
        strengths[own] += strength
    return np.array([float(cut_ends), across, float(volume)]), strengths
