"""A tournament tree: values that change, of which the greatest is always at hand."""

import numpy as np

from coterie.stream.runtime.jit import inline, kernel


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
