"""The partition's own model: each member's learned weights on their cluster and its halo."""

from collections.abc import Iterator

import numpy as np

from coterie.partition.floating import KINDRED
from coterie.partition.lender import Resident
from coterie.recommend.learned import Mix
from coterie.recommend.regression import Regression, Ridge
from coterie.stream.pages import Rows, join_rows
from coterie.stream.progress import Progress
from coterie.stream.schema import ITEMS, RATER_COUNT, RATERS, RATINGS, USERS
from coterie.stream.table import Table, heap_table, sort_entries
from coterie.stream.view import View

_KINDRED = Ridge(candidates=16, search=1 << 13, sweeps=0)
_NEIGHBORS = Ridge(candidates=80, search=1 << 16, sweeps=3, penalty=10.0, growth=4.0)


class NeighborFit:
    def __init__(self, view: View, mix: Mix) -> None:
        self._view = view
        # Sharing a rare item says more than sharing a popular one.
        counts = np.maximum(view.array(RATER_COUNT, ITEMS), 1).astype(np.float32)
        weights = (counts / (np.average(counts, weights=counts) if len(counts) else 1)) ** -0.2
        scale = mix.interest_scale(view.liking_scale)
        self._regression = Regression(view.count(USERS), weights, scale, scale)

    def kindred(self, users: np.ndarray, progress: Progress) -> Iterator[Rows]:
        """The users nearest in taste to each of these, in whichever cluster. Reads the map."""
        ratings, raters, done = self._view.table(RATINGS), self._view.table(RATERS), 0
        for rows in self._regression.fit(ratings, raters, users, _KINDRED):
            yield rows
            progress("Floating edges by taste", done := done + len(rows.ids), len(users))

    def regress(self, ratings: Table, raters: Table, users: np.ndarray) -> Iterator[Rows]:
        """The weights of these users on any others in the tables."""
        return self._regression.fit(ratings, raters, users, _NEIGHBORS)

    def neighbors(self, cluster: Resident, halo: Resident) -> Rows:
        rows = join_rows([cluster.ratings, halo.ratings])
        owners, items, values = rows.owners(), rows.columns, rows.values[:, :1]
        by_user = heap_table(RATERS, sort_entries(owners, items, values))
        by_item = heap_table(RATERS, sort_entries(items, owners, values))
        return join_rows(list(self.regress(by_user, by_item, cluster.members)))

    def halo_of(self, members: np.ndarray) -> np.ndarray:
        """The outsiders who are nearest in taste to the members, as many as a cluster may hold."""
        settings = self._view.settings
        kindred = self._view.table(KINDRED).rows(members)
        others, places = np.unique(kindred.columns, return_inverse=True)
        votes = np.bincount(places, kindred.values[:, 0], len(others))
        outside = np.flatnonzero(~np.isin(others, members, assume_unique=True))
        room = 0 if "halo" in settings.without else settings.max_cluster_size
        chosen = outside[np.argsort(-votes[outside], kind="stable")[:room]]
        return np.sort(others[chosen])
