"""Restoring the balance when no single move can, by ejection chains.

A node leaves an overloaded part for one that has too little room, and so pushes a node out of that
one, and so on. The chain ends where a node fits. It may end where it began, if what comes back is
lighter than what left: a swap is the shortest such chain. Chains are sought cheapest first, as by
Dijkstra's algorithm, over the pairs of a part and the weight class of the node that enters it.
"""

from typing import NamedTuple

import numpy as np

from coterie.partition.kway.connectivity import Tally
from coterie.partition.kway.moves import State, shift_node, tally_parts
from coterie.partition.kway.rebalancing import priority
from coterie.stream.graph.csr import Graph
from coterie.stream.runtime.heap import Heap, clear, new_heap, pop, set_key
from coterie.stream.runtime.jit import hot, inline
from coterie.stream.runtime.random import draw

_CLASSES = 8
_MOST_STEPS = 256  # of a search among neighbouring parts, and then among distant ones
_PATIENCE = 16  # steps that look for a better chain, once there is one
_MOST_FAILURES = 32  # searches that may fail, beyond as many as succeed
_MOVE_COST, _NEED_COST = 0.05, 0.3  # as shares of a mean node's ties; see _Search
_START, _END = -2, -1  # the last two links
_SEARCHES, _TURN, _READ = range(3)


class Sweep(NamedTuple):
    """One pass over the overloaded parts."""

    ties: float  # of a mean node, which is the unit of costs
    force: bool  # a part that no chain helps hands its excess to another, which may do better
    seed: int


class _Members(NamedTuple):
    """The nodes that weigh anything, in a doubly linked list for each part."""

    first: np.ndarray
    after: np.ndarray
    before: np.ndarray


class _Links(NamedTuple):
    """Moves that may be in a chain: the best so far for each part and class, then two more."""

    nodes: np.ndarray
    parts: np.ndarray  # where the node goes; for _START, the overloaded part
    previous: np.ndarray  # the link that pushes it out
    costs: np.ndarray  # of the chain so far
    searches: np.ndarray  # the last search that went on from here


class _Search(NamedTuple):
    links: _Links
    queue: Heap
    members: _Members
    classes: np.ndarray  # of each node
    loosest: np.ndarray  # for each class, the node that costs least to take from the heavy part
    losses: np.ndarray  # what that costs, or infinity if there is none
    best: np.ndarray  # float64[1]: the priority of the chain that ends at _END
    counts: np.ndarray  # int64: searches made, whose turn it is among distant parts, edges read
    move_cost: float  # so that the shorter of two chains wins
    need_cost: float  # a guess at what it will cost to make each unit of room


def move_chains(graph: Graph, state: State, tally: Tally, sweep: Sweep) -> int:
    """Lighten the overloaded parts. Nodes that weigh nothing stay. Returns the edges read."""
    sizes, k = graph.sizes, len(state.limits)
    if not (movable := sizes > 0).any():
        return 0
    bounds = np.quantile(np.unique(sizes[movable]), np.arange(1, _CLASSES) / _CLASSES)
    count = k * _CLASSES + 2
    nodes, parts, previous = np.zeros((3, count), np.int32)
    search = _Search(
        _Links(nodes, parts, previous, np.zeros(count), np.zeros(count, np.int64)),
        new_heap(count),
        _Members(np.full(k, -1, np.int32), *np.empty((2, len(sizes)), np.int32)),
        np.searchsorted(bounds, sizes).astype(np.int8),
        loosest=np.empty(_CLASSES, np.int32),
        losses=np.empty(_CLASSES),
        best=np.empty(1),
        counts=np.zeros(3, np.int64),
        move_cost=_MOVE_COST * sweep.ties,
        need_cost=_NEED_COST * sweep.ties / float(sizes[movable].mean()),
    )
    heavy = np.flatnonzero(state.loads > state.limits)
    _relieve(
        graph, state, search, tally, np.random.default_rng(sweep.seed).permutation(heavy), sweep
    )
    return int(search.counts[_READ])


