"""An open store's views, locks and writer, from opening to closing."""

import contextlib
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from coterie.recommend.ranking.context import QueryContext
from coterie.stream.runtime.threads import read_ahead
from coterie.stream.store.folder import Store
from coterie.stream.store.locks import LockedFile, closed_error
from coterie.stream.store.view import View, snapshot

if TYPE_CHECKING:
    from coterie.operations.ingest import WriteSession
    from coterie.stream.write.group_commit import Ack, WriteRequest


class SharedView:
    """A view that keeps what it has loaded, and that threads enter in turn."""

    def __init__(self, connection: "Connection") -> None:
        self.lock, self._connection = threading.Lock(), connection
        self._context = QueryContext(View(connection.store))

    def __enter__(self) -> QueryContext:
        self.lock.acquire()
        try:
            self._connection.store  # noqa: B018 (it raises once closed)
            self._context.view.__enter__()
        except BaseException:
            self.lock.release()
            raise
        return self._context

    def __exit__(self, *_: object) -> None:
        try:
            self._context.view.__exit__()
        finally:
            self.lock.release()


class Connection:
    """What lies under a `Coterie`. The daemon uses it directly, to write and to watch."""

    def __init__(self, store: Store) -> None:
        self._store: Store | None = store
        # Walks take milliseconds, so they have a view of their own and hold up no other query.
        self.reading, self.walking = SharedView(self), SharedView(self)
        self._write_lock, self._refresh_lock = threading.Lock(), threading.Lock()
        self._lock_file: LockedFile | None = None
        self._session: WriteSession | None = None

    @property
    def store(self) -> Store:
        if (store := self._store) is None:
            raise closed_error()
        store.environment.require_own_process()
        return store

    @property
    def version(self) -> int:
        """Rises with every commit, by any process."""
        return self.store.environment.info()["last_txnid"]

    def close(self) -> None:
        if (store := self._store) is None or store.environment.inherited:
            return
        with self._write_lock, self.walking.lock, self.reading.lock:
            if self._store is not None:
                self._store = None
                self._drop_session()
                if self._lock_file is not None:
                    self._lock_file.close()
                store.close()

    def snapshot(self) -> contextlib.AbstractContextManager[View]:
        """A view for long work, which holds up no other."""
        return snapshot(self.store)

    def facts(self) -> Mapping[str, Any]:
        with self.snapshot() as view:
            return view.facts

    def become_writer(self) -> LockedFile:
        """Take the writer's lock now, or raise `StoreBusyError`."""
        with self._write_lock:
            return self._writer_lock()

    @contextlib.contextmanager
    def writing(self) -> Iterator["WriteSession"]:
        from coterie.operations.ingest import WriteSession

        with self._write_lock:
            self._writer_lock()
            try:
                self._session = self._session or WriteSession(self.store)
                yield self._session
            except BaseException:
                self._drop_session()
                raise

    @contextlib.contextmanager
    def refreshing(self) -> Iterator[View]:
        """A view for the one refresh that may run, beside which writes go on."""
        from coterie.stream.store.pinned_view import pinned_snapshot

        lock_file = self.become_writer()
        with self._refresh_lock, pinned_snapshot(self.store, lock_file) as view:
            yield view

    def write(self, groups: Iterable[Iterable["WriteRequest"]]) -> Iterator[list["Ack"]]:
        """Store each group of requests in a commit, and then give its acks.

        Another thread reads an iterator one group ahead. The write lock is held until it ends.
        """
        from coterie.stream.write.group_commit import gather_group

        with self.writing() as session:
            gathered = (gather_group(x, session.vocabulary, session.admission) for x in groups)
            for group in read_ahead(gathered) if isinstance(groups, Iterator) else gathered:
                session.write_group(group)
                yield group.acks
                session.tidy(group)

    def _writer_lock(self) -> LockedFile:
        self.store.require_in_place()
        self._lock_file = self._lock_file or self.store.lock_for_writing()
        return self._lock_file

    def _drop_session(self) -> None:
        if self._session is not None:
            self._session.close()
            self._session = None
