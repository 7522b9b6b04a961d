"""The classic model: a user's links and floated edges in their partition, by the trust weight."""

import numpy as np

from coterie.partition.online.floating import FLOATED
from coterie.partition.online.membership import CLUSTER
from coterie.partition.online.trust_weight import trust_weight
from coterie.recommend.ranking.candidates import Candidates, Neighbors, Source, tally
from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.relations import Relations, relations_of, trust_factor
from coterie.stream.runtime.jit import kernel
from coterie.stream.store.pages import Cursor, read_row, row_bound
from coterie.stream.store.scale import Scale
from coterie.stream.store.schema import RATINGS, USERS, link_weight

MOST_LINKS = 2048  # that are read for one user


def classic(context: QueryContext, users: np.ndarray) -> tuple[Candidates, Neighbors]:
    neighbors = _neighbors(context, users, True)
    return tally(context, neighbors, Source.PARTITION), neighbors


def friends(context: QueryContext, users: np.ndarray) -> tuple[Candidates, Neighbors]:
    """What a user's links like, in whichever partition they are."""
    neighbors = _neighbors(context, users, False)
    return tally(context, neighbors, Source.FRIENDS), neighbors


def _neighbors(context: QueryContext, users: np.ndarray, in_partition: bool) -> Neighbors:
    cursors = relations_of(context), context.cursor(FLOATED), context.cursor(RATINGS)
    labels, scale = context.view.array(CLUSTER, USERS), context.view.scale
    return _weigh_neighbors(*cursors, labels, users, scale, in_partition)


@kernel
def _weigh_neighbors(
    relations: Relations,
    floated: Cursor,
    ratings: Cursor,
    labels: np.ndarray,
    users: np.ndarray,
    scale: Scale,
    in_partition: bool,
) -> Neighbors:
    """Weights come from live ratings, so they are current with no refresh."""
    ties, room = relations.ties, 0
    for user in users:
        room += min(row_bound(ties, user), MOST_LINKS) + row_bound(floated, user)
    offsets, tie = np.zeros(len(users) + 1, np.int64), np.empty((1, 3))
    collected, weights = np.empty(room, np.int32), np.empty(room, np.float32)
    for query, user in enumerate(users):
        start = end = offsets[query]
        for entry in range(read_row(ties, user)):
            other = ties.columns[entry]
            near = labels[other] == labels[user] or not in_partition
            linked = near and link_weight(ties.values, entry) > 0
            if linked and end - start < MOST_LINKS and row_bound(ratings, other):
                collected[end] = other
                end += 1
        links_end = end
        for entry in range(read_row(floated, user) if in_partition else 0):
            collected[end] = floated.columns[entry]
            end += labels[collected[end]] == labels[user]

        count = read_row(ratings, user)
        own, kept = (ratings.columns[:count].copy(), ratings.values[:count].copy()), start
        for at in range(start, end):
            factor = trust_factor(relations, user, collected[at], tie)
            since_linked = at >= links_end and link_weight(tie, 0) > 0
            if factor > 0 and not since_linked:
                count = read_row(ratings, collected[at])
                theirs = ratings.columns[:count], ratings.values[:count]
                collected[kept], weights[kept] = (
                    collected[at],
                    factor * trust_weight(own, theirs, scale),
                )
                kept += 1
        offsets[query + 1] = kept
    return Neighbors(offsets, collected[: offsets[-1]], weights[: offsets[-1]])
