"""Speed cases for related nodes and node vectors, some beside the same method in NumPy or SciPy."""

from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlencode

import numpy as np
from scipy import sparse

import coterie
from coterie.api.store import Coterie
from coterie.bench.harness.process import Cost
from coterie.bench.harness.workload import Workload, time_each
from coterie.bench.speed.timers import (
    TOWN,
    TOWN_STORE,
    Baseline,
    Cases,
    Input,
    Request,
    call,
    capped,
    command,
    each,
    requests,
    rows,
    table,
)
from coterie.recommend.related.random_walk import walk
from coterie.recommend.related.transitions import global_transitions
from coterie.tasks.related import open_for_walks

_QUERIES, _SEEDS = 21, 5
_ROUNDS = 30  # of power iteration, which leave under 1% of the probability unspread
_WALKS, _STEPS = 50_000, 80


def _friends(workload: Workload) -> sparse.csr_array:
    return workload.town_data.friends


def _linked(workload: Workload) -> np.ndarray:
    return np.flatnonzero(np.diff(_friends(workload).indptr))


def _seed_rows(workload: Workload) -> list[np.ndarray]:
    return list(np.random.default_rng(0).choice(_linked(workload), (_QUERIES, _SEEDS)))


def _seeds(workload: Workload) -> list[list[str]]:
    return [[workload.town_data.users[row] for row in some] for some in _seed_rows(workload)]


def _starts(workload: Workload) -> np.ndarray:
    return np.resize(_linked(workload), _WALKS)


def _one_seed(workload: Workload) -> str:
    return workload.town_data.users[0]


def _related(name: str, naive: Callable[..., object], **settings: Any) -> Cases:
    def peer(workload: Workload) -> Cost:
        return time_each(partial(naive, _friends(workload)), _seed_rows(workload))

    def queries(workload: Workload) -> list[Request]:
        encoded = (urlencode(settings | {"seeds": x}, doseq=True) for x in _seeds(workload))
        return [("GET", f"/api/related?{query}", None) for query in encoded]

    feature = f"related by {settings['method']}"
    options = [f"--{option}={value}" for option, value in settings.items()]
    python = each(partial(Coterie.related, **settings), _seeds)
    line = command("related", TOWN_STORE, "--seeds", _one_seed, *options)
    in_process = rows(feature, TOWN, python, baseline=Baseline(name, peer))
    return in_process | rows(feature, TOWN, command=line, http=requests(queries))


def _walks(workload: Workload) -> Cost:
    with open_for_walks(workload.town_store) as network:
        return call(walk, global_transitions(network), _starts, _STEPS)(workload)


def _numpy_pfpf(friends: sparse.csr_array, seeds: np.ndarray) -> np.ndarray:
    walks = _numpy_walks(friends, np.repeat(seeds, 100), 100)
    visits = walks.astype(np.int64) << 32 | np.arange(len(walks))[:, None]
    meetings, counts = np.unique(visits, return_counts=True)
    firsts = np.flatnonzero(np.diff(meetings >> 32, prepend=-1))
    return np.diff(firsts, append=len(meetings)) * np.maximum.reduceat(counts, firsts)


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


CASES = table(
    [
        _related("SciPy power iteration", _power_iteration, method="ppr"),
        # First-order walks are all that the baseline can take.
        _related("NumPy walks", _numpy_pfpf, method="pfpf", p=1, q=1),
        rows(
            "walks",
            Input(f"{_WALKS * _STEPS:,} steps in a {TOWN.label}"),
            _walks,
            baseline=Baseline("NumPy walks", call(_numpy_walks, _friends, _starts, _STEPS)),
        ),
        # `coterie-bench related vectors` has its peer, which needs an environment of its own.
        rows("embed", capped(TOWN), call(coterie.embed, TOWN_STORE), command("embed", TOWN_STORE)),
    ]
)
