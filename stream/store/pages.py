"""The layout of a page of sorted entries, and the kernels that read rows across runs of pages.

An entry is (row, column, fields), with a fixed number of float64 fields. One whose fields are all
NaN is a tombstone. A page holds whole rows:

    int32 x 4     rows, entries, a bit for each field that varies, 1 if it holds a tombstone
    float64       for each field: one value for every entry if it varies, else one in all
    int32         row ids; then offsets, one more than there are rows; then columns

Kernels read pages in place, by address, so a page in the map and one on the heap look alike.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coterie.stream.runtime.intrinsics import float_at, int_at, prefetch_at
from coterie.stream.runtime.jit import hot, inline, kernel

END = 2**31 - 1  # past every row and column
_PAGES_IN_CACHE = 4

# The columns of a page directory. Each field then has two: its address and its stride in bytes.
FIRST_ROW, LAST_ROW, ROW_COUNT, IDS, OFFSETS, COLUMNS, TOMBSTONES, FIELDS = range(8)
# The columns of a cursor's state for one run.
FIRST_PAGE, END_PAGE, PAGE, POSITION, ENTRY, STOP, HEAD, RUN_FIELDS = range(8)


class SparseRows(NamedTuple):
    """Row `ids[i]` has the entries from `offsets[i]` to `offsets[i + 1]`, by rising column."""

    ids: np.ndarray  # int32
    offsets: np.ndarray  # int64
    columns: np.ndarray  # int32
    values: np.ndarray  # float64, entries by fields

    def owners(self) -> np.ndarray:
        """The row of each entry."""
        return np.repeat(self.ids, np.diff(self.offsets))

    def only(self, kept: np.ndarray | slice) -> "SparseRows":
        """These entries, without the rows that are left empty."""
        ids, counts = np.unique(self.owners()[kept], return_counts=True)
        return SparseRows(
            ids, np.append(0, np.cumsum(counts)), self.columns[kept], self.values[kept]
        )


def join_rows(parts: Sequence[SparseRows]) -> SparseRows:
    ids, offsets, columns, values = zip(*parts, strict=True)
    ends = np.cumsum(np.concatenate([[0], *map(np.diff, offsets)]))
    return SparseRows(np.concatenate(ids), ends, np.concatenate(columns), np.concatenate(values))


class Cursor(NamedTuple):
    """One thread's place in a table, and room for its longest row."""

    pages: np.ndarray  # the directory
    runs: np.ndarray  # newest first
    columns: np.ndarray
    values: np.ndarray
    whole_rows: bool  # a newer run replaces a row, not just its entries


@inline
def is_tombstone(values: np.ndarray, entry: int) -> bool:
    absent = True
    for field in range(values.shape[1]):
        absent &= np.isnan(values[entry, field])
    return absent


