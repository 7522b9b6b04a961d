"""Speed cases for getting started: the process, the first run's compile, and opening a store."""

import time
from pathlib import Path

from coterie.api.store import Coterie
from coterie.bench.harness.daemon import DaemonProcess
from coterie.bench.harness.process import Cost, coterie_command, run_process
from coterie.bench.harness.workload import Workload
from coterie.bench.speed.timers import (
    GRAPH,
    GRAPH_STORE,
    Baseline,
    Input,
    call,
    command,
    rows,
    table,
)


def _first_run(workload: Workload) -> Cost:
    return run_process(["env", f"COTERIE_CACHE={workload.new_path()}", *coterie_command("demo")])


def _open_and_query(path: Path) -> None:
    with Coterie.open(path) as store:
        store.user("1")


def _until_ready(workload: Workload) -> Cost:
    def attempt(store: Path) -> Cost:
        started = time.perf_counter()
        with DaemonProcess(store, "--no-refresh") as daemon:
            daemon.wait_until_ready()
            return Cost(time.perf_counter() - started)

    return workload.best(lambda: attempt(workload.graph_store))


_OPEN = call(_open_and_query, GRAPH_STORE), command("people", GRAPH_STORE, 1), _until_ready
_COLD, _WARM = Input("demo, empty COTERIE_CACHE"), Baseline("a later run", command("demo"))

CASES = table(
    [
        rows("open", GRAPH, *_OPEN),
        rows("start-up", Input("--help"), command=command("--help")),
        rows("first run", _COLD, command=_first_run, baseline=_WARM),
    ]
)
