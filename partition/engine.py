"""The clustering engine: it keeps every user of a store in a cluster within the size cap."""

import numpy as np

from coterie.partition.bisection import grow_side, improve_sides
from coterie.partition.floating import FLOATED
from coterie.partition.lender import SLOTS, Lender
from coterie.partition.membership import CLUSTER, DEGREE, SETTLED, STALE
from coterie.partition.three_case import (
    NEXT_ID,
    POOL,
    Clusters,
    index_members,
    list_members,
    move_users,
    place_links,
    pool_unplaced,
)
from coterie.stream.apply import Changes
from coterie.stream.column import Column, ColumnSpec
from coterie.stream.schema import USERS
from coterie.stream.threads import in_order
from coterie.stream.writer import Writer

_UNSTORED = (
    ColumnSpec("moved", np.bool_),
    ColumnSpec("following", np.int32),
    ColumnSpec("preceding", np.int32),
    ColumnSpec("size", np.int32),
    ColumnSpec("settled count", np.int32),
    ColumnSpec("head", np.int32, -1),
    ColumnSpec("free", np.int32),
)
_SPLIT_SHARE = 0.6  # the most of a split cluster that either side takes


class Engine:
    """Stages its changes in the writer, so that clusters commit together with the graph."""

    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self.lender = Lender(writer)
        self._unstored = [Column(spec) for spec in _UNSTORED]
        self._counters = np.array([0, 0, writer.facts.get("pool", -1)])
        self._grow()
        index_members(self._clusters)

    def place(self, changes: Changes) -> None:
        """Follow a batch: the three cases for each new link, pools for the rest, then splits."""
        writer, settings = self.writer, self.writer.settings
        known = len(self._clusters.label)
        self._grow()
        for links in changes.links:
            place_links(
                self._clusters, links, settings.max_cluster_size, float(settings.merge_ratio)
            )
            writer.column(DEGREE).touch(links.first)
            writer.column(DEGREE).touch(links.second)
        pool_unplaced(self._clusters, known, settings.max_cluster_size)
        left = self._clusters.label[changes.forgotten]
        move_users(self._clusters, changes.forgotten, False)
        if len(left):
            writer.erase_rows(FLOATED, changes.forgotten)
        # What was derived from a forgotten user goes when their cluster is next fitted.
        heads = self._clusters.head[left]
        for users in (*changes.edited_users, heads[heads >= 0]):
            self._mark_stale(users)
        self.split_oversized()

    def members(self, cluster: int) -> np.ndarray:
        return np.sort(list_members(self._clusters, cluster))

    def stale_clusters(self) -> list[int]:
        """The clusters with users who changed since they were fitted, most such users first."""
        labels = self._clusters.label[self.writer.array(STALE, USERS)]
        counts = np.bincount(labels[labels >= 0])
        return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()

    def split_oversized(self) -> None:
        sizes, cap = self._clusters.size, self.writer.settings.max_cluster_size
        while oversized := np.flatnonzero(sizes[: self._counters[NEXT_ID]] > cap).tolist():
            for leavers in in_order(self._lighter_side, map(self.members, oversized), SLOTS):
                move_users(self._clusters, leavers, True)
        self._record_moves()

    def _lighter_side(self, members: np.ndarray) -> np.ndarray:
        """The members on the smaller side of a light cut."""
        most = max((len(members) + 1) // 2, int(len(members) * _SPLIT_SHARE))
        with self.lender.lend(members) as resident:
            sides = grow_side(resident.links, float(len(members) // 2), float(most), 0)
            improve_sides(resident.links, sides, np.full(2, float(most)), 2, 0)
        return members[sides == int(2 * sides.sum() < len(members))]

    def _grow(self) -> None:
        users = self.writer.count(USERS)
        label, degree, settled = (
            self.writer.array(spec, USERS) for spec in (CLUSTER, DEGREE, SETTLED)
        )
        unstored = (column.grow(users + 2) for column in self._unstored)
        self._clusters = Clusters(label, degree, settled, *unstored, self._counters)  # type: ignore[call-arg]

    def _mark_stale(self, users: np.ndarray) -> None:
        stale = self.writer.array(STALE, USERS)
        self.writer.column(STALE).set(users[~stale[users]], True)

    def _record_moves(self) -> None:
        moved = np.flatnonzero(self._clusters.moved)
        self._clusters.moved[moved] = False
        self.writer.column(CLUSTER).touch(moved)
        self.writer.column(SETTLED).touch(moved)
        self._mark_stale(moved)
        self.writer.facts["pool"] = int(self._counters[POOL])
