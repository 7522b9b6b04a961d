"""A first k-way cut of a coarse graph, by recursive multilevel bisection of its heaviest edges."""

import numpy as np

from coterie.partition.multilevel.bisection import grow_side, improve_sides
from coterie.partition.multilevel.coarsening import contract, find_clusters
from coterie.stream.graph.csr import Graph, edges_of, packed_graph
from coterie.stream.graph.edge_weights import bin_of, weight_histogram
from coterie.stream.graph.shares import join_shares, over_shares
from coterie.stream.runtime.jit import kernel
from coterie.stream.runtime.scratch import Scratch

_SMALLEST = 100  # nodes, at which a bisection stops coarsening
_NO_GROUPS = np.empty(0, np.int32)


def heaviest_edges(graph: Graph, most_entries: int) -> Graph:
    """A copy on the heap without the lightest edges, which leaves about `most_entries` at most."""
    counts = weight_histogram(graph)
    kept = np.cumsum(counts[::-1])[::-1]
    least = int(np.searchsorted(-kept, -most_entries))  # the lowest bin that is kept whole
    room = int(kept[least]) if least < len(kept) else 0
    share = (most_entries - room) / counts[least - 1] if least else 0.0
    room = min(most_entries * 2, int(kept[0]))
    return join_shares(over_shares(graph, _without_light_edges, least, share, room))


@kernel
def _without_light_edges(graph: Graph, least: int, share: float, room: int) -> Graph:
    """Keep the bins from `least` up, and a share of the next, chosen alike from both ends."""
    offsets, end = np.zeros(len(graph.sizes) + 1, np.int64), 0
    kept, kept_weights = np.empty(room + 1, np.uint32), np.empty(room + 1, np.float32)
    for node in range(len(graph.sizes)):
        neighbors, weights = edges_of(graph, node)
        for at in range(len(neighbors)):
            mixed = (node + 1) * (neighbors[at] + 1) * 0x9E3779B1 + (
                node + neighbors[at]
            ) * 0x85EBCA6B
            lucky = (mixed >> 12 & 0xFFFF) < share * 0x10000
            kept[end], kept_weights[end] = neighbors[at], weights[at]
            end += (bin_of(weights[at]) + lucky >= least) & (end < room)
        offsets[node + 1] = end
    return packed_graph(offsets, kept[:end], kept_weights[:end], graph.sizes)


def bisect_recursively(graph: Graph, limits: np.ndarray, tries: int, seed: int) -> np.ndarray:
    parts = np.zeros(len(graph.sizes), np.int32)
    pending = [(graph, np.arange(len(parts)), 0, len(limits))]
    scratch = Scratch(1 << 62)  # the graph is on the heap already, and its levels are smaller
    while pending:
        piece, nodes, low, high = pending.pop()
        parts[nodes] = low
        if high - low < 2 or len(nodes) < 2:
            continue
        middle = (low + high) // 2
        room, total = (
            np.array([limits[low:middle].sum(), limits[middle:high].sum()]),
            piece.sizes.sum(),
        )
        # The slack that is left is spread evenly over the bisections that are still to come.
        depth = (high - low - 1).bit_length()
        slack = max(room.sum() / max(total, 1e-300), 1.0) ** (1 / depth)
        targets = room / room.sum() * total
        sides = _bisect(piece, targets[0], targets * slack, tries, seed + 7919 * middle, scratch)
        for side, span in enumerate(((low, middle), (middle, high))):
            rest = _side_of(piece, sides, side) if span[1] - span[0] > 1 else piece
            pending.append((rest, nodes[sides == side], *span))
    return parts


def _bisect(
    graph: Graph, target: float, limits: np.ndarray, tries: int, seed: int, scratch: Scratch
) -> np.ndarray:
    count = len(graph.sizes)
    if count > _SMALLEST:
        cap = min(limits.min() / 12, 6 * graph.sizes.mean())
        labels, clusters = find_clusters(graph, cap, _NO_GROUPS, 2, seed)
        if clusters < 0.9 * count:
            coarse = contract(graph, labels, clusters, scratch)
            sides = _bisect(coarse, target, limits, tries, seed + 1, scratch)[labels]
            improve_sides(graph, sides, limits, 4, seed)
            return sides

    def attempt(number: int) -> tuple[tuple[float, float], int, np.ndarray]:
        sides = grow_side(graph, target, limits[0], seed + number)
        return improve_sides(graph, sides, limits, 4, seed + number), number, sides

    return min(map(attempt, range(min(tries, count // 2))))[2]


@kernel
def _side_of(graph: Graph, sides: np.ndarray, side: int) -> Graph:
    numbers, count, room = np.empty(len(sides), np.uint32), 0, 1
    for node in range(len(sides)):
        numbers[node] = count
        count += sides[node] == side
        room += graph.degrees[node] * (sides[node] == side)
    offsets, sizes, end = np.zeros(count + 1, np.int64), np.empty(count), 0
    kept, kept_weights = np.empty(room, np.uint32), np.empty(room, np.float32)
    for node in range(len(sides)):
        if sides[node] == side:
            neighbors, weights = edges_of(graph, node)
            for at in range(len(neighbors)):
                kept[end], kept_weights[end] = numbers[neighbors[at]], weights[at]
                end += sides[neighbors[at]] == side
            offsets[numbers[node] + 1], sizes[numbers[node]] = end, graph.sizes[node]
    return packed_graph(offsets, kept[:end], kept_weights[:end], sizes)
