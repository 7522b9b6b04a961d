"""The `Coterie` class: the queries of `Querying`, with writing and upkeep."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coterie.api.queries import Id, Querying, Stats, User
from coterie.stream.errors import InputError, UsageError, warn_of
from coterie.stream.plurals import counted
from coterie.stream.runtime.progress import Progress, quietly
from coterie.stream.runtime.threads import read_ahead
from coterie.stream.store.view import snapshot

if TYPE_CHECKING:
    from coterie.operations.report import IngestReport
    from coterie.partition.online.engine import Engine
    from coterie.stream.write.group_commit import Ack, WriteRequest

__all__ = ["Coterie", "Id", "Stats", "User"]

_BATCH_EVENTS = 11 << 16  # each takes some 200 bytes on its way; fewer mean more runs to search


class Coterie(Querying):
    """An open store. Threads may share it: queries go on while one of them writes.

    The first write takes the store's writer lock, which is held until `close`. Any number of
    processes may query a store while one writes to it.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder, Coterie.open(folder) as store:
    ...     store.add("friend", "ann", "bob")
    ...     store.add("rate", "bob", "cafe", 5)
    ...     [(pick.id, pick.source) for pick in store.recommend("ann")]
    [('cafe', 'friends')]
    """

    def ingest(
        self,
        source: Any,
        kind: str | None = None,
        *,
        columns: str | Sequence[str] | None = None,
        encoding: str = "utf-8",
        format: str | None = None,
        refresh: bool = True,
        progress: Progress = quietly,
    ) -> "IngestReport":
        """Store the events of a path, "-", a binary file, an array, a data frame or an iterable.

        Good lines are stored whatever else the input holds. Bad ones are saved aside, counted in
        the report, and warned of.
        """
        from coterie.operations.report import IngestReport
        from coterie.stream.readers.read import ReadOptions, ReadStats, read_chunks
        from coterie.stream.write.admission import Drops
        from coterie.stream.write.apply import sort_batch

        options = ReadOptions(kind, columns, encoding, format, dated=True)
        report, stats, drops = IngestReport(), ReadStats(), Drops()
        with self._writing() as writing:
            name, chunks = read_chunks(source, options, stats)
            batches = writing.batches(name, chunks, drops, _BATCH_EVENTS)
            with report.telling_what_was_stored():
                for batch in read_ahead(map(sort_batch, batches)):
                    report.count(batch.read, writing.write(batch))
                    progress("Storing events", report.accepted, None)
            report.close(stats, name, drops)
            if report.ratings:
                report.note_reading(name, writing.writer.scale.meaning)
            report.rejected_log = writing.rejects.path if report.rejected else None
        if refresh:
            self.refresh(progress=progress)
        warn_of(report.notes)
        if report.rejected:
            lines, first = counted(report.rejected, "lines"), report.first_rejected[0]
            warn_of([f"{lines} rejected; the first is {first}"])
        return report

    def add(self, *event: Any) -> None:
        """Store one event, such as `add("rate", "ann", "cafe", 5)`. On return it is durable.

        A rating or visit with no time gets the present one. An event that names a forgotten user
        is dropped, with a warning.
        """
        from coterie.stream.parse.batches import stamped
        from coterie.stream.readers.read import ReadOptions, read_chunks
        from coterie.stream.write.admission import Drops
        from coterie.stream.write.apply import sort_batch

        rejected, notes, drops = [], [], Drops()
        with self._writing() as writing:
            chunks = stamped(read_chunks([event], ReadOptions(kind="events"))[1])
            for batch in writing.batches("add", chunks, drops, 1):
                writing.write(sort_batch(replace(batch, rejected=[])))
                rejected += batch.rejected
                notes += batch.notes
        if rejected:
            raise InputError(f"cannot add {event!r}: {rejected[0].reason}")
        warn_of(notes + Drops(drops.count).notes("add"))

    def write(self, groups: Iterable[Iterable["WriteRequest"]]) -> Iterator[list["Ack"]]:
        """Store each group of requests in a commit, and then give its acks.

        Another thread reads an iterator one group ahead. The write lock is held until it ends.
        """
        from coterie.stream.write.group_commit import gather_group

        with self._writing() as writing:
            gathered = (gather_group(x, writing.vocabulary, writing.admission) for x in groups)
            for group in read_ahead(gathered) if isinstance(groups, Iterator) else gathered:
                writing.write_group(group)
                yield group.acks
                writing.tidy(group)

    def refresh(
        self, partitions: int | None = None, *, client: Any = None, progress: Progress = quietly
    ) -> int:
        """Refine the partitions, and refit those that have changed. Returns how many those were.

        With `partitions`, regroup into that many and set the size cap to suit, which then lasts.
        Other threads may write meanwhile. An error raised by `progress` stops it safely.
        `client`, a Dask client or address or "local:N", runs the fits; the result is the same.
        """
        from coterie.distributed.executor import executor_for
        from coterie.operations.refresh import refresh
        from coterie.partition.online.refresh_context import RefreshContext
        from coterie.stream.store.pinned_view import pinned_snapshot

        if partitions is not None and not (isinstance(partitions, Integral) and partitions > 0):
            raise UsageError(f"partitions is {partitions!r}; give a whole number from 1 up")

        @contextlib.contextmanager
        def borrow_engine() -> Iterator["Engine"]:
            with self._writing() as writing:
                yield writing.engine

        self.become_writer()
        assert self._lock_file is not None
        pinned = pinned_snapshot(self._open_store(), self._lock_file)
        with self._refresh_lock, executor_for(client) as executor, pinned as view:
            return refresh(RefreshContext(view, borrow_engine, progress, executor), partitions)

    def export(self) -> Iterator[bytes]:
        """The whole graph at one commit, as blocks of event lines that `ingest` reads back."""
        from coterie.stream.write.export import export_events

        with snapshot(self._open_store()) as view:
            yield from export_events(view)

    def backup(self, destination: str | os.PathLike[str], *, progress: Progress = quietly) -> None:
        """Copy the latest commit to a new or empty folder, with nothing of any forgotten user."""
        from coterie.operations.copy import back_up

        with snapshot(self._open_store()) as view:
            back_up(view, Path(destination), progress)

    def split(
        self, k: int, destination: str | os.PathLike[str], *, progress: Progress = quietly
    ) -> list[Path]:
        """Write `k` shard stores and a table from user to shard, after a refresh if one is due."""
        from coterie.operations.split import split_store

        # A stale user's picks come from a walk through the whole store, which no shard can repeat.
        if self.stale_users():
            self.refresh(progress=progress)
        with snapshot(self._open_store()) as view:
            return split_store(view, k, Path(destination), progress)

    def check(self, *, progress: Progress = quietly) -> None:
        """Verify the latest commit. Damage is a `StoreError` that says what is wrong."""
        from coterie.operations.check import check_store

        with snapshot(self._open_store()) as view:
            check_store(view, progress)
