"""The methods of `Coterie` that answer questions and change nothing."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from coterie.api.connection import Handle
from coterie.partition.online.membership import CLUSTER, STALE, cluster_sizes, count_cut_links
from coterie.partition.online.residency import PEAK
from coterie.recommend import queries
from coterie.recommend.blend.state import is_on_another_scale
from coterie.recommend.ranking.filters import Categories, Query
from coterie.recommend.ranking.reasons import Explain
from coterie.recommend.ranking.results import People, Ranking, SimilarItems
from coterie.stream.errors import InputError
from coterie.stream.events.strings import StringArray, pack_strings
from coterie.stream.runtime.progress import Progress, quietly
from coterie.stream.store.rating_counts import stored_histogram
from coterie.stream.store.schema import DEGREE, ITEMS, RATINGS, USERS
from coterie.stream.store.view import View, snapshot

if TYPE_CHECKING:
    from coterie.partition.online.overview import PartitionMap
    from coterie.recommend.related.query import Related, Seeds

Id = str | int  # the number 42 is the id "42"
_SHORT_PAIRS = 1 << 12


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
    values: str  # how those of ratings are read: "opinions", "amounts", or "none" if there are none
    scale_low: float | None
    scale_high: float | None


@dataclass(frozen=True)
class User:
    user: str
    partition: int
    links: int
    ratings: int


class Querying(Handle):
    """Each answer comes from one commit, and none waits for the writer."""

    def recommend(
        self,
        user: Id,
        n: int = 10,
        *,
        offset: int = 0,
        category: Categories | None = None,
        near: tuple[float, float] | None = None,
        within: float | None = None,
        model: str | None = None,
        explain: Explain = False,
    ) -> Ranking:
        """A user's best `n` unseen items. An unknown user gets the popular ones.

        `offset` skips that many, for paging. `category` keeps the items that have it, or any of a
        list, in any letter case. `near`, a latitude and a longitude, keeps the items `within` so
        many km of it. Reasons name only mutual ties, unless `explain` is "all".
        """
        query = Query(n, offset, category, near, within)
        with self._read_lock, self._view():
            return queries.for_users(self._context, [str(user)], query, model, explain)[0]

    def recommend_each(
        self,
        users: Iterable[Id],
        n: int = 10,
        *,
        model: str | None = None,
        explain: Explain = False,
        **page: Any,
    ) -> list[Ranking]:
        """What `recommend` gives each of a few users, from one commit, and sooner than in turn."""
        query, names = Query(n, **page), _ids_of(users)
        with self._read_lock, self._view():
            return queries.for_users(self._context, names, query, model, explain)

    def recommend_all(
        self,
        n: int = 10,
        *,
        users: Iterable[Id] | None = None,
        offset: int = 0,
        category: Categories | None = None,
        near: tuple[float, float] | None = None,
        within: float | None = None,
        model: str | None = None,
        client: Any = None,
        progress: Progress = quietly,
    ) -> Iterator[bytes]:
        """Blocks of tab-separated lines of user, item and score, all from one commit."""
        query, ask = Query(n, offset, category, near, within), queries.for_many
        if client is not None:
            from coterie.distributed.recommend import distributed_picks

            ask = partial(distributed_picks, client=client)
        return self._rows(partial(ask, query=query, model=model), users, progress)

    def favorites(
        self,
        partition: int,
        n: int = 10,
        *,
        offset: int = 0,
        category: Categories | None = None,
        near: tuple[float, float] | None = None,
        within: float | None = None,
    ) -> Ranking:
        """What a partition likes. Paging and filters are those of `recommend`."""
        query = Query(n, offset, category, near, within)
        with self._read_lock, self._view():
            return queries.for_partition(self._context, partition, query)

    def similar(self, item: Id, n: int = 10, *, offset: int = 0) -> SimilarItems:
        """The items most like one, by who rated both. An unknown item is an `InputError`."""
        from coterie.recommend.similar_items import for_item

        with self._read_lock, self._view():
            return for_item(self._context, str(item), Query(n, offset))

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
        from coterie.recommend.people.query import for_user

        with self._read_lock, self._view():
            return for_user(self._context, str(user), Query(n, offset), model, explain)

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
        from coterie.recommend.people.query import for_many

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
        from coterie.inputs.labels import read_labels
        from coterie.recommend.related.methods import Params
        from coterie.recommend.related.query import RelatedQuery
        from coterie.stream.graph.source import GraphSource

        query = RelatedQuery(seeds, n, method, Params.of(settings, progress))
        with self._walk_lock if query.method.local else contextlib.nullcontext():
            store = self._open_store()
            with self._walk_view if query.method.local else snapshot(store) as view:
                network = GraphSource.of_store(view)
                return query.answer(network, read_labels(labels, network))

    def predict(
        self, pairs: Any, *, columns: str | Sequence[str] | None = None, encoding: str = "utf-8"
    ) -> np.ndarray:
        """A rating for each (user, item), or (user, item, time), of anything that `ingest` reads.

        The order and any repeats are kept. Unknown ids get the best general guess.
        """
        from coterie.recommend.ratings.predict import predict_pairs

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
        from coterie.recommend.ratings.predict import predict_pairs
        from coterie.stream.events.tsv import format_rows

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
        with snapshot(self._open_store()) as view:
            stale = view.array(STALE, USERS)[view.live_users()] | is_on_another_scale(view)
            return int(np.count_nonzero(stale))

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
        from coterie.partition.online.overview import map_partitions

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
            valued = bool(view.settings.rating_scale or len(stored_histogram(view).levels))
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
                values=view.scale.meaning if valued else "none",
                scale_low=view.scale.low if valued else None,
                scale_high=view.scale.high if valued else None,
            )

    def _rows(
        self,
        ask: Callable[[View, StringArray | None], queries.Blocks],
        users: Iterable[Id] | None,
        progress: Progress,
    ) -> Iterator[bytes]:
        names = None if users is None else pack_strings(_ids_of(users))
        with snapshot(self._open_store()) as view:
            done, total = 0, _live_users(view) if names is None else names.size
            with contextlib.closing(ask(view, names)) as blocks:
                for count, rows in blocks:
                    yield rows
                    progress("Recommending", done := done + count, total)


def _ids_of(users: Iterable[Id]) -> list[str]:
    """One id alone is one user, and not its letters."""
    return [users] if isinstance(users, str) else [*map(str, users)]


def _live_users(view: View) -> int:
    return view.count(USERS) - view.facts.get("forgotten", 0)
