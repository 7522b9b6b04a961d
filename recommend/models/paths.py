"""Counting paths on the user-item graph: an item scores the sum of ALPHA^length over its paths.

A path counts for the product of the likings along it. Paths are counted by propagation, so one may
come back to a user or an item, though never to the asker.
"""

from functools import partial

import numpy as np

from coterie.recommend.models.co_raters import (
    MOST_KEPT,
    add_up,
    likings,
    ratings_of,
    read_bounded,
    strongest_neighbors,
    trust_factors,
)
from coterie.recommend.ranking.candidates import Source
from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.per_user import Answer, Weighted, one_by_one
from coterie.stream.store.schema import RATERS, RATINGS, VALUE
from coterie.stream.store.table import TableSpec

ALPHA = 0.01
NEAREST = 20
_SAME = 1e-9  # a smaller distance is rounding


def by_paths(context: QueryContext, user: int, longest: int = 3, norm: int | None = None) -> Answer:
    """With `norm`, 1 or 2, paths go only through the users who are nearest by it."""
    items, values = ratings_of(context, user)
    own = Weighted(items, likings(context, values))
    reached = _step(context, RATERS, own)
    if longest == 5:
        reached = _with_longer_paths(context, user, reached)
    collected = strongest_neighbors(
        context, user, Weighted(reached.ids, reached.weights * ALPHA**3)
    )
    if norm is not None:
        collected = _nearest(context, own, collected, norm)
    return _step(context, RATINGS, collected), Source.GLOBAL, collected


def _step(context: QueryContext, spec: TableSpec, sources: Weighted) -> Weighted:
    rows, weights = read_bounded(context, spec, sources.take(sources.weights > 0))
    return add_up(rows.columns, weights * likings(context, rows.values[:, VALUE]))


def _with_longer_paths(context: QueryContext, user: int, near: Weighted) -> Weighted:
    through = near.take(trust_factors(context, user, near.ids) > 0).strongest(MOST_KEPT)
    far = _step(context, RATERS, _step(context, RATINGS, through).strongest(MOST_KEPT))
    return add_up(np.append(near.ids, far.ids), np.append(near.weights, far.weights * ALPHA**2))


def _nearest(context: QueryContext, own: Weighted, others: Weighted, norm: int) -> Weighted:
    """Distances are between vectors of likings, with 0 for an item that a user lacks."""
    rows, _ = read_bounded(context, RATINGS, others)
    places = np.minimum(np.searchsorted(own.ids, rows.columns), len(own.ids) - 1)
    mine = own.weights[places] * (own.ids[places] == rows.columns)
    gaps = np.abs(likings(context, rows.values[:, VALUE]) - mine)
    users, beyond = add_up(rows.owners(), gaps**norm - mine**norm)
    distances = beyond + (own.weights**norm).sum()
    order = np.argsort(distances, kind="stable")
    return others.take(np.isin(others.ids, users[order[distances[order] > _SAME][:NEAREST]]))


paths = partial(one_by_one, answer=by_paths)
paths5 = partial(one_by_one, answer=partial(by_paths, longest=5))
paths_manhattan = partial(one_by_one, answer=partial(by_paths, norm=1))
paths_euclidean = partial(one_by_one, answer=partial(by_paths, norm=2))
