"""The accuracy of rankings. Every array has rows of (user, item), as whole numbers from 0."""

from typing import NamedTuple

import numpy as np

from coterie.stream.errors import InputError


class Accuracy(NamedTuple):
    ndcg: float
    recall: float
    precision: float
    users: int  # those with both training and test rows, over whom the means are taken
    seen: int  # ranked pairs that are also training pairs; a sound ranking has none


def measure_ranking(
    ranked: np.ndarray, train: np.ndarray, test: np.ndarray, k: int = 10
) -> Accuracy:
    """NDCG, recall and precision at k, where `ranked` lists each user's items best first.

    All of a user's test items are relevant, even those that nobody has in training. A user with
    no ranking scores 0, and an item ranked twice is found once.

    >>> measure_ranking(np.array([[0, 2], [0, 3]]), np.array([[0, 1]]), np.array([[0, 2]]))
    Accuracy(ndcg=1.0, recall=1.0, precision=0.1, users=1, seen=0)
    """
    relevant = np.unique(_keys(test[np.isin(test[:, 0], train[:, 0])]))
    users, counts = np.unique(relevant >> 32, return_counts=True)
    if not len(users):
        raise InputError("no user has both training and test rows, so nothing can be measured")
    keys, first_rows = np.unique(_keys(ranked), return_index=True)
    ranks = ranks_within(ranked[:, 0])[first_rows]
    found = np.isin(keys, relevant) & (ranks < k)
    hit_users = np.searchsorted(users, keys[found] >> 32)
    discounts = 1 / np.log2(np.arange(k) + 2)
    ideal = np.cumsum(discounts)[np.minimum(counts, k) - 1]
    return Accuracy(
        ndcg=float(np.sum(discounts[ranks[found]] / ideal[hit_users]) / len(users)),
        recall=float(np.sum(1 / counts[hit_users]) / len(users)),
        precision=len(hit_users) / (k * len(users)),
        users=len(users),
        seen=int(np.isin(keys, _keys(train)).sum()),
    )


def rank_by_popularity(train: np.ndarray, k: int = 10) -> np.ndarray:
    """The baseline: for each training user, the k most popular items that are not their own."""
    known = np.unique(_keys(train))
    users, history = np.unique(known >> 32, return_counts=True)
    items, popularity = np.unique(known & 0xFFFFFFFF, return_counts=True)
    items = items[np.argsort(-popularity, kind="stable")]
    # However popular a user's own items are, k others are among the first history + k.
    owners = np.repeat(users, np.minimum(history + k, len(items)))
    candidates = np.column_stack([owners, items[ranks_within(owners)]])
    unseen = unseen_rows(candidates, train)
    return unseen[ranks_within(unseen[:, 0]) < k]


def unseen_rows(ranked: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return ranked[~np.isin(_keys(ranked), _keys(seen))]


def root_mean_square(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def ranks_within(groups: np.ndarray) -> np.ndarray:
    """For each entry, how many equal entries come before it."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _keys(pairs: np.ndarray) -> np.ndarray:
    return pairs[:, 0].astype(np.int64) << 32 | pairs[:, 1]
