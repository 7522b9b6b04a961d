"""The baselines of a store: SQLite, holding just the town's friendships."""

import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from coterie.bench.harness.process import Cost
from coterie.bench.harness.workload import Workload, time_each
from coterie.bench.speed.timers import Baseline, Keys, call


def statement(name: str, text: str, *arguments: Any) -> Baseline:
    """The best time of one statement, whose arguments are those of a timer."""

    def run(database: sqlite3.Connection, *values: Any) -> None:
        database.execute(text, list(map(str, values))).fetchall()

    return _on_copy(name, lambda database, x: call(run, lambda _: database, *arguments)(x))


def lookups(name: str, text: str, keys: Keys) -> Baseline:
    """The median time of a query, with each key."""

    def timer(database: sqlite3.Connection, workload: Workload) -> Cost:
        return time_each(lambda key: database.execute(text, [key]).fetchall(), keys(workload))

    return _on_copy(name, timer)


def commits(text: str, groups: Keys) -> Baseline:
    """The median time of a commit, which runs a statement for each row of a group."""

    def timer(database: sqlite3.Connection, workload: Workload) -> Cost:
        def commit(group: list[Any]) -> None:
            with database:
                database.executemany(text, group)

        return time_each(commit, groups(workload))

    return _on_copy("one durable SQLite commit", timer)


def _on_copy(name: str, timer: Callable[[sqlite3.Connection, Workload], Cost]) -> Baseline:
    def time(workload: Workload) -> Cost:
        copy = shutil.copy(workload.shared(_friends_file), workload.new_path())
        with closing(sqlite3.connect(copy)) as database:
            database.execute("PRAGMA synchronous = FULL")
            return timer(database, workload)

    return Baseline(name, time)


def _friends_file(workload: Workload) -> Path:
    with closing(sqlite3.connect(path := workload.new_path())) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL;"
            "CREATE TABLE friends (user, other, PRIMARY KEY (user, other)) WITHOUT ROWID;"
        )
        pairs = np.column_stack(workload.town_matrices.friends.nonzero())
        database.executemany("INSERT INTO friends VALUES (?, ?)", pairs.tolist())
        database.commit()
    return path


def _open_and_ask(path: Path) -> None:
    with closing(sqlite3.connect(path)) as database:
        database.execute(COUNT_FRIENDS, [1]).fetchall()


COUNT_FRIENDS = "SELECT count(*) FROM friends WHERE user = ?"
OPENING = Baseline(
    "SQLite opening the town for one row", call(_open_and_ask, lambda x: x.shared(_friends_file))
)
