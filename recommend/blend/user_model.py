"""The partition's own model: each member's learned weights on their cluster and its halo."""

from functools import partial
from typing import NamedTuple

import numpy as np

from coterie.partition.online.floating import TASTE_KNN, float_edges
from coterie.recommend.blend.ridge import Regression, Ridge
from coterie.recommend.blend.state import Mix
from coterie.stream.graph.csr import Graph
from coterie.stream.runtime.executor import Executor
from coterie.stream.store.pages import SparseRows, join_rows
from coterie.stream.store.scale import Scale
from coterie.stream.store.schema import ITEMS, RATER_COUNT, RATERS, USERS
from coterie.stream.store.table import heap_table, sort_entries
from coterie.stream.store.view import View

NEAREST = Ridge(candidates=16, search=1 << 13, sweeps=0)
LEARNED = Ridge(candidates=80, search=1 << 16, sweeps=3, penalty=10.0, growth=4.0)


class ClusterFit(NamedTuple):
    """What the fits of all clusters share."""

    regression: Regression
    scale: Scale
    executor: Executor


def user_regression(view: View, mix: Mix) -> Regression:
    # Sharing a rare item says more than sharing a popular one.
    counts = np.maximum(view.array(RATER_COUNT, ITEMS), 1).astype(np.float32)
    weights = (counts / (np.average(counts, weights=counts) if len(counts) else 1)) ** -0.2
    scale = view.scale.lenient(mix.leniency)
    return Regression(view.count(USERS), weights, scale, scale)


def halo_of(view: View, members: np.ndarray) -> np.ndarray:
    """The outsiders who are nearest in taste to the members, as many as a cluster may hold."""
    nearest = view.table(TASTE_KNN).rows(members)
    others, places = np.unique(nearest.columns, return_inverse=True)
    votes = np.bincount(places, nearest.values[:, 0], len(others))
    outside = np.flatnonzero(~np.isin(others, members, assume_unique=True))
    room = 0 if "halo" in view.settings.without else view.settings.max_cluster_size
    return np.sort(others[outside[np.argsort(-votes[outside], kind="stable")[:room]]])


def fit_cluster(
    fit: ClusterFit, task: tuple[Graph, SparseRows, SparseRows]
) -> tuple[SparseRows, SparseRows]:
    """From the members' links and ratings, and the halo's ratings: weights and floated edges."""
    links, ratings, halo = task
    jobs = [
        partial(float_edges, links, ratings, fit.scale),
        partial(_learn_weights, fit, ratings, halo),
    ]
    floated, weights = fit.executor.map(lambda _, job: job(), None, jobs)
    return weights, floated


def _learn_weights(fit: ClusterFit, ratings: SparseRows, halo: SparseRows) -> SparseRows:
    rows = join_rows([ratings, halo])
    owners, items, values = rows.owners(), rows.columns, rows.values[:, :1]
    by_user = heap_table(RATERS, sort_entries(owners, items, values))
    by_item = heap_table(RATERS, sort_entries(items, owners, values))
    return join_rows(list(fit.regression.fit(by_user, by_item, ratings.ids, LEARNED, fit.executor)))
