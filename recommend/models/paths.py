"""Counting paths on the user-item graph: an item scores the sum of ALPHA^length over its paths.

A path counts for the product of the likings along it. Paths are counted by propagation, so one may
come back to a user or an item, though never to the asker.
"""

from functools import partial

import numpy as np

from coterie.recommend.models.co_raters import (
    MOST_KEPT,
    add_up,
    heard_by,
    likings,
    ratings_of,
    read_bounded,
    says_of,
)
from coterie.recommend.ranking.candidates import Source
from coterie.recommend.ranking.context import Desk
from coterie.recommend.ranking.per_user import Answer, Weighted, one_by_one
from coterie.stream.store.schema import RATERS, RATINGS, VALUE
from coterie.stream.store.table import TableSpec

ALPHA = 0.01
NEAREST = 20
_SAME = 1e-9  # a smaller distance is rounding


def by_paths(desk: Desk, user: int, longest: int = 3, norm: int | None = None) -> Answer:
    """With `norm`, 1 or 2, paths go only through the users who are nearest by it."""
    items, values = ratings_of(desk, user)
    own = Weighted(items, likings(desk, values))
    reached = _step(desk, RATERS, own)
    if longest == 5:
        reached = _with_longer_paths(desk, user, reached)
    heard = heard_by(desk, user, Weighted(reached.ids, reached.weights * ALPHA**3))
    if norm is not None:
        heard = _nearest(desk, own, heard, norm)
    return _step(desk, RATINGS, heard), Source.GLOBAL, heard


def _step(desk: Desk, spec: TableSpec, sources: Weighted) -> Weighted:
    rows, weights = read_bounded(desk, spec, sources.take(sources.weights > 0))
    return add_up(rows.columns, weights * likings(desk, rows.values[:, VALUE]))


def _with_longer_paths(desk: Desk, user: int, near: Weighted) -> Weighted:
    through = near.take(says_of(desk, user, near.ids) > 0).strongest(MOST_KEPT)
    far = _step(desk, RATERS, _step(desk, RATINGS, through).strongest(MOST_KEPT))
    return add_up(np.append(near.ids, far.ids), np.append(near.weights, far.weights * ALPHA**2))


def _nearest(desk: Desk, own: Weighted, others: Weighted, norm: int) -> Weighted:
    """Distances are between vectors of likings, with 0 for an item that a user lacks."""
    rows, _ = read_bounded(desk, RATINGS, others)
    places = np.minimum(np.searchsorted(own.ids, rows.columns), len(own.ids) - 1)
    mine = own.weights[places] * (own.ids[places] == rows.columns)
    gaps = np.abs(likings(desk, rows.values[:, VALUE]) - mine)
    users, beyond = add_up(rows.owners(), gaps**norm - mine**norm)
    distances = beyond + (own.weights**norm).sum()
    order = np.argsort(distances, kind="stable")
    return others.take(np.isin(others.ids, users[order[distances[order] > _SAME][:NEAREST]]))


paths = partial(one_by_one, answer=by_paths)
paths5 = partial(one_by_one, answer=partial(by_paths, longest=5))
paths_manhattan = partial(one_by_one, answer=partial(by_paths, norm=1))
paths_euclidean = partial(one_by_one, answer=partial(by_paths, norm=2))
