"""Picks as users see them: with names, titles, sources and reasons."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coterie.recommend.desk import Desk
from coterie.recommend.exclusion import Picks
from coterie.recommend.voices import Source, Voices, liking
from coterie.stream import schema
from coterie.stream.jit import kernel
from coterie.stream.pages import Cursor, find_entry
from coterie.stream.schema import ITEMS, USERS, WORDS, Namespace
from coterie.stream.view import View

MOST_REASONS = 3
_SOURCES = [source.name.lower() for source in Source]


@dataclass(slots=True)
class Reason:
    """A user who contributed to a score.

    `relation` is friend, trusted (by the asker), follower (who trusts the asker) or similar.
    """

    user: str
    relation: str
    weight: float


@dataclass(slots=True)
class Pick:
    id: str
    score: float
    title: str | None
    source: str
    because: list[Reason] | None = None  # only when reasons were asked for

    def to_json(self) -> dict[str, Any]:
        entry = {"id": self.id, "score": self.score, "title": self.title, "source": self.source}
        if self.because is None:
            return entry
        because = [
            {"user": x.user, "relation": x.relation, "weight": x.weight} for x in self.because
        ]
        return entry | {"because": because}


class Ranking(list[Pick]):
    """Picks, best first, and whom they are for. An unknown user has no partition.

    `note` says why the list is empty, when the reason is a category that no item has.
    """

    note: str | None = None

    def __init__(self, picks: Iterable[Pick], user: str | None, partition: int | None) -> None:
        super().__init__(picks)
        self.user = user
        self.partition = partition

    def to_json(self) -> dict[str, Any]:
        return {"user": self.user, "partition": self.partition, "items": self._entries()}

    def _entries(self) -> list[dict[str, Any]]:
        return [pick.to_json() for pick in self]


class People(Ranking):
    """A ranking whose picks are users."""

    def to_json(self) -> dict[str, Any]:
        return {"user": self.user, "partition": self.partition, "people": self._entries()}


class SimilarItems(Ranking):
    """A ranking for an item, which has no user and no partition."""

    def __init__(self, picks: Iterable[Pick], item: str) -> None:
        super().__init__(picks, None, None)
        self.item = item

    def to_json(self) -> dict[str, Any]:
        return {"item": self.item, "partition": None, "items": self._entries()}


class _Texts:
    """Names behind memory views, which Python indexes several times faster than arrays."""

    def __init__(self, view: View, space: Namespace) -> None:
        self._text, self._offsets = (array.data for array in view.names(space))

    def of(self, numbers: list[int]) -> list[Any]:
        """The text of each number, or None for -1."""
        text, offsets = self._text, self._offsets
        return [
            None if x < 0 else text[offsets[x] : offsets[x + 1]].tobytes().decode() for x in numbers
        ]


def _item_texts(view: View) -> tuple[_Texts, _Texts, memoryview]:
    return _Texts(view, ITEMS), _Texts(view, WORDS), view.array(schema.TITLE, ITEMS).data


def name_picks(desk: Desk, picks: Picks, asker: int = 0) -> list[Pick]:
    """The items of one asker."""
    names, words, titles = desk.view.derived(_item_texts)
    items = picks.items[asker, : picks.counts.item(asker)].tolist()
    return _named(picks, asker, names.of(items), words.of([titles[item] for item in items]))


def name_people(desk: Desk, picks: Picks) -> list[Pick]:
    """The people of the first asker."""
    people = picks.items[0, : picks.counts.item(0)].tolist()
    return _named(picks, 0, _Texts(desk.view, USERS).of(people), [None] * len(people))


def _named(picks: Picks, asker: int, ids: list[str], titles: Sequence[str | None]) -> list[Pick]:
    sources = [_SOURCES[source] for source in picks.sources[asker, : len(ids)].tolist()]
    return list(map(Pick, ids, picks.scores[asker].tolist(), titles, sources))


def find_reasons(desk: Desk, user: int, item: int, voices: Voices) -> list[Reason]:
    """Those whom a single asker heard who added most to an item's score."""
    shares = _contributions(desk.cursor(schema.RATINGS), voices, item, desk.view.liking_scale)
    return _reasons(desk.view, user, voices, shares)


def find_mutual_friends(desk: Desk, user: int, other: int, voices: Voices) -> list[Reason]:
    """Those whom a single asker heard who are linked to another user, and count for most."""
    ties = desk.view.table(schema.TIES).find(np.full_like(voices.users, other), voices.users)
    return _reasons(desk.view, user, voices, voices.weights * (schema.link_weights(ties) > 0))


def _reasons(view: View, user: int, voices: Voices, shares: np.ndarray) -> list[Reason]:
    # A friend who is also a learned neighbour is heard twice.
    heard, places = np.unique(voices.users, return_inverse=True)
    shares = np.bincount(places, shares)
    best = np.argsort(-shares, kind="stable")[:MOST_REASONS]
    best = best[shares[best] > 0]
    others = heard[best]
    ties = view.table(schema.TIES).find(np.full_like(others, user), others)
    return [
        Reason(view.names(USERS).at(other), _relation(tie), share)
        for other, tie, share in zip(others.tolist(), ties, shares[best].tolist(), strict=True)
    ]


def _relation(tie: np.ndarray) -> str:
    for field, relation in enumerate(("friend", "trusted", "follower")):
        if tie[field] > 0:
            return relation
    return "similar"


@kernel
def _contributions(
    ratings: Cursor, voices: Voices, item: int, scale: tuple[float, float]
) -> np.ndarray:
    shares, rating = np.zeros(len(voices.users)), np.empty((1, 2))
    for voice, user in enumerate(voices.users):
        find_entry(ratings, user, item, rating, 0)
        if not np.isnan(rating[0, schema.VALUE]):
            shares[voice] = voices.weights[voice] * liking(rating[0, schema.VALUE], scale)
    return shares