@hot
def _relieve(
    graph: Graph, state: State, search: _Search, tally: Tally, heavy: np.ndarray, sweep: Sweep
) -> None:
    for node in range(len(state.parts)):
        if graph.sizes[node] > 0:
            _enlist(search.members, node, state.parts[node])
    search.counts[_TURN], credit = draw(sweep.seed, 0), _MOST_FAILURES
    for part in heavy:
        while credit and state.loads[part] > state.limits[part]:
            search.links.parts[_START], search.best[0] = part, -np.inf
            found = _search_near(graph, state, search, tally)
            found = found or _search_far(graph, state, search, tally)
            credit += 1 if found else -1
            if not (found or (sweep.force and _force_out(graph, state, search))):
                break
            _make_moves(graph, state, search)


@inline
def _make_moves(graph: Graph, state: State, search: _Search) -> None:
    link = _END
    while link != _START:
        node, target = search.links.nodes[link], search.links.parts[link]
        _delist(search.members, node, state.parts[node])
        _enlist(search.members, node, target)
        shift_node(graph, state, node, target)
        link = search.links.previous[link]


@inline
def _enlist(members: _Members, node: int, part: int) -> None:
    members.after[node], members.before[node] = members.first[part], -1
    if members.first[part] >= 0:
        members.before[members.first[part]] = node
    members.first[part] = node


@inline
def _delist(members: _Members, node: int, part: int) -> None:
    before, after = members.before[node], members.after[node]
    if before >= 0:
        members.after[before] = after
    else:
        members.first[part] = after
    if after >= 0:
        members.before[after] = before


@inline
def _next_part(state: State, search: _Search) -> int:
    """Parts take turns, so that searches do not all try the same few."""
    search.counts[_TURN] += 1
    return search.counts[_TURN] % len(state.limits)


@hot
def _search_near(graph: Graph, state: State, search: _Search, tally: Tally) -> bool:
    """Look for a chain in which each node goes to a part that it has an edge to, or goes back."""
    search.counts[_SEARCHES] += 1
    search.losses[:], idle = np.inf, 0
    _extend(graph, state, search, tally, _START)
    for _ in range(_MOST_STEPS):
        idle += search.best[0] > -np.inf
        if idle > _PATIENCE or not search.queue.length[0]:
            break
        _extend(graph, state, search, tally, pop(search.queue))
    clear(search.queue)
    return search.best[0] > -np.inf


@hot
def _search_far(graph: Graph, state: State, search: _Search, tally: Tally) -> bool:
    """Look for a chain of one or two moves, the first of them to any part that has some room."""
    search.counts[_SEARCHES] += 1
    idle = steps = 0
    for _ in range(len(state.limits)):
        part = _next_part(state, search)
        if state.loads[part] >= state.limits[part]:
            continue
        for group, loss in enumerate(search.losses):
            if loss < np.inf:
                node = search.loosest[group]
                _offer(graph, state, search, _START, node, part, loss, graph.sizes[node])
            if search.queue.length[0]:
                _extend(graph, state, search, tally, pop(search.queue))
                clear(search.queue)
        idle, steps = idle + (search.best[0] > -np.inf), steps + 1
        if idle > _PATIENCE or steps == _MOST_STEPS:
            break
    return search.best[0] > -np.inf


