"""Speed cases for small durable writes to a refreshed store."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import quote

import numpy as np

from coterie.api.store import Coterie
from coterie.bench.harness.workload import Workload
from coterie.bench.speed.timers import TOWN, Cases, Request, command, each, requests, rows, table

_COMMITS, _BATCH = 31, 1000

Groups = Callable[[Workload], list[list[list[int]]]]  # commits of events of users, by their rows
Events = list[tuple[str, ...]]


def _random_users(shape: tuple[int, int], workload: Workload) -> list[list[list[int]]]:
    """Commits of random users, no two alike in an event."""
    count, random = len(workload.town_data.users), np.random.default_rng(shape)
    steps = random.integers(1, count, (_COMMITS, *shape))
    return (steps.cumsum(axis=2) % count).tolist()


def _friends(workload: Workload) -> list[list[list[int]]]:
    pairs = np.column_stack(workload.town_data.friends.nonzero())
    return np.random.default_rng(0).choice(pairs, (_COMMITS, 1), replace=False).tolist()


def _store(store: Coterie, events: Events) -> None:
    if len(events) == 1:
        store.add(*events[0])
    else:
        store.ingest(events, refresh=False)


def _lines(events: Events) -> bytes:
    return "".join("\t".join(event) + "\n" for event in events).encode()


def _request(events: Events) -> Request:
    if events[0][0] == "forget":
        return "DELETE", f"/api/users/{quote(events[0][1], '')}", None
    return "POST", "/api/events", _lines(events)


def _writes(feature: str, kind: str, groups: Groups) -> Cases:
    def events(workload: Workload) -> list[Events]:
        users = workload.town_data.users
        return [[(kind, *(users[x] for x in row)) for row in group] for group in groups(workload)]

    def file(workload: Workload) -> Path:
        (path := workload.new_path()).write_bytes(_lines(events(workload)[0]))
        return path

    return rows(
        feature,
        TOWN,
        each(_store, events, Workload.copy_of_town),
        command("ingest", Workload.copy_of_town, file, "--no-refresh"),
        requests(lambda workload: list(map(_request, events(workload))), writing=True),
    )


CASES = table(
    [
        _writes("write one event", "friend", partial(_random_users, (1, 2))),
        _writes("remove one event", "unfriend", _friends),
        _writes(f"write {_BATCH:,} events", "friend", partial(_random_users, (_BATCH, 2))),
        _writes("forget", "forget", partial(_random_users, (1, 1))),
    ]
)
