"""Speed cases for refreshing and for recommendations."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from coterie.api.store import Coterie
from coterie.bench.harness.process import Cost
from coterie.bench.harness.workload import Workload, time_once
from coterie.bench.speed.timers import (
    QUERIES,
    TOWN,
    TOWN_STORE,
    Cases,
    Input,
    Keys,
    command,
    each,
    first,
    get,
    method,
    rows,
    table,
)

_PAIRS_EACH = 10


def _sample(ids: list[Any], size: int = QUERIES) -> list[Any]:
    return [ids[at] for at in np.random.default_rng([0, len(ids)]).integers(len(ids), size=size)]


def _users(workload: Workload) -> list[str]:
    return _sample(workload.town_data.users)


def _items(workload: Workload) -> list[str]:
    return _sample(workload.town_data.items)


def _partitions(workload: Workload) -> list[int]:
    with Coterie.open(workload.town_store) as store:
        return _sample(list(store.partitions()))


def _pairs_file(workload: Workload) -> Path:
    town, size = workload.town_data, _PAIRS_EACH * workload.size.people
    users, items = _sample(town.users, size), _sample(town.items, size)
    (path := workload.new_path()).write_text("".join(map("{}\t{}\n".format, users, items)))
    return path


def _unrefreshed(workload: Workload) -> Path:
    return shutil.copytree(workload.shared(_ingested), workload.temporary_path())


def _refresh(workload: Workload) -> Cost:
    def attempt() -> Cost:
        with Coterie.open(_unrefreshed(workload)) as store:
            return time_once(store.refresh)

    return workload.best(attempt)


def _query(feature: str, work: Callable[..., object], keys: Keys, route: str, *words: str) -> Cases:
    """A query about one key. With no words, it has no command."""
    line = command(words[0], TOWN_STORE, *words[1:], first(keys)) if words else None
    return rows(feature, TOWN, each(work, keys), line, get(f"/api/{route}", keys))


def _for_all(word: str, work: Callable[..., object]) -> Cases:
    return rows(f"{word} all", TOWN, method(work), command(word, TOWN_STORE, "--all"))


_ingested = partial(Workload.new_town_store, refresh=False)
_pairs = partial(Workload.shared, make=_pairs_file)

CASES = table(
    [
        rows("refresh", TOWN, _refresh, command("refresh", _unrefreshed)),
        _query("recommend one", Coterie.recommend, _users, "users/{}/recommendations", "recommend"),
        _for_all("recommend", Coterie.recommend_all),
        _query("people one", Coterie.people, _users, "users/{}/people", "people"),
        _for_all("people", Coterie.people_all),
        _query("similar", Coterie.similar, _items, "items/{}/similar", "similar"),
        _query(
            "recommend for a partition",
            Coterie.favorites,
            _partitions,
            "partitions/{}/recommendations",
            "recommend",
            "--partition",
        ),
        _query("members", Coterie.members, _partitions, "partitions/{}/members"),
        _query("look up a user", Coterie.user, _users, "users/{}"),
        rows(
            "predict",
            Input(f"{_PAIRS_EACH} pairs each in a {TOWN.label}"),
            method(Coterie.predict, _pairs),
            command("predict", TOWN_STORE, _pairs),
        ),
    ]
)
