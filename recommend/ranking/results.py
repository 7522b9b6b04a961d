"""Picks as users see them: with names, titles, sources and reasons."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from msgspec import Struct, to_builtins
from msgspec.structs import asdict

from coterie.recommend.ranking.candidates import Source
from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.exclusion import Picks
from coterie.stream.store import schema
from coterie.stream.store.schema import ITEMS, USERS, WORDS, Namespace
from coterie.stream.store.view import View

Entry = TypeVar("Entry")
_SOURCES = [source.name.lower() for source in Source]


class Reason(Struct):
    """A user who contributed to a score. One who is `trusted` is so by the asker."""

    user: str
    relation: Literal["friend", "trusted", "follower", "friend-of-friend", "similar"]
    weight: float


class ItemReason(Struct):
    """An item of the asker's own that contributed to a score."""

    id: str
    title: str | None
    weight: float


class Pick(Struct, omit_defaults=True):
    """The reasons are there only if they were asked for, and the last two only for an item."""

    id: str
    score: float
    title: str | None
    source: str
    because: list[Reason] | None = None
    because_items: list[ItemReason] | None = None
    others: int | None = None  # how many more users contributed

    def to_json(self) -> dict[str, Any]:
        return to_builtins(self)


class PicksReply(Struct, omit_defaults=True):
    """An unknown user has no partition. `note` names categories that no item has."""

    user: str | None
    partition: int | None
    items: list[Pick]
    note: str | None = None


class PeopleReply(Struct):
    user: str
    partition: int | None
    people: list[Pick]


class SimilarReply(Struct):
    item: str
    partition: None
    items: list[Pick]


class Ranking(list[Entry]):
    """A reply as Python gives it: its list, best first, with its other fields as attributes."""

    user: Any = None  # these three also where the reply has none
    partition: Any = None
    note: Any = None

    def __init__(self, reply: Struct, entries: list[Entry]) -> None:
        super().__init__(entries)
        self.reply = reply
        vars(self).update(asdict(reply))

    if TYPE_CHECKING:

        def __getattr__(self, field: str) -> Any: ...

    def to_json(self) -> dict[str, Any]:
        return to_builtins(self.reply)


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


def name_picks(context: QueryContext, picks: Picks, query: int = 0) -> list[Pick]:
    """The items of one query."""
    names, words, titles = context.view.derived(item_texts)
    items = picks.items[query, : picks.counts.item(query)].tolist()
    return _named(picks, query, names.of(items), words.of([titles[item] for item in items]))


def name_people(context: QueryContext, picks: Picks) -> list[Pick]:
    """The people of the first query."""
    people = picks.items[0, : picks.counts.item(0)].tolist()
    return _named(picks, 0, _Texts(context.view, USERS).of(people), [None] * len(people))


def _named(picks: Picks, query: int, ids: list[str], titles: Sequence[str | None]) -> list[Pick]:
    sources = [_SOURCES[source] for source in picks.sources[query, : len(ids)].tolist()]
    return list(map(Pick, ids, picks.scores[query].tolist(), titles, sources))
