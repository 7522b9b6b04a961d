"""Speed cases for filling a store, reading it back and keeping it."""

from pathlib import Path
from typing import Any

from coterie.api.store import Coterie
from coterie.bench.daemon.load import pipe_into_daemon
from coterie.bench.harness.process import Cost
from coterie.bench.harness.workload import Workload
from coterie.bench.speed.timers import (
    GRAPH,
    GRAPH_FILE,
    NEW,
    TOWN,
    TOWN_STORE,
    Baseline,
    call,
    command,
    get,
    method,
    rows,
    table,
)


def ingest_anew(path: Path, source: Any) -> None:
    with Coterie.open(path) as store:
        store.ingest(source, refresh=False)


def _piped_to_daemon(workload: Workload) -> Cost:
    return workload.best(lambda: pipe_into_daemon(workload.graph_file, workload.temporary_path()))


def _partition_count(workload: Workload) -> int:
    with Coterie.open(workload.town_store) as store:
        return len(store.partitions())


def _shards(workload: Workload) -> int:
    return min(2, workload.shared(_partition_count))


_PIPED = command("ingest", NEW, "-", "--no-refresh", piped=GRAPH_FILE)
_INGEST = Baseline("coterie ingest", _PIPED)
_SPLIT = method(Coterie.split, _shards, NEW), command("split", TOWN_STORE, NEW, "-k", _shards)

CASES = table(
    [
        rows("ingest", GRAPH, call(ingest_anew, NEW, GRAPH_FILE), lambda x: x.shared(_PIPED)),
        rows("pipe into the daemon", GRAPH, command=_piped_to_daemon, baseline=_INGEST),
        rows("export", TOWN, method(Coterie.export), command("export", TOWN_STORE)),
        rows("backup", TOWN, method(Coterie.backup, NEW), command("backup", TOWN_STORE, NEW)),
        rows("check", TOWN, method(Coterie.check), command("check", TOWN_STORE)),
        rows("split", TOWN, *_SPLIT),
        rows("stats", TOWN, method(Coterie.stats), command("stats", TOWN_STORE), get("/api/stats")),
        rows("list partitions", TOWN, method(Coterie.partitions), http=get("/api/partitions")),
        rows("partition map", TOWN, method(Coterie.partition_map)),
        rows("partition map, kept", TOWN, http=get("/api/map")),
    ]
)
