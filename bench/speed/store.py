"""Speed cases for filling a store, reading it back and keeping it."""

import csv
import io
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from coterie.api.store import Coterie
from coterie.bench.daemon.load import pipe_into_daemon
from coterie.bench.harness.process import Cost
from coterie.bench.harness.workload import Workload
from coterie.bench.speed.sqlite import statement
from coterie.bench.speed.timers import (
    GRAPH,
    GRAPH_FILE,
    NEW,
    PROBE,
    TOWN,
    TOWN_STORE,
    Baseline,
    call,
    command,
    get,
    method,
    rows,
    short_rows,
    table,
)


def ingest_anew(path: Path, source: Any) -> None:
    with Coterie.open(path) as store:
        store.ingest(source, refresh=False)


def _piped_to_daemon(workload: Workload) -> Cost:
    return workload.best(lambda: pipe_into_daemon(workload.graph_file, workload.passing_path()))


def _copy_rows(path: Path) -> None:
    with path.open(newline="") as lines:
        csv.writer(io.StringIO(), delimiter="\t").writerows(csv.reader(lines, delimiter="\t"))


def partition_count(workload: Workload) -> int:
    with Coterie.open(workload.town_store) as store:
        return len(store.partitions())


def _shards(workload: Workload) -> int:
    return min(2, workload.shared(partition_count))


def labels(workload: Workload) -> np.ndarray:
    """A made-up partition for each user, with as many partitions as the store has."""
    return np.arange(len(workload.town_matrices.users)) % workload.shared(partition_count)


def _count_pairs(friends: sparse.csr_array, labels: np.ndarray, parts: int) -> np.ndarray:
    owners = np.repeat(labels * parts, np.diff(friends.indptr))
    return np.bincount(owners + labels[friends.indices])


LOADTXT = Baseline("numpy.loadtxt parsing the file", call(np.loadtxt, GRAPH_FILE, "int64"))
_PIPED = command("ingest", NEW, "-", "--no-refresh", piped=GRAPH_FILE)
_CSV = Baseline("csv copying the events", call(_copy_rows, lambda x: x.town_file))
_COUNT = statement("SQLite counting the friendships", "SELECT count(*) FROM friends")
_COPY = statement("SQLite copying just the friendships", "VACUUM INTO ?", NEW)
_CHECK = statement("SQLite checking just the friendships", "PRAGMA integrity_check")
_SIZES = Baseline("NumPy counting labels", call(np.bincount, labels))
_PAIRS = Baseline(
    "NumPy counting pairs of labels",
    call(_count_pairs, lambda x: x.town_matrices.friends, labels, partition_count),
)
_STATS = method(Coterie.stats), command("stats", TOWN_STORE), get("/api/stats")
_SPLIT = method(Coterie.split, _shards, NEW), command("split", TOWN_STORE, NEW, "-k", _shards)

CASES = table(
    [
        rows("ingest", GRAPH, LOADTXT, call(ingest_anew, NEW, GRAPH_FILE)),
        rows("ingest", GRAPH, LOADTXT, command=lambda workload: workload.shared(_PIPED)),
        rows(
            "pipe into the daemon",
            GRAPH,
            Baseline("coterie ingest", _PIPED),
            None,
            _piped_to_daemon,
        ),
        rows("export", TOWN, _CSV, method(Coterie.export), command("export", TOWN_STORE)),
        rows(
            "backup", TOWN, _COPY, method(Coterie.backup, NEW), command("backup", TOWN_STORE, NEW)
        ),
        rows("check", TOWN, _CHECK, method(Coterie.check), command("check", TOWN_STORE)),
        rows("split", TOWN, _COPY, *_SPLIT),
        short_rows("stats", _COUNT, *_STATS),
        short_rows(
            "list partitions", _SIZES, method(Coterie.partitions), http=get("/api/partitions")
        ),
        rows("partition map", TOWN, _PAIRS, method(Coterie.partition_map)),
        rows("partition map, kept", TOWN, PROBE, http=get("/api/map")),
    ]
)
