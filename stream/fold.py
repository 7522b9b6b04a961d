"""What events on a pair do to its record: the kernels that turn a batch into changed entries."""

from typing import NamedTuple

import numpy as np

from coterie.stream.events import Events, Kind
from coterie.stream.jit import hot, inline, kernel
from coterie.stream.machine import prefetch
from coterie.stream.pages import Rows
from coterie.stream.schema import (
    BLOCKING,
    FRIENDSHIP,
    TIME,
    TRUST_GIVEN,
    VALUE,
    VISITED,
    link_weight,
)
from coterie.stream.table import pair_order


class Edits(NamedTuple):
    """The pairs that a batch's events name, by row and then column, with their records.

    A pair stands once for each event on it. Only its first place is filled in, and marked
    `changed` if its record did change.
    """

    rows: np.ndarray
    columns: np.ndarray
    arrival: np.ndarray  # the event
    changed: np.ndarray
    old: np.ndarray
    new: np.ndarray


class LinkChanges(NamedTuple):
    """Links that came, went or changed weight, in order of arrival. No link has weight 0."""

    first: np.ndarray
    second: np.ndarray
    old: np.ndarray
    new: np.ndarray


@inline
def _differ(one: float, other: float) -> bool:
    return one != other and not (np.isnan(one) and np.isnan(other))


@inline
def _assign(records: np.ndarray, at: int, field: int, value: float) -> bool:
    changed = _differ(records[at, field], value)
    records[at, field] = value
    return changed


@inline
def _apply(events: Events, event: int, row: int, records: np.ndarray, at: int) -> bool:
    """Apply one event to `records[at]`, and say whether it changed anything."""
    kind, value = events.kinds[event], events.values[event]
    if kind == Kind.FRIEND or kind == Kind.UNFRIEND:
        return _assign(records, at, FRIENDSHIP, value if kind == Kind.FRIEND else np.nan)
    mirrored = events.first[event] != row  # a directed field is followed by its mirror image
    time = events.extras[event]
    if kind == Kind.TRUST or kind == Kind.UNTRUST:
        return _assign(records, at, TRUST_GIVEN + mirrored, value if kind == Kind.TRUST else np.nan)
    if kind == Kind.BLOCK or kind == Kind.UNBLOCK:
        return _assign(records, at, BLOCKING + mirrored, 1.0 if kind == Kind.BLOCK else np.nan)
    if kind == Kind.USER_HAS or kind == Kind.ITEM_HAS:
        return _assign(records, at, 0, value)
    if kind == Kind.VISIT:
        value = VISITED if np.isnan(records[at, VALUE]) else records[at, VALUE]
        time = records[at, TIME] if np.isnan(time) else time
    if kind == Kind.RATE or kind == Kind.VISIT:
        return _assign(records, at, VALUE, value) | _assign(records, at, TIME, time)
    changed = False
    for field in range(records.shape[1]):  # unrate, or forget
        changed |= _assign(records, at, field, np.nan)
    return changed


def sort_pairs(
    events: Events, low: int, high: int, mutual: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """The row, column and number of each event of kinds `low` to `high`, and the count of loops.

    A mutual table's pairs have the lesser user as the row, and its loops are left out.
    """
    rows, columns, chosen, loops = _choose_pairs(events, low, high, mutual)
    order = pair_order(rows, columns)
    return rows.take(order), columns.take(order), chosen.take(order), loops


@kernel
def _choose_pairs(
    events: Events, low: int, high: int, mutual: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    size = len(events.kinds)
    rows, columns = np.empty(size, np.int32), np.empty(size, np.int32)
    chosen = np.empty(size, np.int32)
    count = loops = 0
    for event in range(size):
        if low <= events.kinds[event] <= high:
            first, second = events.first[event], events.second[event]
            rows[count] = min(first, second) if mutual else first
            columns[count] = max(first, second) if mutual else second
            chosen[count] = event
            loop = mutual and first == second
            loops += loop
            count += not loop
    return rows[:count], columns[:count], chosen[:count], loops


@hot
def fold_events(events: Events, edits: Edits) -> int:
    """Work out the new records from the old. Returns the number of events that changed nothing."""
    rows, columns, old, new = edits.rows, edits.columns, edits.old, edits.new
    idle = first = 0
    for at in range(len(rows)):
        ahead = edits.arrival[min(at + 16, len(rows) - 1)]
        prefetch(events.values, ahead)
        prefetch(events.kinds, ahead)
        if at == 0 or rows[at] != rows[first] or columns[at] != columns[first]:
            first = at
            for field in range(new.shape[1]):
                new[at, field] = old[at, field]
        idle += not _apply(events, edits.arrival[at], rows[at], new, first)
        changed = edits.changed[at] = False
        for field in range(new.shape[1]):
            changed |= _differ(old[first, field], new[first, field])
        edits.changed[first] = changed
    return idle


@kernel
def both_ends(edits: Edits, own: np.ndarray, mirrored: np.ndarray) -> Rows:
    """Rows of a mutual table from edits: `own` as they are, `mirrored` as their columns see them.

    Both list places in `edits`, in the order of the rows that they go to.
    """
    total, width = len(own) + len(mirrored), edits.new.shape[1]
    ids, offsets = np.empty(total + 1, np.int32), np.empty(total + 1, np.int64)
    columns, values = np.empty(total, np.int32), np.empty((total, width))
    count = next_own = next_mirrored = 0
    previous = -1
    for at in range(total):
        plain = own[next_own] if next_own < len(own) else -1
        turned = mirrored[next_mirrored] if next_mirrored < len(mirrored) else -1
        if next_mirrored + 16 < len(mirrored):
            ahead = mirrored[next_mirrored + 16]
            prefetch(edits.rows, ahead)
            prefetch(edits.columns, ahead)
            prefetch(edits.new, ahead * width)
        # A row's mirrored entries have the lesser columns, so they come first.
        turn = (plain < 0) | ((turned >= 0) & (edits.columns[turned] <= edits.rows[plain]))
        edit = np.uint64(turned if turn else plain)
        lesser, greater = edits.rows[edit], edits.columns[edit]
        row = greater if turn else lesser
        ids[count], offsets[count], columns[at] = row, at, lesser + greater - row
        count += row != previous
        previous = row
        values[at, 0] = edits.new[edit, 0]
        values[at, width - 2 + turn] = edits.new[edit, width - 2]
        values[at, width - 1 - turn] = edits.new[edit, width - 1]
        next_mirrored += turn
        next_own += not turn
    offsets[count] = total
    return Rows(ids[:count], offsets[: count + 1], columns, values)


@kernel
def link_changes(edits: Edits, events: Events) -> LinkChanges:
    """What edits of ties do to links."""
    size = len(events.kinds)
    old, new = np.zeros(size), np.zeros(size)
    for edit in range(len(edits.arrival)):
        if edits.changed[edit]:
            event = np.uint32(edits.arrival[edit])
            new[event] = link_weight(edits.new, edit)
            if link_weight(edits.old, edit):
                old[event] = link_weight(edits.old, edit)
    first, second = np.empty(size, np.int32), np.empty(size, np.int32)
    count = 0
    for event in range(size):
        first[count], second[count] = events.first[event], events.second[event]
        old[count], new[count] = old[event], new[event]
        count += old[event] != new[event]
    return LinkChanges(first[:count], second[:count], old[:count], new[:count])
