"""From candidates to picks: the chain of fallbacks, and the one exclusion step that ends each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coterie.recommend.desk import Desk
from coterie.recommend.popular import most_popular, popularity
from coterie.recommend.voices import Candidates, Voices
from coterie.stream.errors import UsageError
from coterie.stream.jit import hot, inline
from coterie.stream.pages import Cursor, read_row
from coterie.stream.schema import HIDDEN, ITEMS, RATINGS

# Scores items for users, and says whom it heard.
Scorer = Callable[[Desk, np.ndarray], tuple[Candidates, Voices]]

NOBODY = -1  # in place of a user, for an asker with no history
_SHORTLIST = 256


@dataclass(frozen=True)
class Query:
    n: int = 10

    def __post_init__(self) -> None:
        if not isinstance(self.n, int | np.integer) or self.n < 1:
            raise UsageError(f"n is {self.n!r}; ask for a whole number of picks, from 1 up")


class Picks(NamedTuple):
    """Asker i has `counts[i]` picks, best first, in row i of the others."""

    counts: np.ndarray
    items: np.ndarray
    scores: np.ndarray
    sources: np.ndarray
    stages: np.ndarray  # which scorer of the chain gave each


class _Exclusion(NamedTuple):
    ratings: Cursor
    banned: np.ndarray  # for everyone
    marks: np.ndarray
    popularity: np.ndarray  # breaks ties


def rank(
    desk: Desk, chain: Sequence[Scorer], users: np.ndarray, query: Query
) -> tuple[Picks, list[Voices]]:
    """Fill each user's list from one scorer after another, and last from the popular items.

    Also returns whom each scorer heard, for the users who still needed it.
    """
    view = desk.view
    banned = desk.banned = view.array(HIDDEN, ITEMS)
    desk.wanted = min(query.n, len(banned))
    shape = len(users), desk.wanted
    picks = Picks(
        np.zeros(len(users), np.int64),
        np.empty(shape, np.int32),
        np.empty(shape, np.float32),
        np.empty(shape, np.uint8),
        np.empty(shape, np.uint8),
    )
    exclusion = _Exclusion(desk.cursor(RATINGS), banned, desk.marks, view.derived(popularity))
    short, heard = np.arange(len(users)), []
    for stage, scorer in enumerate(chain):
        candidates, voices = scorer(desk, users[short])
        heard.append(voices)
        short = short[: _take_best(candidates, exclusion, users, short, stage, picks)]
        if not len(short):
            return picks, heard
    count, before = _SHORTLIST, picks.counts.copy()
    while True:
        candidates = most_popular(view, banned, None, count, len(short))
        short = short[: _take_best(candidates, exclusion, users, short, len(chain), picks)]
        if not len(short) or len(candidates.items) < count:
            return picks, heard
        count *= 8
        picks.counts[short] = before[short]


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
def _select(candidates: Candidates, asker: int, exclusion: _Exclusion, best: np.ndarray) -> int:
    """Put the places of the best eligible candidates in `best`, best first. Returns how many."""
    count, floor, popularity = 0, np.float32(1e-37), exclusion.popularity
    for at in range(candidates.starts[asker], candidates.stops[asker]):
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
def _mark(marks: np.ndarray, seen: np.ndarray, picked: np.ndarray, flag: bool) -> None:
    for item in seen:
        marks[item] = flag
    for item in picked:
        marks[item] = flag


@hot
def _take_best(
    candidates: Candidates,
    exclusion: _Exclusion,
    users: np.ndarray,
    rows: np.ndarray,
    stage: int,
    picks: Picks,
) -> int:
    """Extend these rows of `picks`, leaving out what is banned, seen or already picked.

    The rows that are still short move to the front of `rows`; returns their number.
    """
    ratings, marks = exclusion.ratings, exclusion.marks
    short, wanted = 0, picks.items.shape[1]
    for asker in range(len(rows)):
        row, had = rows[asker], picks.counts[rows[asker]]
        items, seen = picks.items[row], ratings.columns[: read_row(ratings, users[row])]
        _mark(marks, seen, items[:had], True)
        count = _select(candidates, asker, exclusion, items[had:]) if had < wanted else 0
        _mark(marks, seen, items[:had], False)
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
