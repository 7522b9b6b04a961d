"""Batch picks on an executor: a cluster, with the rows that its picks depend on, is one task."""

import tempfile
from typing import Any, NamedTuple

import numpy as np

from coterie.distributed.executor import executor_for
from coterie.partition.cst.stored import TREE_COLUMNS
from coterie.partition.online.floating import FLOATED
from coterie.partition.online.membership import CLUSTER, STALE
from coterie.recommend.blend.dependencies import MODELS_IN_REACH, reach_of
from coterie.recommend.blend.state import GLOBAL_TERM, NEIGHBORS
from coterie.recommend.queries import Blocks, log_note, rows_for
from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.exclusion import Picks
from coterie.recommend.ranking.fallbacks import Ranked, rank
from coterie.recommend.ranking.filters import Query
from coterie.recommend.registry import chain_of
from coterie.stream.errors import UsageError
from coterie.stream.events.strings import StringArray
from coterie.stream.runtime.sorting import stable_order
from coterie.stream.runtime.spill import spill_folder
from coterie.stream.store.detached_view import DetachedView
from coterie.stream.store.pages import SparseRows
from coterie.stream.store.schema import BLOCKS, ITEMS, RATERS, RATINGS, TIES, USERS
from coterie.stream.store.table import TableSpec, heap_table
from coterie.stream.store.verify import column_names, raw_column
from coterie.stream.store.view import View

_USERS_AT_ONCE = 128


class _Shared(NamedTuple):
    view: DetachedView  # with no tables
    query: Query


class _Task(NamedTuple):
    users: np.ndarray
    rows: dict[TableSpec, SparseRows]


def distributed_picks(view: View, names: StringArray | None, query: Query, client: Any) -> Blocks:
    """The same rows as one process gives. None comes until all the tasks are done."""
    chain = chain_of(model := query.model)
    if model not in (None, *MODELS_IN_REACH):
        raise UsageError(f"on Dask the model is {' or '.join(MODELS_IN_REACH)}, not {model}")
    log_note(view, query)
    users = view.live_users() if names is None else np.unique(view.find_all(USERS, names))
    users = users[users >= 0]
    labels = view.array(CLUSTER, USERS)[users]
    order = stable_order(labels)
    groups = np.split(users[order], np.flatnonzero(np.diff(labels[order])) + 1)
    wanted = {*column_names(view)} - {spec.name for spec in TREE_COLUMNS}
    columns = {name: raw_column(view, name).array for name in wanted}
    shared = _Shared(DetachedView.of(view, {}, columns), query)
    context, counts = QueryContext(view), np.zeros(view.count(USERS) + 1, np.int64)
    width = max(min(query.end, view.count(ITEMS)) - query.offset, 1)
    with tempfile.TemporaryFile(dir=spill_folder()) as file, executor_for(client) as executor:
        # One more row, which is where an unknown user's -1 leads.
        table = np.memmap(
            file, [("item", np.int32), ("score", np.float32)], "w+", shape=(len(counts), width)
        )
        tasks = (_task_for(context, group) for group in groups if len(group))
        for group, picks in zip(groups, executor.map(_rank_all, shared, tasks), strict=False):
            _note(table, counts, group, picks)
        nobody = np.array([-1], np.int32)
        _note(table, counts, nobody, rank(context, chain, nobody, query)[0])

        def look_up(_: QueryContext, users: np.ndarray) -> Ranked:
            found = np.asarray(table[users])
            return Picks(counts[users], found["item"], found["score"], found, found), []

        yield from rows_for(view, names, query, view.names(ITEMS), look_up)


def _note(table: np.ndarray, counts: np.ndarray, users: np.ndarray, picks: Picks) -> None:
    counts[users], given = picks.counts, slice(picks.items.shape[1])
    table["item"][users, given], table["score"][users, given] = picks.items, picks.scores


def _task_for(context: QueryContext, users: np.ndarray) -> _Task:
    view, reach = context.view, reach_of(context, users)

    def items_of(owners: np.ndarray) -> np.ndarray:
        return np.unique(view.table(RATINGS).rows(owners).columns)

    ids = dict.fromkeys((BLOCKS, NEIGHBORS, FLOATED), users) | {
        TIES: reach.linkers,
        RATINGS: reach.raters,
        GLOBAL_TERM: items_of(users),
        RATERS: items_of(users[view.array(STALE, USERS)[users]]),
    }
    return _Task(users, {spec: view.table(spec).rows(rows) for spec, rows in ids.items()})


def _rank_all(shared: _Shared, task: _Task) -> Picks:
    tables = {spec: heap_table(spec, x.only(slice(None))) for spec, x in task.rows.items()}
    context, chain = (
        QueryContext(shared.view.with_tables(tables)),
        chain_of(shared.query.model),
    )
    parts = [
        rank(context, chain, task.users[start : start + _USERS_AT_ONCE], shared.query)[0]
        for start in range(0, len(task.users), _USERS_AT_ONCE)
    ]
    return Picks(*map(np.concatenate, zip(*parts, strict=True)))
