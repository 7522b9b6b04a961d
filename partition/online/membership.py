"""Who is in which cluster, as a store keeps it, and the measures of that."""

import numpy as np

from coterie.stream.runtime.jit import hot
from coterie.stream.runtime.sorting import stable_order
from coterie.stream.store.column import ColumnSpec
from coterie.stream.store.pages import SparseRows
from coterie.stream.store.schema import TIES, USERS, link_weight
from coterie.stream.store.view import View

CLUSTER = ColumnSpec("cluster", np.int32, -1)
SETTLED = ColumnSpec("settled", np.bool_)
STALE = ColumnSpec("stale", np.bool_, True)  # changed since the user's cluster was last fitted


def cluster_sizes(view: View) -> dict[int, int]:
    labels = view.array(CLUSTER, USERS)
    sizes = np.bincount(labels[labels >= 0])
    clusters = np.flatnonzero(sizes)
    return dict(zip(clusters.tolist(), sizes[clusters].tolist(), strict=True))


def stale_clusters(view: View) -> list[np.ndarray]:
    """The members of each cluster that has stale users, those with the most of them first."""
    labels = view.array(CLUSTER, USERS)
    counts = np.bincount(
        labels[view.array(STALE, USERS) & (labels >= 0)], minlength=labels.max(initial=0) + 1
    )
    users = np.flatnonzero((counts[labels] > 0) & (labels >= 0)).astype(np.int32)
    places = np.argsort(np.argsort(-counts, kind="stable"))[labels[users]]
    return np.split(users[stable_order(places)], np.cumsum(np.bincount(places)))[:-1]


def count_cut_links(view: View) -> int:
    labels = view.array(CLUSTER, USERS)
    return sum(view.table(TIES).map(lambda rows: _cut_ends(rows, labels))) // 2


@hot
def _cut_ends(ties: SparseRows, labels: np.ndarray) -> int:
    count = 0
    for index, user in enumerate(ties.ids):
        for entry in range(ties.offsets[index], ties.offsets[index + 1]):
            apart = labels[ties.columns[entry]] != labels[user]
            count += apart & (link_weight(ties.values, entry) > 0)
    return count
