"""A consistent reading of a store as it lies, which can move on to the latest commit cheaply."""

import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, Self, TypeVar

import numpy as np

from coterie.stream.events.interner import Interner, scan_for
from coterie.stream.events.strings import StringArray
from coterie.stream.store.column import Column, ColumnSpec
from coterie.stream.store.folder import Store, segment_key
from coterie.stream.store.manifest import Fact, Manifest, StoredColumn, StoredRun, Value
from coterie.stream.store.scale import Scale, declared_scale
from coterie.stream.store.schema import FORGOTTEN, FORGOTTEN_COUNT, INFERRED_SCALE, USERS, Namespace
from coterie.stream.store.settings import Settings
from coterie.stream.store.table import Run, Table, TableSpec

Derived = TypeVar("Derived")

_UNSTORED = StoredColumn()


class BaseView:
    """Inside `with view:`, everything read belongs to the commit that was the latest on entry.

    One thread at a time enters a view; inside the block, others may read it too. Its tables must
    not be read outside the block. Between blocks it holds no transaction, and keeps what it has
    loaded: it then reads only what later commits added.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self.version = -1
        self._manifest = Manifest()
        self._transaction: Any = None
        self._loading = threading.RLock()
        self._runs: dict[int, Run] = {}
        self._tables: dict[str, tuple[list[StoredRun], Table]] = {}
        self._columns: dict[str, tuple[StoredColumn, Column]] = {}
        self._interners: dict[str, Interner] = {}
        self._derived: dict[Callable[..., Any], tuple[Hashable, dict[Hashable, Any]]] = {}

    def __enter__(self) -> Self:
        self._transaction = self.store.environment.begin(buffers=True)
        if self._transaction.id() != self.version:
            self._manifest = self.store.manifest(self._transaction)
            self.version = self._transaction.id()
            live = self._manifest.run_segments()
            self._runs = {segment: run for segment, run in self._runs.items() if segment in live}
            self._derived = {x: kept for x, kept in self._derived.items() if kept[0] is not None}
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
    def settings(self) -> Settings:
        return self._manifest.settings

    @property
    def scale(self) -> Scale:
        """How the values of ratings are read."""
        declared = self._manifest.settings.rating_scale
        return declared_scale(*declared) if declared else self.fact(INFERRED_SCALE)

    @property
    def facts(self) -> Mapping[str, Any]:
        """Every fact by its name, those that sources keep their places in among them."""
        return self._manifest.facts

    def fact(self, fact: Fact[Value]) -> Value:
        value = self._manifest.facts.get(fact.name, fact.default)
        return type(fact.default)(*value) if hasattr(fact.default, "_fields") else value

    def set_fact(self, fact: Fact[Value], value: Value) -> None:
        self._manifest.facts[fact.name] = value

    def add_fact(self, fact: Fact[int], amount: int) -> None:
        self.set_fact(fact, self.fact(fact) + amount)

    def derived(
        self,
        build: Callable[..., Derived],
        *arguments: Hashable,
        version: Hashable = None,
        most: int = 32,
    ) -> Derived:
        """`build(self, *arguments)`, computed once for each commit, or for each `version`.

        The values of the `most` arguments that were last used are kept.
        """
        known = self._derived.get(build)
        if known is not None and known[0] == version and () in known[1]:
            return known[1][()]
        with self._loading:
            known = self._derived.get(build)
            if known is None or known[0] != version:
                known = self._derived[build] = version, {}
            values = known[1]
            value = values.pop(arguments) if arguments in values else build(self, *arguments)
            values[arguments] = value
            if len(values) > most:
                del values[next(iter(values))]
            return value

    def version_of(self, space: Namespace, *specs: ColumnSpec) -> Hashable:
        """Differs after any commit that writes to these columns or adds to their namespace."""
        return self.count(space), *(self._manifest.columns.get(spec.name) for spec in specs)

    def runs(self, spec: TableSpec) -> list[StoredRun]:
        """The newest first."""
        return self._manifest.tables.get(spec.name, [])

    def table_names(self) -> set[str]:
        return set(self._manifest.tables)

    def table(self, spec: TableSpec) -> Table:
        runs = self._manifest.tables.get(spec.name, [])
        known = self._tables.get(spec.name)
        if known is None or known[0] != runs:
            with self._loading:
                known = self._tables[spec.name] = runs, self._table_of(spec, runs)
        return known[1]

    def _table_of(self, spec: TableSpec, runs: list[StoredRun]) -> Table:
        for run in runs:
            if (segment := run.segment) not in self._runs:
                values = list(self.values(segment, 0, run.pages, segment in self.store.unverified))
                self.store.unverified.discard(segment)
                self._runs[segment] = Run(values, spec.width, run.longest_row)
        return Table(spec, [self._runs[run.segment] for run in runs])

    def column(self, spec: ColumnSpec) -> Column:
        stored = self._manifest.columns.get(spec.name, _UNSTORED)
        known = self._columns.get(spec.name)
        if known is not None and known[0] == stored:
            return known[1]
        with self._loading:
            loaded, column = self._columns.get(spec.name) or (_UNSTORED, Column(spec))
            start = loaded.pieces if loaded.segment == stored.segment else 0
            column.load(self.values(stored.segment, start, stored.pieces), stored.length)
            self._columns[spec.name] = stored, column
        return column

    def array(self, spec: ColumnSpec, of: Namespace) -> np.ndarray:
        """A column with one element for each name of a namespace."""
        return self._at_least(spec, self.count(of))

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
        return self._manifest.facts.get(space.name, 0)

    @property
    def user_count(self) -> int:
        """Without the forgotten."""
        return self.count(USERS) - self.fact(FORGOTTEN_COUNT)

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
