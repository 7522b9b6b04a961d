"""Components, distances and triangles, in memory that grows only with the nodes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from coterie.stream.graph.csr import Graph, edges_of, entry_count
from coterie.stream.runtime.jit import hot, inline, kernel
from coterie.stream.runtime.threads import in_order

EFFORT = 2e9  # about how many edges the searches of one measure may read, if that leaves enough
_NODE_COST = 20  # of a search and its bookkeeping, in edges read
_FEWEST_SEARCHES = 16
_SOURCES_AT_ONCE = 16
_WIDE_LEVEL = 8  # a level of a search is wide if it holds one node in so many


@dataclass(frozen=True)
class Structure:
    nodes: int
    edges: int
    components: int
    largest_component: int
    isolated: int
    mean_degree: float
    max_degree: int
    diameter: int  # the longest shortest path found in any component, in hops
    diameter_at_most: int  # equal to `diameter` once that is proved
    triangles: int
    mean_clustering: float  # a node with under two neighbours counts as 0
    transitivity: float
    degree_distribution: dict[int, int]  # how many nodes have each degree


def measure_structure(graph: Graph, effort: float) -> Structure:
    """`effort` is about how many edges the search for the diameter may read."""
    degrees, components = graph.degrees, _components(graph)
    sizes, corners = np.bincount(components), _triangles(graph)
    pairs = degrees * (degrees - 1.0) / 2
    diameter, at_most = _diameter(graph, sizes[components] - 1, effort)
    seen, counts = np.unique(degrees, return_counts=True)
    return Structure(
        nodes=len(degrees),
        edges=entry_count(graph) // 2,
        components=len(sizes),
        largest_component=int(sizes.max()),
        isolated=int((degrees == 0).sum()),
        mean_degree=float(degrees.mean()),
        max_degree=int(degrees.max()),
        diameter=diameter,
        diameter_at_most=at_most,
        triangles=int(corners.sum()) // 3,
        mean_clustering=local_clustering(graph, corners).mean().item(),
        transitivity=float(corners.sum() / max(pairs.sum(), 1)),
        degree_distribution=dict(zip(seen.tolist(), counts.tolist(), strict=True)),
    )


def local_clustering(graph: Graph, corners: np.ndarray | None = None) -> np.ndarray:
    """The share of each node's pairs of neighbours that are joined."""
    corners = _triangles(graph) if corners is None else corners
    return corners / np.maximum(graph.degrees * (graph.degrees - 1.0) / 2, 1)


def closeness(graph: Graph, samples: int, seed: int) -> tuple[np.ndarray, bool]:
    """The share of the others that a node reaches, over its mean distance to them.

    Distances are to at most `samples` nodes of each component. The flag says if any were left out.
    """
    distances, sizes, others = _from_sources(_distance_sums, graph, samples, seed)
    reach = (sizes - 1) / max(len(sizes) - 1, 1)
    return reach * others / np.maximum(distances, 1), bool(sizes.max() > samples)


def betweenness(graph: Graph, samples: int, seed: int) -> tuple[np.ndarray, bool]:
    """The share of shortest paths, in hops, that pass each node. Sampled as `closeness` is."""
    passing, sizes, others = _from_sources(_dependencies, graph, samples, seed)
    pairs = max((len(sizes) - 1) * (len(sizes) - 2), 1)
    return passing * (sizes - 1) / np.maximum(others, 1) / pairs, bool(sizes.max() > samples)