@kernel
def encode_page(rows: SparseRows, start: int, stop: int, least_bytes: int) -> np.ndarray:
    """The page of `rows.ids[start:stop]`, none of them empty, as int32 words."""
    first, last = rows.offsets[start], rows.offsets[stop]
    bits = rows.values.view(np.int64)  # so that NaN equals NaN
    varying = floats = tombstones = 0
    for field in range(bits.shape[1]):
        differences = 0
        for entry in range(first, last):
            differences |= bits[entry, field] ^ bits[first, field]
        varying |= (differences != 0) << field
        floats += last - first if differences else 1
    for entry in range(first, last if varying else first + 1):
        tombstones |= is_tombstone(rows.values, entry)

    count = stop - start
    page = np.zeros(max(5 + 2 * (floats + count) + last - first, least_bytes // 4), np.int32)
    page[0], page[1], page[2], page[3] = count, last - first, varying, tombstones
    fields = page[4 : 4 + 2 * floats].view(np.int64)
    at = 0
    for field in range(bits.shape[1]):
        for entry in range(first, last if varying >> field & 1 else first + 1):
            fields[at] = bits[entry, field]
            at += 1
    at = 4 + 2 * floats
    for index in range(count):
        page[at + index] = rows.ids[start + index]
        page[at + count + index + 1] = rows.offsets[start + index + 1] - first
    for entry in range(last - first):
        page[at + 2 * count + 1 + entry] = rows.columns[first + entry]
    return page


@hot
def describe_pages(addresses: np.ndarray, lengths: np.ndarray, directory: np.ndarray) -> bool:
    """Fill in the directory. False if a page's header does not fit its length."""
    for page in range(len(addresses)):
        address = addresses[page]
        count, entries = int_at(address), int_at(address + 4)
        at = address + 16
        for field in range((directory.shape[1] - FIELDS) // 2):
            varies = int_at(address + 8) >> field & 1
            directory[page, FIELDS + 2 * field] = at
            directory[page, FIELDS + 2 * field + 1] = 8 * varies
            at += 8 * entries if varies else 8
        if not 0 < count <= entries or at + 4 * (2 * count + 1 + entries) > address + lengths[page]:
            return False
        directory[page, FIRST_ROW] = int_at(at)
        directory[page, LAST_ROW] = int_at(at + 4 * (count - 1))
        directory[page, ROW_COUNT] = count
        directory[page, IDS] = at
        directory[page, OFFSETS] = at + 4 * count
        directory[page, COLUMNS] = at + 4 * (2 * count + 1)
        directory[page, TOMBSTONES] = int_at(address + 12)
    return True


@inline
def _lower_bound(address: int, low: int, high: int, wanted: int) -> int:
    """The first index in [low, high] of the int32s at `address` that holds `wanted` or more."""
    size = high - low
    while size > 0:
        half = size >> 1
        below = int_at(address + 4 * (low + half)) < wanted
        low += (size - half) * below
        size = half
    return low


@inline
def _place_of(address: int, start: int, stop: int, column: int) -> int:
    """Where a column is among the entries from `start` to `stop`, or -1."""
    if stop - start <= 8:  # most rows of a small run: a fixed number of steps is never mispredicted
        entry = start
        for half in (4, 2, 1):
            probe = entry + half
            entry += half * (
                (probe < stop) & (int_at(address + 4 * min(probe, stop - 1)) <= column)
            )
    else:
        entry = _lower_bound(address, start, stop - 1, column)
    return entry if (int_at(address + 4 * entry) == column) & (start < stop) else -1


@inline
def _page_of(pages: np.ndarray, runs: np.ndarray, run: int, row: int) -> int:
    """A run's first page that reaches `row`, or the end of its pages."""
    page, size = runs[run, FIRST_PAGE], runs[run, END_PAGE] - runs[run, FIRST_PAGE]
    while size > 0:
        half = size >> 1
        page += (size - half) * (pages[page + half, LAST_ROW] < row)
        size = half
    return page


@inline
def _guess(pages: np.ndarray, page: int, position: int, gap: int) -> int:
    """The likely position of the row that is `gap` past the one at `position`."""
    last = pages[page, ROW_COUNT] - 1
    density = last / (pages[page, LAST_ROW] - pages[page, FIRST_ROW] + 1e-9)
    return min(max(position + int(gap * density), 0), last)


@inline
def _seek(pages: np.ndarray, runs: np.ndarray, run: int, row: int) -> int:
    """Move a run to its first row from `row` on, and return that row.

    ENTRY and STOP then span `row`, and are equal if the run lacks it. Row ids are distinct, so two
    known positions bound the search: it takes no step in a dense page or a rising scan.
    """
    page, position = runs[run, PAGE], runs[run, POSITION]
    runs[run, ENTRY] = runs[run, STOP] = 0
    if not pages[page, FIRST_ROW] <= row <= pages[page, LAST_ROW]:
        page = _page_of(pages, runs, run, row)
        if page == runs[run, END_PAGE]:
            return END
        position = 0
    ids, last = pages[page, IDS], pages[page, ROW_COUNT] - 1
    gap = row - int_at(ids + 4 * position)
    if abs(gap) > 16:  # two guesses from the page's density touch fewer cache lines than halving
        for _ in range(2):
            position = _guess(pages, page, position, gap)
            gap = row - int_at(ids + 4 * position)
    low = max(position + min(gap, 0), last - (pages[page, LAST_ROW] - row), 0)
    position = _lower_bound(ids, low, min(position + max(gap, 0), last), row)
    runs[run, PAGE], runs[run, POSITION] = page, position
    found = int_at(ids + 4 * position)
    if found == row:
        runs[run, ENTRY] = int_at(pages[page, OFFSETS] + 4 * position)
        runs[run, STOP] = int_at(pages[page, OFFSETS] + 4 * position + 4)
    return found


@inline
def _copy_fields(pages: np.ndarray, page: int, entry: int, values: np.ndarray, at: int) -> None:
    for field in range(values.shape[1]):
        address, stride = pages[page, FIELDS + 2 * field], pages[page, FIELDS + 2 * field + 1]
        values[at, field] = float_at(address + stride * entry)


@inline
def _copy_span(cursor: Cursor, run: int, columns: np.ndarray, values: np.ndarray, at: int) -> int:
    pages, page, start = cursor.pages, cursor.runs[run, PAGE], cursor.runs[run, ENTRY]
    count = cursor.runs[run, STOP] - start
    address = pages[page, COLUMNS] + 4 * start
    for index in range(count):
        columns[np.uint64(at + index)] = int_at(address + 4 * index)
    for field in range(values.shape[1]):
        stride = pages[page, FIELDS + 2 * field + 1]
        address = pages[page, FIELDS + 2 * field] + stride * start
        for index in range(count):
            values[np.uint64(at + index), field] = float_at(address + stride * index)
    return at + count


@inline
def _note_head(pages: np.ndarray, runs: np.ndarray, run: int) -> None:
    """The next column, then the run: the least of all heads is the newest of the lowest column."""
    entry, stop = runs[run, ENTRY], runs[run, STOP]
    address = pages[np.uint64(runs[run, PAGE]), COLUMNS]
    column = int_at(address + 4 * max(min(entry, stop - 1), 0))
    runs[run, HEAD] = (column if entry < stop else END) << 8 | np.int64(run)


@hot
def _merge_row(
    cursor: Cursor, row: int, columns: np.ndarray, values: np.ndarray, at: int, tombstones: bool
) -> tuple[int, int]:
    """Write a row's entries from `at` on. Returns their end, and the first row from `row` on."""
    pages, runs = cursor.pages, cursor.runs
    nearest, holders, newest = END, 0, 0
    for run in range(len(runs)):
        found = _seek(pages, runs, run, row)
        nearest = min(nearest, found)
        if found == row:
            if holders == 0:
                newest = run
            elif cursor.whole_rows:
                runs[run, STOP] = runs[run, ENTRY]
                continue
            holders += 1
    if holders == 1 and not pages[runs[newest, PAGE], TOMBSTONES]:
        at = _copy_span(cursor, newest, columns, values, at)
    elif holders:
        at = _merge_spans(cursor, newest, columns, values, at, tombstones)
    return at, nearest


@hot
def _merge_spans(
    cursor: Cursor, newest: int, columns: np.ndarray, values: np.ndarray, at: int, tombstones: bool
) -> int:
    """Write the entries that the runs from `newest` on span, and return their end."""
    pages, runs = cursor.pages, cursor.runs
    for run in range(newest, len(runs)):
        _note_head(pages, runs, np.uint64(run))
    previous = -1
    while True:
        best = END << 8
        for run in range(newest, len(runs)):
            best = min(best, runs[np.uint64(run), HEAD])
        column, source = best >> 8, np.uint64(best & 255)
        if column == END:
            break
        if column != previous:
            columns[np.uint64(at)] = previous = column
            page, entry = np.uint64(runs[source, PAGE]), runs[source, ENTRY]
            _copy_fields(pages, page, entry, values, np.uint64(at))
            at += tombstones or not pages[page, TOMBSTONES] or not is_tombstone(values, at)
        runs[source, ENTRY] += 1
        _note_head(pages, runs, source)
    return at


@inline
def read_row(cursor: Cursor, row: int) -> int:
    """Put a row in `cursor.columns` and `cursor.values`, and return its length."""
    return _merge_row(
        cursor, np.int64(row), cursor.columns, cursor.values, np.int64(0), np.bool_(False)
    )[0]


@hot
def read_around(cursor: Cursor, row: int, column: int, most: int) -> int:
    """Like `read_row`, but only a stretch of a long row: `most` entries on each side of a column.

    It costs what it reads, and gives the same however the row lies in runs, removals apart.
    """
    pages, runs, low, high = cursor.pages, cursor.runs, 0, END
    for run in range(len(runs)):
        _seek(pages, runs, run, row)
        address, start, stop = pages[runs[run, PAGE], COLUMNS], runs[run, ENTRY], runs[run, STOP]
        middle = _lower_bound(address, start, stop, column)
        if middle - most > start:
            low = max(low, int_at(address + 4 * (middle - most)))
        if middle + most < stop:
            high = min(high, int_at(address + 4 * (middle + most)))
    for run in range(len(runs)):
        address, start, stop = pages[runs[run, PAGE], COLUMNS], runs[run, ENTRY], runs[run, STOP]
        runs[run, ENTRY] = _lower_bound(address, start, stop, low)
        runs[run, STOP] = _lower_bound(address, start, stop, high)
    if not len(runs):
        return 0
    count = _merge_spans(cursor, 0, cursor.columns, cursor.values, 0, False)
    middle = 0
    while middle < count and cursor.columns[middle] < column:
        middle += 1
    first = max(middle - most, 0)
    for entry in range(first, min(middle + most, count)):
        cursor.columns[entry - first] = cursor.columns[entry]
        for field in range(cursor.values.shape[1]):
            cursor.values[entry - first, field] = cursor.values[entry, field]
    return min(middle + most, count) - first


@inline
def row_bound(cursor: Cursor, row: int) -> int:
    """At least the length of a row, found without reading it. It is 0 if no run has the row."""
    bound = 0
    for run in range(len(cursor.runs)):
        _seek(cursor.pages, cursor.runs, run, row)
        bound += cursor.runs[run, STOP] - cursor.runs[run, ENTRY]
    return bound


@kernel
def fetch_rows(cursor: Cursor, rows: np.ndarray) -> None:
    """Start loading rows of the oldest and largest run into the cache, ahead of reading them.

    Finding a row takes several loads, each of which needs the last. Here each step is taken for
    all rows before the next, so that their waits for memory overlap.
    """
    pages, run = cursor.pages, len(cursor.runs) - 1
    if len(pages) < _PAGES_IN_CACHE:
        return
    places = np.empty((len(rows), 2), np.int64)
    for at, row in enumerate(rows):
        page = min(_page_of(pages, cursor.runs, run, row), len(pages) - 1)
        position = _guess(pages, page, 0, row - pages[page, FIRST_ROW])
        places[at, 0], places[at, 1] = page, position
        prefetch_at(pages[page, IDS] + 4 * position)
    for _ in range(2):
        for at, row in enumerate(rows):
            page, position = places[at, 0], places[at, 1]
            gap = row - int_at(pages[page, IDS] + 4 * position)
            position = places[at, 1] = _guess(pages, page, position, gap)
            prefetch_at(pages[page, IDS] + 4 * position)
            prefetch_at(pages[page, OFFSETS] + 4 * position)
    for at in range(len(rows)):
        page = places[at, 0]
        entry = int_at(pages[page, OFFSETS] + 4 * places[at, 1])
        for ahead in (0, 16):
            prefetch_at(pages[page, COLUMNS] + 4 * (entry + ahead))
            for field in range(FIELDS, pages.shape[1], 2):
                prefetch_at(pages[page, field] + pages[page, field + 1] * (entry + ahead // 2))


@kernel
def gather_rows(cursor: Cursor, ids: np.ndarray) -> SparseRows:
    room = 0
    for row in ids:
        room += row_bound(cursor, row)
    offsets = np.zeros(len(ids) + 1, np.int64)
    columns, values = np.empty(room, np.int32), np.empty((room, cursor.values.shape[1]))
    for index in range(len(ids)):
        row, at = np.int64(ids[index]), offsets[index]
        offsets[index + 1] = _merge_row(cursor, row, columns, values, at, np.bool_(False))[0]
    return SparseRows(ids, offsets, columns[: offsets[-1]], values[: offsets[-1]])


@kernel
def scan_rows(
    cursor: Cursor, row: int, stop: int, room: int, tombstones: bool
) -> tuple[SparseRows, int]:
    """About `room` entries of the rows from `row` to `stop`, and the row at which to go on."""
    ids, offsets = np.empty(room, np.int32), np.empty(room + 1, np.int64)
    columns = np.empty(room + len(cursor.columns), np.int32)
    values = np.empty((len(columns), cursor.values.shape[1]))
    count = offsets[0] = 0
    while row < stop and offsets[count] < room:
        end, nearest = _merge_row(cursor, row, columns, values, offsets[count], tombstones)
        if end > offsets[count]:
            ids[count] = row
            count += 1
            offsets[count] = end
        row = max(nearest, row + 1)
    end = offsets[count]
    return SparseRows(ids[:count], offsets[: count + 1], columns[:end], values[:end]), row


@inline
def find_entry(cursor: Cursor, row: int, column: int, values: np.ndarray, at: int) -> None:
    """Copy the fields of one entry into `values[at]`: all NaN if there is none."""
    pages, runs = cursor.pages, cursor.runs
    for run in range(len(runs)):
        if _seek(pages, runs, run, row) != row:
            continue
        entry = _place_of(
            pages[runs[run, PAGE], COLUMNS], runs[run, ENTRY], runs[run, STOP], column
        )
        if entry >= 0:
            _copy_fields(pages, runs[run, PAGE], entry, values, at)
            return
        if cursor.whole_rows:
            break
    for field in range(values.shape[1]):
        values[at, field] = np.nan


@hot
def find_entries(cursor: Cursor, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
    """`find_entry` for many pairs. It takes a run at a time, so sorted pairs read it in order."""
    pages, runs = cursor.pages, cursor.runs
    values[:] = np.nan
    for run in range(len(runs) - 1, -1, -1):
        row, page, address, start, stop = -1, 0, 0, 0, 0
        for index in range(len(rows)):
            if rows[index] != row:
                row = rows[index]
                _seek(pages, runs, run, row)
                page, start, stop = runs[run, PAGE], runs[run, ENTRY], runs[run, STOP]
                address = pages[page, COLUMNS]
            entry = _place_of(address, start, stop, columns[index])
            if entry >= 0:
                _copy_fields(pages, page, entry, values, index)
            elif cursor.whole_rows and start < stop:
                values[index] = np.nan
