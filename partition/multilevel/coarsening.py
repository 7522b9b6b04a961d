"""Making a smaller graph of the same shape: size-capped label propagation, then contraction."""

from functools import singledispatch
from typing import NamedTuple

import numpy as np

from coterie.partition.kway.connectivity import Tallies, Tally, add_edges
from coterie.stream.graph.builder import SLICE_ENTRIES, Slice, assemble, even_spans
from coterie.stream.graph.csr import Graph, is_large
from coterie.stream.runtime.intrinsics import prefetch
from coterie.stream.runtime.jit import hot, inline, kernel
from coterie.stream.runtime.random import draw, shuffled
from coterie.stream.runtime.scratch import Scratch
from coterie.stream.runtime.sorting import stable_order
from coterie.stream.runtime.threads import in_order, thread_count

_MOST_SUMS = 1 << 14
_STEPS = 24  # in a round on a large graph. The nodes of one step choose at the same time


class Labels(NamedTuple):
    of: np.ndarray  # each node's cluster, which is named after a node
    sizes: np.ndarray  # each cluster's weight
    groups: np.ndarray  # no cluster may cross these; empty if there are none
    favorites: np.ndarray  # the cluster that each node last wanted most, whether or not it fitted
    cap: float


def find_clusters(
    graph: Graph, cap: float, groups: np.ndarray, rounds: int, seed: int
) -> tuple[np.ndarray, int]:
    """Each node's cluster, numbered from 0, and their number. None weighs over `cap` but a node."""
    count = len(graph.sizes)
    nodes = np.arange(count, dtype=np.int32)
    labels = Labels(nodes.copy(), graph.sizes.copy(), groups, nodes.copy(), float(cap))
    tallies = cluster_tallies(count)
    if not is_large(graph):
        order = shuffled(count, seed)
        order = order[stable_order(graph.degrees[order])]
    for round_ in range(rounds):
        if is_large(graph):
            moves = _round_in_steps(graph, labels, nodes, tallies, seed + round_)
        else:
            moves = _choose(graph, labels, order, nodes[:0], tallies.own, seed + round_)
        if moves < count // 50:
            break
    return _finish(graph.sizes, graph.degrees, labels)


def cluster_tallies(count: int) -> Tallies:
    """Clusters may share a sum. That seldom changes a choice, and keeps the sums in the cache."""
    return Tallies(min(count, _MOST_SUMS))


def _round_in_steps(
    graph: Graph, labels: Labels, nodes: np.ndarray, tallies: Tallies, seed: int
) -> int:
    """A round in the order of the pages, with the same outcome on any number of threads."""
    moves, each = 0, int(graph.degrees.sum()) // _STEPS + 1
    for low, high in reversed(even_spans(graph.degrees, each)):
        step = nodes[low:high]
        moves += _grant(
            graph.sizes, labels, step, propose_labels(graph, labels, step, tallies, seed)
        )
    return moves


