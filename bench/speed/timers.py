"""What the tables of speed cases are written in: inputs, timers and baselines.

A timer's argument that is itself callable is handed the workload before each run, off the clock.
"""

import http.client
import shutil
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from coterie.api.store import Coterie
from coterie.bench.harness.daemon import DaemonProcess
from coterie.bench.harness.process import Cost, ProcessError, coterie_command, run_process
from coterie.bench.harness.workload import Comparison, Workload, time_each, time_once

PYTHON, COMMAND_LINE, HTTP = "Python", "command line", "HTTP"
QUERIES = 201

Timer = Callable[[Workload], Cost]
Cases = dict[tuple[str, str], Callable[[Workload], Comparison]]
Request = tuple[str, str, bytes | None]
Keys = Callable[[Workload], list[Any]]

GRAPH_FILE, GRAPH_STORE = attrgetter("graph_file"), attrgetter("graph_store")
TOWN_STORE, NEW = attrgetter("town_store"), Workload.passing_path

_MOST_EDGES_UNCAPPED = 2_000_000
_TRIVIAL_PROGRAM = """
import numba
import numpy

@numba.njit(cache=True)
def first(values):
    return values[0]

first(numpy.ones(1))
"""


class Input(NamedTuple):
    label: str  # with the fields of `Size` in braces
    choose: Callable[[Workload], Workload] = lambda workload: workload


class Baseline(NamedTuple):
    """It is timed once, however many rows stand beside it."""

    name: str
    time: Timer


GRAPH, TOWN = Input("{edges:,} edges, {nodes:,} users"), Input("town of {people:,}")


def tenth(whole: Input) -> Input:
    return whole._replace(choose=attrgetter("tenth"))


def capped(whole: Input) -> Input:
    """All of a small input, and a tenth of a large one."""
    return whole._replace(choose=lambda x: x.tenth if x.size.edges > _MOST_EDGES_UNCAPPED else x)


def rows(
    feature: str,
    given: Input,
    baseline: Baseline,
    python: Timer | None = None,
    command: Timer | None = None,
    http: Timer | None = None,
) -> Cases:
    """A case for each interface that has a timer."""

    def compare(timer: Timer, whole: Workload) -> Comparison:
        workload = given.choose(whole)
        label = given.label.format_map(workload.size._asdict())
        return Comparison(label, timer(workload), baseline.name, workload.shared(baseline.time))

    timers = {PYTHON: python, COMMAND_LINE: command, HTTP: http}
    return {(feature, name): partial(compare, timer) for name, timer in timers.items() if timer}


def short_rows(
    feature: str,
    baseline: Baseline,
    python: Timer,
    command: Timer | None = None,
    http: Timer | None = None,
) -> Cases:
    """For work so short that a command or a request is set beside one that does nothing."""
    return (
        rows(feature, TOWN, baseline, python)
        | rows(feature, TOWN, TRIVIAL_PROGRAM, command=command)
        | rows(feature, TOWN, PROBE, http=http)
    )


def table(features: Iterable[Cases]) -> Cases:
    return {name: case for cases in features for name, case in cases.items()}


def call(work: Callable[..., object], *arguments: Any, **options: Any) -> Timer:
    def attempt(workload: Workload) -> Cost:
        return time_once(_finish, partial(work, *_resolved(arguments, workload), **options))

    return _best(attempt)


def method(work: Callable[..., object], *arguments: Any) -> Timer:
    """Time a method of `Coterie` that leaves the town's store as it is."""

    def timer(workload: Workload) -> Cost:
        with Coterie.open(workload.town_store) as store:
            return call(work, store, *arguments)(workload)

    return timer


def each(work: Callable[..., object], keys: Keys, folder: Any = TOWN_STORE) -> Timer:
    """The median time of a method of `Coterie`, called with each key."""

    def timer(workload: Workload) -> Cost:
        with Coterie.open(folder(workload)) as store:
            return time_each(partial(work, store), keys(workload))

    return timer


def command(*words: Any, piped: Callable[[Workload], Path] | None = None) -> Timer:
    def attempt(workload: Workload) -> Cost:
        line = coterie_command(*map(str, _resolved(words, workload)))
        return run_process(line, piped=piped(workload) if piped else None)

    return _best(attempt)


def first(keys: Keys) -> Callable[[Workload], Any]:
    return lambda workload: keys(workload)[0]


def get(route: str, keys: Keys = lambda _: [""] * QUERIES) -> Timer:
    """The median time of a request, with each key in place of the route's braces."""
    return requests(lambda x: [("GET", route.format(quote(str(key), "")), None) for key in keys(x)])


def requests(make: Callable[[Workload], list[Request]], writing: bool = False) -> Timer:
    """Those that write go to a daemon of their own, so that the others meet a refreshed store."""

    def timer(workload: Workload) -> Cost:
        daemon = workload.shared(_written_daemon if writing else _daemon)
        with closing(http.client.HTTPConnection(daemon.url.removeprefix("http://"))) as connection:
            return time_each(partial(_ask, connection), make(workload))

    return timer


def _ask(connection: http.client.HTTPConnection, request: Request) -> None:
    connection.request(*request)
    reply = connection.getresponse()
    if (body := reply.read()) and (reply.status != 200 or b'"reason":' in body):
        raise ProcessError(f"the daemon refused {request[1]}: {body.decode()[:200]}")


def _daemon(workload: Workload) -> DaemonProcess:
    """It does not refresh in the background, which would slow the rows that come later."""
    store = shutil.copytree(workload.town_store, workload.new_path())
    served = workload.opened.enter_context(DaemonProcess(store, "--no-refresh"))
    served.wait_until_ready()
    return served


_written_daemon = partial(_daemon)


def _best(attempt: Timer) -> Timer:
    return lambda workload: workload.best(partial(attempt, workload))


def _resolved(arguments: Iterable[Any], workload: Workload) -> list[Any]:
    return [argument(workload) if callable(argument) else argument for argument in arguments]


def _finish(work: Callable[[], object]) -> None:
    if isinstance(result := work(), Iterator):
        deque(result, maxlen=0)


def _time_trivial_program(workload: Workload) -> Cost:
    program = workload.new_path().with_suffix(".py")
    program.write_text(_TRIVIAL_PROGRAM)
    # One run more, to compile, and no limit on patience: many rows rest on this one figure.
    costs = [run_process([sys.executable, program]) for _ in range(workload.size.runs + 1)]
    return min(costs, key=attrgetter("seconds"))


TRIVIAL_PROGRAM = Baseline("a trivial cached Numba program", _time_trivial_program)
PROBE = Baseline("GET /health/live", get("/health/live"))