def _from_sources(
    measure: Callable[[Graph, np.ndarray], np.ndarray], graph: Graph, samples: int, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each node: a sum over its component's sources, that component's size, and how many of
    the sources are other nodes."""
    count, components = len(graph.degrees), _components(graph)
    sizes = np.bincount(components)
    order = np.lexsort((np.random.default_rng(seed).random(count), components))
    turns = np.arange(count) - (np.cumsum(sizes) - sizes)[components[order]]
    groups = (
        order[(turns >= start) & (turns < min(start + _SOURCES_AT_ONCE, samples))]
        for start in range(0, min(samples, sizes.max()), _SOURCES_AT_ONCE)
    )
    others = np.minimum(sizes, samples)[components]
    others[order[turns < samples]] -= 1
    return np.asarray(sum(in_order(partial(measure, graph), groups))), sizes[components], others


def _diameter(graph: Graph, upper: np.ndarray, effort: float) -> tuple[int, int]:
    """Each search narrows every eccentricity in its component (Takes and Kosters).

    Searches start in turn from the most central node and the most remote, by the bounds so far.
    """
    count = len(upper)
    lower, found = np.zeros(count, np.int64), 0
    searches = int(effort / (entry_count(graph) + _NODE_COST * count))
    for search in range(max(searches, _FEWEST_SEARCHES)):
        if upper.max() <= found:
            break
        source = upper.argmax()
        if search % 2:
            rank = lower - graph.degrees / count
            source = np.where((lower < upper) & (lower > 0), rank, np.inf).argmin()
        hops, queue = np.full(count, -1, np.int32), np.empty(count, np.int32)
        reached = queue[: _search(graph, source, hops, queue)]
        distances, farthest = hops[reached], int(hops[reached[-1]])
        lower[reached] = np.maximum(lower[reached], np.maximum(distances, farthest - distances))
        upper[reached] = np.minimum(upper[reached], farthest + distances)
        found = max(found, farthest)
    return found, max(found, int(upper.max()))


@hot
def _search(graph: Graph, source: int, hops: np.ndarray, queue: np.ndarray) -> int:
    """Breadth first over the nodes whose `hops` are -1. Returns how many are now in the queue."""
    hops[source], queue[0] = 0, source
    head, tail = 0, 1
    while head < tail:
        start, head, level = head, tail, hops[queue[head]]
        if (head - start) * _WIDE_LEVEL > len(hops):
            tail = _join_level(graph, level, hops, queue, tail)
            continue
        for node in queue[start:head]:
            for neighbor in edges_of(graph, node)[0]:
                if hops[neighbor] < 0:
                    hops[neighbor], queue[tail] = level + 1, neighbor
                    tail += 1
    return tail


@hot
def _join_level(graph: Graph, level: int, hops: np.ndarray, queue: np.ndarray, tail: int) -> int:
    """Each node not yet reached seeks a neighbour in a wide level, and soon finds one (Beamer)."""
    for node in range(len(hops)):
        if hops[node] < 0:
            for neighbor in edges_of(graph, node)[0]:
                if hops[neighbor] == level:
                    hops[node], queue[tail] = level + 1, node
                    tail += 1
                    break
    return tail


@kernel
def _components(graph: Graph) -> np.ndarray:
    count, found = len(graph.degrees), 0
    hops, queue = np.full(count, -1, np.int32), np.empty(count, np.int32)
    labels = np.empty(count, np.int32)
    for source in range(count):
        if hops[source] < 0:
            for at in range(_search(graph, source, hops, queue)):
                labels[queue[at]] = found
            found += 1
    return labels


@kernel
def _distance_sums(graph: Graph, sources: np.ndarray) -> np.ndarray:
    count = len(graph.degrees)
    hops, queue = np.full(count, -1, np.int32), np.empty(count, np.int32)
    sums = np.zeros(count, np.int64)
    for source in sources:
        for at in range(_search(graph, source, hops, queue)):
            sums[queue[at]] += hops[queue[at]]
            hops[queue[at]] = -1
    return sums


@kernel
def _dependencies(graph: Graph, sources: np.ndarray) -> np.ndarray:
    """For each node, its share of the shortest paths from each source to each other (Brandes)."""
    count = len(graph.degrees)
    hops, queue = np.full(count, -1, np.int32), np.empty(count, np.int32)
    # Counts of paths would overflow on a wide grid, so their logarithms are kept.
    paths, shares, sums = np.zeros(count), np.zeros(count), np.zeros(count)
    near = np.empty(count + 1, np.uint32)
    for source in sources:
        reached = _search(graph, source, hops, queue)
        paths[source] = 0
        for node in queue[1:reached]:
            before = near[: _neighbors_at(graph, node, hops, hops[node] - 1, near)]
            most, total = 0.0, 0.0
            for other in before:
                most = max(most, paths[other])
            for other in before:
                total += np.exp(paths[other] - most)
            paths[node] = most + np.log(total)
        for node in queue[reached - 1 : 0 : -1]:
            share = 0.0
            for other in near[: _neighbors_at(graph, node, hops, hops[node] + 1, near)]:
                share += np.exp(paths[node] - paths[other]) * (1 + shares[other])
            shares[node] = share
            sums[node] += share
        for node in queue[:reached]:
            hops[node] = -1
    return sums


@inline
def _neighbors_at(graph: Graph, node: int, hops: np.ndarray, level: int, found: np.ndarray) -> int:
    count = 0
    for other in edges_of(graph, node)[0]:
        found[count] = other
        count += hops[other] == level
    return count


@kernel
def _triangles(graph: Graph) -> np.ndarray:
    """How many each node is in. Of an edge's two rows the shorter is read, so hubs cost little."""
    count = len(graph.degrees)
    marked, twice = np.zeros(count, np.uint8), np.zeros(count, np.int64)
    for node in range(count):
        neighbors = edges_of(graph, node)[0]
        for other in neighbors:
            marked[other] = 1
        for other in neighbors:
            if (graph.degrees[other], np.int64(other)) < (graph.degrees[node], node):
                shared = 0
                for third in edges_of(graph, other)[0]:
                    shared += int(marked[third])
                twice[node] += shared
                twice[other] += shared
        for other in neighbors:
            marked[other] = 0
    return twice // 2
