"""Updating an earlier result after the graph or the number of parts has changed, with few moves."""

import numpy as np

from coterie.partition.cycle import Cycle, Plan
from coterie.partition.graph import Graph, entry_count, total_weight
from coterie.partition.moves import Anchors
from coterie.partition.problem import Problem
from coterie.partition.refinement import Effort, refine
from coterie.partition.shares import over_shares
from coterie.partition.tally import Tallies, Tally, add_edges
from coterie.stream.jit import hot

# What moving an old node must gain: a share of the cut per node, so that moving a twentieth of the
# nodes must save 2% of the cut, and at least a share of an average edge.
_PULL_OF_CUT, _PULL_OF_EDGE = 0.4, 0.25
_PLAN = Plan(Effort((0.5, 0.0), 6))


def update_parts(problem: Problem, earlier: np.ndarray) -> np.ndarray:
    """`earlier` is each node's old part, or -1. Old parts from k up are dissolved."""
    graph, limits = problem.graph, problem.limits
    homes = np.where(earlier < len(limits), earlier, -1).astype(np.int32)
    parts = place_newcomers(graph, homes, limits)
    cut = refine(graph, parts.copy(), limits + np.inf, Effort((), 0)).cost
    edge = (sum(over_shares(graph, total_weight)) or 1.0) / max(entry_count(graph), 1)
    pull = max(_PULL_OF_CUT * cut / len(parts), _PULL_OF_EDGE * edge)
    anchors = Anchors(homes, np.where(homes >= 0, pull, 0).astype(np.float32))
    groups = (2 * parts + (homes < 0)).astype(np.int32)
    return Cycle(_PLAN, limits, problem.scratch, problem.seed).run(graph, parts, groups, anchors)[1]


def place_newcomers(graph: Graph, homes: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """A copy of `homes` in which each node without one has joined its neighbours, room or not."""
    k = len(limits)
    parts = np.where(homes < 0, k, homes).astype(np.int32)
    waiting = np.flatnonzero(homes < 0)
    for order in (waiting, waiting[::-1].copy(), waiting):
        parts[order] = np.min(over_shares(graph, _followed, parts, order, k), axis=0)
    # Those who are still unplaced have no placed neighbour nearby, and fill the room in order.
    waiting = waiting[parts[waiting] == k]
    room = np.maximum(limits - np.bincount(parts, graph.sizes, k + 1)[:k], 0)
    places = np.searchsorted(np.cumsum(room), np.cumsum(graph.sizes[waiting]))
    parts[waiting] = np.minimum(places, k - 1)
    return parts


def _followed(graph: Graph, parts: np.ndarray, nodes: np.ndarray, k: int) -> np.ndarray:
    """The parts of these nodes after one pass; still k for those with no placed neighbour."""
    _follow_neighbors(graph, parts, nodes, k, Tallies(k + 1).own)
    return parts[nodes]


@hot
def _follow_neighbors(
    graph: Graph, parts: np.ndarray, nodes: np.ndarray, k: int, tally: Tally
) -> None:
    for node in nodes:
        if parts[node] == k:
            count, best = add_edges(graph, node, parts, tally, 0), 0.0
            tally.sums[k] = 0
            for part in tally.seen[:count]:
                if tally.sums[part] > best:
                    parts[node], best = part, tally.sums[part]
                tally.sums[part] = 0
