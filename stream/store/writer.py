"""The one writer of a store: it stages changes, commits them together, and merges runs."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import lmdb
import numpy as np

from coterie.stream.runtime.threads import Task, in_order
from coterie.stream.store.folder import Store, key_segment, put_manifest, put_value, segment_key
from coterie.stream.store.manifest import StoredColumn, StoredRun
from coterie.stream.store.pages import TOMBSTONES, SparseRows
from coterie.stream.store.rating_counts import follow_scale
from coterie.stream.store.settings import Settings
from coterie.stream.store.table import Run, Table, TableSpec, encode_pages, sort_entries
from coterie.stream.store.view import View

FAN_IN = 8
MOST_RUNS = 32
MOST_PIECES = 1024  # of patches to a column, before it is stored afresh
PAGES_PER_COMMIT = 64  # while merging: LMDB keeps a transaction's pages on the heap

# The pages of some rows, their number of entries, and the length of the longest.
_Encoded = tuple[list[np.ndarray], int, int]


class Writer(View):
    """A view that also sees what it has staged. It serves one thread at a time.

    After any error, what it holds may differ from the store: close it and make another.
    """

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._staged: dict[int, list[np.ndarray]] = {}
        self._written: dict[str, TableSpec] = {}
        self.__enter__()
        self._drop_unfinished_merge()
        if self.migrated:
            self.commit()

    def close(self) -> None:
        self._transaction.abort()

    def configure(self, settings: Settings) -> None:
        earlier, self._manifest.settings = self.scale, settings
        follow_scale(self, earlier)

    def put_facts(self, facts: Mapping[str, Any]) -> None:
        self._manifest.facts.update(facts)

    def put(
        self, spec: TableSpec, rows: np.ndarray, columns: np.ndarray, values: np.ndarray
    ) -> None:
        """Stage distinct entries, in any order. An entry whose fields are all NaN is removed."""
        if len(rows):
            self.put_sorted(spec, lambda entries: sort_entries(*entries), [(rows, columns, values)])

    def put_sorted(
        self, spec: TableSpec, make: Callable[[Task], SparseRows], tasks: list[Task]
    ) -> None:
        """Stage the rows that the tasks make, on all threads. They come in rising order."""
        groups, counts, longest_rows = zip(
            *in_order(lambda x: self._encode(make(x)), tasks), strict=True
        )
        segment, longest_row = self._new_segment(), max(longest_rows)
        pages = self._staged[segment] = [page for group in groups for page in group]
        self._runs[segment] = Run(pages, spec.width, longest_row)
        run = StoredRun(segment, len(pages), sum(counts), longest_row)
        self._manifest.tables[spec.name] = [run, *self.runs(spec)]
        self._written[spec.name] = spec

    def replace_rows(self, spec: TableSpec, rows: SparseRows) -> None:
        """Stage rows of a whole-row table. An empty one erases what was there."""
        empty = rows.ids[np.diff(rows.offsets) == 0]
        erased = empty[np.diff(self.table(spec).rows(empty).offsets) > 0]
        self.put(
            spec,
            np.concatenate([rows.owners(), erased]),
            np.concatenate([rows.columns, np.zeros_like(erased)]),
            np.concatenate([rows.values, np.full((len(erased), spec.width), np.nan)]),
        )

    def erase_rows(self, spec: TableSpec, ids: np.ndarray) -> None:
        offsets = np.zeros(len(ids) + 1, np.int64)
        self.replace_rows(spec, SparseRows(ids, offsets, ids[:0], np.empty((0, spec.width))))

    def commit(self) -> None:
        """Make all that is staged durable and visible, at once."""
        with self.store.transaction() as transaction:
            for segment, pages in self._staged.items():
                _put_values(transaction, segment, 0, pages)
            self._put_columns(transaction)
            self._put_manifest(transaction)
        # From here on the staged pages are read from the map.
        for segment in self._staged:
            del self._runs[segment]
        self._tables.clear()
        self._staged.clear()
        self.advance()
        written, self._written = self._written, {}
        for spec in written.values():
            while (due := _runs_due(self.runs(spec))) > 1:
                self._merge(spec, due)

    def compact(self, spec: TableSpec) -> None:
        """Merge a table into one run, the fastest to read, if over a twentieth lies in others."""
        sizes = [run.entries for run in self.runs(spec)]
        if sum(sizes[:-1]) * 20 > sum(sizes):
            self._merge(spec, len(sizes))
        elif len(sizes) > 2:
            self._merge(spec, len(sizes) - 1)

    def fill(
        self, spec: TableSpec, source: Table, keep: Callable[[SparseRows], SparseRows]
    ) -> None:
        """Commit what `keep` leaves of another store's table, as one run. Nothing may be staged."""
        self._replace_runs(spec, 0, source.map(lambda rows: self._encode(keep(rows))))

    def fill_as_it_lies(self, spec: TableSpec, source: View) -> bool:
        """Commit another store's table page by page, if it holds nothing overwritten or erased."""
        if len(runs := source.runs(spec)) != 1:
            return False
        (run,) = runs
        pages = list(source.values(run.segment, 0, run.pages, verify=False))
        padded = min(map(len, pages)) >= self.store.least_page_bytes - 3  # as this machine needs
        if not padded or Run(pages, spec.width, run.longest_row).directory[:, TOMBSTONES].any():
            return False
        self._replace_runs(spec, 0, [(pages, run.entries, run.longest_row)])
        return True

    def _new_segment(self) -> int:
        self._manifest.next_segment += 1
        return self._manifest.next_segment - 1

    def _put_manifest(self, transaction: lmdb.Transaction) -> None:
        """Retired segments are deleted, but for the pinned, which stay listed until they can be."""
        retired = set(self._manifest.retired)
        unpinned = retired.difference(*self.store.pins.by_view.values())
        for segment in sorted(unpinned):
            _delete_segment(transaction, segment)
        self._manifest.retired = sorted(retired - unpinned)
        put_manifest(transaction, self._manifest)

    def _put_columns(self, transaction: lmdb.Transaction) -> None:
        for name, (state, column) in self._columns.items():
            if not (unsaved := column.unsaved_bytes()):
                continue
            segment, pieces, stored = state.segment, state.pieces, state.size
            # A reader replays every patch, so they may at most double what it has to read.
            whole = segment < 0 or stored + unsaved > 2 * column.array.nbytes
            if whole or pieces > MOST_PIECES + (column.array.nbytes >> 17):
                if segment >= 0:
                    self._manifest.retired.append(segment)
                whole, segment, pieces, stored = True, self._new_segment(), 0, column.array.nbytes
            else:
                stored += unsaved
            pieces = _put_values(transaction, segment, pieces, column.pieces(whole))
            state = self._manifest.columns[name] = StoredColumn(
                segment, pieces, len(column.array), stored
            )
            self._columns[name] = state, column

    def _merge(self, spec: TableSpec, count: int) -> None:
        runs = self.runs(spec)
        newest = self._table_of(spec, runs[:count])
        self._replace_runs(spec, count, newest.map(self._encode, tombstones=len(runs) > count))

    def _replace_runs(self, spec: TableSpec, count: int, parts: Iterable[_Encoded]) -> None:
        """Replace a table's newest runs by one. Readers see nothing of it until the last commit."""
        runs = self.runs(spec)
        merged, older = runs[:count], runs[count:]
        segment, written, sizes = self._new_segment(), 0, [0, 0]
        pages = _counted_pages(parts, sizes)
        while len(group := list(itertools.islice(pages, PAGES_PER_COMMIT))) == PAGES_PER_COMMIT:
            with self.store.transaction() as transaction:
                written = _put_values(transaction, segment, written, group)
        with self.store.transaction() as transaction:
            written = _put_values(transaction, segment, written, group)
            self._manifest.retired += [run.segment for run in merged]
            new = [StoredRun(segment, written, *sizes)] if written else []
            self._manifest.tables[spec.name] = new + older
            self._put_manifest(transaction)
        self.advance()

    def _encode(self, rows: SparseRows) -> _Encoded:
        longest_row = int(np.diff(rows.offsets).max(initial=0))
        return encode_pages(rows, self.store.least_page_bytes), len(rows.columns), longest_row

    def _drop_unfinished_merge(self) -> None:
        cursor = self._transaction.cursor()
        with self.store.translate_errors():
            found = cursor.set_range(segment_key(self._manifest.next_segment, 0))
        if found:
            segment = key_segment(bytes(cursor.key()))
            with self.store.transaction() as transaction:
                _delete_segment(transaction, segment)
            self.advance()


def _counted_pages(parts: Iterable[_Encoded], sizes: list[int]) -> Iterator[np.ndarray]:
    """`sizes` follows the number of entries, and the longest row."""
    for pages, entries, longest_row in parts:
        sizes[:] = sizes[0] + entries, max(sizes[1], longest_row)
        yield from pages


def _runs_due(runs: list[StoredRun]) -> int:
    """How many of the newest runs to merge now.

    Runs are merged once there are FAN_IN of them and the oldest holds at most half of their
    entries. So runs stay few, and removals leave at most a fixed multiple of the table behind.
    """
    due = total = 0
    for count, run in enumerate(runs, 1):
        total += run.entries
        if count >= FAN_IN and total >= 2 * run.entries:
            due = count
    return len(runs) if len(runs) >= MOST_RUNS else due


def _put_values(
    transaction: lmdb.Transaction, segment: int, start: int, values: Iterable[np.ndarray | bytes]
) -> int:
    for value in values:
        data = value if isinstance(value, bytes) else value.data
        put_value(transaction, segment_key(segment, start), data)
        start += 1
    return start


def _delete_segment(transaction: lmdb.Transaction, segment: int) -> None:
    for index in itertools.count():
        if not transaction.delete(segment_key(segment, index)):
            return
