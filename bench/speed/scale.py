"""Measures of size: a Foursquare-sized dump end to end, and growth in edges on the same nodes."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from coterie.api.store import Coterie
from coterie.bench.harness.process import Cost, run_process
from coterie.bench.harness.workload import Size, Workload, time_each, time_once
from coterie.bench.speed.timers import GRAPH_FILE, NEW, call, command
from coterie.distributed.client import connect
from coterie.output.files import write_whole
from coterie.stream.generators.foursquare import SOCIAL_ROWS, USERS, FoursquareDump

Figure = tuple[str, float]

# Each stage is timed as it ends, in one process that is set up as the command's is.
_STAGED_INGEST = """
import sys, time
started = time.perf_counter()
from coterie import Coterie
from coterie.output.console import tune_process
tune_process()
stages, last = {}, started
def note(stage, *_):
    global last
    stages[stage] = stages.get(stage, 0) + time.perf_counter() - last
    last = time.perf_counter()
with Coterie.open(sys.argv[1]) as store:
    store.ingest(sys.argv[2], format="foursquare", progress=note)
for stage, seconds in stages.items():
    print(stage, seconds, sep="\\t")
"""
_TRIVIAL_PROGRAM = """
import numba
import numpy

@numba.njit(cache=True)
def first(values):
    return values[0]

first(numpy.ones(1))
"""


def dump_figures(scale: float, folder: Path) -> Iterator[Figure]:
    """From files to recommendations, and then queries beside those on a hundredth of the size."""
    scales = {"small": max(scale / 100, 1e-4), "full": scale}  # the small one warms the kernels
    workload = Workload(Size(round(USERS * scale), round(SOCIAL_ROWS * scale), 0, 3), folder)
    medians = {}
    for name, own_scale in scales.items():
        dump, path, stages = folder / name, folder / f"{name}.store", folder / "stages"
        dump.mkdir()
        write_whole({dump / file: x for file, x in FoursquareDump(own_scale).files().items()})
        cost = run_process([sys.executable, "-P", "-c", _STAGED_INGEST, path, dump], output=stages)
        users = np.random.default_rng(0).integers(1, round(USERS * own_scale), 5000).tolist()
        with Coterie.open(path) as store:
            medians[name] = time_each(store.recommend, users).seconds
    parsing = call(np.loadtxt, GRAPH_FILE, "int64")(workload)
    yield from _cost("ingest with refresh", cost)
    yield "its time over numpy.loadtxt's", cost.seconds / parsing.seconds
    for line in stages.read_text().splitlines():
        stage, seconds = line.split("\t")
        yield f"share of {stage.lower()}", float(seconds) / cost.seconds
    yield "median query, microseconds", medians["full"] * 1e6
    yield "over that at a hundredth of the size", medians["full"] / medians["small"]
    one_user = command("recommend", path, "1")(workload)
    (program := folder / "trivial.py").write_text(_TRIVIAL_PROGRAM)
    trivial = min(run_process([sys.executable, program]).seconds for _ in range(4))  # one compiles
    yield "one-user command over a trivial Numba program", one_user.seconds / trivial


def growth_figures(nodes: int, edges: int, folder: Path) -> Iterator[Figure]:
    """Time and memory with ten times the edges."""
    workloads = [
        Workload(Size(nodes, count, 0, 2), folder / str(count)) for count in (edges, 10 * edges)
    ]
    for workload in workloads:
        workload.folder.mkdir()
    timers = {
        "ingest with refresh": command("ingest", NEW, GRAPH_FILE),
        "partition": command("partition", GRAPH_FILE, "-k", 32),
    }
    for name, timer in timers.items():
        few, many = map(timer, workloads)
        yield from _cost(f"{name}, {10 * edges:,} edges", many)
        yield f"{name}, time over a tenth's", many.seconds / few.seconds
        yield f"{name}, memory over a tenth's", (many.peak_bytes or 0) / (few.peak_bytes or 1)


def crowd_figures(users: int, folder: Path) -> Iterator[Figure]:
    """A refresh after so many newcomers, and ten times as many, have all visited one item.

    In the second pair of runs each also shares an item with one other.
    """
    for name, own_items in (("one item", False), ("one item and one of their own", True)):
        seconds: list[float] = []
        for count in (100, users, 10 * users):  # the first loads the kernels
            visitors = np.arange(count)
            with Coterie.open(folder / f"{name} {len(seconds)}") as store:
                for items in (0 * visitors, 1 + visitors // 2)[: 1 + own_items]:
                    store.ingest(np.column_stack([visitors, items]), "visit", refresh=False)
                seconds.append(time_once(store.refresh).seconds)
        yield f"{10 * users:,} users on {name}, seconds", seconds[2]
        yield f"on {name}, over a tenth's", seconds[2] / seconds[1]


def distributed_refresh_figures(people: int, folder: Path) -> Iterator[Figure]:
    """A town's first refresh on one and on two one-thread workers that are already running."""
    workload, seconds = Workload(Size(0, 0, people, 2), folder), []
    for workers in (1, 2):
        with connect(f"local:{workers}") as client:
            seconds.append(_timed_refresh(workload, client).seconds)
        yield f"refresh on {workers}, seconds", seconds[-1]
    yield "speed-up", seconds[0] / seconds[1]


def _timed_refresh(workload: Workload, client: object) -> Cost:
    def attempt() -> Cost:
        with Coterie.open(workload.new_town_store(refresh=False)) as store:
            return time_once(lambda: store.refresh(client=client))

    return workload.best(attempt)


def _cost(name: str, cost: Cost) -> Iterator[Figure]:
    yield f"{name}, seconds", cost.seconds
    yield f"{name}, RssAnon in MB", (cost.peak_bytes or 0) / 1e6
