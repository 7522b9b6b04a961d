"""Scoring items by the weighted likings of other users, which every neighbour model shares."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.preference import liking
from coterie.stream.runtime.jit import inline, kernel
from coterie.stream.store.pages import Cursor, read_row, row_bound
from coterie.stream.store.scale import Scale
from coterie.stream.store.schema import RATINGS, VALUE


class Source(IntEnum):
    """What contributed most to a pick."""

    PARTITION = 0
    FRIENDS = 1
    GLOBAL = 2
    POPULAR = 3
    CATEGORY = 4


class Neighbors(NamedTuple):
    """Query i has the neighbours `users[offsets[i]:offsets[i + 1]]`."""

    offsets: np.ndarray  # int64
    users: np.ndarray  # int32
    weights: np.ndarray  # float32


class Candidates(NamedTuple):
    """Query i has the distinct items in `starts[i]:stops[i]`, in any order, before exclusion."""

    starts: np.ndarray  # int64
    stops: np.ndarray  # int64
    items: np.ndarray  # int32
    scores: np.ndarray  # float32; an item whose score is not positive is no pick
    sources: np.ndarray  # uint8


@inline
def accumulate(
    sums: np.ndarray, marks: np.ndarray, listed: np.ndarray, end: int, item: int, amount: float
) -> int:
    """Add to a sparse sum, whose items are `listed[:end]`. Returns the new end."""
    at = np.uint32(item)
    sums[at] += amount
    listed[end] = at
    end += not marks[at]
    marks[at] = True
    return end


@inline
def drain(sums: np.ndarray, marks: np.ndarray, listed: np.ndarray, scores: np.ndarray) -> None:
    """Move a sparse sum into `scores`, which leaves the scratch all zero."""
    for place in range(len(listed)):
        at = np.uint32(listed[place])
        scores[place], sums[at], marks[at] = sums[at], 0, False


def tally(context: QueryContext, neighbors: Neighbors, source: Source) -> Candidates:
    """Each item scores the sum, over those who rated it, of their weight times their liking."""
    ratings, scale = context.cursor(RATINGS), context.view.scale
    return _tally(ratings, neighbors, scale, int(source), context.sums, context.marks)


@kernel
def _tally(
    ratings: Cursor,
    neighbors: Neighbors,
    scale: Scale,
    source: int,
    sums: np.ndarray,
    marks: np.ndarray,
) -> Candidates:
    queries, room = len(neighbors.offsets) - 1, 1
    for query in range(queries):
        collected = 0
        for user in neighbors.users[neighbors.offsets[query] : neighbors.offsets[query + 1]]:
            collected += row_bound(ratings, user)
        room += min(collected, len(sums))
    offsets, end = np.zeros(queries + 1, np.int64), 0
    items, scores = np.empty(room, np.int32), np.empty(room, np.float32)
    for query in range(queries):
        for neighbor in range(neighbors.offsets[query], neighbors.offsets[query + 1]):
            weight = neighbors.weights[neighbor]
            for entry in range(read_row(ratings, neighbors.users[neighbor])):
                amount = weight * liking(ratings.values[entry, VALUE], scale)
                end = accumulate(sums, marks, items, end, ratings.columns[entry], amount)
        drain(sums, marks, items[offsets[query] : end], scores[offsets[query] : end])
        offsets[query + 1] = end
    sources = np.full(end, source, np.uint8)
    return Candidates(offsets[:-1], offsets[1:], items[:end], scores[:end], sources)
