"""What lists are like apart from being right. Histories and picks are users by items, of ones."""

import numpy as np
from scipy import sparse

NEIGHBORS = 10
_USERS_AT_ONCE = 128  # each takes a dense row as long as there are users


def diversity(history: sparse.csr_matrix, picks: sparse.csr_matrix) -> float:
    """One less the mean cosine between two items of a list, an item being the set of its users."""
    counts = picks.getnnz(axis=1)
    picks, counts = picks[counts > 1], counts[counts > 1]
    if not len(counts):
        return np.nan
    items = _unit_rows(history.T.tocsr())
    # The squared length of a sum of vectors is the sum of all their dot products.
    all_products = _squared_lengths(picks @ items)
    between = all_products - picks @ _squared_lengths(items)
    return float(1 - np.mean(between / (counts * (counts - 1))))


def distance_shift(history: sparse.csr_matrix, picks: sparse.csr_matrix) -> float:
    """The mean change in a user's summed Euclidean distance to their neighbours, given the picks.

    Neighbours are the nearest by cosine among those who share an item. An unseen pick adds one to
    the squared distance from a neighbour who lacks it, and takes one from a neighbour who has it.
    """
    users, counts = np.flatnonzero(picks.getnnz(axis=1)), picks.getnnz(axis=1)
    sizes, by_item, total = history.getnnz(axis=1), history.T.tocsr(), 0.0
    for start in range(0, len(users), _USERS_AT_ONCE):
        some = users[start : start + _USERS_AT_ONCE]
        shared = (history[some] @ by_item).toarray().astype(np.float64)
        shared[np.arange(len(some)), some] = 0
        nearest = np.argsort(-(shared**2) / np.maximum(sizes, 1), kind="stable")[:, :NEIGHBORS]
        shared = np.take_along_axis(shared, nearest, axis=1)
        gained = np.take_along_axis((picks[some] @ by_item).toarray(), nearest, axis=1)
        before = sizes[some, None] + sizes[nearest] - 2 * shared
        after = before + counts[some, None] - 2 * gained
        total += np.sum(np.sqrt(after) - np.sqrt(before), where=shared > 0)
    return float(total / len(users)) if len(users) else np.nan


def _squared_lengths(rows: sparse.csr_matrix) -> np.ndarray:
    return np.asarray(rows.power(2).sum(axis=1)).ravel()


def _unit_rows(rows: sparse.csr_matrix) -> sparse.csr_matrix:
    return sparse.diags(1 / np.sqrt(np.maximum(rows.getnnz(axis=1), 1))) @ rows