@hot
def _force_out(graph: Graph, state: State, search: _Search) -> bool:
    """Move the lightest node that covers the excess to where lighter ones leave it most room."""
    heavy, members, sizes = search.links.parts[_START], search.members, graph.sizes
    excess = state.loads[heavy] - state.limits[heavy]
    chosen = node = members.first[heavy]
    if chosen < 0:
        return False
    while node >= 0:
        if sizes[chosen] < min(sizes[node], excess) or excess <= sizes[node] < sizes[chosen]:
            chosen = node
        node = members.after[node]
    target, most = heavy, -np.inf
    for tried in range(len(state.limits)):
        part = _next_part(state, search)
        room, node = state.limits[part] - state.loads[part], members.first[part]
        while node >= 0:
            room += sizes[node] * (sizes[node] < sizes[chosen])
            node = members.after[node]
        if room > most and part != heavy and sizes[chosen] <= state.limits[part]:
            target, most = part, room
        if tried > _PATIENCE and (most >= sizes[chosen] or tried > _MOST_STEPS):
            break
    _write(search.links, _END, _START, chosen, target, 0.0)
    return target != heavy


@hot
def _extend(graph: Graph, state: State, search: _Search, tally: Tally, link: int) -> None:
    """Offer every move that makes room for the node of a link.

    None is heavier than the node that began the chain, so that one lighter can always end it.
    """
    links, sizes = search.links, graph.sizes
    part, heavy = links.parts[link], links.parts[_START]
    links.searches[link] = search.counts[_SEARCHES]
    first = _suppose(state, links, link, True)
    need = 0.0 if first < 0 else state.loads[part] + sizes[links.nodes[link]] - state.limits[part]
    node = search.members.first[part]
    while node >= 0:
        sent, group = sizes[node if first < 0 else first], search.classes[node]
        if need <= sizes[node] <= sent:
            count, _ = tally_parts(graph, state, node, tally)
            search.counts[_READ] += graph.degrees[node]
            cost = links.costs[link] + search.move_cost + tally.sums[part]
            if first >= 0:
                _end(state, search, link, node, heavy, cost - tally.sums[heavy], sent - sizes[node])
            elif cost < search.losses[group]:
                search.loosest[group], search.losses[group] = node, cost
            for other in tally.seen[:count]:
                _offer(graph, state, search, link, node, other, cost - tally.sums[other], sent)
                tally.sums[other] = 0
        node = search.members.after[node]
    _suppose(state, links, link, False)


@inline
def _suppose(state: State, links: _Links, link: int, made: bool) -> int:
    """Make or take back the moves up to a link, in `parts` alone. Returns the first node, or -1."""
    node = -1
    while link != _START:
        node, previous = links.nodes[link], links.previous[link]
        state.parts[node] = links.parts[link if made else previous]
        link = previous
    return node


@hot
def _offer(
    graph: Graph,
    state: State,
    search: _Search,
    previous: int,
    node: int,
    part: int,
    cost: float,
    sent: float,
) -> None:
    """Consider one more move, to a part that the chain has not been in. `sent` began the chain."""
    links, queue = search.links, search.queue
    need = state.loads[part] + graph.sizes[node] - state.limits[part]
    link, key = part * _CLASSES + search.classes[node], -cost - need * search.need_cost
    beaten = queue.places[link] >= 0 and queue.keys[queue.places[link]] >= key
    if need > 0 and (beaten or links.searches[link] == search.counts[_SEARCHES]):
        return
    earlier = previous
    while earlier != _START and links.parts[earlier] != part:
        earlier = links.previous[earlier]
    if links.parts[earlier] == part:
        return
    if need <= 0:
        _end(state, search, previous, node, part, cost, sent)
    else:
        _write(links, link, previous, node, part, cost)
        set_key(queue, link, key)


@inline
def _end(
    state: State, search: _Search, previous: int, node: int, part: int, cost: float, relief: float
) -> None:
    """Keep a whole chain if it is the cheapest so far for the excess that it removes."""
    heavy = search.links.parts[_START]
    relief = min(relief, state.loads[heavy] - state.limits[heavy])
    if relief > 0 and priority(-cost, relief) > search.best[0]:
        search.best[0] = priority(-cost, relief)
        _write(search.links, _END, previous, node, part, cost)


@inline
def _write(links: _Links, link: int, previous: int, node: int, part: int, cost: float) -> None:
    links.nodes[link], links.parts[link] = node, part
    links.previous[link], links.costs[link] = previous, cost
