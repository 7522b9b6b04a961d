"""What events on a pair do to its record: the kernels that turn a batch into changed entries."""

from typing import NamedTuple

import numpy as np

from coterie.stream.events import Events, Kind
from coterie.stream.jit import inline, kernel
from coterie.stream.pages import Cursor, find_entry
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
    """The entries that a batch changes, by row and then column."""

    rows: np.ndarray
    columns: np.ndarray
    old: np.ndarray
    new: np.ndarray
    arrival: np.ndarray  # the first event on each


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
    kind, value, time = events.kinds[event], events.values[event], events.extras[event]
    # A directed field is followed by its mirror image.
    mirrored = events.first[event] != row
    if kind == Kind.FRIEND or kind == Kind.UNFRIEND:
        return _assign(records, at, FRIENDSHIP, value if kind == Kind.FRIEND else np.nan)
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


@kernel
def fold_events(
    cursor: Cursor, events: Events, low: int, high: int, mutual: bool
) -> tuple[Edits, int, int]:
    """Apply the events of kinds `low` to `high` to a table's records.

    A mutual table's pairs are taken with the lesser user as the row. Returns the edits, the number
    of events that changed nothing, and the number that joined a user to themselves.
    """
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
    order = pair_order(rows[:count], columns[:count])

    width = cursor.values.shape[1]
    edit_rows, edit_columns = np.empty(count, np.int32), np.empty(count, np.int32)
    old, new = np.empty((count, width)), np.empty((count, width))
    arrival = np.empty(count, np.int32)
    for at in range(count):  # apart from the loop below, so that these cache misses overlap
        edit_rows[at], edit_columns[at] = rows[order[at]], columns[order[at]]
        arrival[at] = chosen[order[at]]
    edits = at = idle = 0
    while at < count:
        row, column = edit_rows[at], edit_columns[at]
        edit_rows[edits], edit_columns[edits], arrival[edits] = row, column, arrival[at]
        find_entry(cursor, row, column, old, edits)
        for field in range(width):
            new[edits, field] = old[edits, field]
        while at < count and edit_rows[at] == row and edit_columns[at] == column:
            idle += not _apply(events, arrival[at], row, new, edits)
            at += 1
        changed = False
        for field in range(width):
            changed |= _differ(old[edits, field], new[edits, field])
        edits += changed
    return (
        Edits(edit_rows[:edits], edit_columns[:edits], old[:edits], new[:edits], arrival[:edits]),
        idle,
        loops,
    )


@kernel
def both_ends(edits: Edits) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A mutual table's new entries as seen from each end: the last two fields swap."""
    count, width = edits.new.shape
    rows, columns = np.empty(2 * count, np.int32), np.empty(2 * count, np.int32)
    values = np.empty((2 * count, width))
    for at in range(count):
        rows[at] = columns[count + at] = edits.columns[at]
        columns[at] = rows[count + at] = edits.rows[at]
        for field in range(width):
            values[at, field] = values[count + at, field] = edits.new[at, field]
        values[at, width - 2] = edits.new[at, width - 1]
        values[at, width - 1] = edits.new[at, width - 2]
    return rows, columns, values


@kernel
def link_changes(edits: Edits, events: Events) -> LinkChanges:
    """What edits of ties do to links."""
    size = len(events.kinds)
    old, new = np.zeros(size), np.zeros(size)
    for edit in range(len(edits.arrival)):
        old[edits.arrival[edit]] = link_weight(edits.old, edit)
        new[edits.arrival[edit]] = link_weight(edits.new, edit)
    first, second = np.empty(size, np.int32), np.empty(size, np.int32)
    count = 0
    for event in range(size):
        first[count], second[count] = events.first[event], events.second[event]
        old[count], new[count] = old[event], new[event]
        count += old[event] != new[event]
    return LinkChanges(first[:count], second[:count], old[:count], new[:count])
