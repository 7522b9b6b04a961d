"""Speed cases for refreshing and for picks, beside the plainest SciPy that does a like job."""

import csv
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from coterie.api.store import Coterie
from coterie.bench.harness.process import Cost
from coterie.bench.harness.ranking_metrics import ranks_within
from coterie.bench.harness.workload import TownMatrices, Workload, time_each, time_once
from coterie.bench.speed.sqlite import COUNT_FRIENDS, lookups
from coterie.bench.speed.store import labels
from coterie.bench.speed.timers import (
    QUERIES,
    TOWN,
    TOWN_STORE,
    Baseline,
    Cases,
    Input,
    Keys,
    call,
    command,
    each,
    first,
    get,
    method,
    rows,
    short_rows,
    table,
)

_PAIRS_EACH = 10


def _some(count: int, size: int = QUERIES) -> list[int]:
    return np.random.default_rng([0, count]).integers(count, size=size).tolist()


def _user_rows(workload: Workload) -> list[int]:
    return _some(len(workload.town_matrices.users))


def _users(workload: Workload) -> list[str]:
    return [workload.town_matrices.users[row] for row in _user_rows(workload)]


def _items(workload: Workload) -> list[str]:
    return [workload.town_matrices.items[row] for row in _some(len(workload.town_matrices.items))]


def _partitions(workload: Workload) -> list[int]:
    with Coterie.open(workload.town_store) as store:
        ids = list(store.partitions())
    return [ids[at] for at in _some(len(ids))]


def _pairs_file(workload: Workload) -> Path:
    store, size = workload.town_matrices, _PAIRS_EACH * workload.size.people
    users, items = ([names[at] for at in _some(len(names), size)] for names in store[:2])
    (path := workload.new_path()).write_text("".join(map("{}\t{}\n".format, users, items)))
    return path


def _unrefreshed(workload: Workload) -> Path:
    return shutil.copytree(workload.shared(_ingested), workload.passing_path())


def _refresh(workload: Workload) -> Cost:
    def attempt() -> Cost:
        with Coterie.open(_unrefreshed(workload)) as store:
            return time_once(store.refresh)

    return workload.best(attempt)


def _rank_through_friends(store: TownMatrices, owned: sparse.csr_array, users: slice) -> np.ndarray:
    """For each user, the ten columns of `owned` that they lack and most of their friends have."""
    votes = store.friends[users] @ owned
    votes = (votes - votes * owned[users]).tocoo()
    order = np.lexsort((-votes.data, votes.row))
    return votes.col[order[ranks_within(votes.row[order]) < 10]]


def _picks(word: str, route: str, baseline: str, matrix: str) -> Cases:
    """The rows of `recommend` or of `people`, for one user and for all."""

    def rank(store: TownMatrices, users: slice) -> np.ndarray:
        return _rank_through_friends(store, getattr(store, matrix), users)

    def one_by_one(workload: Workload) -> Cost:
        users = [slice(row, row + 1) for row in _user_rows(workload)]
        return time_each(partial(rank, workload.town_matrices), users)

    return short_rows(
        f"{word} one",
        Baseline(baseline, one_by_one),
        each(getattr(Coterie, word), _users),
        command(word, TOWN_STORE, first(_users)),
        get(f"/api/users/{{}}/{route}", _users),
    ) | rows(
        f"{word} all",
        TOWN,
        Baseline(baseline, call(rank, _matrices, slice(None))),
        method(getattr(Coterie, f"{word}_all")),
        command(word, TOWN_STORE, "--all"),
    )


def _cosines(workload: Workload) -> Cost:
    outings = workload.town_matrices.outings
    raters = outings.T.tocsr()
    lengths = np.sqrt(np.maximum(np.diff(raters.indptr), 1))

    def nearest(row: int) -> np.ndarray:
        shared = raters[row : row + 1] @ outings
        return shared.indices[np.argsort(-shared.data / lengths[shared.indices])[:11]]

    return time_each(nearest, _some(len(lengths)))


def _best_of_members(
    name: str, scores: Callable[[TownMatrices, np.ndarray], np.ndarray]
) -> Baseline:
    def timer(workload: Workload) -> Cost:
        store, parts = workload.town_matrices, labels(workload)

        def best(part: int) -> np.ndarray:
            found = scores(store, np.flatnonzero(parts == part))
            return np.argpartition(-found, min(10, len(found) - 1))[:10]

        return time_each(best, _some(parts.max() + 1))

    return Baseline(name, timer)


def _biases(workload: Workload) -> Cost:
    users, items = (dict.fromkeys(names, 0.1) for names in workload.town_matrices[:2])

    def predict(path: Path) -> list[float]:
        with path.open(newline="") as lines:
            return [3 + users[user] + items[item] for user, item in csv.reader(lines, "excel-tab")]

    return call(predict, _pairs)(workload)


def _matrices(workload: Workload) -> TownMatrices:
    return workload.town_matrices


def _pairs(workload: Workload) -> Path:
    return workload.shared(_pairs_file)


def _asked(work: Callable[..., object], keys: Keys, route: str, *words: str) -> tuple:
    """The timers of a question about one key. With no words, no command asks it."""
    asking = command(words[0], TOWN_STORE, *words[1:], first(keys)) if words else None
    return each(work, keys), asking, get(route, keys)


_ingested = partial(Workload.new_town_store, refresh=False)
_MUTUAL = Baseline(
    "SciPy counting mutual friends", call(lambda x: x.friends @ x.friends, _matrices)
)
_LIKED = _best_of_members("SciPy summing members' items", lambda x, at: x.outings[at].sum(axis=0))
_LINKED = _best_of_members(
    "NumPy ranking members", lambda x, at: x.friends.indptr[at + 1] - x.friends.indptr[at]
)
_PARTITION = "/api/partitions/{}"

CASES = table(
    [
        rows("refresh", TOWN, _MUTUAL, _refresh, command("refresh", _unrefreshed)),
        _picks("recommend", "recommendations", "SciPy ranking friends' items", "outings"),
        _picks("people", "people", "SciPy ranking by mutual friends", "friends"),
        short_rows(
            "similar",
            Baseline("SciPy cosines", _cosines),
            *_asked(Coterie.similar, _items, "/api/items/{}/similar", "similar"),
        ),
        short_rows(
            "recommend for a partition",
            _LIKED,
            *_asked(
                Coterie.favorites,
                _partitions,
                f"{_PARTITION}/recommendations",
                "recommend",
                "--partition",
            ),
        ),
        short_rows(
            "members", _LINKED, *_asked(Coterie.members, _partitions, f"{_PARTITION}/members")
        ),
        short_rows(
            "look up a user",
            lookups("SQLite counting their friends", COUNT_FRIENDS, _user_rows),
            *_asked(Coterie.user, _users, "/api/users/{}"),
        ),
        rows(
            "predict",
            Input(f"{_PAIRS_EACH} pairs each in a {TOWN.label}"),
            Baseline("csv and two dictionaries of biases", _biases),
            method(Coterie.predict, _pairs),
            command("predict", TOWN_STORE, _pairs),
        ),
    ]
)
