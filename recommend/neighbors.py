"""The partition's own model: each member's learned weights on their cluster and its halo."""

import contextlib
from collections.abc import Iterator

import numpy as np

from coterie.partition.floating import KINDRED
from coterie.partition.lender import Lender, Resident
from coterie.recommend.regression import Regression, Ridge
from coterie.stream.pages import Rows, join_rows
from coterie.stream.progress import Progress
from coterie.stream.schema import ITEMS, RATER_COUNT, RATERS, RATINGS, USERS
from coterie.stream.table import heap_table, sort_entries
from coterie.stream.writer import Writer

_KINDRED = Ridge(candidates=16, search=1 << 13, sweeps=0)
_NEIGHBORS = Ridge(candidates=80, search=1 << 16, sweeps=3, penalty=10.0, growth=4.0)


class NeighborFit:
    def __init__(self, writer: Writer, lender: Lender) -> None:
        self._writer, self._lender = writer, lender
        # Sharing a rare item says more than sharing a popular one.
        counts = np.maximum(writer.array(RATER_COUNT, ITEMS), 1).astype(np.float32)
        weights = (counts / (np.average(counts, weights=counts) if len(counts) else 1)) ** -0.2
        self._regression = Regression(writer.count(USERS), weights, writer.liking_scale)

    def kindred(self, users: np.ndarray, progress: Progress) -> Iterator[Rows]:
        """The users nearest in taste to each of these, in whichever cluster. Reads the map."""
        ratings, raters, done = self._writer.table(RATINGS), self._writer.table(RATERS), 0
        for rows in self._regression.fit(ratings, raters, users, _KINDRED):
            yield rows
            progress("Floating edges by taste", done := done + len(rows.ids), len(users))

    def neighbors(self, cluster: Resident, users: np.ndarray, hidden: Rows | None = None) -> Rows:
        """The weights of some members. `hidden` ratings, all tombstones, are left out."""
        with self._halo(cluster.members) as halo:
            rows = join_rows([cluster.ratings, halo.ratings])
            owners, items, values = rows.owners(), rows.columns, rows.values[:, :1]
            if hidden is not None:
                shown = ~np.isin(_keys(rows), _keys(hidden))
                owners, items, values = owners[shown], items[shown], values[shown]
            by_user = heap_table(RATERS, sort_entries(owners, items, values))
            by_item = heap_table(RATERS, sort_entries(items, owners, values))
            return join_rows(list(self._regression.fit(by_user, by_item, users, _NEIGHBORS)))

    def _halo(self, members: np.ndarray) -> contextlib.AbstractContextManager[Resident]:
        """The outsiders who are nearest in taste to the members, as many as a cluster may hold."""
        settings = self._writer.settings
        kindred = self._writer.table(KINDRED).rows(members)
        others, places = np.unique(kindred.columns, return_inverse=True)
        votes = np.bincount(places, kindred.values[:, 0], len(others))
        outside = np.flatnonzero(~np.isin(others, members, assume_unique=True))
        room = 0 if "halo" in settings.without else settings.max_cluster_size
        chosen = outside[np.argsort(-votes[outside], kind="stable")[:room]]
        return self._lender.lend(np.sort(others[chosen]))


def _keys(rows: Rows) -> np.ndarray:
    return rows.owners().astype(np.int64) << 32 | rows.columns
