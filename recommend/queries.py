"""The questions that a store answers: for a user, for many, or for a partition."""

import logging
from collections.abc import Callable, Generator

import numpy as np

from coterie.partition.online.membership import CLUSTER
from coterie.recommend.ranking.candidates import Candidates, Neighbors, Source, tally
from coterie.recommend.ranking.context import QueryContext, map_with_context
from coterie.recommend.ranking.exclusion import NOBODY
from coterie.recommend.ranking.fallbacks import Ranked, rank
from coterie.recommend.ranking.filters import Query, note_on
from coterie.recommend.ranking.reasons import explain_items
from coterie.recommend.ranking.results import Pick, PicksReply, Ranking, name_picks
from coterie.recommend.registry import chain_of, item_shares_of
from coterie.stream.errors import InputError
from coterie.stream.events.strings import StringArray
from coterie.stream.events.tsv import Picked, format_rows
from coterie.stream.store.schema import DEGREE, ITEMS, USERS
from coterie.stream.store.view import View

Blocks = Generator[tuple[int, bytes], None, None]  # rows, each block with the users done in it

_USERS_PER_TASK = 128
_PICKS_PER_TASK = 1 << 18


def for_users(context: QueryContext, names: list[str], query: Query) -> list[Ranking[Pick]]:
    model, explain = query.model, query.explain
    view, chain, rankings = context.view, chain_of(model), []
    note, step = note_on(view, query), 1 if explain else _users_per_task(query)
    for start in range(0, len(names), step):
        users = [view.find(USERS, name) for name in names[start : start + step]]
        ranked = rank(context, chain if max(users) >= 0 else [], np.array(users, np.int32), query)
        for row, user in enumerate(users):
            picks = name_picks(context, ranked[0], row)
            reply = PicksReply(names[start + row], partition_of(view, user), picks, note)
            rankings.append(Ranking(reply, picks))
        if explain:
            explain_items(context, users[0], rankings[-1], ranked, explain, item_shares_of(model))
    return rankings


def _users_per_task(query: Query) -> int:
    return max(1, min(_USERS_PER_TASK, _PICKS_PER_TASK // query.end))


def for_partition(context: QueryContext, partition: int, query: Query) -> Ranking[Pick]:
    """What a partition likes: each item scores the mean liking of the members."""
    members = _existing_members(context.view, partition)

    def members_like(context: QueryContext, _: np.ndarray) -> tuple[Candidates, Neighbors]:
        shares = np.full(len(members), 1 / len(members), np.float32)
        neighbors = Neighbors(np.array([0, len(members)]), members, shares)
        return tally(context, neighbors, Source.PARTITION), neighbors

    picks, _ = rank(context, [members_like], np.array([NOBODY], np.int32), query)
    named = name_picks(context, picks)
    return Ranking(PicksReply(None, partition, named, note_on(context.view, query)), named)


def best_linked(view: View, partition: int, query: Query) -> list[str]:
    """The ids of a partition's members, those with the most links first."""
    members = _existing_members(view, partition)
    order = np.argsort(-view.array(DEGREE, USERS)[members], kind="stable")
    return list(map(view.names(USERS).at, members[order[query.offset : query.end]].tolist()))


def for_many(view: View, names: StringArray | None, query: Query) -> Blocks:
    """Rows of user, item and score for the named users or for all."""
    chain = chain_of(query.model)
    log_note(view, query)
    return rows_for(view, names, query, view.names(ITEMS), lambda x, y: rank(x, chain, y, query))


def log_note(view: View, query: Query) -> None:
    if note := note_on(view, query):
        logging.getLogger("coterie").warning(note)


def rows_for(
    view: View,
    names: StringArray | None,
    query: Query,
    pick_names: StringArray,
    ranker: Callable[[QueryContext, np.ndarray], Ranked],
) -> Blocks:
    """Rows of user, pick and score for the named users or for all, made on all threads."""
    if names is None:
        names = view.names(USERS)
        places = users = view.live_users()
    else:
        places, users = np.arange(names.size, dtype=np.int32), view.find_all(USERS, names)
    step = _users_per_task(query)

    def answer(context: QueryContext, start: int) -> tuple[int, bytes]:
        picks, _ = ranker(context, users[start : start + step])
        given = np.arange(picks.items.shape[1]) < picks.counts[:, None]
        count = Picked(names, np.repeat(places[start : start + step], picks.counts))
        rows = format_rows(count, Picked(pick_names, picks.items[given]), picks.scores[given])
        return len(picks.counts), rows

    return map_with_context(view, answer, range(0, len(users), step))


def partition_of(view: View, user: int) -> int | None:
    return view.derived(_partitions).item(user) if user >= 0 else None


def members_of(view: View, partition: int) -> np.ndarray:
    # No user is in two partitions, so keeping them all takes one number a user.
    version = view.version_of(USERS, CLUSTER)
    return view.derived(_find_members, partition, version=version, most=view.count(USERS))


def _existing_members(view: View, partition: int) -> np.ndarray:
    members = members_of(view, partition)
    if partition < 0 or not len(members):
        raise InputError(
            f"there is no partition {partition}; `coterie stats --partitions` lists them"
        )
    return members


def _partitions(view: View) -> np.ndarray:
    return view.array(CLUSTER, USERS)


def _find_members(view: View, partition: int) -> np.ndarray:
    return np.flatnonzero(_partitions(view) == partition).astype(np.int32)
