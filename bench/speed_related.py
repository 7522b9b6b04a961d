"""Speed cases for related nodes and node vectors, beside the plainest NumPy and SciPy for each."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds

import coterie
from coterie.api import Coterie
from coterie.bench.process import Cost, coterie_command
from coterie.bench.workload import Comparison, Workload, time_each
from coterie.recommend.pfpf import score_walks
from coterie.recommend.walker import walk
from coterie.relating import open_network

_QUERIES, _SEEDS = 21, 5
_ROUNDS = 30  # of power iteration, which leave under 1% of the probability unspread
_WALKS, _STEPS = 50_000, 80


def ppr_python(workload: Workload) -> Comparison:
    friends = workload.town_matrices.friends
    theirs = time_each(partial(_power_iteration, friends), _queries(workload))
    return Comparison(workload.town_label, _ask(workload, "ppr"), "SciPy power iteration", theirs)


def pfpf_python(workload: Workload) -> Comparison:
    """With first-order walks, which are all that the baseline can take."""
    friends = workload.town_matrices.friends
    theirs = time_each(
        lambda seeds: score_walks(_numpy_walks(friends, np.repeat(seeds, 100), 100)),
        _queries(workload),
    )
    return Comparison(workload.town_label, _ask(workload, "pfpf", p=1, q=1), "NumPy walks", theirs)


def ppr_command(workload: Workload) -> Comparison:
    store, seed = workload.town_store, workload.town_matrices.users[0]
    ours = workload.time_command(coterie_command("related", store, "--seeds", seed))
    theirs = workload.time_command(coterie_command("people", store, seed))
    return Comparison(workload.town_label, ours, "coterie people", theirs)


def walks_python(workload: Workload) -> Comparison:
    friends = workload.town_matrices.friends
    starts = np.resize(np.flatnonzero(np.diff(friends.indptr)), _WALKS)
    with open_network(workload.town_store) as network:
        ours = workload.time_call(partial(walk, network.whole_ways, starts, _STEPS))
    theirs = workload.time_call(partial(_numpy_walks, friends, starts, _STEPS))
    label = f"{_WALKS * _STEPS:,} steps in a {workload.town_label}"
    return Comparison(label, ours, "NumPy walks", theirs)


def embed_python(workload: Workload) -> Comparison:
    """`coterie-bench related vectors` has the true peer, which needs an environment of its own."""
    ours = workload.time_call(partial(coterie.embed, workload.town_store))
    theirs = workload.time_call(partial(svds, workload.town_matrices.friends, 128))
    return Comparison(workload.town_label, ours, "SciPy SVD of the links, rank 128", theirs)


def _queries(workload: Workload) -> list[np.ndarray]:
    linked = np.flatnonzero(np.diff(workload.town_matrices.friends.indptr))
    return list(np.random.default_rng(0).choice(linked, (_QUERIES, _SEEDS)))


def _ask(workload: Workload, method: str, **settings: Any) -> Cost:
    users = workload.town_matrices.users
    queries = [[users[row] for row in rows] for rows in _queries(workload)]
    with Coterie.open(workload.town_store) as town:
        return time_each(partial(town.related, method=method, **settings), queries)


def _power_iteration(friends: sparse.csr_array, seeds: np.ndarray) -> np.ndarray:
    degrees = np.maximum(np.diff(friends.indptr), 1).astype(np.float32)
    scores = np.zeros(len(degrees), np.float32)
    for _ in range(_ROUNDS):
        scores = 0.85 * (friends @ (scores / degrees))
        scores[seeds] += 0.15 / len(seeds)
    return np.argpartition(-scores, 50)[:50]


def _numpy_walks(friends: sparse.csr_array, starts: np.ndarray, steps: int) -> np.ndarray:
    random, path = np.random.default_rng(0), [starts]
    for _ in range(steps):
        first, last = friends.indptr[path[-1]], friends.indptr[path[-1] + 1]
        path.append(
            friends.indices[first + (random.random(len(first)) * (last - first)).astype(int)]
        )
    return np.column_stack(path)
