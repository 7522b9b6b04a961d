"""The users who share items with a user, wherever they are: where the named models look."""

import numpy as np

from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.per_user import Weighted
from coterie.recommend.ranking.preference import likings_on
from coterie.recommend.ranking.relations import Relations, relations_of, trust_factor
from coterie.stream.runtime.jit import kernel
from coterie.stream.store.pages import Cursor, SparseRows, gather_rows, row_bound
from coterie.stream.store.schema import RATINGS, VALUE
from coterie.stream.store.table import TableSpec

MOST_ENTRIES = 1 << 18  # that one step of a walk reads
MOST_KEPT = 256  # of the users or items that a step reaches


def add_up(ids: np.ndarray, weights: np.ndarray) -> Weighted:
    """The sum for each id, by rising id."""
    distinct, places = np.unique(ids, return_inverse=True)
    return Weighted(distinct, np.bincount(places, weights).astype(np.float64))


def ratings_of(context: QueryContext, user: int) -> Weighted:
    """A user's items, in rising order, and their values."""
    row = gather_rows(context.cursor(RATINGS), np.array([user], np.int32))
    return Weighted(row.columns, row.values[:, VALUE])


def likings(context: QueryContext, values: np.ndarray) -> np.ndarray:
    return likings_on(context.view.scale, values)


def shares_of_scale(context: QueryContext, values: np.ndarray) -> np.ndarray:
    """Ratings from 0, the scale's lowest, to 1. A visit counts as the highest, as in `liking`."""
    scale = context.view.scale
    shares = scale.shares(values)
    return shares + scale.amounts * (1 - shares) * (values >= scale.least_liked)


def read_bounded(
    context: QueryContext, spec: TableSpec, sources: Weighted
) -> tuple[SparseRows, np.ndarray]:
    """The shortest of these rows, up to MOST_ENTRIES, and the weight of each entry's source.

    What is left out are hubs, which say least about anyone's taste.
    """
    cursor = context.cursor(spec)
    lengths = _lengths(cursor, sources.ids)
    order = np.argsort(lengths, kind="stable")
    chosen = sources.take(np.sort(order[np.cumsum(lengths[order]) <= MOST_ENTRIES]))
    rows = gather_rows(cursor, chosen.ids)
    return rows, np.repeat(chosen.weights, np.diff(rows.offsets))


def trust_factors(context: QueryContext, user: int, others: np.ndarray) -> np.ndarray:
    """What scales each other user's weight for this one, who has none of their own."""
    return _trust_factors(relations_of(context), user, others)


def strongest_neighbors(context: QueryContext, user: int, others: Weighted) -> Weighted:
    """The strongest of some users, once trust is counted."""
    weights = others.weights * trust_factors(context, user, others.ids)
    return Weighted(others.ids, weights).strongest(MOST_KEPT)


@kernel
def _lengths(cursor: Cursor, rows: np.ndarray) -> np.ndarray:
    lengths = np.empty(len(rows), np.int64)
    for at, row in enumerate(rows):
        lengths[at] = row_bound(cursor, row)
    return lengths


@kernel
def _trust_factors(relations: Relations, user: int, others: np.ndarray) -> np.ndarray:
    factors, tie = np.empty(len(others)), np.empty((1, 3))
    for at, other in enumerate(others):
        factors[at] = 0.0 if other == user else trust_factor(relations, user, other, tie)
    return factors
