"""The one way to bring a cluster's adjacency onto the heap, two clusters at most."""

import contextlib
import threading
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from coterie.stream.graph.csr import Graph, packed_graph
from coterie.stream.runtime.jit import kernel
from coterie.stream.store.manifest import Fact
from coterie.stream.store.pages import Cursor, SparseRows, read_row, row_bound
from coterie.stream.store.schema import RATINGS, TIES, link_weight
from coterie.stream.store.view import View

SLOTS = 2
PEAK = Fact("peak resident clusters", 0)


class LoadedCluster:
    """A cluster or a halo in a slot. Each part of it is read when first used."""

    def __init__(self, view: View, members: np.ndarray) -> None:
        self.members = members
        self._ties, self._ratings = view.table(TIES), view.table(RATINGS)

    @cached_property
    def links(self) -> Graph:
        """The links among the members, who are numbered by their place in `members`."""
        return _inner_links(self._ties.cursor(), self.members)

    @cached_property
    def ratings(self) -> SparseRows:
        return self._ratings.rows(self.members)


class ClusterSlots:
    """Hands out the slots, and counts the most that were out at once.

    Splits and a background refresh each use both slots, so each holds `turn` while it does.
    """

    def __init__(self) -> None:
        self.turn = threading.Lock()
        self.peak = self._lent = 0
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def load(self, view: View, members: np.ndarray) -> Iterator[LoadedCluster]:
        """`members` are user numbers in rising order. The resident is emptied on return."""
        with self._lock:
            if self._lent == SLOTS:
                raise RuntimeError(f"a third cluster was asked for while {SLOTS} are in memory")
            loaded = LoadedCluster(view, members)
            self._lent += 1
            self.peak = max(self.peak, self._lent)
        try:
            yield loaded
        finally:
            vars(loaded).clear()
            with self._lock:
                self._lent -= 1


@kernel
def _inner_links(ties: Cursor, members: np.ndarray) -> Graph:
    room = 0
    sieve = np.zeros(1 << 16, np.bool_)  # spares most outsiders the search
    for member in members:
        room += min(row_bound(ties, member), len(members))
        sieve[member & 0xFFFF] = True
    offsets = np.zeros(len(members) + 1, np.int64)
    neighbors, weights = np.empty(room, np.uint32), np.empty(room, np.float32)
    count = 0
    for index, member in enumerate(members):
        for entry in range(read_row(ties, member)):
            other, weight = ties.columns[entry], link_weight(ties.values, entry)
            if weight > 0 and sieve[other & 0xFFFF]:
                place = np.searchsorted(members, other)
                if place < len(members) and members[place] == other:
                    # Clipped so that sums of any finite weights stay finite in float32.
                    neighbors[count], weights[count] = place, min(max(weight, 1e-30), 1e30)
                    count += 1
        offsets[index + 1] = count
    return packed_graph(offsets, neighbors, weights, np.ones(len(members)))
