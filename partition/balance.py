"""What each part may weigh, and mending a result that breaks a limit or leaves a part empty."""

import heapq
from collections.abc import Sequence

import numpy as np

from coterie.partition.graph import Graph, edges_of
from coterie.partition.problem import Problem
from coterie.partition.refinement import Effort, refine
from coterie.partition.shares import over_shares
from coterie.stream.errors import InputError
from coterie.stream.jit import kernel


def part_bounds(
    sizes: np.ndarray, shares: Sequence[float], imbalance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Targets and limits of parts. With whole weights, a limit is at least a target rounded up."""
    targets = np.array(shares, float) / np.sum(shares) * sizes.sum()
    limits = targets * (1 + imbalance) * (1 + 1e-12)
    if (sizes == np.floor(sizes)).all():
        limits = np.maximum(np.floor(limits), np.ceil(targets * (1 - 1e-12)))
    if sizes.max() > limits.max():
        needed = sizes.max() / targets.max() - 1
        raise InputError(
            f"one node weighs {sizes.max():g}, and no part may weigh over {limits.max():g}; "
            f"lower k, or raise the imbalance above {needed:.3g}"
        )
    return targets, limits


def mend(problem: Problem, parts: np.ndarray) -> np.ndarray:
    """The same parts if they are valid, and otherwise valid ones that are near them."""
    limits = problem.limits

    def overloaded() -> bool:
        return bool((np.bincount(parts, problem.sizes, len(limits)) > limits).any())

    def unused() -> bool:
        return not np.bincount(parts, minlength=len(limits)).all()

    if overloaded():
        refine(problem.graph, parts, limits, Effort((), 0))
    if overloaded():
        parts = _pack(problem.sizes, limits)
        refine(problem.graph, parts, limits, Effort((0.25,), 4))
    if unused():
        ties = np.sum(over_shares(problem.graph, _own_ties, parts), axis=0)
        loosest_first = np.argsort(ties, kind="stable")
        fill_empty(problem.sizes, loosest_first, limits, parts)
    if overloaded() or unused():
        raise InputError(
            f"found no way to fit these node weights into {len(limits)} parts that are all in use; "
            "raise the imbalance, or lower k"
        )
    return parts


def _pack(sizes: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The last resort, for weights that barely fit: the heaviest first, to the roomiest part."""
    parts = np.empty(len(sizes), np.int32)
    _pack_in_order(sizes, np.argsort(-sizes, kind="stable"), limits, parts)
    return parts


@kernel
def _pack_in_order(
    sizes: np.ndarray, order: np.ndarray, limits: np.ndarray, parts: np.ndarray
) -> None:
    rooms = [(-limits[part], part) for part in range(len(limits))]
    heapq.heapify(rooms)
    for node in order:
        lack, parts[node] = rooms[0]
        heapq.heapreplace(rooms, (lack + sizes[node], rooms[0][1]))


def fill_empty(sizes: np.ndarray, order: np.ndarray, limits: np.ndarray, parts: np.ndarray) -> None:
    """Give each empty part, the smallest first, the first node in `order` that can be spared."""
    counts = np.bincount(parts, minlength=len(limits))
    if len(empty := np.flatnonzero(counts == 0)):
        _give_nodes(sizes, order, empty[np.argsort(limits[empty])], limits, parts, counts)


@kernel
def _own_ties(graph: Graph, parts: np.ndarray) -> np.ndarray:
    ties = np.zeros(len(parts), np.float32)
    for node in range(len(parts)):
        neighbors, weights = edges_of(graph, node)
        for at in range(len(neighbors)):
            ties[node] += weights[at] * (parts[neighbors[at]] == parts[node])
    return ties


@kernel
def _give_nodes(
    sizes: np.ndarray,
    order: np.ndarray,
    empty: np.ndarray,
    limits: np.ndarray,
    parts: np.ndarray,
    counts: np.ndarray,
) -> None:
    start = 0
    for part in empty:
        while start < len(order) and counts[parts[order[start]]] < 2:
            start += 1
        for node in order[start:]:
            if counts[parts[node]] > 1 and sizes[node] <= limits[part]:
                counts[parts[node]] -= 1
                parts[node], counts[part] = part, 1
                break
