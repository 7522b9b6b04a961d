"""Speed cases for refreshing and recommending, beside the plainest SciPy that does a like job."""

from collections import deque

import numpy as np
from scipy import sparse

from coterie.api import Coterie
from coterie.bench.measures import ranks_within
from coterie.bench.process import Cost, coterie_command, run_process
from coterie.bench.workload import Comparison, TownMatrices, Workload, time_each, time_once

_QUERIES = 201
_FRIENDS_ITEMS = "SciPy ranking friends' items"


def refresh_command(workload: Workload) -> Comparison:
    def attempt() -> Cost:
        return run_process(coterie_command("refresh", workload.new_town_store(refresh=False)))

    return _beside_mutual_friends(workload, workload.best(attempt))


def refresh_python(workload: Workload) -> Comparison:
    def attempt() -> Cost:
        with Coterie.open(workload.new_town_store(refresh=False)) as town:
            return time_once(town.refresh)

    return _beside_mutual_friends(workload, workload.best(attempt))


def one_user_python(workload: Workload) -> Comparison:
    matrices = workload.town_matrices
    rows = np.random.default_rng(0).integers(len(matrices.users), size=_QUERIES).tolist()
    with Coterie.open(workload.town_store) as town:
        ours = time_each(town.recommend, [matrices.users[row] for row in rows])
    theirs = time_each(lambda row: _rank_friends_items(matrices, slice(row, row + 1)), rows)
    return Comparison(workload.town_label, ours, _FRIENDS_ITEMS, theirs)


def all_users_command(workload: Workload) -> Comparison:
    command = coterie_command("recommend", workload.town_store, "--all")
    return _beside_friends_items(workload, workload.time_command(command))


def all_users_python(workload: Workload) -> Comparison:
    with Coterie.open(workload.town_store) as town:
        ours = workload.time_call(lambda: deque(town.recommend_all(), maxlen=0))
    return _beside_friends_items(workload, ours)


def _beside_mutual_friends(workload: Workload, ours: Cost) -> Comparison:
    friends = workload.town_matrices.friends
    theirs = workload.time_call(lambda: friends @ friends)
    return Comparison(workload.town_label, ours, "SciPy counting mutual friends", theirs)


def _beside_friends_items(workload: Workload, ours: Cost) -> Comparison:
    matrices = workload.town_matrices
    theirs = workload.time_call(lambda: _rank_friends_items(matrices, slice(None)))
    return Comparison(workload.town_label, ours, _FRIENDS_ITEMS, theirs)


def _rank_friends_items(town: TownMatrices, users: slice) -> np.ndarray:
    return rank_through_friends(town.friends, town.outings, users)


def rank_through_friends(
    friends: sparse.csr_array, owned: sparse.csr_array, users: slice
) -> np.ndarray:
    """For each user, the ten columns of `owned` that they lack and most of their friends have."""
    votes = friends[users] @ owned
    votes = (votes - votes * owned[users]).tocoo()
    order = np.lexsort((-votes.data, votes.row))
    return votes.col[order[ranks_within(votes.row[order]) < 10]]
