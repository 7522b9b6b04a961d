"""What each part may weigh, and repairing a result that breaks a limit or leaves a part empty."""

import math
from collections.abc import Sequence

import numpy as np

from coterie.partition.kway.refinement import Effort, refine
from coterie.partition.problem import Partitioner, Problem
from coterie.stream.errors import InputError
from coterie.stream.graph.csr import Graph, edges_of
from coterie.stream.graph.shares import over_shares
from coterie.stream.runtime.jit import kernel


def part_bounds(
    sizes: np.ndarray, shares: Sequence[float], imbalance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The targets and limits of parts."""
    targets = np.array(shares, float) / np.sum(shares) * sizes.sum()
    return targets, _limits(sizes, targets, imbalance)


def _limits(sizes: np.ndarray, targets: np.ndarray, imbalance: float) -> np.ndarray:
    """With whole weights, a limit is at least a target rounded up."""
    limits = targets * (1 + imbalance) * (1 + 1e-12)
    if (sizes == np.floor(sizes)).all():
        return np.maximum(np.floor(limits), np.ceil(targets * (1 - 1e-12)))
    return limits


def cut_within(problem: Problem, partition: Partitioner, imbalance: float) -> np.ndarray:
    """Valid parts, or else an error with an imbalance that has been tried and does give some."""
    if (parts := _attempt(problem, partition)) is not None:
        return parts
    heaviest, limits = problem.sizes.max(), problem.limits
    cause = f"found no way to fit these node weights into {len(limits):,} parts that are all in use"
    if heaviest > limits.max():
        cause = f"one node weighs {heaviest:g}, and no part may weigh over {limits.max():g}"
    least = _shortfall(problem.sizes, problem.targets) - 1
    while parts is None:
        imbalance = _round_up(max(least, min(2 * imbalance, 1.25 * imbalance + 0.1), 0.001))
        tried, problem.limits = problem.limits, _limits(problem.sizes, problem.targets, imbalance)
        if (problem.limits > tried).any():
            problem.progress(f"No cut fits; trying an imbalance of {imbalance:g}", 0, None)
            parts = _attempt(problem, partition)
    raise InputError(f"{cause}; lower k, or raise the imbalance to {imbalance:g}")


def repair(problem: Problem, parts: np.ndarray) -> np.ndarray:
    """The same parts if they are valid, and otherwise valid ones that are near them."""
    if not _repair(problem, parts):
        raise InputError(f"found no way to make {len(problem.limits):,} even parts; ask for fewer")
    return parts


def _attempt(problem: Problem, partition: Partitioner) -> np.ndarray | None:
    if _shortfall(problem.sizes, problem.limits) > 1:
        return None
    parts = partition(problem)
    return parts if _repair(problem, parts) else None


def _repair(problem: Problem, parts: np.ndarray) -> bool:
    """In place. Returns whether the parts are then valid."""
    limits = problem.limits

    def overloaded() -> bool:
        return bool((np.bincount(parts, problem.sizes, len(limits)) > limits).any())

    def unused() -> bool:
        return not np.bincount(parts, minlength=len(limits)).all()

    if overloaded():
        refine(problem.graph, parts, limits, Effort((), 0), chains=True)
    if unused():
        ties = np.sum(over_shares(problem.graph, _own_ties, parts), axis=0)
        loosest_first = np.argsort(ties, kind="stable")
        fill_empty(problem.sizes, loosest_first, limits, parts)
    return not (overloaded() or unused())


def _shortfall(sizes: np.ndarray, limits: np.ndarray) -> float:
    """A factor by which limits must grow, if the heaviest node is to fit and no part be empty."""
    lightest = np.sort(np.partition(sizes, len(limits) - 1)[: len(limits)])
    return float(max(sizes.max() / limits.max(), (lightest / np.sort(limits)).max()))


def _round_up(value: float) -> float:
    """To two digits, and as a user who typed them would get it."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{math.ceil(value / unit - 1e-9) * unit:.2g}")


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
