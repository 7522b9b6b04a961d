"""Items like a given one: by who rated both, then by shared categories, then by popularity.

    score(a, b) = sum over users of liking(a) * liking(b) / (sqrt(raters(a) * raters(b)) + 5)

For visits this is the cosine, shrunk so that one shared visitor is no perfect match.
"""

import numpy as np

from coterie.recommend.ranking.candidates import Candidates, Neighbors, Source, tally
from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.exclusion import NOBODY
from coterie.recommend.ranking.fallbacks import (
    fill,
    item_exclusion,
    item_pool,
    no_neighbors,
    shared_candidates,
)
from coterie.recommend.ranking.filters import Query, by_word, categories_in, lists_by_category
from coterie.recommend.ranking.preference import liking
from coterie.recommend.ranking.results import Pick, Ranking, SimilarReply, name_picks
from coterie.stream.errors import InputError
from coterie.stream.runtime.jit import kernel
from coterie.stream.store.pages import Cursor, read_row, row_bound
from coterie.stream.store.scale import Scale
from coterie.stream.store.schema import CATEGORIES, ITEMS, RATER_COUNT, RATERS, RATINGS, VALUE
from coterie.stream.store.view import View

SHRINKAGE = 5.0
MOST_RATERS = 1024  # of an item with more, an even sample is read and stands for them all
MOST_RATINGS = 4096  # a rater with more says little about any one pair, and is skipped


def for_item(context: QueryContext, name: str, query: Query) -> Ranking[Pick]:
    view = context.view
    item = view.find(ITEMS, name)
    if item < 0:
        raise InputError(f"there is no item {name!r} in the store; check its id")
    pool = item_pool(view, query)
    exclusion = item_exclusion(context, pool, 1)._replace(
        barred_offsets=np.arange(2), barred=np.array([item], np.int32)
    )
    chain = [
        lambda context, _: _by_raters(context, item),
        lambda context, _: _by_categories(context, item),
    ]
    picks, _ = fill(context, chain, np.array([NOBODY], np.int32), query, pool, exclusion)
    named = name_picks(context, picks)
    return Ranking(SimilarReply(name, None, named), named)


def _by_raters(context: QueryContext, item: int) -> tuple[Candidates, Neighbors]:
    neighbors = _raters(context.cursor(RATERS), context.cursor(RATINGS), item, context.view.scale)
    candidates, counts = (
        tally(context, neighbors, Source.GLOBAL),
        context.view.array(RATER_COUNT, ITEMS),
    )
    own, others = float(counts[item]), counts[candidates.items]
    # A sample can overstate what two items share, but it is never more than either has.
    shared = np.minimum(candidates.scores, others)
    candidates.scores[:] = shared / (np.sqrt(own * others) + SHRINKAGE)
    return candidates, neighbors


@kernel
def _raters(raters: Cursor, ratings: Cursor, item: int, scale: Scale) -> Neighbors:
    count = read_row(raters, item)
    sample, end = min(count, MOST_RATERS), 0
    users, weights = np.empty(sample, np.int32), np.empty(sample, np.float32)
    for place in range(sample):
        entry = place * count // sample
        users[end] = raters.columns[entry]
        weights[end] = liking(raters.values[entry, VALUE], scale) * count / sample
        end += weights[end] > 0 and row_bound(ratings, users[end]) <= MOST_RATINGS
    offsets = np.zeros(2, np.int64)
    offsets[1] = end
    return Neighbors(offsets, users[:end], weights[:end])


def _by_categories(context: QueryContext, item: int) -> tuple[Candidates, Neighbors]:
    view = context.view
    word = view.array(CATEGORIES, ITEMS).item(item)
    return view.derived(
        _sharing, word, version=view.version_of(ITEMS, CATEGORIES), most=8
    ), no_neighbors(1)


def _sharing(view: View, word: int) -> Candidates:
    """Items by the share of a list's categories that they have."""
    shares, lists = by_word(view, np.float32), lists_by_category(view)
    categories = categories_in(view, word) if word >= 0 else []
    for category in categories:
        shares[lists[category]] += 1 / len(categories)
    scores = shares[view.array(CATEGORIES, ITEMS)]
    items = np.flatnonzero(scores).astype(np.int32)
    return shared_candidates(items, scores[items], Source.CATEGORY, 1)
