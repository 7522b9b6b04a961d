"""Staging a batch of events in a store's writer."""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from coterie.stream.events.kinds import Batch, Events, Kind
from coterie.stream.events.strings import StringArray
from coterie.stream.runtime.sorting import stable_order
from coterie.stream.runtime.threads import in_order
from coterie.stream.store import schema
from coterie.stream.store.column import ColumnSpec
from coterie.stream.store.manifest import Fact
from coterie.stream.store.rating_counts import count_ratings
from coterie.stream.store.schema import (
    ATTRIBUTE_EDITS,
    FORGOTTEN_COUNT,
    ITEMS,
    LINK_COUNT,
    RATED_AT,
    USERS,
    VALUE,
    WORDS,
    Namespace,
)
from coterie.stream.store.table import TableSpec
from coterie.stream.store.words import erase_names, erase_unused_words, restore_words
from coterie.stream.store.writer import Writer
from coterie.stream.write.apply_kernels import (
    LinkChanges,
    Pairs,
    both_ends,
    fold_events,
    note_links,
    sort_pairs,
)

# Each table of pairs, and the range of kinds that writes to it.
_KINDS = {
    schema.TIES: (Kind.FRIEND, Kind.UNTRUST),
    schema.BLOCKS: (Kind.BLOCK, Kind.UNBLOCK),
    schema.RATINGS: (Kind.RATE, Kind.UNRATE),
    schema.USER_ATTRIBUTES: (Kind.USER_HAS, Kind.USER_HAS),
    schema.ITEM_ATTRIBUTES: (Kind.ITEM_HAS, Kind.ITEM_HAS),
}
_MUTUAL = (schema.TIES, schema.BLOCKS)
_TASK_PAIRS = 1 << 15  # sorted pairs are divided between rows, into tasks that fit the cache


@dataclass
class Changes:
    """What a batch did, for the structures that are derived from the graph."""

    links: list[LinkChanges] = field(default_factory=list)
    edited_users: list[np.ndarray] = field(default_factory=list)  # once for each edited record
    forgotten: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    repeated: int = 0  # events on pairs that changed nothing
    loops: int = 0


class SortedBatch(NamedTuple):
    read: Batch
    pairs: dict[TableSpec, Pairs]
    loops: int


def sort_batch(batch: Batch) -> SortedBatch:
    """The part of the work that needs no store, and so can run ahead of the writer."""
    events, pairs, loops = batch.events, {}, 0
    least, most = _kind_range(events)
    for spec, (low, high) in _KINDS.items():
        if least <= high and low <= most:
            pairs[spec], own_loops = sort_pairs(events, int(low), int(high), spec in _MUTUAL)
            loops += own_loops
    return SortedBatch(batch, pairs, loops)


def _kind_range(events: Events) -> tuple[int, int]:
    return int(events.kinds.min(initial=255)), int(events.kinds.max(initial=0))


def apply_batch(writer: Writer, batch: SortedBatch) -> Changes:
    _add_names(writer, USERS, batch.read.new_users)
    _add_names(writer, ITEMS, batch.read.new_items)
    _add_names(writer, WORDS, batch.read.new_words)
    events, changes = batch.read.events, Changes(loops=batch.loops)
    for spec, pairs in batch.pairs.items():
        changes.repeated += _edit_pairs(writer, spec, events, batch.read.stamps, pairs, changes)
    least, most = _kind_range(events)
    if least <= Kind.UNHIDE and most >= Kind.ITEM:
        _describe_items(writer, events)
    if most >= Kind.FORGET and len(users := events.first[events.kinds == Kind.FORGET]):
        # The reader retires a number with its `forget`, so every other event on it came earlier.
        _forget(writer, users, changes)
    return changes


def _add_names(writer: Writer, space: Namespace, names: StringArray) -> None:
    if names.size:
        end = len(writer.names(space).text)
        writer.column(space.offsets).append(names.offsets[1:] + end)
        writer.column(space.text).append(names.text[: names.offsets[-1]])
        writer.add_fact(Fact(space.name, 0), names.size)


