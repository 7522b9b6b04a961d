"""Cutting one graph in one process and on local Dask workers: quality, shares, traffic, memory."""

import contextlib
import json
import os
import signal
import threading
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from coterie.bench.harness.background import in_background
from coterie.bench.harness.process import coterie_command, run_process
from coterie.distributed.client import connect
from coterie.distributed.usage import Traffic
from coterie.stream.runtime.memory import anonymous_bytes
from coterie.tasks.partition import partition_graph

_POLL_SECONDS = 0.05


@dataclass
class Run:
    """Memory is peak RssAnon. A worker's figures are those of the one that needed most."""

    workers: int  # 0 for one process
    nodes: int = 0
    edges: int = 0
    cut: float = 0.0
    balance: float = 0.0
    seconds: float = 0.0
    client_bytes: int = 0  # with the scheduler, which runs in the same process
    worker_bytes: int = 0
    scratch_bytes: int = 0  # on a worker's disk
    rebuilds: int = 0
    shares: list[float] = field(default_factory=list)  # of the adjacency
    traffic: list[Traffic] = field(default_factory=list)


def run_single_process(edges: Path, k: int, seed: int, folder: Path) -> Run:
    options = "-k", str(k), "--seed", str(seed), "-o", folder / "parts", "--json"
    cost = run_process(coterie_command("partition", edges, *options), output=folder / "figures")
    figures = json.loads((folder / "figures").read_bytes())
    measured = {name: figures[name] for name in ("nodes", "edges", "cut", "balance")}
    return Run(0, **measured, seconds=cost.seconds, client_bytes=cost.peak_bytes or 0)


def run_distributed(edges: Path, k: int, seed: int, workers: int, kill: bool = False) -> Run:
    """With `kill`, a worker gets SIGKILL a second into the cut."""
    run, started = Run(workers), time.perf_counter()
    with connect(f"local:{workers}") as client:
        processes = list(client.run(os.getpid).values())
        killer = threading.Timer(1, os.kill, (processes[0], signal.SIGKILL))

        def progress(stage: str, done: int, _: int | None) -> None:
            if kill and (stage, done) == ("Cutting", 0):
                killer.start()

        with in_background(partial(_watch, processes, run)), contextlib.ExitStack() as stack:
            stack.callback(killer.cancel)
            result = partition_graph(edges, k, seed=seed, client=client, progress=progress)
        run.seconds = time.perf_counter() - started
    score, usage = result.score, result.usage
    assert score is not None and usage is not None
    run.nodes, run.edges, run.cut, run.balance = score.nodes, score.edges, score.cut, score.balance
    run.shares = [entries / (2 * score.edges) for entries in usage.entries]
    run.rebuilds, run.traffic = usage.rebuilds, usage.traffic
    return run


def _watch(processes: list[int], run: Run, finished: threading.Event) -> None:
    while not finished.wait(_POLL_SECONDS):
        run.client_bytes = max(run.client_bytes, anonymous_bytes(os.getpid(), alone=True))
        run.worker_bytes = max(run.worker_bytes, *map(anonymous_bytes, processes))
        run.scratch_bytes = max(run.scratch_bytes, *map(_scratch_bytes, processes))


def _scratch_bytes(process: int) -> int:
    """Scratch files have no name, and show only among a process's open files."""
    sizes = {}
    with contextlib.suppress(OSError):
        for descriptor in Path("/proc", str(process), "fd").iterdir():
            if not (status := descriptor.stat()).st_nlink:
                sizes[status.st_ino] = 512 * status.st_blocks
    return sum(sizes.values())
