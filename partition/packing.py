"""Putting items into parts that have limited room, without reading any edge."""

import numpy as np

from coterie.partition.balance import fill_empty
from coterie.partition.problem import Problem
from coterie.stream.jit import hot, inline, kernel


@kernel
def new_tournament(values: np.ndarray) -> np.ndarray:
    """A tree of maxima: element i is the greater of 2i and 2i + 1, and values are the leaves."""
    width = 1
    while width < len(values):
        width *= 2
    tournament = np.full(2 * width, -np.inf)
    for index in range(len(values)):
        set_value(tournament, index, values[index])
    return tournament


@inline
def value_of(tournament: np.ndarray, index: int) -> float:
    return tournament[len(tournament) // 2 + index]


@inline
def greatest(tournament: np.ndarray) -> float:
    return tournament[1]


@inline
def set_value(tournament: np.ndarray, index: int, value: float) -> None:
    at = len(tournament) // 2 + index
    tournament[at] = value
    while at > 1:
        at >>= 1
        tournament[at] = max(tournament[2 * at], tournament[2 * at + 1])


@inline
def first_with(tournament: np.ndarray, least: float) -> int:
    """The first index whose value is at least this, or -1."""
    if greatest(tournament) < least:
        return -1
    at, width = 1, len(tournament) // 2
    while at < width:
        at = 2 * at + (tournament[2 * at] < least)
    return at - width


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
    parts = (parts - 1) % k  # a node that still fits nowhere overloads a part, for `mend` to find
    fill_empty(sizes, order[::-1].astype(np.int64), problem.limits, parts)
    return parts
