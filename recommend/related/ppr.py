"""Personalised PageRank by local push (Andersen, Chung and Lang, 2006).

Each node that has been reached holds a residue: probability that has arrived and not yet been
spread. A push keeps a share of it as the node's score and hands the rest to its neighbours. Nodes
are pushed while they hold more than the tolerance for each of their edges, so a query follows at
most 1 / (tolerance * (1 - damping)) edges beyond the seeds' own, whatever the size of the graph.
"""

from typing import NamedTuple

import numpy as np

from coterie.recommend.related.methods import Params, Scores
from coterie.recommend.related.transitions import Transitions, local_transitions, out_edges
from coterie.stream.graph.source import GraphSource
from coterie.stream.runtime.intrinsics import prefetch
from coterie.stream.runtime.jit import hot, inline

_FIRST_ROOM = 1 << 12
_LEAST_TOLERANCE = 1e-30
_FREE = -1
_CACHED_EDGES = 1 << 20  # room that takes memory only as it is written


class _Reached(NamedTuple):
    """Nodes in the order in which they were reached, the seeds first."""

    slots: np.ndarray  # int32 rows of node and place, by open addressing
    nodes: np.ndarray  # int32
    degrees: np.ndarray  # float32, at least 1; 0 for a seed until it has been pushed
    residues: np.ndarray
    pushed: np.ndarray  # the sum of the residues that each has pushed


class _EdgeCache(NamedTuple):
    """The edges of pushed nodes, by place, so that a node's later pushes look nothing up.

    When there is no more room, all are dropped.
    """

    spans: np.ndarray  # uint32 start and stop for each place. A last row says where they end
    places: np.ndarray  # uint32
    shares: np.ndarray


def personalized_pagerank(
    source: GraphSource, seeds: np.ndarray, wanted: int, params: Params
) -> Scores:
    """A walk restarts at a random seed with probability 1 - damping, and at every dead end."""
    transitions, count, tolerance = local_transitions(source), len(seeds), float(params.tolerance)
    zeros = np.zeros(count)
    start = _Reached(seeds, seeds, zeros.astype(np.float32), zeros + 1 / count, zeros)
    reached = _with_room(start, count, count + _FIRST_ROOM)
    cache, damping = _empty_cache(reached), float(params.damping)
    while True:
        count, needed = _push(transitions, reached, cache, count, len(seeds), damping, tolerance)
        if needed:
            reached = _with_room(reached, count, 2 * needed)
            cache = _empty_cache(reached, cache)
        elif count >= wanted or reached.pushed[:count].all() or tolerance < _LEAST_TOLERANCE:
            break
        else:
            tolerance /= 8  # the list would be short, though there may be more to reach
    arrived = reached.pushed[:count] + reached.residues[:count]
    return Scores(reached.nodes[:count], (1 - params.damping) * arrived)


def _with_room(reached: _Reached, count: int, least: int) -> _Reached:
    room = 1 << least.bit_length()
    grown = _Reached(
        np.full((2 * room, 2), _FREE, np.int32), *(np.zeros(room, x.dtype) for x in reached[1:])
    )
    for new, old in zip(grown[1:], reached[1:], strict=True):
        new[:count] = old[:count]
    _index(grown.slots, grown.nodes[:count])
    return grown


def _empty_cache(reached: _Reached, old: _EdgeCache | None = None) -> _EdgeCache:
    """With room for any row whose nodes `reached` has room for."""
    spans, room = np.zeros((len(reached.nodes) + 1, 2), np.uint32), len(reached.nodes)
    if old is not None and len(old.places) >= room:
        return old._replace(spans=spans)
    room = max(room, _CACHED_EDGES)
    return _EdgeCache(spans, np.empty(room, np.uint32), np.empty(room))


@inline
def _home(slots: np.ndarray, node: int) -> np.int64:
    return np.int64(node) * 0x9E3779B97F4A7C1 >> 28 & len(slots) - 1


@inline
def _slot_of(slots: np.ndarray, node: int) -> np.uint64:
    slot = _home(slots, node)
    while slots[np.uint64(slot), 0] != node and slots[np.uint64(slot), 0] != _FREE:
        slot = slot + 1 & len(slots) - 1
    return np.uint64(slot)


@hot
def _index(slots: np.ndarray, nodes: np.ndarray) -> None:
    for place, node in enumerate(nodes):
        slot = _slot_of(slots, node)
        slots[slot, 0], slots[slot, 1] = node, place


@hot
def _push(
    transitions: Transitions,
    reached: _Reached,
    cache: _EdgeCache,
    count: int,
    seeds: int,
    damping: float,
    tolerance: float,
) -> tuple[int, int]:
    """Sweep until no node is due. Returns how many are reached, and the room needed to go on."""
    _, nodes, degrees, residues, pushed = reached
    busy = True
    while busy:
        busy, dangling = False, 0.0
        for place in range(count):
            if residues[place] <= tolerance * degrees[place]:
                continue
            spread = damping * residues[place]
            if not cache.spans[place, 1]:
                neighbors, shares = out_edges(transitions, nodes[place], 0)
                if count + len(neighbors) > len(nodes):
                    _restart(residues, seeds, dangling)
                    return count, count + len(neighbors)
                known, count = count, _cache_edges(reached, cache, count, place, neighbors, shares)
                for new in range(known, count):
                    degrees[new] = max(transitions.graph.degrees[nodes[new]], 1)
                degrees[place] = max(len(neighbors), 1)
            pushed[place] += residues[place]
            residues[place], busy = 0, True
            start, stop = np.uint64(cache.spans[place, 0]), np.uint64(cache.spans[place, 1])
            dangling += spread * (start == stop)
            for at in range(start, stop):
                residues[cache.places[at]] += spread * cache.shares[at]
        _restart(residues, seeds, dangling)
    return count, 0


@inline
def _cache_edges(
    reached: _Reached,
    cache: _EdgeCache,
    count: int,
    place: int,
    neighbors: np.ndarray,
    shares: np.ndarray,
) -> int:
    """Cache a node's edges, giving a place to each new neighbour. Returns how many are reached."""
    slots, spans = reached.slots, cache.spans
    for other in neighbors:
        prefetch(slots, 2 * _home(slots, other))
    if spans[-1, 1] + len(neighbors) > len(cache.places):
        spans[:] = 0
    start, share, before = np.int64(spans[-1, 1]), 1 / len(neighbors), 0.0
    for at, other in enumerate(neighbors):
        slot = _slot_of(slots, np.int64(other))
        if slots[slot, 0] == _FREE:
            slots[slot, 0], slots[slot, 1], reached.nodes[count] = other, count, other
            count += 1
        if len(shares):
            share, before = shares[at] - before, np.float64(shares[at])
        cache.places[np.uint64(start + at)], cache.shares[np.uint64(start + at)] = (
            slots[slot, 1],
            share,
        )
    spans[place, 0] = start
    spans[place, 1] = spans[-1, 1] = start + len(neighbors)
    return count


@inline
def _restart(residues: np.ndarray, seeds: int, dangling: float) -> None:
    for place in range(seeds):
        residues[place] += dangling / seeds
