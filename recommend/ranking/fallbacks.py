"""From scorers to picks: the chain of fallbacks, each ended by the exclusion step."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from coterie.recommend.ranking.candidates import Candidates, Neighbors, Source
from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.exclusion import NOBODY, Exclusion, Picks, no_picks, take_best
from coterie.recommend.ranking.filters import Query, banned_items
from coterie.recommend.ranking.popularity import popularity
from coterie.stream.store import schema
from coterie.stream.store.schema import ITEMS, RATING_EDITS, RATINGS
from coterie.stream.store.view import View

# Scores items or people for users, and gives the neighbours that it used.
Scorer = Callable[[QueryContext, np.ndarray], tuple[Candidates, Neighbors]]
Ranked = tuple[Picks, list[Neighbors]]

_SHORTLIST = 64
_NONE_BARRED = np.empty(0, np.int32)
_FILTERED_BY = schema.HIDDEN, schema.CATEGORIES, schema.LATITUDE, schema.LONGITUDE


class Pool(NamedTuple):
    """The items or people that a query may give to anyone."""

    banned: np.ndarray
    popularity: np.ndarray
    shortlists: dict[int, Picks]  # the most popular that are not banned, by how many were sought


def rank(context: QueryContext, chain: Sequence[Scorer], users: np.ndarray, query: Query) -> Ranked:
    """A page of each user's unseen items."""
    pool = item_pool(context.view, query)
    return fill(context, chain, users, query, pool, item_exclusion(context, pool, len(users)))


def item_pool(view: View, query: Query) -> Pool:
    if not query.categories and query.near is None:
        return view.derived(_all_items)
    version = view.derived(_pool_version)
    return view.derived(_new_pool, query.categories, query.near, query.within, version=version)


def item_exclusion(context: QueryContext, pool: Pool, queries: int) -> Exclusion:
    offsets, ratings = np.zeros(queries + 1, np.int64), context.cursor(RATINGS)
    return Exclusion(ratings, offsets, _NONE_BARRED, pool.banned, context.marks, pool.popularity)


def fill(
    context: QueryContext,
    chain: Sequence[Scorer],
    users: np.ndarray,
    query: Query,
    pool: Pool,
    exclusion: Exclusion,
) -> Ranked:
    """Fill each user's list from one scorer after another, and last from the most popular.

    Also returns each scorer's neighbours, for the users who still needed it.
    """
    context.banned, context.wanted = pool.banned, min(query.end, len(pool.banned))
    picks, short, collected = no_picks(len(users), context.wanted), np.arange(len(users)), []
    for stage, scorer in enumerate(chain):
        candidates, neighbors = scorer(context, users[short] if stage else users)
        collected.append(neighbors)
        if not (left := take_best(candidates, exclusion, users, short, stage, picks)):
            return _page(picks, query), collected
        short = short[:left]
    count, before = _SHORTLIST, picks.counts.copy()
    while True:
        candidates = _most_popular(pool, exclusion, count, len(short))
        short = short[: take_best(candidates, exclusion, users, short, len(chain), picks)]
        if not len(short) or len(candidates.items) < count:
            return _page(picks, query), collected
        count *= 8
        picks.counts[short] = before[short]


def shared_candidates(
    items: np.ndarray, scores: np.ndarray, source: Source, queries: int
) -> Candidates:
    """The same candidates for every query."""
    starts, sources = np.zeros(queries, np.int64), np.full(len(items), int(source), np.uint8)
    return Candidates(starts, starts + len(items), items, scores, sources)


def no_neighbors(queries: int) -> Neighbors:
    return Neighbors(
        np.zeros(queries + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32)
    )


def _page(picks: Picks, query: Query) -> Picks:
    if not query.offset:
        return picks
    skipped = min(int(query.offset), picks.items.shape[1])
    return Picks(np.maximum(picks.counts - skipped, 0), *(x[:, skipped:] for x in picks[1:]))


def _most_popular(pool: Pool, exclusion: Exclusion, count: int, queries: int) -> Candidates:
    """The head of the one order in which the exclusion step would take them, so pages agree."""
    if (picks := pool.shortlists.get(count)) is None:
        ids = np.arange(len(pool.banned), dtype=np.int32)
        everything = shared_candidates(ids, pool.popularity, Source.POPULAR, 1)
        for_nobody = exclusion._replace(barred_offsets=np.zeros(2, np.int64))
        picks = no_picks(1, min(count, len(ids)))
        take_best(everything, for_nobody, np.array([NOBODY], np.int32), np.arange(1), 0, picks)
        pool.shortlists[count] = picks
    found = picks.counts.item(0)
    items, scores = picks.items[0, :found], picks.scores[0, :found]
    return shared_candidates(items, scores, Source.POPULAR, queries)


def _pool_version(view: View) -> object:
    return view.version_of(ITEMS, *_FILTERED_BY), view.fact(RATING_EDITS), view.scale


def _all_items(view: View) -> Pool:
    return view.derived(_new_pool, (), None, None, version=view.derived(_pool_version))


def _new_pool(
    view: View, categories: tuple[str, ...], near: tuple[float, float] | None, within: float | None
) -> Pool:
    return Pool(banned_items(view, categories, near, within), view.derived(popularity), {})
