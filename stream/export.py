"""A store's whole graph as event lines that ingest reads back."""

from collections.abc import Iterator

import numpy as np

from coterie.stream import schema
from coterie.stream.events import Kind
from coterie.stream.pages import Rows
from coterie.stream.schema import ITEMS, USERS, WORDS, Namespace
from coterie.stream.tsv import Picked, format_rows
from coterie.stream.view import View

_BLOCK = 1 << 16


def export_events(view: View) -> Iterator[bytes]:
    """Users and items come first, so that a new store numbers them in the same order."""
    yield from _nodes(view)

    def pairs(
        kind: Kind,
        rows: Rows,
        chosen: np.ndarray,
        spaces: tuple[Namespace, Namespace],
        *fields: int,
    ) -> bytes:
        first = Picked(view.names(spaces[0]), rows.owners()[chosen])
        second = Picked(view.names(spaces[1]), rows.columns[chosen])
        return format_rows(kind.word, first, second, *(rows.values[chosen, at] for at in fields))

    for rows in view.table(schema.TIES).scan():
        present = ~np.isnan(rows.values)
        friends = present[:, schema.FRIENDSHIP] & (rows.owners() < rows.columns)
        yield pairs(Kind.FRIEND, rows, friends, (USERS, USERS), schema.FRIENDSHIP)
        trusts = present[:, schema.TRUST_GIVEN]
        yield pairs(Kind.TRUST, rows, trusts, (USERS, USERS), schema.TRUST_GIVEN)
    for rows in view.table(schema.BLOCKS).scan():
        yield pairs(Kind.BLOCK, rows, rows.values[:, schema.BLOCKING] == 1, (USERS, USERS))
    for rows in view.table(schema.RATINGS).scan():
        visited = rows.values[:, schema.VALUE] == schema.VISITED
        yield pairs(Kind.RATE, rows, ~visited, (USERS, ITEMS), schema.VALUE, schema.TIME)
        yield pairs(Kind.VISIT, rows, visited, (USERS, ITEMS), schema.TIME)
    for kind, spec, space in (
        (Kind.USER_HAS, schema.USER_ATTRIBUTES, USERS),
        (Kind.ITEM_HAS, schema.ITEM_ATTRIBUTES, ITEMS),
    ):
        for rows in view.table(spec).scan():
            yield pairs(kind, rows, np.ones(len(rows.columns), bool), (space, WORDS), 0)


def _nodes(view: View) -> Iterator[bytes]:
    for users in _blocks(~view.array(schema.FORGOTTEN, USERS)):
        yield format_rows(Kind.USER.word, Picked(view.names(USERS), users))
    names, words = view.names(ITEMS), view.names(WORDS)
    titles, categories = view.array(schema.TITLE, ITEMS), view.array(schema.CATEGORIES, ITEMS)
    for items in _blocks(np.ones(names.size, bool)):
        described = Picked(words, titles[items]), Picked(words, categories[items])
        yield format_rows(Kind.ITEM.word, Picked(names, items), *described)
    latitudes, longitudes = view.array(schema.LATITUDE, ITEMS), view.array(schema.LONGITUDE, ITEMS)
    for items in _blocks(~np.isnan(latitudes)):
        yield format_rows(
            Kind.PLACE.word, Picked(names, items), latitudes[items], longitudes[items]
        )
    for items in _blocks(view.array(schema.HIDDEN, ITEMS)):
        yield format_rows(Kind.HIDE.word, Picked(names, items))


def _blocks(chosen: np.ndarray) -> Iterator[np.ndarray]:
    for start in range(0, len(chosen), _BLOCK):
        yield (np.flatnonzero(chosen[start : start + _BLOCK]) + start).astype(np.int32)
