"""Why a pick was made: the people, and the asker's own items, that added most to its score.

Whom a reason names has their rating of the item told to the asker. So by default it names only
those who have agreed to the tie: friends, and users who trust each other.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from coterie.recommend.ranking.candidates import Neighbors
from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.fallbacks import Ranked
from coterie.recommend.ranking.filters import EVERYONE
from coterie.recommend.ranking.preference import liking, likings_on
from coterie.recommend.ranking.results import ItemReason, Pick, Reason, item_texts
from coterie.stream.runtime.jit import kernel
from coterie.stream.store import schema
from coterie.stream.store.pages import Cursor, SparseRows, find_entry, gather_rows
from coterie.stream.store.scale import Scale
from coterie.stream.store.schema import RATINGS, TIES, USERS, VALUE
from coterie.stream.store.table import TableSpec

MOST_REASONS = 3
# For one user and some items: what each of the user's own items adds to each, by no other user.
ItemShares = Callable[[QueryContext, int, np.ndarray], np.ndarray]


def explain_items(
    context: QueryContext,
    user: int,
    named: list[Pick],
    ranked: Ranked,
    explain: bool | str,
    item_shares: ItemShares | None,
) -> None:
    """Give the picks of a single user their reasons. `item_shares` is that of the first scorer."""
    picks, collected = ranked
    items, own = picks.items[0, : len(named)], _row_of(context, RATINGS, user)
    direct = item_shares(context, user, items) if item_shares and collected else None
    by_stage = [_Contributors(context, user, own, neighbors) for neighbors in collected]
    names, words, titles = context.view.derived(item_texts)
    for place, (pick, item) in enumerate(zip(named, items.tolist(), strict=True)):
        pick.because, pick.because_items, pick.others = [], [], 0
        if (stage := picks.stages.item(0, place)) == len(by_stage):
            continue
        contributors = by_stage[stage]
        shares = _contributions(
            context.cursor(RATINGS), contributors.neighbors, item, context.view.scale
        )
        if explain == EVERYONE:
            pick.because = contributors.reasons(shares, len(shares))
        else:
            pick.because = contributors.reasons(shares * contributors.mutual, MOST_REASONS)
        pick.others = int(np.count_nonzero(shares)) - len(pick.because)
        by_item = contributors.by_own_item(shares)
        if direct is not None and stage == 0:
            by_item += direct[place]
        best = _greatest(by_item, MOST_REASONS)
        ids = own.columns[best].tolist()
        described = names.of(ids), words.of([titles[x] for x in ids]), by_item[best].tolist()
        pick.because_items = list(map(ItemReason, *described))


def explain_people(context: QueryContext, user: int, named: list[Pick], ranked: Ranked) -> None:
    """Give the people of a single user the mutual friends who count for most."""
    picks, collected = ranked
    contributors = _Contributors(context, user, _row_of(context, RATINGS, -1), collected[0])
    friends, weights = contributors.neighbors.users, contributors.neighbors.weights
    for pick, other, stage in zip(named, picks.items[0].tolist(), picks.stages[0], strict=False):
        ties = context.view.table(TIES).find(np.full_like(friends, other), friends)
        shares = weights * (schema.link_weights(ties) > 0) * (stage == 0)
        pick.because = contributors.reasons(shares, MOST_REASONS)


class _Contributors:
    """The users who contributed to one scorer's picks, each once, and their ties with the asker."""

    def __init__(
        self, context: QueryContext, user: int, own: SparseRows, neighbors: Neighbors
    ) -> None:
        # A friend who is also a learned neighbour counts twice.
        users, places = np.unique(neighbors.users, return_inverse=True)
        weights = np.bincount(places, neighbors.weights, len(users)).astype(np.float32)
        self.neighbors = Neighbors(np.array([0, len(users)]), users, weights)
        self._context, self._user, self._own_count = context, user, len(own.columns)
        self._ties = context.view.table(TIES).find(np.full_like(users, user), users) > 0
        friends, trusted, followers = self._ties.T
        self.mutual = friends | (trusted & followers)
        # Those with no tie count for the items that they share with the asker.
        untied = np.flatnonzero(~self._ties.any(axis=1) & bool(self._own_count))
        rows = gather_rows(context.cursor(RATINGS), users[untied])
        at = np.minimum(np.searchsorted(own.columns, rows.columns), self._own_count - 1)
        shared = np.flatnonzero(own.columns[at] == rows.columns)
        self._sharers, self._shared = np.repeat(untied, np.diff(rows.offsets))[shared], at[shared]
        liked = likings_on(context.view.scale, own.values[self._shared, VALUE])
        liked *= likings_on(context.view.scale, rows.values[shared, VALUE])
        totals = np.bincount(self._sharers, liked, len(users))
        self._parts = liked / np.maximum(totals[self._sharers], 1e-30)

    def reasons(self, shares: np.ndarray, most: int) -> list[Reason]:
        names = self._context.view.names(USERS)
        return [
            Reason(names.at(self.neighbors.users[at]), self._relation(at), shares.item(at))
            for at in _greatest(shares, most).tolist()
        ]

    def by_own_item(self, shares: np.ndarray) -> np.ndarray:
        """Each stranger's share, divided among the items that they and the asker both like."""
        amounts = shares[self._sharers] * self._parts
        return np.bincount(self._shared, amounts, self._own_count).astype(np.float64)

    def _relation(self, at: int) -> Any:
        for tied, relation in zip(self._ties[at], ("friend", "trusted", "follower"), strict=True):
            if tied:
                return relation
        if at not in self._sharers:
            ties = (_row_of(self._context, TIES, x) for x in (self._user, self.neighbors.users[at]))
            own, theirs = (row.columns[schema.link_weights(row.values) > 0] for row in ties)
            if len(np.intersect1d(own, theirs, assume_unique=True)):
                return "friend-of-friend"
        return "similar"


def _row_of(context: QueryContext, spec: TableSpec, row: int) -> SparseRows:
    return gather_rows(context.cursor(spec), np.array([row], np.int32))


def _greatest(shares: np.ndarray, most: int) -> np.ndarray:
    positive = np.flatnonzero(shares > 0)
    return positive[np.argsort(-shares[positive], kind="stable")[:most]]


@kernel
def _contributions(ratings: Cursor, neighbors: Neighbors, item: int, scale: Scale) -> np.ndarray:
    shares, rating = np.zeros(len(neighbors.users)), np.empty((1, 2))
    for neighbor, user in enumerate(neighbors.users):
        find_entry(ratings, user, item, rating, 0)
        if not np.isnan(rating[0, VALUE]):
            shares[neighbor] = neighbors.weights[neighbor] * liking(rating[0, VALUE], scale)
    return shares
