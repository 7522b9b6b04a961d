"""Unconstrained refinement of a k-way cut, after Jet (Gilbert et al.) and Maas et al.

Nodes move regardless of balance, even at a small loss. A move is kept if it still gains once the
better moves among its neighbours are made. Heavy parts then shed the nodes that cost least for
their weight, and the best balanced state is remembered. Where unequal nodes leave no single move
that fits, chains of moves restore the balance.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from coterie.partition.kway.chains import Sweep, move_chains
from coterie.partition.kway.connectivity import Tallies, Tally
from coterie.partition.kway.moves import NO_ANCHORS, Anchors, State, shift_node, tally_parts
from coterie.partition.kway.rebalancing import shed
from coterie.stream.graph.builder import even_spans
from coterie.stream.graph.csr import Graph, edges_of, entry_count, is_large
from coterie.stream.runtime.heap import new_heap
from coterie.stream.runtime.jit import hot
from coterie.stream.runtime.threads import in_order, thread_count

_MOST_ROUNDS = 300
# A repair ends after so many sweeps that leave more than this share of the least excess so far.
_IDLE_SWEEPS, _IDLE_SHARE = 8, 0.9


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


def refine(
    graph: Graph,
    parts: np.ndarray,
    limits: np.ndarray,
    effort: Effort,
    anchors: Anchors = NO_ANCHORS,
    chains: bool = False,
) -> Quality:
    """Improve `parts` in place. With no stages, only restore the balance.

    `chains` goes beyond single moves for that, and gives up on a cut that they cannot balance.
    """
    refiner = new_refiner(graph, parts.copy(), limits, anchors)
    best = refiner.settle(_IDLE_SWEEPS * chains)
    parts[:] = refiner.state.parts
    if chains and best.excess:
        return best
    ample = max(effort.ample_edges, effort.ample_passes * entry_count(graph))
    for temperature in effort.temperatures:
        refiner.go_back_to(parts)
        idle, allowed = 0, refiner.work + ample
        for _ in range(_MOST_ROUNDS):
            moves = refiner.move(temperature)
            quality, spent = refiner.settle(int(chains)), refiner.work > allowed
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
    """Only `assess`, `confirm`, `shift`, `rebalance` and `exchange` read edges."""

    def __init__(
        self, graph: Graph, parts: np.ndarray, limits: np.ndarray, anchors: Anchors
    ) -> None:
        count = len(parts)
        self.graph, self.heap, self.tallies = graph, new_heap(count), Tallies(len(limits))
        self.state = State(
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

    def settle(self, patience: int) -> Quality:
        """Restore the balance: by single moves, then by chains until `patience` sweeps are idle."""
        state, idle = self.state, 0
        least = excess = self._shed()
        while excess and idle < patience:
            ties = float(state.ties.mean(dtype=np.float64) + state.costs.mean(dtype=np.float64))
            self._count(self.exchange(Sweep(ties or 1.0, patience > 1, self.work)))
            excess = self._shed()
            idle += excess > _IDLE_SHARE * least
            least = min(least, excess)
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
        shed(self.graph, self.state, self.heap, self.tallies.own)

    def exchange(self, sweep: Sweep) -> int:
        """The same by chains of moves. Returns the edges read."""
        return move_chains(self.graph, self.state, self.tallies.own, sweep)

    def _shed(self) -> float:
        """Returns the excess that is left."""
        state = self.state
        self._count(self.assess())
        if (state.loads > state.limits).any():
            self.rebalance()
            self._count(self.assess())
        return float(np.maximum(state.loads - state.limits, 0).sum())

    def _count(self, read: int) -> None:
        self.work += read + len(self.state.parts) // 4

    def _on_all(self, kernel: Callable[..., int]) -> int:
        def run(span: tuple[int, int]) -> int:
            return kernel(self.graph, self.state, self.tallies.own, *span)

        return sum(in_order(run, self.spans))


@hot
def _assess(graph: Graph, state: State, tally: Tally, low: int, high: int) -> int:
    read = 0
    for node in range(np.uint64(low), np.uint64(high)):
        if not state.dirty[node]:
            continue
        count, away = tally_parts(graph, state, node, tally)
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
def _rank(state: State, temperature: float) -> int:
    """A node that moved in the last round rests, or pairs of neighbours would swap for ever."""
    resting = 0
    for node in range(len(state.parts)):
        gain = state.gains[node]
        wants = (state.targets[node] >= 0) & (gain >= -temperature * state.ties[node])
        state.ranks[node] = gain if wants & (not state.moving[node]) else -np.inf
        resting += state.moving[node]
    return resting


@hot
def _confirm(graph: Graph, state: State, _: Tally, low: int, high: int) -> int:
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


@hot
def _move_confirmed(graph: Graph, state: State) -> int:
    moves = 0
    for node in range(len(state.parts)):
        if state.moving[node]:
            shift_node(graph, state, node, state.targets[node])
            moves += 1
    return moves
