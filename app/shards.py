"""Splitting a store into self-contained shards, each with whole partitions and their halo."""

from functools import partial
from numbers import Integral
from pathlib import Path

import numpy as np

from coterie.backup import drafting, new_writer
from coterie.inventory import SHARD, TABLES, require_known_tables
from coterie.partition.balance import mend
from coterie.partition.coarsening import contract
from coterie.partition.membership import CLUSTER, DEGREE, SETTLED, STALE
from coterie.partition.memory import buffer_bytes
from coterie.partition.multilevel import multilevel
from coterie.partition.problem import Problem
from coterie.partition.stored import link_and_taste_graph
from coterie.partition.tree_stored import TREE_COLUMNS, rebuild_tree
from coterie.recommend.desk import at_desks
from coterie.recommend.reach import reach_of
from coterie.stream import schema
from coterie.stream.errors import InputError, UsageError
from coterie.stream.pages import Rows
from coterie.stream.progress import Progress
from coterie.stream.schema import FORGOTTEN, ITEMS, USERS
from coterie.stream.scratch import Scratch
from coterie.stream.soundness import raw_column
from coterie.stream.table import TableSpec, stable_order
from coterie.stream.tsv import Picked, format_rows
from coterie.stream.view import View
from coterie.stream.wording import counted
from coterie.stream.writer import Writer

ROUTES = "shards.tsv"
_USERS_AT_ONCE = 1 << 12


def split_store(view: View, k: int, destination: Path, progress: Progress) -> list[Path]:
    if not isinstance(k, Integral) or k < 1:
        raise UsageError(f"k is {k!r}; ask for a whole number of shards, from 1 up")
    require_known_tables(view)
    users = view.live_users()
    shards = _assign(view, users, k)
    with drafting(view, destination) as draft:
        for shard in range(k):
            progress("Writing shards", shard, k)
            with new_writer(view, draft / f"shard-{shard}") as writer:
                _Shard(view, users[shards == shard]).write(writer)
                writer.facts[SHARD] = [shard, k]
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
    return mend(problem, multilevel(problem))[labels]


class _Shard:
    """Users keep their numbers. Those whom the shard does not hold are erased, as if forgotten."""

    def __init__(self, view: View, own: np.ndarray) -> None:
        self._view = view
        self._own, self._raters, self._linkers = np.zeros((3, view.count(USERS)), np.bool_)
        self._own[own] = True
        # A partition's members hear much the same users, whose rows then stay in the cache.
        own = own[stable_order(view.array(CLUSTER, USERS)[own])]
        groups = np.split(own, range(_USERS_AT_ONCE, len(own), _USERS_AT_ONCE))
        for reach in at_desks(view, reach_of, groups):
            self._raters[reach.raters] = self._linkers[reach.linkers] = True
        self._held = self._raters | self._linkers

    def write(self, writer: Writer) -> None:
        view = self._view
        for spec in TABLES:
            writer.fill(spec, view.table(spec), partial(self._keep, spec))
        writer.configure(view.settings)
        writer.facts.update(view.facts)
        absent = ~self._held | view.array(FORGOTTEN, USERS)
        changed = {FORGOTTEN: True, CLUSTER: -1, SETTLED: False, DEGREE: 0, STALE: False}
        changed[schema.RATING_COUNT] = 0
        for changing, value in changed.items():
            writer.column(changing).append(np.where(absent, value, view.array(changing, USERS)))
        text, offsets = view.names(USERS)
        writer.column(USERS.text).append(text * np.repeat(~absent, np.diff(offsets)))
        done = {spec.name for spec in (*changed, USERS.text, *TREE_COLUMNS)}
        for name in sorted(view.manifest["columns"].keys() - done):
            column = raw_column(view, name)
            writer.column(column.spec).append(column.array)

        ties, ratings = writer.table(schema.TIES), writer.table(schema.RATINGS)
        ends = sum(ties.map(lambda rows: int(np.count_nonzero(schema.link_weights(rows.values)))))
        writer.facts.update(links=ends // 2, ratings=sum(ratings.map(lambda x: len(x.columns))))
        writer.facts["forgotten"] = int(absent.sum())
        rebuild_tree(writer)

    def _keep(self, spec: TableSpec, rows: Rows) -> Rows:
        owners, columns = rows.owners(), rows.columns
        if spec is schema.TIES:
            kept = self._linkers[owners] | self._linkers[columns]
        elif spec is schema.BLOCKS:
            kept = self._own[owners] | self._own[columns]
        elif spec in (schema.RATINGS, schema.RATERS):
            kept = self._raters[owners if spec is schema.RATINGS else columns]
        elif TABLES[spec][0] is ITEMS:
            return rows
        else:
            kept = self._own[owners]
        if spec in (schema.TIES, schema.BLOCKS):
            self._held[owners[kept]] = True
        return rows.only(kept)
