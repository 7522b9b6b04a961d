"""A store's whole graph as event lines that ingest reads back."""

import json
from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from coterie.stream.events.kinds import Kind
from coterie.stream.events.tsv import Picked, format_rows
from coterie.stream.parse.reasons import LONGEST_LABEL
from coterie.stream.store import schema
from coterie.stream.store.marks import spell_mark, stored_marks
from coterie.stream.store.pages import SparseRows
from coterie.stream.store.schema import ITEMS, TIME, USERS, VALUE, WORDS, Namespace
from coterie.stream.store.settings import OFF_SCALE, Settings
from coterie.stream.store.view import View

_BLOCK = 1 << 16


def export_events(view: View) -> Iterator[bytes]:
    """Users and items come before edges, so that a new store numbers them in the same order."""
    yield "".join(_opening_lines(view)).encode()
    yield from _nodes(view)

    def pairs(
        kind: Kind,
        rows: SparseRows,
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
        rated = rows.values[:, VALUE] != schema.VISITED
        rated_at = view.table(schema.RATING_DETAILS).find(rows.owners(), rows.columns)[:, 0]
        visited = ~rated | ~np.isnan(rated_at)
        visits = pairs(Kind.VISIT, rows, visited, (USERS, ITEMS), TIME)
        rows.values[visited, TIME] = np.where(np.isinf(rated_at), np.nan, rated_at)[visited]
        yield pairs(Kind.RATE, rows, rated, (USERS, ITEMS), VALUE, TIME) + visits
    for kind, spec, space in (
        (Kind.USER_HAS, schema.USER_ATTRIBUTES, USERS),
        (Kind.ITEM_HAS, schema.ITEM_ATTRIBUTES, ITEMS),
    ):
        for rows in view.table(spec).scan():
            yield pairs(kind, rows, np.ones(len(rows.columns), bool), (space, WORDS), 0)


def _opening_lines(view: View) -> Iterator[str]:
    """The settings that are not the defaults, and the marks of forgetting."""
    settings = dict(asdict(view.settings).items() - asdict(Settings()).items())
    if scale := view.settings.rating_scale:

        def count_outside(rows: SparseRows) -> int:
            values = rows.values[:, VALUE]
            return int((np.isfinite(values) & (np.clip(values, *scale) != values)).sum())

        if count := sum(view.table(schema.RATERS).map(count_outside)):
            settings[OFF_SCALE] = count
    for name in sorted(settings):
        yield f"{Kind.SETTING.word}\t{name}\t{json.dumps(settings[name])}\n"
    for mark in stored_marks(view):
        yield f"{Kind.FORGOT.word}\t{spell_mark(mark)}\n"


def _nodes(view: View) -> Iterator[bytes]:
    for users in _blocks(~view.array(schema.FORGOTTEN, USERS)):
        yield format_rows(Kind.USER.word, Picked(view.names(USERS), users))
    names, words = view.names(ITEMS), view.names(WORDS)
    titles, categories = view.array(schema.TITLE, ITEMS), view.array(schema.CATEGORIES, ITEMS)
    lengths = np.append(np.diff(words.offsets), 0)
    apart = lengths[titles] + lengths[categories] > LONGEST_LABEL  # too long for one line
    for chosen, *labels in (
        (np.ones(names.size, bool), titles, np.where(apart, -1, categories)),
        (apart, np.full_like(titles, -1), categories),
    ):
        for items in _blocks(chosen):
            described = (Picked(words, label[items]) for label in labels)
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
