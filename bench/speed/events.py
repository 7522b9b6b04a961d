"""Speed cases for small durable writes to a refreshed store."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import quote

import numpy as np

from coterie.api.store import Coterie
from coterie.bench.harness.workload import Workload
from coterie.bench.speed.sqlite import commits
from coterie.bench.speed.timers import Cases, Request, command, each, requests, short_rows, table

_COMMITS, _BATCH = 31, 1000
_INSERT = "INSERT OR IGNORE INTO friends VALUES (?, ?)"
_DELETE = "DELETE FROM friends WHERE user = ? AND other = ?"
_FORGET = "DELETE FROM friends WHERE user = ?"

Groups = Callable[[Workload], list[list[list[int]]]]  # commits of events of users, by their rows
Events = list[tuple[str, ...]]


def _strangers(shape: tuple[int, int], workload: Workload) -> list[list[list[int]]]:
    """Commits of random users, no two alike in an event."""
    count, random = len(workload.town_matrices.users), np.random.default_rng(shape)
    steps = random.integers(1, count, (_COMMITS, *shape))
    return (steps.cumsum(axis=2) % count).tolist()


def _friends(workload: Workload) -> list[list[list[int]]]:
    pairs = np.column_stack(workload.town_matrices.friends.nonzero())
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


def _writes(feature: str, kind: str, statement: str, groups: Groups) -> Cases:
    def events(workload: Workload) -> list[Events]:
        users = workload.town_matrices.users
        return [[(kind, *(users[x] for x in row)) for row in group] for group in groups(workload)]

    def file(workload: Workload) -> Path:
        (path := workload.new_path()).write_bytes(_lines(events(workload)[0]))
        return path

    return short_rows(
        feature,
        commits(statement, groups),
        each(_store, events, Workload.copy_of_town),
        command("ingest", Workload.copy_of_town, file, "--no-refresh"),
        requests(lambda workload: list(map(_request, events(workload))), writing=True),
    )


CASES = table(
    [
        _writes("write one event", "friend", _INSERT, partial(_strangers, (1, 2))),
        _writes("remove one event", "unfriend", _DELETE, _friends),
        _writes(f"write {_BATCH:,} events", "friend", _INSERT, partial(_strangers, (_BATCH, 2))),
        _writes("forget", "forget", _FORGET, partial(_strangers, (1, 1))),
    ]
)
