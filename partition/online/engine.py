"""The clustering engine: it keeps every user of a store in a cluster within the size cap."""

from dataclasses import replace

import numpy as np

from coterie.partition.multilevel.bisection import grow_side, improve_sides
from coterie.partition.online.floating import FLOATED, TASTE_KNN
from coterie.partition.online.membership import CLUSTER, SETTLED, STALE
from coterie.partition.online.residency import PEAK, SLOTS, ClusterSlots
from coterie.partition.online.three_case import (
    ID_COUNT,
    LOWEST_FREE,
    POOL,
    Clusters,
    list_members,
    move_users,
    place_links,
    pool_unplaced,
)
from coterie.stream.runtime.threads import in_order
from coterie.stream.store.column import Column, ColumnSpec
from coterie.stream.store.manifest import Fact
from coterie.stream.store.schema import DEGREE, USERS
from coterie.stream.store.writer import Writer
from coterie.stream.write.apply import Changes

_POOL = Fact("pool", -1)  # the cluster that takes users with no links
EDITS = Fact("edits", 0)  # a count of the users added and the records changed, which only rises
_SPLIT_SHARE = 0.6  # the most of a split cluster that either side takes


class Engine:
    """Stages its changes in the writer, so that clusters commit together with the graph."""

    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self.slots = ClusterSlots()
        self._edited = Column(ColumnSpec("edited since a refresh began", np.bool_, True))
        self._moved = Column(ColumnSpec("moved", np.bool_))
        self._counters = np.array([0, 0, 0, writer.fact(_POOL)])
        self._recount()

    def place(self, changes: Changes) -> None:
        """Follow a batch: the three cases for each new link, pools for the rest, then splits."""
        writer, cap = self.writer, self.writer.settings.max_cluster_size
        known = len(self._clusters.label)
        for links in changes.links:
            self._grow(len(links.first))
            place_links(self._clusters, links, cap, float(writer.settings.merge_ratio))
        self._grow(writer.count(USERS) - known)
        pool_unplaced(self._clusters, known, cap)
        edits = writer.count(USERS) - known + sum(map(len, changes.edited_users))
        writer.add_fact(EDITS, edits + len(changes.forgotten))
        for users in changes.edited_users:
            self.mark_stale(users)
            self._edited.grow(writer.count(USERS))[users] = True
            if changes.links:
                writer.column(DEGREE).touch(users)
        if len(changes.forgotten):
            self._forget(changes.forgotten)
        self.split_oversized()

    def settle(self, users: np.ndarray, labels: np.ndarray, cap: int) -> None:
        """Put users in new clusters, chosen from their whole neighbourhoods."""
        writer, alive = self.writer, self._clusters.label[users] >= 0
        users, labels = users[alive], labels[alive]
        writer.configure(replace(writer.settings, max_cluster_size=cap))
        self._clusters.moved[users] = self._clusters.label[users] != labels
        self._clusters.label[users] = labels
        writer.column(SETTLED).set(users[~self._clusters.settled[users]], True)
        self._counters[POOL] = -1
        self._recount()
        self.split_oversized()

    def members(self, clusters: np.ndarray) -> list[np.ndarray]:
        """The users of each of these clusters, in rising order."""
        ends = np.cumsum(self._clusters.size[clusters])
        return np.split(list_members(self._clusters, clusters), ends)[:-1]

    def begin_refresh(self) -> None:
        self._edited.grow(self.writer.count(USERS))[:] = False

    def mark_fitted(self, users: np.ndarray) -> None:
        edited = self._edited.grow(self.writer.count(USERS))
        self.writer.column(STALE).set(users[~edited[users]], False)

    def record_peak(self, slots: ClusterSlots) -> None:
        self.writer.set_fact(PEAK, max(self.writer.fact(PEAK), slots.peak))

    def split_oversized(self) -> None:
        cap = self.writer.settings.max_cluster_size
        while len(
            oversized := np.flatnonzero(self._clusters.size[: self._counters[ID_COUNT]] > cap)
        ):
            self._grow(len(oversized))
            with self.slots.turn:
                for leavers in in_order(self._lighter_side, self.members(oversized), SLOTS):
                    move_users(self._clusters, leavers, True)
            self.record_peak(self.slots)
        self._record_moves()

    def _lighter_side(self, members: np.ndarray) -> np.ndarray:
        """The members on the smaller side of a light cut."""
        most = max((len(members) + 1) // 2, int(len(members) * _SPLIT_SHARE))
        with self.slots.load(self.writer, members) as loaded:
            sides = grow_side(loaded.links, float(len(members) // 2), float(most), 0)
            improve_sides(loaded.links, sides, np.full(2, float(most)), 2, 0)
        return members[sides == int(2 * sides.sum() < len(members))]

    def _forget(self, users: np.ndarray) -> None:
        """What others derived from these users goes when their clusters are next fitted."""
        for members in self.members(np.unique(self._clusters.label[users]).astype(np.int64)):
            self.mark_stale(members)
        move_users(self._clusters, users, False)
        for spec in (FLOATED, TASTE_KNN):
            self.writer.erase_rows(spec, users)

    def _recount(self) -> None:
        """Rebuild all that is kept for each cluster from the labels."""
        label, settled = (self.writer.array(spec, USERS) for spec in (CLUSTER, SETTLED))
        self._per_cluster = [Column(ColumnSpec("", np.int32, default)) for default in (0, 0, -1)]
        for column, counted in zip(self._per_cluster, (label >= 0, settled), strict=False):
            column.append(np.bincount(label[counted]))
        self._counters[[LOWEST_FREE, ID_COUNT]] = 0, len(self._per_cluster[0].array)
        self._grow(0)

    def _grow(self, new_clusters: int) -> None:
        """Make room for the store's users, and for founding this many clusters."""
        label, degree, settled = (self.writer.array(x, USERS) for x in (CLUSTER, DEGREE, SETTLED))
        ids = self._counters[ID_COUNT] + new_clusters + 1
        size, settled_count, merged_into = (column.grow(ids) for column in self._per_cluster)
        moved = self._moved.grow(len(label))
        self._clusters = Clusters(
            label, degree, settled, moved, size, settled_count, merged_into, self._counters
        )

    def mark_stale(self, users: np.ndarray) -> None:
        stale = self.writer.array(STALE, USERS)
        self.writer.column(STALE).set(users[~stale.take(users)], True)

    def _record_moves(self) -> None:
        moved = np.flatnonzero(self._clusters.moved)
        self._clusters.moved[moved] = False
        self.writer.column(CLUSTER).touch(moved)
        self.writer.column(SETTLED).touch(moved)
        self.mark_stale(moved)
        self.writer.set_fact(_POOL, int(self._counters[POOL]))
