"""The state of a cut that is being refined, and moving one node in it."""

from typing import NamedTuple

import numpy as np

from coterie.partition.kway.connectivity import Tally, add_edges
from coterie.stream.graph.csr import Graph, edges_of
from coterie.stream.runtime.jit import inline


class Anchors(NamedTuple):
    """Where nodes were before, or -1, and what it costs each to be elsewhere. Empty for none."""

    homes: np.ndarray
    pulls: np.ndarray


NO_ANCHORS = Anchors(np.empty(0, np.int32), np.empty(0, np.float32))


class State(NamedTuple):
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


@inline
def tally_parts(graph: Graph, state: State, node: int, tally: Tally) -> tuple[int, float]:
    """Sum a node's ties by part, its anchor included. Returns parts seen and anchor's cost."""
    count = add_edges(graph, node, state.parts, tally, 0)
    if not len(state.anchors.homes) or state.anchors.homes[node] < 0:
        return count, 0.0
    home, pull = state.anchors.homes[node], state.anchors.pulls[node]
    tally.seen[count] = home
    count += tally.sums[home] == 0
    tally.sums[home] += pull
    return count, pull * (home != state.parts[node])


@inline
def shift_node(graph: Graph, state: State, node: int, target: int) -> None:
    state.loads[state.parts[node]] -= graph.sizes[node]
    state.loads[target] += graph.sizes[node]
    state.parts[node], state.dirty[node] = target, True
    for neighbor in edges_of(graph, node)[0]:
        state.dirty[neighbor] = True
