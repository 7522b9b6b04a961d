"""A consistent reading of a store as it lies, which can move on to the latest commit cheaply."""

import threading
from collections.abc import Callable, Iterator
from typing import Any, Self, TypeVar

import numpy as np

from coterie.stream.events.interner import Interner, scan_for
from coterie.stream.events.strings import StringArray
from coterie.stream.store.column import Column, ColumnSpec
from coterie.stream.store.folder import Store, run_segments, segment_key
from coterie.stream.store.scale import Scale, declared_scale
from coterie.stream.store.schema import FORGOTTEN, USERS, Namespace
from coterie.stream.store.settings import Settings
from coterie.stream.store.table import Run, Table, TableSpec

Derived = TypeVar("Derived")

_UNSTORED = [-1, 0, 0, 0]


class BaseView:
    """Inside `with view:`, everything read belongs to the commit that was the latest on entry.

    One thread at a time enters a view; inside the block, others may read it too. Its tables must
    not be read outside the block. Between blocks it holds no transaction, and keeps what it has
    loaded: it then reads only what later commits added.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self.version = -1
        self.manifest: dict[str, Any] = {}
        self._transaction: Any = None
        self._loading = threading.RLock()
        self._runs: dict[int, Run] = {}
        self._tables: dict[str, tuple[list[Any], Table]] = {}
        self._columns: dict[str, tuple[list[int], Column]] = {}
        self._interners: dict[str, Interner] = {}
        self._derived: dict[Callable[..., Any], Any] = {}

    def __enter__(self) -> Self:
        self._transaction = self.store.environment.begin(buffers=True)
        if self._transaction.id() != self.version:
            self.manifest = self.store.manifest(self._transaction)
            self.version = self._transaction.id()
            self.settings = Settings(**self.manifest["settings"])
            live = run_segments(self.manifest)
            self._runs = {segment: run for segment, run in self._runs.items() if segment in live}
            self._derived.clear()
            self._on_new_commit()
        return self

    def _on_new_commit(self) -> None:
        """Called once the manifest is that of another commit."""

    def __exit__(self, *_: object) -> None:
        self._transaction.abort()

    def advance(self) -> None:
        """Inside a block, move on to the latest commit. Tables read before this must be dropped."""
        self._transaction.abort()
        self.__enter__()

    @property
    def facts(self) -> dict[str, Any]:
        """Small values that commit with the data: counts, marks, and the offsets of sources."""
        return self.manifest["facts"]

    @property
    def scale(self) -> Scale:
        """How the values of ratings are read."""
        declared = self.settings.rating_scale
        return declared_scale(*declared) if declared else Scale(*self.facts.get("scale", ()))

    def derived(self, build: Callable[[Self], Derived]) -> Derived:
        """`build(self)`, computed once for each commit."""
        if build not in self._derived:
            with self._loading:
                if build not in self._derived:
                    self._derived[build] = build(self)
        return self._derived[build]

    def table(self, spec: TableSpec) -> Table:
        runs = self.manifest["tables"].get(spec.name, [])
        known = self._tables.get(spec.name)
        if known is None or known[0] != runs:
            with self._loading:
                known = self._tables[spec.name] = runs, self._table_of(spec, runs)
        return known[1]

    def _table_of(self, spec: TableSpec, runs: list[list[int]]) -> Table:
        for segment, pages, _, longest_row in runs:
            if segment not in self._runs:
                values = list(self.values(segment, 0, pages, segment in self.store.unverified))
                self.store.unverified.discard(segment)
                self._runs[segment] = Run(values, spec.width, longest_row)
        return Table(spec, [self._runs[run[0]] for run in runs])

    def column(self, spec: ColumnSpec) -> Column:
        stored = self.manifest["columns"].get(spec.name, _UNSTORED)
        known = self._columns.get(spec.name)
        if known is not None and known[0] == stored:
            return known[1]
        with self._loading:
            loaded, column = self._columns.get(spec.name) or (_UNSTORED, Column(spec))
            segment, pieces, length, _ = stored
            start = loaded[1] if loaded[0] == segment else 0
            column.load(self.values(segment, start, pieces), length)
            self._columns[spec.name] = stored, column
        return column

    def array(self, spec: ColumnSpec, of: Namespace) -> np.ndarray:
        """A column with one element for each name of a namespace."""
        return self._at_least(spec, self.count(of))

    def add_fact(self, name: str, amount: int) -> None:
        self.facts[name] = self.facts.get(name, 0) + amount

    def add_to(
        self, spec: ColumnSpec, of: Namespace, owners: np.ndarray, amounts: np.ndarray
    ) -> None:
        """Stage additions to a column. An owner may come more than once."""
        if len(changed := owners[amounts != 0]):
            np.add.at(self.array(spec, of), owners, amounts)
            self.column(spec).touch(changed)

    def _at_least(self, spec: ColumnSpec, length: int) -> np.ndarray:
        column = self.column(spec)
        if len(column.array) < length:
            with self._loading:
                column.grow(length)
        return column.array

    def count(self, space: Namespace) -> int:
        """The numbers given out in a namespace, those of forgotten users included."""
        return self.facts.get(space.name, 0)

    def live_users(self) -> np.ndarray:
        return np.flatnonzero(~self.array(FORGOTTEN, USERS)).astype(np.int32)

    def names(self, space: Namespace) -> StringArray:
        return StringArray(self.column(space.text).array, self._at_least(space.offsets, 1))

    def interner(self, space: Namespace) -> Interner:
        if space.name not in self._interners:
            self._interners[space.name] = Interner()
        interner = self._interners[space.name]
        if len(interner) < self.count(space):
            interner.extend(self.names(space).since(len(interner)))
        return interner

    def find(self, space: Namespace, name: str) -> int:
        """The number of a name, or -1. The first call, a command's only one, builds no index."""
        if space.name in self._interners:
            number = self.interner(space).find(name)
        else:
            self._interners[space.name] = Interner()
            number = scan_for(self.names(space), name)
        gone = space is USERS and number >= 0 and self.array(FORGOTTEN, USERS)[number]
        return -1 if gone else number

    def find_all(self, space: Namespace, names: StringArray) -> np.ndarray:
        numbers = self.interner(space).find_all(names)
        if space is USERS and self.count(USERS):
            numbers[self.array(FORGOTTEN, USERS)[numbers]] = -1
        return numbers

    def values(
        self, segment: int, start: int, stop: int, verify: bool = True
    ) -> Iterator[np.ndarray]:
        """The bytes of a segment's pages or pieces, in the map."""
        for index in range(start, stop):
            value = self.store.value(self._transaction, segment_key(segment, index), verify)
            yield np.frombuffer(value, np.uint8)
