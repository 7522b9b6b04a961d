"""Speed cases for writing to a store and reading it back."""

import csv
import io
import sqlite3
from collections import deque
from contextlib import closing

import numpy as np

from coterie.api import Coterie
from coterie.bench.process import Cost, coterie_command, run_process
from coterie.bench.workload import Comparison, Workload, time_each, time_once

_NEW_FRIENDS = [f"newcomer-{number}" for number in range(51)]


def ingest_command(workload: Workload) -> Comparison:
    def attempt() -> Cost:
        command = coterie_command("ingest", workload.new_path(), "-", "--no-refresh")
        return run_process(command, piped=workload.graph_file)

    return beside_loadtxt(workload, workload.best(attempt))


def ingest_python(workload: Workload) -> Comparison:
    edges = workload.graph_file

    def ingest() -> None:
        with Coterie.open(workload.new_path()) as store:
            store.ingest(edges, refresh=False)

    return beside_loadtxt(workload, workload.time_call(ingest))


def export_command(workload: Workload) -> Comparison:
    command = coterie_command("export", workload.town_store)
    return _beside_csv(workload, workload.time_command(command))


def export_python(workload: Workload) -> Comparison:
    with Coterie.open(workload.town_store) as town:
        return _beside_csv(workload, workload.time_call(lambda: deque(town.export(), maxlen=0)))


def stats_python(workload: Workload) -> Comparison:
    with Coterie.open(workload.town_store) as town:
        ours = workload.time_call(town.stats)
    with closing(_friends_database(workload)) as database:
        count = "SELECT count(*) FROM friends"
        theirs = workload.time_call(lambda: database.execute(count).fetchall())
    return Comparison(workload.town_label, ours, "SQLite counting the friendships", theirs)


def backup_python(workload: Workload) -> Comparison:
    with Coterie.open(workload.town_store) as town:
        ours = workload.time_call(lambda: town.backup(workload.new_path()))
    with closing(_friends_database(workload)) as database:
        copy = "VACUUM INTO ?"
        theirs = workload.time_call(lambda: database.execute(copy, [str(workload.new_path())]))
    return Comparison(workload.town_label, ours, "SQLite copying just the friendships", theirs)


def check_python(workload: Workload) -> Comparison:
    with Coterie.open(workload.town_store) as town:
        ours = workload.time_call(town.check)
    with closing(_friends_database(workload)) as database:
        theirs = workload.time_call(lambda: database.execute("PRAGMA integrity_check").fetchall())
    return Comparison(workload.town_label, ours, "SQLite checking just the friendships", theirs)


def map_python(workload: Workload) -> Comparison:
    friends = workload.town_matrices.friends
    with Coterie.open(workload.town_store) as town:
        ours, parts = workload.time_call(town.partition_map), len(town.partitions())
    labels = np.arange(friends.shape[0]) % parts

    def count_pairs() -> np.ndarray:
        owners = np.repeat(labels * parts, np.diff(friends.indptr))
        return np.bincount(owners + labels[friends.indices])

    theirs = workload.time_call(count_pairs)
    return Comparison(workload.town_label, ours, "NumPy counting pairs of labels", theirs)


def write_python(workload: Workload) -> Comparison:
    return _single_events(workload)["friend"]


def removal_python(workload: Workload) -> Comparison:
    return _single_events(workload)["unfriend"]


def _single_events(workload: Workload) -> dict[str, Comparison]:
    """Add friendships and then remove them, with a durable commit for each."""
    user = workload.town_matrices.users[0]
    with (
        Coterie.open(workload.new_town_store(refresh=False)) as town,
        closing(_friends_database(workload)) as database,
    ):

        def compare(kind: str, statement: str) -> Comparison:
            ours = time_each(lambda other: town.add(kind, user, other), _NEW_FRIENDS)
            theirs = time_each(lambda other: database.execute(statement, (0, other)), _NEW_FRIENDS)
            return Comparison(workload.town_label, ours, "one durable SQLite commit", theirs)

        return {
            "friend": compare("friend", "INSERT INTO friends VALUES (?, ?)"),
            "unfriend": compare("unfriend", "DELETE FROM friends WHERE user = ? AND other = ?"),
        }


def _friends_database(workload: Workload) -> sqlite3.Connection:
    database = sqlite3.connect(workload.new_path(), isolation_level=None)
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; BEGIN;"
        "CREATE TABLE friends (user, other, PRIMARY KEY (user, other)) WITHOUT ROWID;"
    )
    pairs = np.column_stack(workload.town_matrices.friends.nonzero())
    database.executemany("INSERT INTO friends VALUES (?, ?)", pairs.tolist())
    database.commit()
    return database


def beside_loadtxt(workload: Workload, ours: Cost) -> Comparison:
    theirs = workload.time_call(lambda: np.loadtxt(workload.graph_file, np.int64))
    return Comparison(workload.graph_label, ours, "numpy.loadtxt parsing the file", theirs)


def _beside_csv(workload: Workload, ours: Cost) -> Comparison:
    def attempt() -> Cost:
        with workload.town_file.open(newline="") as lines:
            writer = csv.writer(io.StringIO(), delimiter="\t")
            return time_once(writer.writerows, csv.reader(lines, delimiter="\t"))

    return Comparison(workload.town_label, ours, "csv copying the events", workload.best(attempt))
