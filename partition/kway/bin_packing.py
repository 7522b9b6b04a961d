"""Putting items into parts that have limited room, without reading any edge."""

import numpy as np

from coterie.partition.kway.balance import fill_empty
from coterie.partition.problem import Problem
from coterie.stream.runtime.jit import hot
from coterie.stream.runtime.tournament import first_with, new_tournament, set_value, value_of


@hot
def first_fit(rooms: np.ndarray, sizes: np.ndarray, order: np.ndarray, parts: np.ndarray) -> None:
    """Each item in turn stays in its part if it fits, or goes to the first that it fits, or -1.

    `rooms` is a tournament of what each part can still take.
    """
    for item in order:
        part = parts[item]
        if part < 0 or value_of(rooms, part) < sizes[item]:
            part = first_with(rooms, sizes[item])
        if part >= 0:
            set_value(rooms, part, value_of(rooms, part) - sizes[item])
        parts[item] = part


def capacities(problem: Problem) -> np.ndarray:
    """How far to fill parts one after another: to their limits, unless that starves the last."""
    targets = problem.targets
    return np.minimum(problem.limits, targets + targets[-1] / (2 * (len(targets) - 1)))


def complete(
    problem: Problem, rooms: np.ndarray, parts: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """Make proposed parts, with -1 for no proposal, fit the limits and leave none empty.

    `order` lists every node, with those that belong together side by side. The nodes without a
    part fill the last part in that order, and then the others, up to `rooms` if that is enough.
    """
    sizes, k = problem.sizes, len(problem.limits)
    order = order.astype(np.int32)
    order = np.concatenate([order[parts[order] >= 0], order[parts[order] < 0]])
    # First fit favours the first part, so turn the numbers until the last one is first.
    parts = np.where(parts < 0, -1, (parts + 1) % k).astype(np.int32)
    limits = np.roll(problem.limits, 1)
    first_fit(new_tournament(np.roll(rooms, 1)), sizes, order, parts)
    if parts.min() < 0:
        # Only gaps are left. Heavy nodes go first this time, and push light ones out to fill them.
        turns = order[np.lexsort((parts[order] < 0, -sizes[order]))]
        first_fit(new_tournament(limits), sizes, turns, parts)
    parts = (parts - 1) % k  # a node that still fits nowhere overloads a part, for `repair` to find
    fill_empty(sizes, order[::-1].astype(np.int64), problem.limits, parts)
    return parts
