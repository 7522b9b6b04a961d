"""What is measured of a recommender: on held-out rows, for newcomers, and in a replay."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.stats import spearmanr

from coterie.bench.harness.ranking_metrics import (
    measure_ranking,
    ranks_within,
    root_mean_square,
    unseen_rows,
)
from coterie.bench.recommend.contenders import (
    LIST_LENGTH,
    Measures,
    Predict,
    Rank,
    Setup,
    open_trial,
)
from coterie.bench.recommend.datasets import DataSet, Ratings, pair_matrix
from coterie.bench.recommend.diversity import distance_shift, diversity

_RECALL_LENGTH = 20
_WELL_RATED = 0.75  # of the way up the scale: four stars of one to five
_VARIETY_USERS = 1000
_NEWCOMER_SHARE = 0.2


def ranking_measures(data: DataSet, rank: Rank, variety: bool) -> Measures:
    train, test, users = data.train.pairs, data.test.pairs, data.tested_users
    ranked = rank(users, _RECALL_LENGTH)
    top = ranked[ranks_within(ranked[:, 0]) < LIST_LENGTH]
    accuracy = measure_ranking(top, train, test, LIST_LENGTH)
    measures = {
        "ndcg10": accuracy.ndcg,
        "precision10": accuracy.precision,
        "recall20": measure_ranking(ranked, train, test, _RECALL_LENGTH).recall,
        "coverage": np.isin(np.unique(train[:, 1]), top[:, 1]).mean().item(),
    }
    if np.isin((well_rated := _well_rated(data))[:, 0], users).any():
        measures["well_rated_ndcg10"] = measure_ranking(top, train, well_rated, LIST_LENGTH).ndcg
    if variety:
        sample = np.random.default_rng(0).permutation(users)[:_VARIETY_USERS]
        shape = np.vstack([train, top]).max(axis=0) + 1
        history = pair_matrix(train, shape)
        picks = pair_matrix(top[np.isin(top[:, 0], sample)], shape)
        measures["diversity"] = diversity(history, picks)
        measures["distance_shift"] = distance_shift(history, picks)
    return measures


def rating_measures(data: DataSet, predict: Predict) -> Measures:
    test = data.test.rated()
    predicted = predict(test.pairs)
    measures = {"rmse": root_mean_square(predicted - test.values)}
    if np.ptp(predicted) and np.ptp(test.values):
        measures["rank_correlation"] = float(spearmanr(predicted, test.values).statistic)
    return measures


def has_values(data: DataSet) -> bool:
    """Whether there are ratings to learn from and to predict. All ones are only visits."""
    return len(np.unique(data.train.rated().values)) > 1 and len(data.test.rated().values) > 0


def _well_rated(data: DataSet) -> np.ndarray:
    if not has_values(data):
        return data.test.pairs[:0]
    values = data.train.rated().values
    return data.test.pairs[data.test.values >= values.min() + _WELL_RATED * np.ptp(values)]


def choose_newcomers(data: DataSet, seed: int) -> np.ndarray:
    """A fifth of the linked users that can be tested."""
    linked = np.intersect1d(data.links[:, 0], data.tested_users)
    count = int(_NEWCOMER_SHARE * len(linked))
    return np.sort(np.random.default_rng(seed).permutation(linked)[:count])


def newcomer_measures(
    data: DataSet, setup: Setup, models: Sequence[str], newcomers: np.ndarray
) -> dict[str, Measures]:
    """For each model, NDCG on the test rows of users whose training rows are all withheld."""
    train = data.train.take(~np.isin(data.train.pairs[:, 0], newcomers))
    test = data.test.pairs[np.isin(data.test.pairs[:, 0], newcomers)]
    popular = np.argsort(-np.bincount(train.pairs[:, 1]), kind="stable")[:LIST_LENGTH]
    for_all = np.column_stack([newcomers.repeat(len(popular)), np.tile(popular, len(newcomers))])

    def ndcg(ranked: np.ndarray) -> float:
        return measure_ranking(ranked, data.train.pairs, test, LIST_LENGTH).ndcg

    baseline = {"newcomer_popularity_ndcg10": ndcg(for_all), "newcomers": len(newcomers)}
    with open_trial(data, setup, train) as trial:
        trial.refresh()
        return {
            model: {"newcomer_ndcg10": ndcg(trial.rank(model, newcomers, LIST_LENGTH)), **baseline}
            for model in models
        }


def replay_measures(
    data: DataSet, setup: Setup, models: Sequence[str], refreshes: int, steps: int
) -> dict[str, Measures]:
    """For each model, NDCG of live answers and of the lists as they stood at the last refresh.

    The rows are cut into equal periods with a refresh between each two, and a period arrives in
    `steps` steps. Before a step, its users who have any history are asked what it will hold.
    """
    rows = data.whole.in_time_order()
    first, *periods = np.array_split(np.arange(len(rows.pairs)), refreshes + 1)
    totals, asked = {model: np.zeros(2) for model in models}, 0
    with open_trial(data, setup, rows.take(first)) as trial:
        for period in filter(len, periods):
            trial.refresh()
            frozen = {x: frozen_lists(partial(trial.rank, x), rows.take(period)) for x in models}
            for step in filter(len, np.array_split(period, steps)):
                past, coming = rows.pairs[: step[0]], rows.pairs[step]
                past = past[np.isin(past[:, 0], coming[:, 0])]
                users = np.unique(past[:, 0])
                asked += len(users)
                for model in models if len(users) else ():
                    old = frozen[model][np.isin(frozen[model][:, 0], users)]
                    lists = trial.rank(model, users, LIST_LENGTH), unseen_rows(old, past)
                    ndcg = [measure_ranking(x, past, coming, LIST_LENGTH).ndcg for x in lists]
                    totals[model] += len(users) * np.array(ndcg)
                trial.add(rows.take(step))
    return {
        model: {"live_ndcg10": live / asked, "frozen_ndcg10": stale / asked, "replayed": asked}
        for model, (live, stale) in totals.items()
        if asked
    }


def frozen_lists(rank: Rank, coming: Ratings) -> np.ndarray:
    """Lists long enough to stay full, however many of their items the coming rows use up."""
    users, counts = np.unique(coming.pairs[:, 0], return_counts=True)
    lengths = 1 << np.ceil(np.log2(counts + LIST_LENGTH)).astype(np.int64)  # few distinct ones
    return np.vstack([rank(users[lengths == n], n) for n in np.unique(lengths).tolist()])