def _edit_pairs(
    writer: Writer,
    spec: TableSpec,
    events: Events,
    stamps: np.ndarray,
    pairs: Pairs,
    changes: Changes,
) -> int:
    """Returns the number of events that changed nothing."""
    specs = (spec, schema.RATING_DETAILS) if spec is schema.RATINGS else (spec,)
    tables, count = [writer.table(x) for x in specs], len(pairs.rows)
    new, changed = np.empty((count, sum(x.width for x in specs))), np.empty(count, np.bool_)
    old_values, detailed = np.empty(count), np.empty(count, np.bool_)
    links = LinkChanges(events.first, events.second, *np.zeros((2, len(events.kinds))))

    def fold(span: slice) -> int:
        part = Pairs(*(array[span] for array in pairs))
        found = [table.find(part.rows, part.columns) for table in tables]
        old = np.hstack(found) if found[1:] else found[0]
        idle = fold_events(events, stamps, part, old, new[span], changed[span])
        if spec is schema.TIES:
            note_links(part.arrival, old, new[span], changed[span], links)
        else:
            old_values[span] = old[:, 0]
        if spec is schema.RATINGS:
            detailed[span] = ~(np.isnan(old[:, RATED_AT]) & np.isnan(new[span, RATED_AT]))
        return idle

    cuts = pairs.rows[_TASK_PAIRS::_TASK_PAIRS]
    idle = sum(in_order(fold, _spans(pairs.rows, cuts)))
    edited = np.flatnonzero(changed).astype(np.int32)
    if not len(edited):
        return idle
    rows, columns = pairs.rows.take(edited), pairs.columns.take(edited)
    if spec in _MUTUAL:
        order = stable_order(columns)
        mirrored = edited.take(order)
        spans = list(zip(_spans(rows, cuts), _spans(columns.take(order), cuts), strict=True))
        del order
        writer.put_sorted(
            spec, lambda x: both_ends(pairs, new, edited[x[0]], mirrored[x[1]]), spans
        )
        changes.edited_users += [rows, columns]
    else:
        writer.put(spec, rows, columns, new[edited, : spec.width])
        changes.edited_users += [] if spec is schema.ITEM_ATTRIBUTES else [rows]
    if spec is schema.TIES:
        writer.add_fact(
            LINK_COUNT, int(np.count_nonzero(links.new > 0) - np.count_nonzero(links.old > 0))
        )
        changes.links.append(links)
    elif spec is schema.RATINGS:
        values, few = new[edited, VALUE], detailed[edited]
        writer.put(schema.RATERS, columns, rows, values[:, None])
        writer.put(schema.RATING_DETAILS, rows[few], columns[few], new[edited[few], RATED_AT:])
        count_ratings(writer, rows, columns, old_values[edited], values)
    elif spec is not schema.BLOCKS:
        gained = np.isnan(old_values[edited]).astype(np.int32) - np.isnan(new[edited, 0])
        writer.add_to(schema.ATTRIBUTE_COUNT, WORDS, columns, gained)
        restore_words(writer, columns[gained > 0])
        writer.add_fact(ATTRIBUTE_EDITS, len(edited))
    return idle


def _spans(rows: np.ndarray, cuts: np.ndarray) -> list[slice]:
    bounds = [0, *np.searchsorted(rows, cuts).tolist(), len(rows)]
    return list(itertools.starmap(slice, itertools.pairwise(bounds)))


def _describe_items(writer: Writer, events: Events) -> None:
    def set_latest(spec: ColumnSpec, chosen: np.ndarray, values: np.ndarray) -> None:
        items, latest = np.unique(events.first[chosen][::-1], return_index=True)
        if len(items):
            array = writer.array(spec, ITEMS)
            writer.column(spec).set(items, values[chosen][::-1][latest])
            if spec in (schema.TITLE, schema.CATEGORIES):
                restore_words(writer, array[items])

    kinds = events.kinds
    described, placed = kinds == Kind.ITEM, kinds == Kind.PLACE
    set_latest(schema.TITLE, described & (events.second >= 0), events.second)
    set_latest(schema.CATEGORIES, described & ~np.isnan(events.values), events.values)
    set_latest(schema.LATITUDE, placed, events.values)
    set_latest(schema.LONGITUDE, placed, events.extras)
    set_latest(schema.HIDDEN, (kinds == Kind.HIDE) | (kinds == Kind.UNHIDE), kinds == Kind.HIDE)


def _forget(writer: Writer, users: np.ndarray, changes: Changes) -> None:
    for spec in (*_MUTUAL, schema.RATINGS, schema.USER_ATTRIBUTES):
        rows = writer.table(spec).rows(users)
        kinds = np.full(len(rows.columns), Kind.FORGET, np.uint8)
        absent = np.full(len(kinds), np.nan)
        events = Events(kinds, rows.owners(), rows.columns, absent, absent)
        pairs, _ = sort_pairs(events, int(Kind.FORGET), int(Kind.FORGET), spec in _MUTUAL)
        _edit_pairs(writer, spec, events, absent, pairs, changes)
        if spec is schema.USER_ATTRIBUTES:
            erase_unused_words(writer, np.unique(rows.columns))
    changes.forgotten = users
    erase_names(writer, USERS, users)
    writer.array(schema.FORGOTTEN, USERS)
    writer.column(schema.FORGOTTEN).set(users, True)
    writer.add_fact(FORGOTTEN_COUNT, len(users))
