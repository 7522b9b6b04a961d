"""Picks as users see them: with names, titles, sources and reasons."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from coterie.recommend.ranking.candidates import Source
from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.exclusion import Picks
from coterie.stream.store import schema
from coterie.stream.store.schema import ITEMS, USERS, WORDS, Namespace
from coterie.stream.store.view import View

_SOURCES = [source.name.lower() for source in Source]


@dataclass(slots=True)
class Reason:
    """A user who contributed to a score.

    `relation` is friend, trusted (by the asker), follower (who trusts the asker),
    friend-of-friend or similar.
    """

    user: str
    relation: str
    weight: float


@dataclass(slots=True)
class ItemReason:
    """An item of the asker's own that contributed to a score."""

    id: str
    title: str | None
    weight: float


@dataclass(slots=True)
class Pick:
    id: str
    score: float
    title: str | None
    source: str
    # Only when reasons were asked for, and the last two only for items:
    because: list[Reason] | None = None
    because_items: list[ItemReason] | None = None
    others: int | None = None  # how many more users contributed

    def to_json(self) -> dict[str, Any]:
        entry: dict[str, Any] = {
            "id": self.id,
            "score": self.score,
            "title": self.title,
            "source": self.source,
        }
        if self.because is not None:
            entry["because"] = [asdict(reason) for reason in self.because]
        if self.because_items is not None:
            entry["because_items"] = [asdict(reason) for reason in self.because_items]
            entry["others"] = self.others
        return entry


class Ranking(list[Pick]):
    """Picks, best first, and whom they are for. An unknown user has no partition.

    `note` names the categories that were asked for and that no item has.
    """

    note: str | None = None

    def __init__(self, picks: Iterable[Pick], user: str | None, partition: int | None) -> None:
        super().__init__(picks)
        self.user = user
        self.partition = partition

    def to_json(self) -> dict[str, Any]:
        answer = {"user": self.user, "partition": self.partition, "items": self._entries()}
        return answer | {"note": self.note} if self.note else answer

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


def item_texts(view: View) -> tuple[_Texts, _Texts, memoryview]:
    return _Texts(view, ITEMS), _Texts(view, WORDS), view.array(schema.TITLE, ITEMS).data


def name_picks(context: QueryContext, picks: Picks, query_index: int = 0) -> list[Pick]:
    """The items of one query."""
    names, words, titles = context.view.derived(item_texts)
    items = picks.items[query_index, : picks.counts.item(query_index)].tolist()
    return _named(picks, query_index, names.of(items), words.of([titles[item] for item in items]))


def name_people(context: QueryContext, picks: Picks) -> list[Pick]:
    """The people of the first query."""
    people = picks.items[0, : picks.counts.item(0)].tolist()
    return _named(picks, 0, _Texts(context.view, USERS).of(people), [None] * len(people))


def _named(
    picks: Picks, query_index: int, ids: list[str], titles: Sequence[str | None]
) -> list[Pick]:
    sources = [_SOURCES[source] for source in picks.sources[query_index, : len(ids)].tolist()]
    return list(map(Pick, ids, picks.scores[query_index].tolist(), titles, sources))