@singledispatch
def propose_labels(
    graph: Graph, labels: Labels, step: np.ndarray, tallies: Tallies, seed: int
) -> np.ndarray:
    """The cluster that each of some nodes would join. Their favourites are noted too."""
    proposals, degrees = np.empty(len(step), np.int32), graph.degrees[step]
    spans = even_spans(degrees, int(degrees.sum()) // (2 * thread_count()) + 1)
    tasks = [(step[start:stop], proposals[start:stop]) for start, stop in spans]
    sum(in_order(lambda task: _choose(graph, labels, *task, tallies.own, seed), tasks))
    return proposals


@inline
def _join(sizes: np.ndarray, labels: Labels, node: int, cluster: int) -> None:
    labels.sizes[labels.of[node]] -= sizes[node]
    labels.sizes[cluster] += sizes[node]
    labels.of[node] = cluster


@hot
def _choose(
    graph: Graph, labels: Labels, nodes: np.ndarray, proposals: np.ndarray, tally: Tally, seed: int
) -> int:
    """Find each node's best cluster with room. It moves at once, unless `proposals` takes it."""
    moves, mask = 0, np.uint32(len(tally.sums) - 1)
    for index, node in enumerate(nodes):
        best = own = labels.of[node]
        count = add_edges(graph, node, labels.of, tally, 0)
        room = labels.cap - graph.sizes[node]
        best_rating, top_rating, favorite = np.float64(tally.sums[own & mask]) * 1.001, 0.0, own
        salt = np.uint32(draw(seed, node) | 1)
        for cluster in tally.seen[:count]:
            # Ties go by a hash, so that no end of the numbering wins them all.
            rating = tally.sums[cluster & mask] * (1 + np.uint32(cluster * salt) * 2.0**-44)
            tally.sums[cluster & mask] = 0
            if rating > best_rating and (
                not len(labels.groups) or labels.groups[cluster] == labels.groups[node]
            ):
                if labels.sizes[cluster] <= room:
                    best, best_rating = cluster, rating
                if rating > top_rating:
                    favorite, top_rating = cluster, rating
        labels.favorites[node] = favorite
        if len(proposals):
            proposals[index] = best
        elif best != own:
            _join(graph.sizes, labels, node, best)
            moves += 1
    return moves


@hot
def _grant(sizes: np.ndarray, labels: Labels, nodes: np.ndarray, proposals: np.ndarray) -> int:
    moves = 0
    for index, node in enumerate(nodes):
        prefetch(labels.sizes, proposals[min(index + 8, len(nodes) - 1)])
        proposal, size = proposals[index], labels.sizes[proposals[index]]
        # No node joins a cluster that has just been left, or two would only swap.
        alive = size > 0 or labels.of[proposal] == proposal
        if proposal != labels.of[node] and alive and size <= labels.cap - sizes[node]:
            _join(sizes, labels, node, proposal)
            moves += 1
    return moves


@kernel
def _finish(sizes: np.ndarray, degrees: np.ndarray, labels: Labels) -> tuple[np.ndarray, int]:
    """Gather the nodes left alone, if many are, and number the clusters.

    The leaves of a full hub share a favourite, and nodes without neighbours share nothing; without
    this, neither would ever be contracted.
    """
    count = len(labels.of)
    members = np.zeros(count, np.int32)
    for cluster in labels.of:
        members[cluster] += 1
    clusters = int(np.count_nonzero(members))
    waiting = np.full(2 * count, -1, np.int32)  # by favourite, and then for the lonely by group
    for node in range(count):
        own, favorite = labels.of[node], labels.favorites[node]
        lonely = favorite == own
        if members[own] == 1 and (clusters > count // 2 or degrees[node] == 0):
            key = count + (labels.groups[node] % count if len(labels.groups) else 0)
            key = key if lonely else favorite
            other = waiting[key]
            apart = (
                other >= 0 and len(labels.groups) and labels.groups[other] != labels.groups[node]
            )
            if other < 0 or apart or labels.sizes[other] + sizes[node] > labels.cap:
                waiting[key] = own
            else:
                _join(sizes, labels, node, other)
                members[other] += 1
                clusters -= 1
    members[:], clusters = -1, 0
    for node in range(count):
        if members[labels.of[node]] < 0:
            members[labels.of[node]] = clusters
            clusters += 1
        labels.of[node] = members[labels.of[node]]
    return labels.of, clusters


@singledispatch
def contract(graph: Graph, labels: np.ndarray, count: int, scratch: Scratch) -> Graph:
    """The graph with one node for each label, and the edges between two labels summed."""
    members = stable_order(labels).astype(np.int32)
    bounds = np.append(0, np.cumsum(np.bincount(labels, minlength=count)))
    loads = np.minimum(np.bincount(labels, graph.degrees, count), count).astype(np.int64)
    tallies = Tallies(count)

    def make(span: tuple[int, int]) -> Slice:
        low, high = span
        room = int(loads[low:high].sum())
        made = _merge_rows(graph, labels, members, bounds[low : high + 1], room, tallies.own)
        return Slice(slice(low, high), *made)

    spans = even_spans(loads, SLICE_ENTRIES)
    coarse = assemble(make, spans, count, scratch)
    return coarse._replace(sizes=np.bincount(labels, graph.sizes, count))


@kernel
def _merge_rows(
    graph: Graph,
    labels: np.ndarray,
    members: np.ndarray,
    bounds: np.ndarray,
    room: int,
    tally: Tally,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    degrees, end = np.empty(len(bounds) - 1, np.int32), 0
    neighbors, weights = np.empty(room + 1, np.uint32), np.empty(room + 1, np.float32)
    for row in range(len(degrees)):
        count, start = 0, end
        for at in range(bounds[row], bounds[row + 1]):
            far, near = (
                members[min(at + 8, len(members) - 1)],
                members[min(at + 3, len(members) - 1)],
            )
            prefetch(graph.starts, far)
            prefetch(graph.degrees, far)
            prefetch(graph.weight_starts, far)
            prefetch(graph.neighbors, graph.starts[near])
            prefetch(graph.neighbors, graph.starts[near] + 16)
            prefetch(graph.weights, graph.weight_starts[near])
            count = add_edges(graph, members[at], labels, tally, count)
        own = labels[members[bounds[row]]]
        for label in tally.seen[:count]:
            neighbors[np.uint64(end)], weights[np.uint64(end)] = label, tally.sums[label]
            tally.sums[label] = 0
            end += label != own
        degrees[row] = end - start
    return degrees, neighbors[:end], weights[:end]
