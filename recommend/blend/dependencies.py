"""The part of a store that some users' picks depend on, which a shard or a remote task needs."""

from typing import NamedTuple

import numpy as np

from coterie.partition.online.floating import FLOATED
from coterie.partition.online.membership import STALE
from coterie.recommend.blend.neighbors import SHORT_HISTORY
from coterie.recommend.blend.score import blend
from coterie.recommend.blend.state import NEIGHBORS, mix_of
from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.preference import likings_on
from coterie.stream.store.schema import RATINGS, TIES, USERS, VALUE

MODELS_IN_REACH = ("blend", "classic")  # the others read rows from anywhere
_USERS_AT_ONCE = 128


class Reach(NamedTuple):
    raters: np.ndarray  # the users whose ratings are read, in rising order
    linkers: np.ndarray  # those whose ties are


def reach_of(context: QueryContext, users: np.ndarray) -> Reach:
    view = context.view
    ties, ratings = view.table(TIES).rows(users), view.table(RATINGS).rows(users)
    collected = np.zeros(view.count(USERS), np.bool_)
    collected[users] = collected[ties.columns] = True
    for spec in (NEIGHBORS, FLOATED):
        collected[view.table(spec).rows(users).columns] = True

    # The others' neighbours are only found by a walk, which is taken here.
    interest = view.scale.lenient(mix_of(view).leniency)
    surely_liked = likings_on(interest, ratings.values[:, VALUE]) > 1e-6
    short = np.diff(np.append(0, np.cumsum(surely_liked))[ratings.offsets]) < SHORT_HISTORY
    walkers = users[short | view.array(STALE, USERS)[users]]
    for start in range(0, len(walkers), _USERS_AT_ONCE):
        collected[blend(context, walkers[start : start + _USERS_AT_ONCE])[1].users] = True
    friends = ties.columns[np.repeat(short, np.diff(ties.offsets))]
    return Reach(np.flatnonzero(collected).astype(np.int32), np.union1d(users, friends))
