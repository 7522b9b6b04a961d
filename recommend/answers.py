"""Picks as users see them: with names, titles, sources and reasons."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from coterie.recommend.desk import Desk
from coterie.recommend.ranking import Picks
from coterie.recommend.voices import Source, Voices, liking
from coterie.stream import schema
from coterie.stream.jit import kernel
from coterie.stream.pages import Cursor, find_entry
from coterie.stream.schema import ITEMS, USERS, WORDS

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
    """Picks, best first, and whom they are for. An unknown user has no partition."""

    def __init__(self, picks: Iterable[Pick], user: str | None, partition: int | None) -> None:
        super().__init__(picks)
        self.user = user
        self.partition = partition

    def to_json(self) -> dict[str, Any]:
        items = [pick.to_json() for pick in self]
        return {"user": self.user, "partition": self.partition, "items": items}


def name_picks(desk: Desk, picks: Picks) -> list[Pick]:
    """The picks of the first asker."""
    view, count = desk.view, picks.counts[0]
    items, names, words = picks.items[0, :count], view.names(ITEMS), view.names(WORDS)
    titles = view.array(schema.TITLE, ITEMS)[items].tolist()
    scores, sources = picks.scores[0, :count].tolist(), picks.sources[0, :count].tolist()
    return [
        Pick(names.at(item), score, words.at(title) if title >= 0 else None, _SOURCES[source])
        for item, score, title, source in zip(items.tolist(), scores, titles, sources, strict=True)
    ]


def find_reasons(desk: Desk, user: int, item: int, voices: Voices) -> list[Reason]:
    """Those whom a single asker heard who added most to an item's score."""
    view = desk.view
    shares = _contributions(desk.cursor(schema.RATINGS), voices, item, view.rating_scale)
    best = np.argsort(-shares, kind="stable")[:MOST_REASONS]
    best = best[shares[best] > 0]
    others = voices.users[best]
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
