"""Splitting a store into self-contained shards, each with whole partitions and their halo."""

from numbers import Integral
from pathlib import Path

import numpy as np

from coterie.operations.copy import copy_store, drafting, new_writer
from coterie.operations.tables import SHARD, TABLES
from coterie.partition.kway.balance import repair
from coterie.partition.multilevel.coarsening import contract
from coterie.partition.multilevel.partitioner import multilevel
from coterie.partition.online.membership import CLUSTER
from coterie.partition.online.taste_graph import link_and_taste_graph
from coterie.partition.problem import Problem
from coterie.recommend.blend.dependencies import reach_of
from coterie.recommend.ranking.context import map_with_context
from coterie.stream.errors import InputError, UsageError
from coterie.stream.events.tsv import Picked, format_rows
from coterie.stream.plurals import counted
from coterie.stream.runtime.memory import buffer_bytes
from coterie.stream.runtime.progress import Progress
from coterie.stream.runtime.scratch import Scratch
from coterie.stream.runtime.sorting import stable_order
from coterie.stream.store import schema
from coterie.stream.store.pages import SparseRows
from coterie.stream.store.schema import FORGOTTEN, ITEMS, USERS
from coterie.stream.store.table import TableSpec
from coterie.stream.store.view import View
from coterie.stream.store.writer import Writer

ROUTES = "shards.tsv"
_USERS_AT_ONCE = 1 << 12


def split_store(view: View, k: int, destination: Path, progress: Progress) -> list[Path]:
    if not isinstance(k, Integral) or k < 1:
        raise UsageError(f"k is {k!r}; ask for a whole number of shards, from 1 up")
    users = view.live_users()
    shards = _assign(view, users, k)
    with drafting(view, destination) as draft:
        for shard in range(k):
            progress("Writing shards", shard, k)
            with new_writer(view, draft / f"shard-{shard}") as writer:
                _Shard(view, users[shards == shard]).write(writer)
                writer.set_fact(SHARD, (shard, k))
                writer.commit()
        with (draft / ROUTES).open("wb") as routes:
            for start in range(0, len(users), _USERS_AT_ONCE):
                part = slice(start, start + _USERS_AT_ONCE)
                routes.write(format_rows(Picked(view.names(USERS), users[part]), shards[part]))
    return [destination / f"shard-{shard}" for shard in range(k)]


def _assign(view: View, users: np.ndarray, k: int) -> np.ndarray:
    """Each user's shard. Partitions that are tied by links or taste go together."""
    ids, labels = np.unique(view.array(CLUSTER, USERS)[users], return_inverse=True)
    if k > len(ids):
        raise InputError(
            f"cannot make {k:,} shards of {counted(len(ids), 'partitions')}; "
            f"first run `coterie refresh --partitions {k}`"
        )
    if k in (1, len(ids)):
        return labels % k
    scratch = Scratch(buffer_bytes(None))
    labels = labels.astype(np.int32)
    graph = contract(link_and_taste_graph(view, users, scratch), labels, len(ids), scratch)
    targets = np.full(k, len(users) / k)
    problem = Problem(graph.sizes, targets, targets + graph.sizes.max(), lambda: graph, scratch)
    return repair(problem, multilevel(problem))[labels]


class _Shard:
    """Users keep their numbers. Those whom the shard does not hold are erased, as if forgotten."""

    def __init__(self, view: View, own: np.ndarray) -> None:
        self._view = view
        self._own, self._raters, self._linkers = np.zeros((3, view.count(USERS)), np.bool_)
        self._own[own] = True
        # A partition's members have much the same neighbours, whose rows then stay in the cache.
        own = own[stable_order(view.array(CLUSTER, USERS)[own])]
        groups = np.split(own, range(_USERS_AT_ONCE, len(own), _USERS_AT_ONCE))
        for reach in map_with_context(view, reach_of, groups):
            self._raters[reach.raters] = self._linkers[reach.linkers] = True
        self._held = self._raters | self._linkers
        for spec in (schema.TIES, schema.BLOCKS):
            for rows in view.table(spec).scan():
                self._held[rows.owners()[self._keep(spec, rows)]] = True

    def write(self, writer: Writer) -> None:
        absent = ~self._held | self._view.array(FORGOTTEN, USERS)
        copy_store(self._view, writer, absent, self._keep)
        ties, ratings = writer.table(schema.TIES), writer.table(schema.RATINGS)
        ends = sum(ties.map(lambda rows: int(np.count_nonzero(schema.link_weights(rows.values)))))
        writer.set_fact(schema.LINK_COUNT, ends // 2)
        writer.set_fact(schema.RATING_TOTAL, sum(ratings.map(lambda rows: len(rows.columns))))

    def _keep(self, spec: TableSpec, rows: SparseRows) -> np.ndarray:
        owners, columns = rows.owners(), rows.columns
        if spec is schema.TIES:
            return self._linkers[owners] | self._linkers[columns]
        if spec is schema.BLOCKS:
            return self._own[owners] | self._own[columns]
        if spec in (schema.RATINGS, schema.RATING_DETAILS, schema.RATERS):
            return self._raters[columns if spec is schema.RATERS else owners]
        return np.ones(len(owners), np.bool_) if TABLES[spec][0] is ITEMS else self._own[owners]
