"""Speed cases for people you may know and similar items, beside the plainest SciPy for each."""

from collections import deque

import numpy as np

from coterie.api import Coterie
from coterie.bench.process import Cost, coterie_command
from coterie.bench.speed_recommend import rank_through_friends
from coterie.bench.workload import Comparison, Workload, time_each

_QUERIES = 201
_MUTUAL_FRIENDS = "SciPy ranking by mutual friends"


def one_user_python(workload: Workload) -> Comparison:
    users, friends = workload.town_matrices.users, workload.town_matrices.friends
    rows = np.random.default_rng(0).integers(len(users), size=_QUERIES).tolist()
    with Coterie.open(workload.town_store) as town:
        ours = time_each(town.people, [users[row] for row in rows])
    theirs = time_each(
        lambda row: rank_through_friends(friends, friends, slice(row, row + 1)), rows
    )
    return Comparison(workload.town_label, ours, _MUTUAL_FRIENDS, theirs)


def all_users_command(workload: Workload) -> Comparison:
    command = coterie_command("people", workload.town_store, "--all")
    return _beside_mutual_friends(workload, workload.time_command(command))


def all_users_python(workload: Workload) -> Comparison:
    with Coterie.open(workload.town_store) as town:
        ours = workload.time_call(lambda: deque(town.people_all(), maxlen=0))
    return _beside_mutual_friends(workload, ours)


def similar_python(workload: Workload) -> Comparison:
    items, outings = workload.town_matrices.items, workload.town_matrices.outings
    raters = outings.T.tocsr()
    lengths = np.sqrt(np.maximum(np.diff(raters.indptr), 1))

    def cosines(row: int) -> np.ndarray:
        shared = raters[row : row + 1] @ outings
        return shared.indices[np.argsort(-shared.data / lengths[shared.indices])[:11]]

    rows = np.random.default_rng(0).integers(len(items), size=_QUERIES).tolist()
    with Coterie.open(workload.town_store) as town:
        ours = time_each(town.similar, [items[row] for row in rows])
    return Comparison(workload.town_label, ours, "SciPy cosines", time_each(cosines, rows))


def _beside_mutual_friends(workload: Workload, ours: Cost) -> Comparison:
    friends = workload.town_matrices.friends
    theirs = workload.time_call(lambda: rank_through_friends(friends, friends, slice(None)))
    return Comparison(workload.town_label, ours, _MUTUAL_FRIENDS, theirs)
