"""User neighbours by Pearson correlation over the items that both have rated.

    similarity = correlation * shared / (shared + SHRINKAGE)

An item's rating is the similarity-weighted mean over its NEAREST most similar raters, and its score
is the liking of that rating.
"""

from functools import partial

import numpy as np

from coterie.recommend.models.co_raters import (
    add_up,
    likings,
    ratings_of,
    read_bounded,
    shares_of_scale,
    strongest_neighbors,
)
from coterie.recommend.ranking.candidates import Source
from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.per_user import Answer, Weighted, one_by_one
from coterie.stream.runtime.sorting import stable_order
from coterie.stream.store.schema import RATERS, RATINGS, VALUE, VISITED

SHRINKAGE = 25.0
NEAREST = 40
_ROUNDING = 1e-12  # a smaller sum of products of deviations is none


def _by_neighbors(context: QueryContext, user: int) -> Answer:
    low, high, *_ = context.view.scale
    collected = strongest_neighbors(context, user, _similarities(context, user))
    rows, weights = read_bounded(context, RATINGS, collected)
    # The rows are in falling similarity, so each item's first entries are its nearest raters.
    order = stable_order(rows.columns)
    items = rows.columns[order]
    near = order[np.arange(len(items)) - np.searchsorted(items, items) < NEAREST]
    shares = shares_of_scale(context, rows.values[near, VALUE])
    totals = add_up(rows.columns[near], weights[near])
    means = add_up(rows.columns[near], weights[near] * shares).weights / totals.weights
    scored = Weighted(totals.ids, likings(context, low * (1 - means) + high * means))
    # Only the nearest of all are sure to have counted for every item that they rated.
    return scored, Source.GLOBAL, collected.strongest(NEAREST)


def _similarities(context: QueryContext, user: int) -> Weighted:
    own = ratings_of(context, user)
    rows, values = read_bounded(context, RATERS, own.take(own.weights != VISITED))
    valued = rows.values[:, VALUE] != VISITED
    others, places, shared = np.unique(
        rows.columns[valued], return_inverse=True, return_counts=True
    )

    def deviations(values: np.ndarray) -> np.ndarray:
        shares = shares_of_scale(context, values[valued])
        return shares - (np.bincount(places, shares) / shared)[places]

    mine, theirs = deviations(values), deviations(rows.values[:, VALUE])
    together = np.bincount(places, mine * theirs)
    apart = np.sqrt(np.bincount(places, mine**2) * np.bincount(places, theirs**2))
    correlations = together * (together > _ROUNDING) / np.maximum(apart, _ROUNDING)
    return Weighted(others, correlations * shared / (shared + SHRINKAGE))


pearson = partial(one_by_one, answer=_by_neighbors)
