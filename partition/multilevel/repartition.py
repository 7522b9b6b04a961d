"""Updating an earlier result after the graph or the number of parts has changed, with few moves."""

import numpy as np

from coterie.partition.kway.connectivity import Tallies, Tally, add_edges
from coterie.partition.kway.moves import Anchors
from coterie.partition.kway.refinement import Effort, refine
from coterie.partition.multilevel.coarsening import contract
from coterie.partition.multilevel.vcycle import Cycle, Plan
from coterie.partition.problem import Problem
from coterie.stream.graph.csr import Graph, entry_count
from coterie.stream.graph.edge_weights import mean_weight
from coterie.stream.graph.shares import over_shares
from coterie.stream.runtime.jit import hot

# What moving an old node must gain: a share of the cut per node, so that moving a twentieth of the
# nodes must save 2% of the cut, and at least a share of an average edge.
_PULL_OF_CUT, _PULL_OF_EDGE = 0.4, 0.25
_SLACK = 1.03
_PLAN = Plan(Effort((0.5, 0.0), 6))


def update_parts(problem: Problem, earlier: np.ndarray) -> np.ndarray:
    """`earlier` is each node's old part, or -1. Old parts from k up are dissolved."""
    graph, limits = problem.graph, problem.limits
    homes = np.where(earlier < len(limits), earlier, -1).astype(np.int32)
    parts = _place_newcomers(problem, homes)
    cut = refine(graph, parts.copy(), limits + np.inf, Effort((), 0)).cost
    edge = mean_weight(graph)
    cut = min(cut, edge * entry_count(graph) / 2)  # so that one huge weight pins no one down
    pull = max(_PULL_OF_CUT * cut / len(parts), _PULL_OF_EDGE * edge)
    anchors = Anchors(homes, np.where(homes >= 0, pull, 0).astype(np.float32))
    groups = (2 * parts + (homes < 0)).astype(np.int32)
    return Cycle(_PLAN, limits, problem.scratch, problem.seed).run(graph, parts, groups, anchors)[1]


def _place_newcomers(problem: Problem, homes: np.ndarray) -> np.ndarray:
    """A copy of `homes` in which each node without one has joined its neighbours, room or not."""
    graph, k = problem.graph, len(problem.limits)
    parts = np.where(homes < 0, k, homes).astype(np.int32)
    waiting = np.flatnonzero(homes < 0)
    for order in (waiting, waiting[::-1].copy(), waiting):
        parts[order] = np.min(over_shares(graph, _followed, parts, order, k), axis=0)

    def rooms() -> np.ndarray:
        return np.maximum(problem.limits - np.bincount(parts, graph.sizes, k + 1)[:k], 0)

    if len(far := np.flatnonzero((parts == k) & (graph.degrees > 0))):
        parts[far] = _cut_apart(problem, far, rooms())
    # The rest have no edges, and fill the room in order.
    waiting = waiting[parts[waiting] == k]
    places = np.searchsorted(np.cumsum(rooms()), np.cumsum(graph.sizes[waiting]))
    parts[waiting] = np.minimum(places, k - 1)
    return parts


def _cut_apart(problem: Problem, nodes: np.ndarray, rooms: np.ndarray) -> np.ndarray:
    """Parts for nodes far from any placed one: a cut of them alone, into the roomiest parts."""
    weight, order = problem.sizes[nodes].sum(), np.argsort(-rooms, kind="stable")
    needed = np.searchsorted(np.cumsum(rooms[order]), weight * _SLACK) + 1
    # Refinement will fill the small gaps, which would keep this cut from coarsening.
    chosen = order[: min(needed, np.count_nonzero(rooms > rooms.max() / 4))]
    if len(chosen) < 2:
        return np.full(len(nodes), order[0])
    labels = np.full(len(problem.sizes), len(nodes), np.int32)  # all others become one node
    labels[nodes] = np.arange(len(nodes))
    piece = contract(problem.graph, labels, len(nodes) + 1, problem.scratch)
    piece = piece._replace(sizes=np.append(problem.sizes[nodes], 0))
    limits = rooms[chosen] * max(weight * _SLACK / rooms[chosen].sum(), 1)
    return chosen[Cycle(_PLAN, limits, problem.scratch, problem.seed).run(piece)[1][:-1]]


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
