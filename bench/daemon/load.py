"""Measuring the daemon on loopback: queries at rest and under a stream, and piping."""

import contextlib
import json
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import quote

import numpy as np

from coterie.api.store import Coterie
from coterie.bench.harness.background import in_background
from coterie.bench.harness.daemon import DaemonProcess
from coterie.bench.harness.process import Cost, ProcessError, coterie_command, run_process
from coterie.bench.harness.workload import Size, Workload
from coterie.stream.errors import UsageError
from coterie.stream.events.strings import StringArray
from coterie.stream.events.tsv import Picked, format_rows
from coterie.stream.store.folder import Store
from coterie.stream.store.schema import FORGOTTEN_COUNT, ITEMS, USERS
from coterie.stream.store.view import View

_TICKS = 100  # a second, at which the stream is written
_FRIEND_SHARE = 0.2
_MOST_QUERIES = 100_000
_SCRIPT = """
local requests = {}
function init(arguments)
  for path in io.lines(arguments[1]) do requests[#requests + 1] = wrk.format("GET", path) end
end
function request() return requests[math.random(#requests)] end
function done(summary, latency)
  local errors = summary.errors
  io.write(string.format("\\n[%f, %f, %f, %d]", summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
    errors.status + errors.connect + errors.read + errors.write + errors.timeout))
end
"""


class Load(NamedTuple):
    """How hard, and for how long, the daemon is driven."""

    seconds: int = 5
    connections: int = 16
    events: int = 100_000  # a second
    workers: int = 1


class Throughput(NamedTuple):
    per_second: float
    median_ms: float
    p99_ms: float


def measure_daemon(
    store: Path | None, file: Path | None, size: Size, load: Load
) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="coterie-bench-") as folder:
        workload = Workload(size, Path(folder))
        figures = measure_queries(store or workload.town_store, load, workload)
        daemon, ingest = measure_piping(file or workload.graph_file, workload)
    return figures | {
        "pipe_seconds": daemon.seconds,
        "ingest_seconds": ingest.seconds,
        "pipe_rate_over_ingest": ingest.seconds / daemon.seconds,
    }


def measure_queries(folder: Path, load: Load, workload: Workload) -> dict[str, float]:
    """The stream goes to a copy of the store."""
    if not shutil.which("wrk"):
        raise UsageError("this measurement needs wrk; install it, as with `apt install wrk`")
    with Coterie.open(folder, create=False) as store:
        store.backup(copy := workload.new_path())
    users, items = _names_in(copy)
    paths = [
        f"/api/users/{quote(users.at(user), safe='')}/recommendations"
        for user in np.random.default_rng(0).permutation(users.size)[:_MOST_QUERIES].tolist()
    ]
    ticks = list(_churn(users, items, load))
    with DaemonProcess(copy, "--stdin", "--workers", str(load.workers)) as daemon:
        daemon.wait_until_ready()
        _run_wrk(daemon, paths, load._replace(seconds=2), workload.folder)
        live = _run_wrk(daemon, ["/health/live"], load, workload.folder)
        rest = _run_wrk(daemon, paths, load, workload.folder)
        with in_background(partial(_stream, daemon.input, ticks)):
            time.sleep(1)
            before, started = _events_in(daemon), time.perf_counter()
            busy = _run_wrk(daemon, paths, load, workload.folder)
            stored = (_events_in(daemon) - before) / (time.perf_counter() - started)
    return {
        "live_per_second": live.per_second,
        **{f"rest_{name}": value for name, value in rest._asdict().items()},
        "rest_over_live": rest.per_second / live.per_second,
        "streamed_events_per_second": stored,
        **{f"streaming_{name}": value for name, value in busy._asdict().items()},
        "streaming_p99_over_rest": busy.p99_ms / rest.p99_ms,
    }


def measure_piping(file: Path, workload: Workload) -> tuple[Cost, Cost]:
    """From launch until all is stored: the daemon, and `coterie ingest --no-refresh`."""
    pairs = []
    for _ in range(workload.size.runs):
        store = workload.new_path()
        ingest = run_process(coterie_command("ingest", store, "-", "--no-refresh"), piped=file)
        shutil.rmtree(store)
        pairs.append((pipe_into_daemon(file, store), ingest))
        shutil.rmtree(store)
    daemon, ingest = (
        min(costs, key=lambda cost: cost.seconds) for costs in zip(*pairs, strict=True)
    )
    return daemon, ingest


def pipe_into_daemon(file: Path, store: Path) -> Cost:
    started = time.perf_counter()
    with DaemonProcess(store, "--stdin") as daemon, file.open("rb") as source:
        with contextlib.suppress(BrokenPipeError), daemon.input:
            shutil.copyfileobj(source, daemon.input, 1 << 20)
        while "has ended" not in daemon.messages():
            daemon.require_alive()
            time.sleep(0.005)
        daemon.post(b"")  # its reply comes after the commit of all that was queued before it
        return Cost(time.perf_counter() - started)


def _names_in(path: Path) -> tuple[StringArray, StringArray]:
    with contextlib.closing(Store(path, create=False)) as store, View(store) as view:
        users, items = view.names(USERS), view.names(ITEMS)
        if users.size < 2 or not items.size or view.fact(FORGOTTEN_COUNT):
            raise UsageError("measure a store that has users and items, and has forgotten no one")
        return users, items


def _churn(users: StringArray, items: StringArray, load: Load) -> Iterator[bytes]:
    """Random visits and friendships, each undone a second later, so that the size is steady."""
    random, removals = np.random.default_rng(0), []
    size = max(1, load.events // _TICKS // 2)
    friends = int(size * _FRIEND_SHARE)
    for tick in range(_TICKS * (load.seconds + 3)):
        links, visits = (
            format_rows(
                *(Picked(x, random.integers(x.size, size=count, dtype=np.int32)) for x in ends)
            )
            for ends, count in (((users, users), friends), ((users, items), size - friends))
        )
        removals.append(_prefixed(b"unfriend\t", links) + _prefixed(b"unrate\t", visits))
        additions = _prefixed(b"friend\t", links) + _prefixed(b"visit\t", visits)
        yield additions + (removals[tick - _TICKS] if tick >= _TICKS else b"")


def _prefixed(word: bytes, rows: bytes) -> bytes:
    return (word + rows.replace(b"\n", b"\n" + word))[: -len(word)]


def _stream(pipe: IO[bytes], ticks: list[bytes], finished: threading.Event) -> None:
    started = time.perf_counter()
    for tick, lines in enumerate(ticks):
        if finished.wait(started + tick / _TICKS - time.perf_counter()):
            return
        pipe.write(lines)
        pipe.flush()


def _events_in(daemon: DaemonProcess) -> int:
    return daemon.client.get("/api/stats").json()["events"]


def _run_wrk(daemon: DaemonProcess, paths: list[str], load: Load, folder: Path) -> Throughput:
    script, listing, report = (folder / name for name in ("wrk.lua", "paths.txt", "wrk.txt"))
    script.write_text(_SCRIPT)
    listing.write_text("\n".join(paths))
    options = ["-t1", f"-c{load.connections}", f"-d{load.seconds}s", "--timeout=60s"]
    run_process(["wrk", *options, "-s", script, daemon.url, "--", listing], output=report)
    *figures, errors = json.loads(report.read_text().rpartition("\n")[2])
    if errors:
        raise ProcessError(f"{errors} requests failed; the daemon said: {daemon.messages()[-300:]}")
    return Throughput(*figures)
