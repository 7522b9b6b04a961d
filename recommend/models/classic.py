"""The classic model: a user's links and floated edges in their partition, by the trust weight."""

import numpy as np

from coterie.partition.online.floating import FLOATED
from coterie.partition.online.membership import CLUSTER
from coterie.partition.online.trust_weight import trust_weight
from coterie.recommend.ranking.candidates import Candidates, Source, Voices, tally
from coterie.recommend.ranking.context import Desk
from coterie.recommend.ranking.relations import Relations, relations_of, say_of
from coterie.stream.runtime.jit import kernel
from coterie.stream.store.pages import Cursor, read_row, row_bound
from coterie.stream.store.scale import Scale
from coterie.stream.store.schema import RATINGS, USERS, link_weight

MOST_LINKS = 2048  # that are heard for one user


def classic(desk: Desk, users: np.ndarray) -> tuple[Candidates, Voices]:
    voices = _voices(desk, users, True)
    return tally(desk, voices, Source.PARTITION), voices


def friends(desk: Desk, users: np.ndarray) -> tuple[Candidates, Voices]:
    """What a user's links like, in whichever partition they are."""
    voices = _voices(desk, users, False)
    return tally(desk, voices, Source.FRIENDS), voices


def _voices(desk: Desk, users: np.ndarray, in_partition: bool) -> Voices:
    cursors = relations_of(desk), desk.cursor(FLOATED), desk.cursor(RATINGS)
    labels, scale = desk.view.array(CLUSTER, USERS), desk.view.scale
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
) -> Voices:
    """Weights come from live ratings, so they are current with no refresh."""
    ties, room = relations.ties, 0
    for user in users:
        room += min(row_bound(ties, user), MOST_LINKS) + row_bound(floated, user)
    offsets, tie = np.zeros(len(users) + 1, np.int64), np.empty((1, 3))
    heard, weights = np.empty(room, np.int32), np.empty(room, np.float32)
    for asker, user in enumerate(users):
        start = end = offsets[asker]
        for entry in range(read_row(ties, user)):
            other = ties.columns[entry]
            near = labels[other] == labels[user] or not in_partition
            linked = near and link_weight(ties.values, entry) > 0
            if linked and end - start < MOST_LINKS and row_bound(ratings, other):
                heard[end] = other
                end += 1
        links_end = end
        for entry in range(read_row(floated, user) if in_partition else 0):
            heard[end] = floated.columns[entry]
            end += labels[heard[end]] == labels[user]

        count = read_row(ratings, user)
        own, kept = (ratings.columns[:count].copy(), ratings.values[:count].copy()), start
        for at in range(start, end):
            say = say_of(relations, user, heard[at], tie)
            since_linked = at >= links_end and link_weight(tie, 0) > 0
            if say > 0 and not since_linked:
                count = read_row(ratings, heard[at])
                theirs = ratings.columns[:count], ratings.values[:count]
                heard[kept], weights[kept] = heard[at], say * trust_weight(own, theirs, scale)
                kept += 1
        offsets[asker + 1] = kept
    return Voices(offsets, heard[: offsets[-1]], weights[: offsets[-1]])
