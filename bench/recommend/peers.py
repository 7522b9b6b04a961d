"""Other recommenders: popularity, implicit's ALS and Surprise's rating models."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from coterie.bench.harness.ranking_metrics import (
    measure_ranking,
    rank_by_popularity,
    root_mean_square,
)
from coterie.bench.harness.workload import time_once
from coterie.bench.recommend.contenders import LIST_LENGTH, Measures, Predict, Rank, time_queries
from coterie.bench.recommend.datasets import DataSet, Ratings, hold_out, pair_matrix
from coterie.stream.errors import UsageError
from coterie.stream.runtime.threads import thread_count

Choices = Mapping[str, float]
Grid = Mapping[str, Sequence[float]]
_TUNING_SHARE = 0.15
_ALS_BATCH = 1000


class Fitted(NamedTuple):
    """A peer either ranks or predicts."""

    rank: Rank | None = None
    predict: Predict | None = None
    costs: Callable[[DataSet], Measures] | None = None


@dataclass(frozen=True)
class Peer:
    name: str
    module: str
    fit: Callable[[Ratings, Choices], Fitted]
    grid: Grid
    needs_values: bool = False
    most_users: float = math.inf

    def tune(self, train: Ratings, seed: int) -> Choices:
        """The settings that do best on a slice of the training rows."""
        options = [dict(zip(self.grid, x, strict=True)) for x in product(*self.grid.values())]
        kept, held = hold_out(train, _TUNING_SHARE, seed)
        users = np.intersect1d(kept.pairs[:, 0], held.pairs[:, 0])
        if len(options) == 1 or not len(users):
            return options[0]

        def loss(choices: Choices) -> float:
            rank, predict, _ = self.fit(kept, choices)
            if predict:
                return root_mean_square(predict(held.pairs) - held.values)
            assert rank
            return -measure_ranking(rank(users, LIST_LENGTH), kept.pairs, held.pairs).ndcg

        return min(options, key=loss)


def _popularity(train: Ratings, _: Choices) -> Fitted:
    def rank(users: np.ndarray, n: int) -> np.ndarray:
        ranked = rank_by_popularity(train.pairs, n)
        return ranked[np.isin(ranked[:, 0], users)]

    return Fitted(rank)


def _als(train: Ratings, choices: Choices) -> Fitted:
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    # Columns for items that only the test rows name would be fitted and ranked for nothing.
    items, columns = np.unique(train.pairs[:, 1], return_inverse=True)
    matrix = pair_matrix(np.column_stack([train.pairs[:, 0], columns]))
    with threadpool_limits(1, "blas"):  # as implicit advises, since it brings its own threads
        model = AlternatingLeastSquares(**choices, num_threads=thread_count(), random_state=0)
        fit_seconds = time_once(lambda: model.fit(matrix, show_progress=False)).seconds

    def answer(users: np.ndarray, n: int = LIST_LENGTH) -> list[tuple[np.ndarray, np.ndarray]]:
        batches = np.split(users, range(_ALS_BATCH, len(users), _ALS_BATCH))
        return [model.recommend(batch, matrix[batch], min(n, len(items))) for batch in batches]

    def rank(users: np.ndarray, n: int) -> np.ndarray:
        picks, scores = map(np.vstack, zip(*answer(users, n), strict=True))
        unseen = scores > np.finfo(np.float32).min  # a short list is padded with seen items
        return np.column_stack([users[np.nonzero(unseen)[0]], items[picks[unseen]]])

    def query_costs(data: DataSet, blas_threads: int) -> Measures:
        with threadpool_limits(blas_threads, "blas"):
            return time_queries(data, lambda x: model.recommend(x, matrix[x], LIST_LENGTH), answer)

    def costs(data: DataSet) -> Measures:
        # Its queries multiply through BLAS, so they get whichever limit serves them better.
        runs = [query_costs(data, threads) for threads in {1, thread_count()}]
        return min(runs, key=lambda run: run["query_seconds"]) | {
            "users_per_second": max(run["users_per_second"] for run in runs),
            "fit_seconds": fit_seconds,
        }

    return Fitted(rank, costs=costs)


def _surprise(model: Any, train: Ratings) -> Fitted:
    from surprise import Dataset, Reader

    reader = Reader(rating_scale=(train.values.min(), train.values.max()))
    rows = zip(*train.pairs.T.tolist(), train.values.tolist(), train.times.tolist(), strict=True)
    model.fit(Dataset(reader).construct_trainset(list(rows)))
    return Fitted(predict=lambda pairs: np.array([model.predict(*x).est for x in pairs.tolist()]))


def _biases(train: Ratings, choices: Choices) -> Fitted:
    from surprise import BaselineOnly

    return _surprise(BaselineOnly(dict(choices), verbose=False), train)


def _knn(train: Ratings, choices: Choices) -> Fitted:
    from surprise import KNNBaseline

    similarity = {"name": "pearson_baseline", "user_based": True}
    model = KNNBaseline(choices["k"], choices["min_k"], similarity, dict(choices), verbose=False)
    return _surprise(model, train)


def _svd(train: Ratings, choices: Choices) -> Fitted:
    from surprise import SVD

    return _surprise(SVD(**choices, random_state=0), train)


_ALS: Grid = {
    "factors": [128],
    "iterations": [12],
    "regularization": [10.0, 30.0, 100.0],
    "alpha": [5.0, 20.0],
}
_BIASES: Grid = {"reg_u": [5.0, 15.0], "reg_i": [2.0, 5.0, 10.0]}
_KNN: Grid = {"k": [40], "min_k": [1, 5], "reg_u": [5.0], "reg_i": [5.0]}
_SVD: Grid = {"n_factors": [10, 100], "n_epochs": [30], "lr_all": [0.005, 0.01], "reg_all": [0.1]}
PEERS = {
    peer.name: peer
    for peer in (
        Peer("popularity", "numpy", _popularity, {}),
        Peer("als", "implicit", _als, _ALS),
        Peer("biases", "surprise", _biases, _BIASES, needs_values=True),
        # It holds five matrices of users by users: a gigabyte at this size.
        Peer("knn", "surprise", _knn, _KNN, needs_values=True, most_users=5000),
        Peer("svd", "surprise", _svd, _SVD, needs_values=True),
    )
}


def choose_peers(text: str | None) -> list[Peer]:
    """The peers in a list such as `popularity,als:alpha=20`. None is all that are installed."""
    if text is None:
        return [peer for peer in PEERS.values() if find_spec(peer.module)]
    return [] if text == "none" else [_named_peer(*entry.split(":")) for entry in text.split(",")]


def _named_peer(name: str, *settings: str) -> Peer:
    if name not in PEERS:
        raise UsageError(f"there is no peer {name!r}; choose from {', '.join(PEERS)}, or none")
    peer = PEERS[name]
    if not find_spec(peer.module):
        raise UsageError(f"{name} needs {peer.module}; pip install 'coterie[peers]'")
    return replace(peer, grid={**peer.grid, **dict(_setting(peer, text) for text in settings)})


def _setting(peer: Peer, text: str) -> tuple[str, list[float]]:
    key, _, value = text.partition("=")
    if key not in peer.grid:
        raise UsageError(
            f"{peer.name} has no setting {key!r}; it has {', '.join(peer.grid) or 'none'}"
        )
    usual = peer.grid[key][0]
    try:
        if 0 < (number := type(usual)(value)) < math.inf:
            return key, [number]
    except ValueError:
        pass
    raise UsageError(f"cannot read {text!r}; give a positive number, as in {key}={usual:g}")
