"""The `Coterie` class: a store, its writer and its queries."""

import contextlib
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Self

import numpy as np

from coterie.partition.lender import PEAK
from coterie.partition.membership import CLUSTER, DEGREE, STALE, cluster_sizes, count_cut_links
from coterie.recommend import queries
from coterie.recommend.answers import People, Ranking, SimilarItems
from coterie.recommend.desk import Desk
from coterie.recommend.filters import Query
from coterie.stream.errors import InputError, StoreError, UsageError
from coterie.stream.names import Names, pack_names
from coterie.stream.progress import Progress, quietly
from coterie.stream.schema import ITEMS, RATINGS, USERS
from coterie.stream.settings import Settings
from coterie.stream.store import Store
from coterie.stream.threads import read_ahead
from coterie.stream.view import View, snapshot

if TYPE_CHECKING:
    from coterie.parcels import Parcel, Receipt
    from coterie.partition.atlas import PartitionMap
    from coterie.partition.engine import Engine
    from coterie.recommend.related import Related, Seeds
    from coterie.writing import IngestReport, Writing

Id = str | int  # the number 42 is the id "42"
_SHORT_PAIRS = 1 << 12
_BATCH_EVENTS = 3 << 18  # each takes some 200 bytes on its way; fewer mean more runs to search


@dataclass(frozen=True)
class Stats:
    users: int
    items: int
    links: int
    ratings: int
    partitions: int
    largest_partition: int
    edge_cut: float  # the share of links that join two partitions
    cut_links: int
    peak_resident_clusters: int


@dataclass(frozen=True)
class User:
    user: str
    partition: int
    links: int
    ratings: int


