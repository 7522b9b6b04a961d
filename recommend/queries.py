"""The questions that a store answers about items: for a user, for many, or for a partition."""

import threading
from collections.abc import Generator

import numpy as np

from coterie.partition.membership import CLUSTER
from coterie.recommend.answers import Ranking, find_reasons, name_picks
from coterie.recommend.desk import Desk
from coterie.recommend.models import chain_of
from coterie.recommend.ranking import NOBODY, Query, rank
from coterie.recommend.voices import Candidates, Source, Voices, tally
from coterie.stream.errors import InputError
from coterie.stream.names import Names
from coterie.stream.schema import ITEMS, USERS
from coterie.stream.threads import in_order
from coterie.stream.tsv import Picked, format_rows
from coterie.stream.view import View

_USERS_PER_TASK = 128
_PICKS_PER_TASK = 1 << 18


def for_user(desk: Desk, name: str, query: Query, model: str | None, explain: bool) -> Ranking:
    view, chain = desk.view, chain_of(model)
    user = view.find(USERS, name)
    picks, heard = rank(desk, chain if user >= 0 else [], np.array([user], np.int32), query)
    named = name_picks(desk, picks)
    if explain:
        for pick, item, stage in zip(named, picks.items[0].tolist(), picks.stages[0], strict=False):
            pick.because = (
                find_reasons(desk, user, item, heard[stage]) if stage < len(heard) else []
            )
    return Ranking(named, name, int(view.array(CLUSTER, USERS)[user]) if user >= 0 else None)


def for_partition(desk: Desk, partition: int, query: Query) -> Ranking:
    """What a partition likes: each item scores the mean liking of the members."""
    members = np.flatnonzero(desk.view.array(CLUSTER, USERS) == partition).astype(np.int32)
    if partition < 0 or not len(members):
        raise InputError(
            f"there is no partition {partition}; `coterie stats --partitions` lists them"
        )

    def members_like(desk: Desk, _: np.ndarray) -> tuple[Candidates, Voices]:
        shares = np.full(len(members), 1 / len(members), np.float32)
        voices = Voices(np.array([0, len(members)]), members, shares)
        return tally(desk, voices, Source.PARTITION), voices

    picks, _ = rank(desk, [members_like], np.array([NOBODY], np.int32), query)
    return Ranking(name_picks(desk, picks), None, partition)


def for_many(
    view: View, names: Names | None, query: Query, model: str | None
) -> Generator[tuple[int, bytes], None, None]:
    """Rows of user, item and score for the named users or for all, with the users done in each."""
    chain, item_names = chain_of(model), view.names(ITEMS)
    if names is None:
        names = view.names(USERS)
        places = users = view.live_users()
    else:
        places, users = np.arange(names.size, dtype=np.int32), view.find_all(USERS, names)
    step = max(1, min(_USERS_PER_TASK, _PICKS_PER_TASK // query.n))
    desks = threading.local()

    def answer(start: int) -> tuple[int, bytes]:
        if not hasattr(desks, "desk"):
            desks.desk = Desk(view)
        picks, _ = rank(desks.desk, chain, users[start : start + step], query)
        given = np.arange(picks.items.shape[1]) < picks.counts[:, None]
        askers = Picked(names, np.repeat(places[start : start + step], picks.counts))
        rows = format_rows(askers, Picked(item_names, picks.items[given]), picks.scores[given])
        return len(picks.counts), rows

    return in_order(answer, range(0, len(users), step))
