"""What events on a pair do to its record: the kernels that turn a batch into changed entries."""

from typing import NamedTuple

import numpy as np

from coterie.stream.events.kinds import Events, Kind
from coterie.stream.runtime.intrinsics import prefetch
from coterie.stream.runtime.jit import hot, inline, kernel
from coterie.stream.runtime.sorting import pair_order
from coterie.stream.store.pages import SparseRows
from coterie.stream.store.schema import (
    BLOCKING,
    FRIENDSHIP,
    RATED_AT,
    TIME,
    TRUST_GIVEN,
    UNTIMED,
    VALUE,
    VISITED,
    link_weight,
)


class Pairs(NamedTuple):
    """The pairs that some events name: by row, then column, then arrival."""

    rows: np.ndarray
    columns: np.ndarray
    arrival: np.ndarray  # the event


class LinkChanges(NamedTuple):
    """Each event's pair, and its link's weight before and after the batch; 0 if it is no link.

    The weights are equal, and the rest means nothing, but at the first event on a changed link.
    """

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
def _visit(records: np.ndarray, at: int, time: float, stamp: float) -> bool:
    """The record keeps the latest time. A visit with none is a repeat, and not a return."""
    if np.isnan(records[at, VALUE]):
        records[at, VALUE], records[at, TIME] = VISITED, stamp if np.isnan(time) else time
        return True
    latest = records[at, TIME]
    if np.isnan(time) or time <= latest:
        return False
    if records[at, VALUE] != VISITED and np.isnan(records[at, RATED_AT]):
        records[at, RATED_AT] = UNTIMED if np.isnan(latest) else latest
    records[at, TIME] = time
    return True


@inline
def _rate(records: np.ndarray, at: int, value: float, time: float, stamp: float) -> bool:
    """Of two ratings with times, the later wins. A new value with none always does."""
    visited, rated = records[at, TIME], records[at, RATED_AT]
    if records[at, VALUE] != VISITED and np.isnan(rated):
        visited, rated = np.nan, visited
    if time < rated or (np.isnan(time) and value == records[at, VALUE]):
        return False
    time, rated = stamp if np.isnan(time) else time, np.nan
    if not np.isnan(visited) and not time >= visited:
        time, rated = visited, UNTIMED if np.isnan(time) else time
    changed = _assign(records, at, VALUE, value) | _assign(records, at, TIME, time)
    return _assign(records, at, RATED_AT, rated) | changed


@inline
def _apply(
    events: Events, stamps: np.ndarray, event: int, row: int, records: np.ndarray, at: int
) -> bool:
    """Apply one event to `records[at]`, and say whether it changed anything."""
    kind, value = events.kinds[event], events.values[event]
    if kind == Kind.FRIEND or kind == Kind.UNFRIEND:
        return _assign(records, at, FRIENDSHIP, value if kind == Kind.FRIEND else np.nan)
    mirrored = events.first[event] != row  # a directed field is followed by its mirror image
    if kind == Kind.TRUST or kind == Kind.UNTRUST:
        return _assign(records, at, TRUST_GIVEN + mirrored, value if kind == Kind.TRUST else np.nan)
    if kind == Kind.BLOCK or kind == Kind.UNBLOCK:
        return _assign(records, at, BLOCKING + mirrored, 1.0 if kind == Kind.BLOCK else np.nan)
    if kind == Kind.USER_HAS or kind == Kind.ITEM_HAS:
        return _assign(records, at, 0, value)
    time, stamp = events.extras[event], stamps[event] if len(stamps) else np.nan
    if kind == Kind.VISIT:
        return _visit(records, at, time, stamp)
    if kind == Kind.RATE:
        return _rate(records, at, value, time, stamp)
    changed = False
    for field in range(records.shape[1]):  # unrate, or forget
        changed |= _assign(records, at, field, np.nan)
    return changed


def sort_pairs(events: Events, low: int, high: int, mutual: bool) -> tuple[Pairs, int]:
    """The pairs of the events of kinds `low` to `high`, and the count of loops.

    A mutual table's pairs have the lesser user as the row, and its loops are left out.
    """
    rows, columns, chosen, loops = _choose_pairs(events, low, high, mutual)
    order = pair_order(rows, columns)
    return Pairs(rows.take(order), columns.take(order), chosen.take(order)), loops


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
def fold_events(
    events: Events,
    stamps: np.ndarray,
    pairs: Pairs,
    old: np.ndarray,
    new: np.ndarray,
    changed: np.ndarray,
) -> int:
    """Work out each pair's new record from its old one, at the pair's first place in `pairs`.

    Marks those places whose record changed, and returns how many events changed nothing.
    """
    rows, columns, arrival = pairs
    idle = first = 0
    for at in range(len(rows)):
        ahead = arrival[min(at + 16, len(rows) - 1)]
        prefetch(events.values, ahead)
        prefetch(events.kinds, ahead)
        if at == 0 or rows[at] != rows[first] or columns[at] != columns[first]:
            first = at
            for field in range(new.shape[1]):
                new[at, field] = old[at, field]
        idle += not _apply(events, stamps, arrival[at], rows[at], new, first)
        differs = changed[at] = False
        for field in range(new.shape[1]):
            differs |= _differ(old[first, field], new[first, field])
        changed[first] = differs
    return idle


@hot
def note_links(
    arrival: np.ndarray, old: np.ndarray, new: np.ndarray, changed: np.ndarray, links: LinkChanges
) -> None:
    """Write what folding did to ties into `links`, whose weights start as zeros."""
    for at in range(len(arrival)):
        if changed[at]:
            event = np.uint32(arrival[at])
            links.new[event] = link_weight(new, at)
            if link_weight(old, at):  # pages of zeros that are never written take no memory
                links.old[event] = link_weight(old, at)


@kernel
def both_ends(pairs: Pairs, new: np.ndarray, own: np.ndarray, mirrored: np.ndarray) -> SparseRows:
    """Rows of a mutual table: the pairs `own` as they are, `mirrored` as their columns see them.

    Both list places in `pairs`, in the order of the rows that they go to.
    """
    total, width = len(own) + len(mirrored), new.shape[1]
    ids, offsets = np.empty(total + 1, np.int32), np.empty(total + 1, np.int64)
    columns, values = np.empty(total, np.int32), np.empty((total, width))
    count = next_own = next_mirrored = 0
    previous = -1
    for at in range(total):
        plain = own[next_own] if next_own < len(own) else -1
        turned = mirrored[next_mirrored] if next_mirrored < len(mirrored) else -1
        if next_mirrored + 16 < len(mirrored):
            ahead = mirrored[next_mirrored + 16]
            prefetch(pairs.rows, ahead)
            prefetch(pairs.columns, ahead)
            prefetch(new, ahead * width)
        # A row's mirrored entries have the lesser columns, so they come first.
        turn = (plain < 0) | ((turned >= 0) & (pairs.columns[turned] <= pairs.rows[plain]))
        edit = np.uint64(turned if turn else plain)
        lesser, greater = pairs.rows[edit], pairs.columns[edit]
        row = greater if turn else lesser
        ids[count], offsets[count], columns[at] = row, at, lesser + greater - row
        count += row != previous
        previous = row
        values[at, 0] = new[edit, 0]
        values[at, width - 2 + turn] = new[edit, width - 2]
        values[at, width - 1 - turn] = new[edit, width - 1]
        next_mirrored += turn
        next_own += not turn
    offsets[count] = total
    return SparseRows(ids[:count], offsets[: count + 1], columns, values)
