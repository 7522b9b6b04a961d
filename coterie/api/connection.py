"""An open store: its views, its locks and its writer, from opening to closing."""

import contextlib
import os
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from coterie.recommend.ranking.context import QueryContext
from coterie.stream.store.folder import Store
from coterie.stream.store.locks import LockedFile, closed_error
from coterie.stream.store.settings import Settings
from coterie.stream.store.view import View

if TYPE_CHECKING:
    from coterie.operations.ingest import WriteSession


class Handle:
    """What the queries and the writes of a `Coterie` share."""

    def __init__(self, store: Store) -> None:
        self._store: Store | None = store
        self._context = QueryContext(View(store))
        self._read_lock, self._write_lock = threading.Lock(), threading.Lock()
        self._refresh_lock = threading.Lock()
        # Walks take milliseconds, so they have a view of their own and hold up no other query.
        self._walk_view, self._walk_lock = View(store), threading.Lock()
        self._lock_file: LockedFile | None = None
        self._kept_writing: WriteSession | None = None

    @classmethod
    def open(cls, path: str | os.PathLike[str], *, create: bool = True, **settings: Any) -> Self:
        """Open the store in a folder. It keeps any `settings`, which are those of `Settings`."""
        Settings(**settings)
        opened = cls(Store(path, create))
        try:
            opened._configure(settings)
        except BaseException:
            opened.close()
            raise
        return opened

    def close(self) -> None:
        """Calls that other threads have begun either finish or raise `StoreError`."""
        if (store := self._store) is None or store.environment.inherited:
            return
        with self._write_lock, self._walk_lock, self._read_lock:
            if self._store is not None:
                self._store = None
                self._drop_writing()
                if self._lock_file is not None:
                    self._lock_file.close()
                store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def settings(self) -> Settings:
        with self._read_lock, self._view() as view:
            return view.settings

    @property
    def path(self) -> Path:
        return self._open_store().path

    @property
    def version(self) -> int:
        """Rises with every commit, by any process."""
        return self._open_store().environment.info()["last_txnid"]

    @property
    def replaced(self) -> bool:
        """Whether the folder was moved, replaced or deleted while open. Writes are then refused."""
        return self._open_store().replaced

    def facts(self) -> dict[str, Any]:
        """The small values that commit with the data, those of requests among them."""
        with View(self._open_store()) as view:
            return view.facts

    def become_writer(self) -> None:
        """Take the writer's lock now, or raise `StoreBusyError`."""
        with self._write_lock:
            self._writable_store()

    def _open_store(self) -> Store:
        if (store := self._store) is None:
            raise closed_error()
        store.environment.require_own_process()
        return store

    def _writable_store(self) -> Store:
        store = self._open_store()
        store.require_in_place()
        self._lock_file = self._lock_file or store.lock_for_writing()
        return store

    def _view(self) -> View:
        self._open_store()
        return self._context.view

    def _configure(self, changes: dict[str, Any]) -> None:
        if changes and (settings := replace(self.settings, **changes)) != self.settings:
            with self._writing() as writing:
                writing.configure(settings)

    @contextlib.contextmanager
    def _writing(self) -> Iterator["WriteSession"]:
        from coterie.operations.ingest import WriteSession

        with self._write_lock:
            store = self._writable_store()
            try:
                self._kept_writing = self._kept_writing or WriteSession(store)
                yield self._kept_writing
            except BaseException:
                self._drop_writing()
                raise

    def _drop_writing(self) -> None:
        if self._kept_writing is not None:
            self._kept_writing.close()
            self._kept_writing = None