class Coterie:
    """An open store. Threads may share it: queries go on while one of them writes.

    The first write takes the store's writer lock, which is held until `close`. Any number of
    processes may query a store while one writes to it.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder, Coterie.open(folder) as town:
    ...     town.add("friend", "ann", "bob")
    ...     town.add("rate", "bob", "cafe", 5)
    ...     [(pick.id, pick.source) for pick in town.recommend("ann")]
    [('cafe', 'friends')]
    """

    def __init__(self, store: Store) -> None:
        self._store: Store | None = store
        self._desk = Desk(View(store))
        self._read_lock, self._write_lock = threading.Lock(), threading.Lock()
        self._refresh_lock = threading.Lock()
        # Walks take milliseconds, so they have a view of their own and hold up no other query.
        self._walk_view, self._walk_lock = View(store), threading.Lock()
        self._lock_file: IO[bytes] | None = None
        self._kept_writing: Writing | None = None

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
        with self._write_lock, self._walk_lock, self._read_lock:
            self._drop_writing()
            if self._lock_file is not None:
                self._lock_file.close()
            if self._store is not None:
                self._store.close()
            self._store = self._lock_file = None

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

    def facts(self) -> dict[str, Any]:
        """The small values that commit with the data, those of parcels among them."""
        with View(self._open_store()) as view:
            return view.facts

    def become_writer(self) -> None:
        """Take the writer's lock now, or raise `StoreBusyError`."""
        with self._write_lock:
            self._lock_file = self._lock_file or self._open_store().lock_for_writing()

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
        from coterie.stream.apply import sort_batch
        from coterie.stream.reader import Account, ReadOptions, read_batches
        from coterie.writing import IngestReport

        options = ReadOptions(kind=kind, columns=columns, encoding=encoding, format=format)
        report, account = IngestReport(), Account()
        with self._writing() as writing:
            batches = read_batches(source, writing.vocabulary, options, _BATCH_EVENTS, account)
            with report.telling_what_was_stored():
                for batch in read_ahead(map(sort_batch, batches)):
                    report.count(batch.read, writing.write(batch))
                    progress("Storing events", report.accepted, None)
            report.close(account)
            report.rejected_log = writing.rejects.path if report.rejected else None
        if refresh:
            self.refresh(progress=progress)
        if report.rejected:
            first = report.first_rejected[0]
            warnings.warn(f"{report.rejected} lines rejected; the first is {first}", stacklevel=2)
        return report

    def add(self, *event: Any) -> None:
        """Store one event, such as `add("rate", "ann", "cafe", 5)`. On return it is durable."""
        from coterie.stream.apply import sort_batch
        from coterie.stream.reader import ReadOptions, read_batches

        rejected = []
        with self._writing() as writing:
            for batch in read_batches([event], writing.vocabulary, ReadOptions(kind="events")):
                writing.write(sort_batch(replace(batch, rejected=[])))
                rejected += batch.rejected
        if rejected:
            raise InputError(f"cannot add {event!r}: {rejected[0].reason}")

    def write(self, groups: Iterator[Iterable["Parcel"]]) -> Iterator[list["Receipt"]]:
        """Store each group of parcels in a commit, and then give its receipts.

        Another thread reads one group ahead. The write lock is held until the groups end.
        """
        from coterie.parcels import gather_group

        with self._writing() as writing:
            for group in read_ahead(gather_group(x, writing.vocabulary) for x in groups):
                writing.write_group(group)
                yield group.receipts
                writing.tidy(group)

    def refresh(
        self, partitions: int | None = None, *, client: Any = None, progress: Progress = quietly
    ) -> int:
        """Refine the partitions, and refit those that have changed. Returns how many those were.

        With `partitions`, regroup into that many and set the size cap to suit, which then lasts.
        Other threads may write meanwhile. An error raised by `progress` stops it safely.
        `client`, a Dask client or address or "local:N", runs the fits; the result is the same.
        """
        from coterie.partition.refreshing import Refreshing
        from coterie.refresh import refresh
        from coterie.spread.executor import executor_for
        from coterie.stream.pinning import pinned_snapshot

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
            return refresh(Refreshing(view, borrow_engine, progress, executor), partitions)

    def recommend(
        self,
        user: Id,
        n: int = 10,
        *,
        offset: int = 0,
        category: str | None = None,
        near: tuple[float, float] | None = None,
        within: float | None = None,
        model: str | None = None,
        explain: bool = False,
    ) -> Ranking:
        """A user's best `n` unseen items. An unknown user gets the popular ones.

        `offset` skips that many, for paging. `category` keeps the items that have it, in any letter
        case. `near`, a latitude and a longitude, keeps the items `within` so many km of it.
        """
        query = Query(n, offset, category, near, within)
        with self._read_lock, self._view():
            return queries.for_user(self._desk, str(user), query, model, explain)

    def recommend_all(
        self,
        n: int = 10,
        *,
        users: Iterable[Id] | None = None,
        offset: int = 0,
        category: str | None = None,
        near: tuple[float, float] | None = None,
        within: float | None = None,
        model: str | None = None,
        client: Any = None,
        progress: Progress = quietly,
    ) -> Iterator[bytes]:
        """Blocks of tab-separated lines of user, item and score, all from one commit."""
        query, ask = Query(n, offset, category, near, within), queries.for_many
        if client is not None:
            from coterie.spread.picks import spread_picks

            ask = partial(spread_picks, client=client)
        return self._rows(partial(ask, query=query, model=model), users, progress)

    def favorites(
        self,
        partition: int,
        n: int = 10,
        *,
        offset: int = 0,
        category: str | None = None,
        near: tuple[float, float] | None = None,
        within: float | None = None,
    ) -> Ranking:
        """What a partition likes. Paging and filters are those of `recommend`."""
        query = Query(n, offset, category, near, within)
        with self._read_lock, self._view():
            return queries.for_partition(self._desk, partition, query)

    def similar(self, item: Id, n: int = 10, *, offset: int = 0) -> SimilarItems:
        """The items most like one, by who rated both. An unknown item is an `InputError`."""
        from coterie.recommend.similar import for_item

        with self._read_lock, self._view():
            return for_item(self._desk, str(item), Query(n, offset))

    def people(
        self,
        user: Id,
        n: int = 10,
        *,
        offset: int = 0,
        model: str | None = None,
        explain: bool = False,
    ) -> People:
        """People whom a user may know. `model` names a link score; reasons are mutual friends."""
        from coterie.recommend.people import for_user

        with self._read_lock, self._view():
            return for_user(self._desk, str(user), Query(n, offset), model, explain)

    def people_all(
        self,
        n: int = 10,
        *,
        users: Iterable[Id] | None = None,
        offset: int = 0,
        model: str | None = None,
        progress: Progress = quietly,
    ) -> Iterator[bytes]:
        """Blocks of tab-separated lines of user, person and score, all from one commit."""
        from coterie.recommend.people import for_many

        return self._rows(partial(for_many, query=Query(n, offset), model=model), users, progress)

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
        from coterie.recommend.network import StoredNetwork
        from coterie.recommend.related import Question
        from coterie.recommend.related_methods import Recipe
        from coterie.relating import read_labels

        question = Question(seeds, n, method, Recipe.of(settings, progress))
        with self._walk_lock if question.method.local else contextlib.nullcontext():
            store = self._open_store()
            with self._walk_view if question.method.local else snapshot(store) as view:
                network = StoredNetwork(view)
                return question.answer(network, read_labels(labels, network))

    def predict(
        self, pairs: Any, *, columns: str | Sequence[str] | None = None, encoding: str = "utf-8"
    ) -> np.ndarray:
        """A rating for each (user, item), or (user, item, time), of anything that `ingest` reads.

        The order and any repeats are kept. Unknown ids get the best general guess.
        """
        from coterie.recommend.prediction import predict_pairs

        # A short list reuses the loaded view. Anything else may take long, so it holds no lock.
        short = isinstance(pairs, list | tuple | np.ndarray) and len(pairs) <= _SHORT_PAIRS
        lock = self._read_lock if short else contextlib.nullcontext()
        with lock, self._view() if short else snapshot(self._open_store()) as view:
            parts = [x.ratings for x in predict_pairs(view, pairs, columns, encoding)]
        return np.concatenate([np.empty(0), *parts])

    def predict_rows(
        self, pairs: Any, *, columns: str | Sequence[str] | None = None, encoding: str = "utf-8"
    ) -> Iterator[bytes]:
        """Blocks of tab-separated lines of user, item and predicted rating, all from one commit."""
        from coterie.recommend.prediction import predict_pairs
        from coterie.stream.tsv import format_rows

        with snapshot(self._open_store()) as view:
            for users, items, ratings in predict_pairs(view, pairs, columns, encoding):
                yield format_rows(users, items, ratings.astype(np.float32))

    def user(self, user: Id) -> User:
        """A user's partition and counts. An unknown user is an `InputError`."""
        with self._read_lock, self._view() as view:
            if (number := view.find(USERS, name := str(user))) < 0:
                raise InputError(f"there is no user {name!r} in the store; check the id")
            partition, links = (view.array(x, USERS).item(number) for x in (CLUSTER, DEGREE))
            ratings = view.table(RATINGS).rows(np.array([number]))
            return User(name, partition, links, len(ratings.columns))

    def stale_users(self) -> int:
        """How many users have changed since a refresh last fitted them."""
        with View(self._open_store()) as view:
            return int(np.count_nonzero(view.array(STALE, USERS)[view.live_users()]))

    def partitions(self) -> dict[int, int]:
        """The number of users in each partition, by its id."""
        with self._read_lock, self._view() as view:
            return cluster_sizes(view)

    def members(self, partition: int, n: int = 10, *, offset: int = 0) -> list[str]:
        """The ids of a partition's members, those with the most links first."""
        with self._read_lock, self._view() as view:
            return queries.best_linked(view, partition, Query(n, offset))

    def partition_map(self) -> "PartitionMap":
        """The largest partitions and the links between them. Like `stats`, it takes a pass."""
        from coterie.partition.atlas import map_partitions

        with snapshot(self._open_store()) as view:
            return map_partitions(view)

    def stats(self, *, cut_of: Stats | None = None) -> Stats:
        """Counting the cut takes a pass over the links, during which queries go on.

        With `cut_of`, the cut is copied from those earlier figures instead.
        """
        with snapshot(self._open_store()) as view:
            sizes, cut, links = (
                cluster_sizes(view),
                cut_of.cut_links if cut_of else count_cut_links(view),
                view.facts.get("links", 0),
            )
            return Stats(
                users=_live_users(view),
                items=view.count(ITEMS),
                links=links,
                ratings=view.facts.get("ratings", 0),
                partitions=len(sizes),
                largest_partition=max(sizes.values(), default=0),
                edge_cut=cut_of.edge_cut if cut_of else cut / max(links, 1),
                cut_links=cut,
                peak_resident_clusters=view.facts.get(PEAK, 0),
            )

    def export(self) -> Iterator[bytes]:
        """The whole graph at one commit, as blocks of event lines that `ingest` reads back."""
        from coterie.stream.export import export_events

        with snapshot(self._open_store()) as view:
            yield from export_events(view)

    def backup(self, destination: str | os.PathLike[str], *, progress: Progress = quietly) -> None:
        """Copy the latest commit to a new or empty folder, with nothing of any forgotten user."""
        from coterie.backup import back_up

        with snapshot(self._open_store()) as view:
            back_up(view, Path(destination), progress)

    def split(
        self, k: int, destination: str | os.PathLike[str], *, progress: Progress = quietly
    ) -> list[Path]:
        """Write `k` shard stores, and a table from user to shard. Stale partitions are refreshed."""
        from coterie.shards import needs_refresh, split_store

        with snapshot(self._open_store()) as view:
            stale = needs_refresh(view)
        if stale:
            self.refresh(progress=progress)
        with snapshot(self._open_store()) as view:
            return split_store(view, k, Path(destination), progress)

    def check(self, *, progress: Progress = quietly) -> None:
        """Verify the latest commit. Damage is a `StoreError` that says what is wrong."""
        from coterie.checking import check_store

        with snapshot(self._open_store()) as view:
            check_store(view, progress)

    def _rows(
        self,
        ask: Callable[[View, Names | None], queries.Blocks],
        users: Iterable[Id] | None,
        progress: Progress,
    ) -> Iterator[bytes]:
        names = None if users is None else pack_names(map(str, users))
        with snapshot(self._open_store()) as view:
            done, total = 0, _live_users(view) if names is None else names.size
            with contextlib.closing(ask(view, names)) as blocks:
                for count, rows in blocks:
                    yield rows
                    progress("Recommending", done := done + count, total)

    def _open_store(self) -> Store:
        if self._store is None:
            raise StoreError("this store has been closed; open it again")
        return self._store

    def _view(self) -> View:
        self._open_store()
        return self._desk.view

    def _configure(self, changes: dict[str, Any]) -> None:
        if changes and (settings := replace(self.settings, **changes)) != self.settings:
            with self._writing() as writing:
                writing.writer.configure(settings)
                writing.engine.split_oversized()
                writing.writer.commit()

    @contextlib.contextmanager
    def _writing(self) -> Iterator["Writing"]:
        from coterie.writing import Writing

        with self._write_lock:
            store = self._open_store()
            self._lock_file = self._lock_file or store.lock_for_writing()
            try:
                self._kept_writing = self._kept_writing or Writing(store)
                yield self._kept_writing
            except BaseException:
                self._drop_writing()
                raise

    def _drop_writing(self) -> None:
        if self._kept_writing is not None:
            self._kept_writing.close()
            self._kept_writing = None


def _live_users(view: View) -> int:
    return view.count(USERS) - view.facts.get("forgotten", 0)
