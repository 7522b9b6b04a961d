"""Scoring items by the weighted likings of other users, which every neighbour model shares."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.preference import liking
from coterie.stream.runtime.jit import kernel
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
    query_count, room = len(neighbors.offsets) - 1, 1
    for query_index in range(query_count):
        collected = 0
        for user in neighbors.users[
            neighbors.offsets[query_index] : neighbors.offsets[query_index + 1]
        ]:
            collected += row_bound(ratings, user)
        room += min(collected, len(sums))
    offsets, end = np.zeros(query_count + 1, np.int64), 0
    items, scores = np.empty(room, np.int32), np.empty(room, np.float32)
    for query_index in range(query_count):
        for neighbor in range(neighbors.offsets[query_index], neighbors.offsets[query_index + 1]):
            for entry in range(read_row(ratings, neighbors.users[neighbor])):
                item = np.uint32(ratings.columns[entry])
                sums[item] += neighbors.weights[neighbor] * liking(
                    ratings.values[entry, VALUE], scale
                )
                items[end] = item
                end += not marks[item]
                marks[item] = True
        for at in range(offsets[query_index], end):
            item = np.uint32(items[at])
            scores[at], sums[item], marks[item] = sums[item], 0, False
        offsets[query_index + 1] = end
    sources = np.full(end, source, np.uint8)
    return Candidates(offsets[:-1], offsets[1:], items[:end], scores[:end], sources)
