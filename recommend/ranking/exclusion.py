"""The one exclusion step, which ends every ranking of items or people: the best eligible ones."""

from typing import NamedTuple

import numpy as np

from coterie.recommend.ranking.candidates import Candidates
from coterie.stream.runtime.jit import hot, inline
from coterie.stream.store.pages import Cursor, read_row

NOBODY = -1  # in place of a user, for a query with no history


class Picks(NamedTuple):
    """Query i has `counts[i]` picks, best first, in row i of the others."""

    counts: np.ndarray
    items: np.ndarray
    scores: np.ndarray
    sources: np.ndarray
    stages: np.ndarray  # which scorer of the chain gave each


class Exclusion(NamedTuple):
    """Query i is given nothing that is banned, in their row of `own`, or in their barred span."""

    own: Cursor
    barred_offsets: np.ndarray  # int64
    barred: np.ndarray  # int32
    banned: np.ndarray  # a flag for each item or person
    marks: np.ndarray  # scratch of the same shape
    popularity: np.ndarray  # float32; breaks ties


def no_picks(queries: int, wanted: int) -> Picks:
    shape = queries, wanted
    return Picks(
        np.zeros(queries, np.int64),
        np.empty(shape, np.int32),
        np.empty(shape, np.float32),
        np.empty(shape, np.uint8),
        np.empty(shape, np.uint8),
    )


@inline
def _worse(candidates: Candidates, popularity: np.ndarray, one: int, other: int) -> bool:
    if candidates.scores[one] != candidates.scores[other]:
        return candidates.scores[one] < candidates.scores[other]
    item, other_item = candidates.items[one], candidates.items[other]
    if popularity[item] != popularity[other_item]:
        return popularity[item] < popularity[other_item]
    return item > other_item


@hot
def _sink(candidates: Candidates, popularity: np.ndarray, heap: np.ndarray, place: int) -> None:
    """Restore, from `place` down, a heap of candidates that has the worst on top."""
    while 2 * place + 1 < len(heap):
        child = 2 * place + 1
        if child + 1 < len(heap) and _worse(candidates, popularity, heap[child + 1], heap[child]):
            child += 1
        if not _worse(candidates, popularity, heap[child], heap[place]):
            return
        heap[child], heap[place] = heap[place], heap[child]
        place = child


@inline
def _select(candidates: Candidates, query: int, exclusion: Exclusion, best: np.ndarray) -> int:
    """Put the places of the best eligible candidates in `best`, best first. Returns how many."""
    count, floor, popularity = 0, np.float32(1e-37), exclusion.popularity
    for at in range(candidates.starts[query], candidates.stops[query]):
        if not candidates.scores[np.uint64(at)] >= floor:
            continue
        item = candidates.items[at]
        if exclusion.marks[item] or exclusion.banned[item]:
            continue
        if count < len(best):
            count += 1
            best[len(best) - count] = at
            _sink(candidates, popularity, best, len(best) - count)
        elif _worse(candidates, popularity, best[0], at):
            best[0] = at
            _sink(candidates, popularity, best, np.int64(0))
        if count == len(best):
            floor = candidates.scores[best[0]]
    for place in range(count):
        best[place] = best[len(best) - count + place]
    for place in range(count // 2 - 1, -1, -1):
        _sink(candidates, popularity, best[:count], place)
    for end in range(count - 1, 0, -1):
        best[0], best[end] = best[end], best[0]
        _sink(candidates, popularity, best[:end], np.int64(0))
    return count


@inline
def _mark(marks: np.ndarray, groups: tuple[np.ndarray, ...], flag: bool) -> None:
    for group in groups:
        for item in group:
            marks[item] = flag


@hot
def take_best(
    candidates: Candidates,
    exclusion: Exclusion,
    users: np.ndarray,
    rows: np.ndarray,
    stage: int,
    picks: Picks,
) -> int:
    """Extend these rows of `picks`, leaving out what is excluded or already picked.

    The rows that are still short move to the front of `rows`; returns their number.
    """
    own, offsets, marks = exclusion.own, exclusion.barred_offsets, exclusion.marks
    short, wanted = 0, picks.items.shape[1]
    for query in range(len(rows)):
        row, had = rows[query], picks.counts[rows[query]]
        items, barred = picks.items[row], exclusion.barred[offsets[row] : offsets[row + 1]]
        excluded = own.columns[: read_row(own, users[row])], barred, items[:had]
        _mark(marks, excluded, True)
        count = _select(candidates, query, exclusion, items[had:]) if had < wanted else 0
        _mark(marks, excluded, False)
        # A fallback's scores are scaled to lie under those before it, so a list always falls.
        scale = 1.0
        if had and count:
            scale = min(1.0, picks.scores[row, had - 1] / 2 / candidates.scores[items[had]])
        for place in range(had, had + count):
            at = items[place]
            items[place] = candidates.items[at]
            picks.scores[row, place] = candidates.scores[at] * scale
            picks.sources[row, place], picks.stages[row, place] = candidates.sources[at], stage
        picks.counts[row] += count
        rows[short] = row
        short += picks.counts[row] < wanted
    return short
