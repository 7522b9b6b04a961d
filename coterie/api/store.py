"""The `Coterie` class: a store's queries, writes and upkeep. What is slow to import waits."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from coterie.api.connection import Connection, SharedView
from coterie.api.summaries import Stats, User, stats_of, user_of
from coterie.options import (
    BatchOptions,
    FileOptions,
    ItemPage,
    Page,
    PeopleBatchOptions,
    PeopleOptions,
    RecommendOptions,
    TableOptions,
    checked,
)
from coterie.partition.online.membership import STALE, cluster_sizes
from coterie.recommend import queries
from coterie.recommend.blend.state import is_on_another_scale
from coterie.recommend.ranking.filters import Query
from coterie.recommend.ranking.results import Pick, Ranking
from coterie.stream.errors import InputError, UsageError, warn_of
from coterie.stream.events.strings import StringArray, pack_strings
from coterie.stream.plurals import counted
from coterie.stream.runtime.progress import Progress, quietly
from coterie.stream.store.folder import Store
from coterie.stream.store.schema import USERS
from coterie.stream.store.settings import Settings
from coterie.stream.store.view import View

if TYPE_CHECKING:
    from coterie.operations.report import IngestReport
    from coterie.partition.online.engine import Engine
    from coterie.partition.online.overview import PartitionMap
    from coterie.recommend.related.query import Related, Seeds

Id = str | int  # the number 42 is the id "42"
_SHORT_PAIRS = 1 << 12


class Coterie:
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

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    @classmethod
    def open(cls, path: str | os.PathLike[str], *, create: bool = True, **settings: Any) -> Self:
        """Open the store in a folder. It keeps any `settings`, which are those of `Settings`."""
        Settings(**settings)
        opened = cls(Connection(Store(path, create)))
        try:
            opened.configure(**settings)
        except BaseException:
            opened.close()
            raise
        return opened

    def close(self) -> None:
        """Calls that other threads have begun either finish or raise `StoreError`."""
        self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def path(self) -> Path:
        return self.connection.store.path

    def settings(self) -> Settings:
        with self.connection.reading as context:
            return context.view.settings

    def configure(self, **changes: Any) -> None:
        """Change some settings, which the store then keeps."""
        if changes and (settings := replace(self.settings(), **changes)) != self.settings():
            with self.connection.writing() as session:
                session.configure(settings)

    def ingest(
        self,
        source: Any,
        kind: str | None = None,
        *,
        refresh: bool = True,
        progress: Progress = quietly,
        **reading: Unpack[FileOptions],
    ) -> "IngestReport":
        """Store the events of a path, "-", a binary file, an array, a data frame or an iterable.

        Good lines are stored whatever else the input holds. Bad ones are saved aside, counted in
        the report, and warned of.
        """
        from coterie.stream.readers.read import ReadOptions

        options = ReadOptions(kind, **reading, dated=True)
        with self.connection.writing() as session:
            report = session.ingest(source, options, progress)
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
        with self.connection.writing() as session:
            report = session.add(event)
        if report.rejected:
            raise InputError(f"cannot add {event!r}: {report.first_rejected[0].reason}")
        warn_of(report.notes)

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

        if partitions is not None and not (isinstance(partitions, Integral) and partitions > 0):
            raise UsageError(f"partitions is {partitions!r}; give a whole number from 1 up")

        @contextlib.contextmanager
        def borrow_engine() -> Iterator["Engine"]:
            with self.connection.writing() as session:
                yield session.engine

        with self.connection.refreshing() as view, executor_for(client) as executor:
            return refresh(RefreshContext(view, borrow_engine, progress, executor), partitions)

    def recommend(
        self, user: Id, n: int = 10, **options: Unpack[RecommendOptions]
    ) -> Ranking[Pick]:
        """A user's best `n` unseen items. An unknown user gets the popular ones.

        `offset` skips that many, for paging. `category` keeps the items that have it, or any of a
        list, in any letter case. `near`, a latitude and a longitude, keeps the items `within` so
        many km of it. Reasons name only mutual ties, unless `explain` is "all".
        """
        return self.recommend_each([user], n, **options)[0]

    def recommend_each(
        self, users: Iterable[Id], n: int = 10, **options: Unpack[RecommendOptions]
    ) -> list[Ranking[Pick]]:
        """What `recommend` gives each of a few users, from one commit, and sooner than in turn."""
        query, names = Query(n, **checked(options, RecommendOptions)), _ids_of(users)
        with self.connection.reading as context:
            return queries.for_users(context, names, query)

    def recommend_all(
        self,
        n: int = 10,
        *,
        users: Iterable[Id] | None = None,
        client: Any = None,
        progress: Progress = quietly,
        **options: Unpack[BatchOptions],
    ) -> Iterator[bytes]:
        """Blocks of tab-separated lines of user, item and score, all from one commit."""
        query, ask = Query(n, **checked(options, BatchOptions)), queries.for_many
        if client is not None:
            from coterie.distributed.recommend import distributed_picks

            ask = partial(distributed_picks, client=client)
        return self._rows(partial(ask, query=query), users, progress)

    def favorites(self, partition: int, n: int = 10, **options: Unpack[ItemPage]) -> Ranking[Pick]:
        """What a partition likes. Paging and filters are those of `recommend`."""
        query = Query(n, **checked(options, ItemPage))
        with self.connection.reading as context:
            return queries.for_partition(context, partition, query)

    def similar(self, item: Id, n: int = 10, **options: Unpack[Page]) -> Ranking[Pick]:
        """The items most like one, by who rated both. An unknown item is an `InputError`."""
        from coterie.recommend.similar_items import for_item

        with self.connection.reading as context:
            return for_item(context, str(item), Query(n, **checked(options, Page)))

    def people(self, user: Id, n: int = 10, **options: Unpack[PeopleOptions]) -> Ranking[Pick]:
        """People whom a user may know. `model` names a link score; reasons are mutual friends."""
        from coterie.recommend.people.query import for_user

        with self.connection.reading as context:
            return for_user(context, str(user), Query(n, **checked(options, PeopleOptions)))

    def people_all(
        self,
        n: int = 10,
        *,
        users: Iterable[Id] | None = None,
        progress: Progress = quietly,
        **options: Unpack[PeopleBatchOptions],
    ) -> Iterator[bytes]:
        """Blocks of tab-separated lines of user, person and score, all from one commit."""
        from coterie.recommend.people.query import for_many

        query = Query(n, **checked(options, PeopleBatchOptions))
        return self._rows(partial(for_many, query=query), users, progress)

    def related(
        self,
        seeds: "Seeds",
        n: int = 50,
        *,
        method: str = "ppr",
        labels: Any = None,
        progress: Progress = quietly,
        **settings: Any,
    ) -> "Related":
        """The users most related to the seeds by their links, as `coterie.related` finds them."""
        from coterie.inputs.labels import read_labels
        from coterie.recommend.related.methods import Params
        from coterie.recommend.related.query import RelatedQuery
        from coterie.stream.graph.source import GraphSource

        query = RelatedQuery(seeds, n, method, Params.of(settings, progress))
        connection = self.connection
        with _view_of(connection.walking) if query.method.local else connection.snapshot() as view:
            source = GraphSource.of_store(view)
            return query.answer(source, read_labels(labels, source))

    def predict(self, pairs: Any, **reading: Unpack[TableOptions]) -> np.ndarray:
        """A rating for each (user, item), or (user, item, time), of anything that `ingest` reads.

        The order and any repeats are kept. Unknown ids get the best general guess.
        """
        from coterie.recommend.ratings.predict import predict_pairs

        # A short list reuses the loaded view. Anything else may take long, so it holds no lock.
        short = isinstance(pairs, list | tuple | np.ndarray) and len(pairs) <= _SHORT_PAIRS
        with _view_of(self.connection.reading) if short else self.connection.snapshot() as view:
            parts = [x.ratings for x in predict_pairs(view, pairs, **reading)]
        return np.concatenate([np.empty(0), *parts])

    def predict_rows(self, pairs: Any, **reading: Unpack[TableOptions]) -> Iterator[bytes]:
        """Blocks of tab-separated lines of user, item and predicted rating, all from one commit."""
        from coterie.recommend.ratings.predict import predict_pairs
        from coterie.stream.events.tsv import format_rows

        with self.connection.snapshot() as view:
            for users, items, ratings in predict_pairs(view, pairs, **reading):
                yield format_rows(users, items, ratings.astype(np.float32))

    def user(self, user: Id) -> User:
        """A user's partition and counts. An unknown user is an `InputError`."""
        with self.connection.reading as context:
            return user_of(context.view, str(user))

    def stale_users(self) -> int:
        """How many users have changed since a refresh last fitted them."""
        with self.connection.snapshot() as view:
            stale = view.array(STALE, USERS)[view.live_users()] | is_on_another_scale(view)
            return int(np.count_nonzero(stale))

    def partitions(self) -> dict[int, int]:
        """The number of users in each partition, by its id."""
        with self.connection.reading as context:
            return cluster_sizes(context.view)

    def members(self, partition: int, n: int = 10, **options: Unpack[Page]) -> list[str]:
        """The ids of a partition's members, those with the most links first."""
        with self.connection.reading as context:
            return queries.best_linked(context.view, partition, Query(n, **checked(options, Page)))

    def partition_map(self) -> "PartitionMap":
        """The largest partitions and the links between them. Like `stats`, it takes a pass."""
        from coterie.partition.online.overview import map_partitions

        with self.connection.snapshot() as view:
            return map_partitions(view)

    def stats(self) -> Stats:
        """Counting the cut takes a pass over the links, during which queries go on."""
        with self.connection.snapshot() as view:
            return stats_of(view)

    def export(self) -> Iterator[bytes]:
        """The whole graph at one commit, as blocks of event lines that `ingest` reads back."""
        from coterie.stream.write.export import export_events

        with self.connection.snapshot() as view:
            yield from export_events(view)

    def backup(self, destination: str | os.PathLike[str], *, progress: Progress = quietly) -> None:
        """Copy the latest commit to a new or empty folder, with nothing of any forgotten user."""
        from coterie.operations.copy import back_up

        with self.connection.snapshot() as view:
            back_up(view, Path(destination), progress)

    def split(
        self, k: int, destination: str | os.PathLike[str], *, progress: Progress = quietly
    ) -> list[Path]:
        """Write `k` shard stores and a table from user to shard, after a refresh if one is due."""
        from coterie.operations.split import split_store

        # A stale user's picks come from a walk through the whole store, which no shard can repeat.
        if self.stale_users():
            self.refresh(progress=progress)
        with self.connection.snapshot() as view:
            return split_store(view, k, Path(destination), progress)

    def check(self, *, progress: Progress = quietly) -> None:
        """Verify the latest commit. Damage is a `StoreError` that says what is wrong."""
        from coterie.operations.check import check_store

        with self.connection.snapshot() as view:
            check_store(view, progress)

    def _rows(
        self,
        ask: Callable[[View, StringArray | None], queries.Blocks],
        users: Iterable[Id] | None,
        progress: Progress,
    ) -> Iterator[bytes]:
        names = None if users is None else pack_strings(_ids_of(users))
        with self.connection.snapshot() as view:
            done, total = 0, view.user_count if names is None else names.size
            with contextlib.closing(ask(view, names)) as blocks:
                for count, rows in blocks:
                    yield rows
                    progress("Recommending", done := done + count, total)


def _ids_of(users: Iterable[Id]) -> list[str]:
    """One id alone is one user, and not its letters."""
    return [users] if isinstance(users, str) else [*map(str, users)]


@contextlib.contextmanager
def _view_of(shared: SharedView) -> Iterator[View]:
    with shared as context:
        yield context.view
