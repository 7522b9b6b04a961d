"""A sparse table kept as sorted runs of pages. A commit adds a run; newer runs override older."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from coterie.stream.errors import StoreError
from coterie.stream.runtime.jit import kernel
from coterie.stream.runtime.sorting import pair_order
from coterie.stream.runtime.threads import Result, in_order
from coterie.stream.store.pages import (
    END,
    FIELDS,
    FIRST_ROW,
    RUN_FIELDS,
    Cursor,
    SparseRows,
    describe_pages,
    encode_page,
    find_entries,
    gather_rows,
    scan_rows,
)

PAGE_ENTRIES = 1 << 15


@dataclass(frozen=True)
class TableSpec:
    name: str
    width: int  # fields in an entry
    whole_rows: bool = False  # a write replaces its rows, not just its entries


class Run:
    """Pages in rising order of row. Those in the map last only as long as their segment."""

    def __init__(self, pages: Sequence[np.ndarray], width: int, longest_row: int) -> None:
        self.pages, self.longest_row = pages, longest_row
        self.directory = np.empty((len(pages), FIELDS + 2 * width), np.int64)
        addresses = np.array([page.ctypes.data for page in pages], np.int64)
        lengths = np.array([page.nbytes for page in pages], np.int64)
        if not describe_pages(addresses, lengths, self.directory):
            raise StoreError("a page of the store is damaged; restore the store from a backup")

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Run, (self.pages, (self.directory.shape[1] - FIELDS) // 2, self.longest_row)


class Table:
    """One state of a table. Threads may share it, each with a cursor of its own."""

    def __init__(self, spec: TableSpec, runs: Sequence[Run]) -> None:
        """`runs` go from newest to oldest."""
        self.spec = spec
        self._held = list(runs)
        empty = np.empty((0, FIELDS + 2 * spec.width), np.int64)
        self._pages = np.concatenate([empty, *(run.directory for run in runs)])
        bounds = np.cumsum([0, *(len(run.directory) for run in runs)])
        self._runs = np.zeros((len(runs), RUN_FIELDS), np.int64)
        self._runs[:, :3] = np.column_stack([bounds[:-1], bounds[1:], bounds[:-1]])
        self._longest_row = sum(run.longest_row for run in runs)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """A copy finds its own addresses."""
        return Table, (self.spec, self._held)

    def __bool__(self) -> bool:
        return len(self._runs) > 0

    def under(self, rows: SparseRows) -> "Table":
        """This table as it would be after writing `rows`, which are kept on the heap."""
        if not len(rows.ids):
            return self
        run = Run(encode_pages(rows, 0), self.spec.width, int(np.diff(rows.offsets).max()))
        return Table(self.spec, [run, *self._held])

    def cursor(self) -> Cursor:
        columns = np.empty(self._longest_row, np.int32)
        values = np.empty((self._longest_row, self.spec.width))
        return Cursor(self._pages, self._runs.copy(), columns, values, self.spec.whole_rows)

    def rows(self, ids: np.ndarray) -> SparseRows:
        return gather_rows(self.cursor(), np.ascontiguousarray(ids, np.int32))

    def find(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The fields of each (row, column); all NaN where there is no entry."""
        values = np.empty((len(rows), self.spec.width))
        find_entries(self.cursor(), rows, columns, values)
        return values

    def scan(self) -> Iterator[SparseRows]:
        """Every row that has entries, in rising order, a few pages at a time."""
        return self.map(lambda rows: rows)

    def map(
        self, work: Callable[[SparseRows], Result], tombstones: bool = False
    ) -> Iterator[Result]:
        """What `work`, run on all threads, makes of each part of a scan."""

        def read(span: tuple[int, int]) -> list[Result]:
            row, stop = span
            cursor, results = self.cursor(), []
            while row < stop:
                rows, row = scan_rows(cursor, row, stop, PAGE_ENTRIES, tombstones)
                if len(rows.ids):
                    results.append(work(rows))
            return results

        starts = np.sort(self._pages[:, FIRST_ROW])[:: max(4, len(self._runs))].tolist()
        spans = list(itertools.pairwise([*starts, END]))
        for results in in_order(read, spans):
            yield from results


def heap_table(spec: TableSpec, *parts: SparseRows) -> Table:
    """A table on the heap, from parts in rising order of row. No row is empty."""
    pages = [page for rows in parts for page in encode_pages(rows, 0)]
    longest_row = max((int(np.diff(rows.offsets).max(initial=0)) for rows in parts), default=0)
    return Table(spec, [Run(pages, spec.width, longest_row)] if pages else [])


def encode_pages(rows: SparseRows, least_bytes: int) -> list[np.ndarray]:
    """Cut rows, in rising order and none empty, into pages of about PAGE_ENTRIES entries."""
    count = max(1, round(len(rows.columns) / PAGE_ENTRIES))
    marks = np.arange(count + 1) * len(rows.columns) // count
    bounds = np.searchsorted(rows.offsets, marks).tolist()
    return [
        encode_page(rows, start, stop, least_bytes)
        for start, stop in itertools.pairwise(bounds)
        if start < stop
    ]


def sort_entries(rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> SparseRows:
    """Group distinct (row, column) entries, in any order, into rows."""
    return _take_entries(rows, columns, np.ascontiguousarray(values), pair_order(rows, columns))


@kernel
def _take_entries(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, order: np.ndarray
) -> SparseRows:
    ids, offsets = np.empty(len(rows), np.int32), np.empty(len(rows) + 1, np.int64)
    sorted_columns, sorted_values = np.empty_like(columns), np.empty_like(values)
    count, previous = 0, -1
    for at in range(len(order)):
        index = np.uint64(order[at])
        ids[count], offsets[count] = rows[index], at
        count += rows[index] != previous
        previous = rows[index]
        sorted_columns[at] = columns[index]
        for field in range(values.shape[1]):
            sorted_values[at, field] = values[index, field]
    offsets[count] = len(order)
    return SparseRows(ids[:count], offsets[: count + 1], sorted_columns, sorted_values)
