"""Unconstrained refinement of a k-way cut, after Jet (Gilbert et al.) and Maas et al.

Nodes move regardless of balance, even at a small loss. A move is kept if it still gains once the
better moves among its neighbours are made. Heavy parts then shed the nodes that cost least for
their weight, and the best balanced state is remembered.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from coterie.partition.assembly import even_spans
from coterie.partition.graph import Graph, edges_of, entry_count, is_large
from coterie.partition.heap import Heap, clear, heapify, new_heap, pop, set_key
from coterie.partition.tally import Tallies, Tally, add_edges
from coterie.stream.jit import hot, inline
from coterie.stream.threads import in_order, thread_count

_MOST_ROUNDS = 300


class Anchors(NamedTuple):
    """Where nodes were before, or -1, and what it costs each to be elsewhere. Empty for none."""

    homes: np.ndarray
    pulls: np.ndarray


NO_ANCHORS = Anchors(np.empty(0, np.int32), np.empty(0, np.float32))


@dataclass(frozen=True)
class Effort:
    # A stage for each: the share of its ties to its own part that a node may try to give up.
    temperatures: Sequence[float]
    patience: int  # rounds without progress that end a stage
    progress: float = 0.001  # the share of the cut that counts as progress
    # After this many edges have been read again, or this many passes over them if that is more,
    # any round without ample progress ends a stage.
    ample_edges: float = 5e7
    ample_passes: float = 2


class Quality(NamedTuple):
    """Less is better, and balance comes first."""

    excess: float  # weight over the limits
    cost: float  # the cut, and the pull of anchors


class _State(NamedTuple):
    parts: np.ndarray
    loads: np.ndarray
    limits: np.ndarray
    anchors: Anchors
    # For each node, valid unless it is dirty:
    targets: np.ndarray  # the best other part that it has an edge to, or -1
    gains: np.ndarray  # of moving there
    ties: np.ndarray  # to its own part
    costs: np.ndarray  # its share of the cost
    dirty: np.ndarray
    # For each node, in the current round:
    ranks: np.ndarray  # the gain of a node that wants to move, else -inf
    moving: np.ndarray


def refine(
    graph: Graph,
    parts: np.ndarray,
    limits: np.ndarray,
    effort: Effort,
    anchors: Anchors = NO_ANCHORS,
) -> Quality:
    """Improve `parts` in place. With no stages, only restore the balance."""
    refiner = new_refiner(graph, parts.copy(), limits, anchors)
    best = refiner.settle()
    parts[:] = refiner.state.parts
    ample = max(effort.ample_edges, effort.ample_passes * entry_count(graph))
    for temperature in effort.temperatures:
        refiner.go_back_to(parts)
        idle, allowed = 0, refiner.work + ample
        for _ in range(_MOST_ROUNDS):
            moves = refiner.move(temperature)
            quality, spent = refiner.settle(), refiner.work > allowed
            enough = best.excess, best.cost * (1 - effort.progress * (4 if spent else 1))
            idle = 0 if quality < enough else idle + 1
            if quality < best:
                best, parts[:] = quality, refiner.state.parts
            if idle >= (1 if spent else effort.patience) or not moves:
                break
    return best


@singledispatch
def new_refiner(graph: Graph, parts: np.ndarray, limits: np.ndarray, anchors: Anchors) -> "Refiner":
    return Refiner(graph, parts, limits, anchors)


class Refiner:
    """Only `assess`, `confirm`, `shift` and `rebalance` read edges."""

    def __init__(
        self, graph: Graph, parts: np.ndarray, limits: np.ndarray, anchors: Anchors
    ) -> None:
        count = len(parts)
        self.graph, self.heap, self.tallies = graph, new_heap(count), Tallies(len(limits))
        self.state = _State(
            parts,
            np.bincount(parts, graph.sizes, len(limits)),
            limits,
            anchors,
            targets=np.empty(count, np.int32),
            gains=np.empty(count, np.float32),
            ties=np.empty(count, np.float32),
            costs=np.zeros(count, np.float32),
            dirty=np.ones(count, np.bool_),
            ranks=np.empty(count, np.float32),
            moving=np.zeros(count, np.bool_),
        )
        self.spans, self.work = [(0, count)], 0
        if is_large(graph):
            self.spans = even_spans(graph.degrees, entry_count(graph) // (4 * thread_count()))

    def move(self, temperature: float) -> int:
        """Returns how many nodes moved, or are sitting this round out."""
        self._count(self.assess())
        resting = _rank(self.state, temperature)
        self._count(self.confirm())
        return resting + self.shift()

    def settle(self) -> Quality:
        state = self.state
        self._count(self.assess())
        if (state.loads > state.limits).any():
            self.rebalance()
            self._count(self.assess())
        excess = float(np.maximum(state.loads - state.limits, 0).sum())
        return Quality(excess, float(state.costs.sum(dtype=np.float64)))

    def go_back_to(self, parts: np.ndarray) -> None:
        self.state.targets[:] = np.where(parts != self.state.parts, parts, self.state.targets)
        np.not_equal(parts, self.state.parts, out=self.state.moving)
        self.shift()
        self.state.moving[:] = False

    def assess(self) -> int:
        """Find the best move of each dirty node. Returns the edges read."""
        return self._on_all(_assess)

    def confirm(self) -> int:
        """Mark the ranked nodes that are to move. Returns the edges read."""
        return self._on_all(_confirm)

    def shift(self) -> int:
        """Move the marked nodes. Returns their number."""
        return _move_confirmed(self.graph, self.state)

    def rebalance(self) -> None:
        """Move nodes out of heavy parts. Those that weigh nothing stay."""
        _rebalance(self.graph, self.state, self.heap, self.tallies.own)

    def _count(self, read: int) -> None:
        self.work += read + len(self.state.parts) // 4

    def _on_all(self, kernel: Callable[..., int]) -> int:
        def run(span: tuple[int, int]) -> int:
            return kernel(self.graph, self.state, self.tallies.own, *span)

        return sum(in_order(run, self.spans))


@inline
def _tally_parts(graph: Graph, state: _State, node: int, tally: Tally) -> tuple[int, float]:
    """Sum a node's ties by part, its anchor included. Returns parts seen and anchor's cost."""
    count = add_edges(graph, node, state.parts, tally, 0)
    if not len(state.anchors.homes) or state.anchors.homes[node] < 0:
        return count, 0.0
    home, pull = state.anchors.homes[node], state.anchors.pulls[node]
    tally.seen[count] = home
    count += tally.sums[home] == 0
    tally.sums[home] += pull
    return count, pull * (home != state.parts[node])


@hot
def _assess(graph: Graph, state: _State, tally: Tally, low: int, high: int) -> int:
    read = 0
    for node in range(np.uint64(low), np.uint64(high)):
        if not state.dirty[node]:
            continue
        count, away = _tally_parts(graph, state, node, tally)
        own = state.parts[node]
        ties, tally.sums[own] = tally.sums[own], 0
        target, best, across = -1, np.float32(0), np.float32(0)
        for part in tally.seen[:count]:
            weight, tally.sums[part] = tally.sums[part], 0
            across += weight
            target = part if weight > best else target
            best = max(best, weight)
        state.targets[node], state.gains[node], state.ties[node] = target, best - ties, ties
        state.costs[node], state.dirty[node] = (across + away) / 2, False
        read += graph.degrees[node]
    return read


@hot
def _rank(state: _State, temperature: float) -> int:
    """A node that moved in the last round rests, or pairs of neighbours would swap for ever."""
    resting = 0
    for node in range(len(state.parts)):
        gain = state.gains[node]
        wants = (state.targets[node] >= 0) & (gain >= -temperature * state.ties[node])
        state.ranks[node] = gain if wants & (not state.moving[node]) else -np.inf
        resting += state.moving[node]
    return resting


@hot
def _confirm(graph: Graph, state: _State, _: Tally, low: int, high: int) -> int:
    anchors, read = state.anchors, 0
    for node in range(np.uint64(low), np.uint64(high)):
        rank, state.moving[node] = state.ranks[node], False
        if rank == -np.inf:
            continue
        own, target, gain = state.parts[node], state.targets[node], np.float32(0)
        neighbors, weights = edges_of(graph, node)
        for at in range(len(neighbors)):
            other = neighbors[at]
            first = (state.ranks[other] > rank) | ((state.ranks[other] == rank) & (other < node))
            staying, leaving = state.parts[other], state.targets[other]
            part = staying + first * (leaving - staying)
            gain += weights[at] * np.float32(np.int32(part == target) - np.int32(part == own))
        if len(anchors.homes):
            home = anchors.homes[node]
            gain += anchors.pulls[node] * np.float32(
                np.int32(home == target) - np.int32(home == own)
            )
        state.moving[node] = gain >= 0
        read += len(neighbors)
    return read


@inline
def _shift(graph: Graph, state: _State, node: int, target: int) -> None:
    state.loads[state.parts[node]] -= graph.sizes[node]
    state.loads[target] += graph.sizes[node]
    state.parts[node], state.dirty[node] = target, True
    for neighbor in edges_of(graph, node)[0]:
        state.dirty[neighbor] = True


@hot
def _move_confirmed(graph: Graph, state: _State) -> int:
    moves = 0
    for node in range(len(state.parts)):
        if state.moving[node]:
            _shift(graph, state, node, state.targets[node])
            moves += 1
    return moves


@inline
def _priority(gain: float, size: float) -> np.float32:
    return np.float32(gain * size if gain > 0 else gain / size)


@inline
def _way_out(
    graph: Graph, state: _State, node: int, roomy: int, tally: Tally
) -> tuple[np.int64, float]:
    """The best part with room for a node, or else `roomy`, and the gain of moving there."""
    count, _ = _tally_parts(graph, state, node, tally)
    target, best, ties = np.int64(roomy), np.float32(0), tally.sums[state.parts[node]]
    for part in tally.seen[:count]:
        if tally.sums[part] > best and state.loads[part] + graph.sizes[node] <= state.limits[part]:
            target, best = np.int64(part), tally.sums[part]
        tally.sums[part] = 0
    return target, best - ties


@inline
def _roomiest(state: _State) -> int:
    best = 0
    for part in range(len(state.loads)):
        if state.limits[part] - state.loads[part] > state.limits[best] - state.loads[best]:
            best = part
    return best


@hot
def _rebalance(graph: Graph, state: _State, heap: Heap, tally: Tally) -> None:
    """Keys start from gains that ignore room, and each is checked when it reaches the top."""
    loads, limits, parts = state.loads, state.limits, state.parts
    heavy = length = 0
    for part in range(len(loads)):
        heavy += loads[part] > limits[part]
    for node in range(len(parts)):
        heap.nodes[length] = node
        heap.keys[length] = _priority(state.gains[node], graph.sizes[node])
        length += (loads[parts[node]] > limits[parts[node]]) & (graph.sizes[node] > 0)
    heapify(heap, length)
    roomy = _roomiest(state)
    while heavy and heap.length[0]:
        node = pop(heap)
        own, size = parts[node], graph.sizes[node]
        if loads[own] <= limits[own]:
            continue
        if loads[roomy] + size > limits[roomy]:
            roomy = _roomiest(state)
            if loads[roomy] + size > limits[roomy]:
                continue
        target, gain = _way_out(graph, state, node, roomy, tally)
        if heap.length[0] and _priority(gain, size) < heap.keys[0]:
            set_key(heap, node, _priority(gain, size))
            continue
        _shift(graph, state, node, target)
        heavy -= loads[own] <= limits[own]
        neighbors, weights = edges_of(graph, node)
        for at in range(len(neighbors)):
            place = heap.places[neighbors[at]]
            if place >= 0 and parts[neighbors[at]] == own:
                raised = heap.keys[place] + 2 * weights[at] / graph.sizes[neighbors[at]]
                set_key(heap, neighbors[at], raised)
    clear(heap)
