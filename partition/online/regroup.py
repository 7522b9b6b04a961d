"""Refining a store's live partitions from whole neighbourhoods, while they keep their ids.

Regrouping takes passes over every link, so it waits until enough has changed to pay for them.
"""

import math
import os

import numpy as np

from coterie.partition.kway.balance import repair
from coterie.partition.multilevel.partitioner import multilevel
from coterie.partition.multilevel.repartition import update_parts
from coterie.partition.online.engine import EDITS
from coterie.partition.online.membership import CLUSTER, SETTLED
from coterie.partition.online.refresh_context import RefreshContext
from coterie.partition.online.taste_graph import link_and_taste_graph
from coterie.partition.problem import Problem
from coterie.stream.errors import InputError
from coterie.stream.plurals import counted
from coterie.stream.runtime.memory import buffer_bytes, show_size
from coterie.stream.runtime.scratch import Scratch
from coterie.stream.store.manifest import Fact
from coterie.stream.store.schema import LINK_COUNT, RATING_TOTAL, USERS
from coterie.stream.store.settings import MOST_CLUSTER_SIZE
from coterie.stream.store.view import View

_FILL = 0.85  # of the cap, on average, so that partitions have room to grow
_IMBALANCE = 0.05  # when a number of partitions is asked for
# Edits since the last regrouping, as shares of the store's size:
_AFRESH = 0.3  # from which it is cut afresh, counted since it last was
_UPDATE = 0.01  # from which the partitions are updated; in a small store, any edit will do
_SMALL = 100_000
_CUT_AFRESH_AT, _REGROUPED_AT = Fact("cut afresh at", 0), Fact("regrouped at", 0)
_LOADED_BYTES = 64  # for each link and rating of a cluster in a slot


def regroup(refreshing: RefreshContext, partitions: int | None) -> None:
    """Commit new labels. With `partitions`, make exactly that many and set the cap to suit."""
    view = refreshing.view
    users, edits = view.live_users(), view.fact(EDITS)
    size = len(users) + 2 * view.fact(LINK_COUNT) + view.fact(RATING_TOTAL)
    cap = view.settings.max_cluster_size if partitions is None else _cap_for(view, partitions)
    afresh = partitions is not None or edits - view.fact(_CUT_AFRESH_AT) > _AFRESH * size
    due = edits - view.fact(_REGROUPED_AT) > (_UPDATE * size if size > _SMALL else 0)
    if not len(users) or not (afresh or due):
        return
    refreshing.progress("Regrouping", 0, None)
    labels = view.array(CLUSTER, USERS)[users]
    ids = np.unique(labels[view.array(SETTLED, USERS)[users]])
    afresh = afresh or not len(ids)

    k = partitions or min(math.ceil(len(users) / (_FILL * cap)), len(users))
    if not afresh:
        k = max(len(ids), math.ceil(len(users) / cap))
    fill = _FILL if partitions is None else 1 / (1 + _IMBALANCE)
    limits = np.full(k, float(min(cap, math.ceil(len(users) / k / fill))))
    scratch = Scratch(buffer_bytes(None))
    problem = Problem(
        sizes=np.ones(len(users)),
        targets=np.full(k, len(users) / k),
        limits=limits,
        load_graph=lambda: link_and_taste_graph(view, users, scratch),
        scratch=scratch,
        preset="fast",
        progress=refreshing.progress,
    )
    if k == 1:
        parts = np.zeros(len(users), np.int32)
    elif afresh:
        parts = multilevel(problem)
    else:
        earlier = np.where(np.isin(labels, ids), np.searchsorted(ids, labels), -1)
        parts = update_parts(problem, earlier)
    if partitions is not None:
        parts = repair(problem, parts)
    labels = _keep_ids(parts, labels, ids)[parts]
    with refreshing.committing() as engine:
        engine.settle(users, labels, cap)
        engine.writer.set_fact(_REGROUPED_AT, edits)
        if afresh:
            engine.writer.set_fact(_CUT_AFRESH_AT, edits)
    view.advance()


def _cap_for(view: View, partitions: int) -> int:
    users = len(view.live_users())
    if partitions > users:
        wanted = f"{counted(partitions, 'partitions')} of {counted(users, 'users')}"
        raise InputError(f"cannot make {wanted}; ask for fewer")
    cap = max(2, math.ceil(users / partitions / _FILL))
    entries = 2 * view.fact(LINK_COUNT) + view.fact(RATING_TOTAL)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    # Two clusters are in memory at a time, and may take half of it.
    fewest = max(users / _FILL / MOST_CLUSTER_SIZE, 4 * entries * _LOADED_BYTES / _FILL / memory)
    if partitions < fewest:
        raise InputError(
            f"partitions of {cap:,} users would not fit: one holds at most {MOST_CLUSTER_SIZE:,}, "
            f"and two at most {show_size(memory // 2)}; ask for {math.ceil(fewest):,} or more"
        )
    return cap


def _keep_ids(parts: np.ndarray, labels: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """An id for each part: of `ids`, the one it overlaps most that is not taken, or a new one."""
    known = np.isin(labels, ids)
    pairs, overlaps = np.unique(
        parts[known].astype(np.int64) << 32 | labels[known], return_counts=True
    )
    names, taken = np.full(parts.max() + 1, -1, np.int32), set()
    for pair in pairs[np.argsort(-overlaps, kind="stable")[: 4 * len(names)]].tolist():
        part, label = pair >> 32, pair & 0xFFFFFFFF
        if names[part] < 0 and label not in taken:
            names[part] = label
            taken.add(label)
    unnamed = np.flatnonzero((names < 0) & (np.bincount(parts) > 0))
    names[unnamed] = np.setdiff1d(np.arange(len(names)), names)[: len(unnamed)]
    return names
