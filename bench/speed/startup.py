"""Speed cases for getting started: the process, the first run's compile, and opening a store."""

import time
from pathlib import Path

from coterie.api.store import Coterie
from coterie.bench.harness.daemon import DaemonProcess
from coterie.bench.harness.process import Cost, coterie_command, run_process
from coterie.bench.harness.workload import Comparison, Workload
from coterie.bench.speed.sqlite import OPENING
from coterie.bench.speed.timers import (
    GRAPH,
    GRAPH_STORE,
    TRIVIAL_PROGRAM,
    Baseline,
    Input,
    call,
    command,
    rows,
    table,
)


def beside_trivial_program(workload: Workload, label: str, *arguments: str | Path) -> Comparison:
    ours = command(*arguments)(workload)
    return Comparison(label, ours, TRIVIAL_PROGRAM.name, workload.shared(TRIVIAL_PROGRAM.time))


def _first_run(workload: Workload) -> Cost:
    return run_process(["env", f"COTERIE_CACHE={workload.new_path()}", *coterie_command("demo")])


def _open_and_ask(store: Path) -> None:
    with Coterie.open(store) as graph:
        graph.user("1")


def _until_ready(workload: Workload) -> Cost:
    def attempt(store: Path) -> Cost:
        started = time.perf_counter()
        with DaemonProcess(store, "--no-refresh") as served:
            served.wait_until_ready()
            return Cost(time.perf_counter() - started)

    return workload.best(lambda: attempt(workload.graph_store))


_LATER_RUN = Baseline("a later run", command("demo"))

CASES = table(
    [
        rows("open", GRAPH, OPENING, call(_open_and_ask, GRAPH_STORE)),
        rows("open", GRAPH, TRIVIAL_PROGRAM, None, command("people", GRAPH_STORE, 1), _until_ready),
        rows("start-up", Input("--help"), TRIVIAL_PROGRAM, command=command("--help")),
        rows("first run", Input("demo, empty COTERIE_CACHE"), _LATER_RUN, command=_first_run),
    ]
)
