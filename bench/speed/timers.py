"""What the tables of speed cases are written in: inputs, timers and baselines.

A timer's argument that is itself callable is handed the workload before each run, off the clock.
"""

import http.client
import shutil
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
from coterie.bench.harness.workload import Workload, time_each, time_once

PYTHON, COMMAND_LINE, HTTP = "Python", "command line", "HTTP"
QUERIES = 201

Timer = Callable[[Workload], Cost]
Request = tuple[str, str, bytes | None]
Keys = Callable[[Workload], list[Any]]

GRAPH_FILE, GRAPH_STORE = attrgetter("graph_file"), attrgetter("graph_store")
TOWN_STORE, NEW = attrgetter("town_store"), Workload.temporary_path

_MOST_EDGES_UNCAPPED = 2_000_000


class Input(NamedTuple):
    label: str  # with the fields of `Size` in braces
    choose: Callable[[Workload], Workload] = lambda workload: workload


class Baseline(NamedTuple):
    """A peer that does the same job. It is timed once, however many rows stand beside it."""

    name: str
    time: Timer


class Case(NamedTuple):
    input: Input
    time: Timer
    baseline: Baseline | None


Cases = dict[tuple[str, str], Case]  # by feature and interface

GRAPH, TOWN = Input("{edges:,} edges, {nodes:,} users"), Input("town of {people:,}")


def tenth(whole: Input) -> Input:
    return whole._replace(choose=attrgetter("tenth"))


def capped(whole: Input) -> Input:
    """All of a small input, and a tenth of a large one."""
    return whole._replace(choose=lambda x: x.tenth if x.size.edges > _MOST_EDGES_UNCAPPED else x)


def rows(
    feature: str,
    given: Input,
    python: Timer | None = None,
    command: Timer | None = None,
    http: Timer | None = None,
    baseline: Baseline | None = None,
) -> Cases:
    """A case for each interface that has a timer."""
    timers = {PYTHON: python, COMMAND_LINE: command, HTTP: http}
    return {(feature, name): Case(given, time, baseline) for name, time in timers.items() if time}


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
        daemon = workload.shared(_daemon_for_writes if writing else _daemon)
        with closing(http.client.HTTPConnection(daemon.url.removeprefix("http://"))) as connection:
            return time_each(partial(_send, connection), make(workload))

    return timer


def _send(connection: http.client.HTTPConnection, request: Request) -> None:
    connection.request(*request)
    reply = connection.getresponse()
    if (body := reply.read()) and (reply.status != 200 or b'"reason":' in body):
        raise ProcessError(f"the daemon refused {request[1]}: {body.decode()[:200]}")


def _daemon(workload: Workload) -> DaemonProcess:
    """It does not refresh in the background, which would slow the rows that come later."""
    store = shutil.copytree(workload.town_store, workload.new_path())
    daemon = workload.opened.enter_context(DaemonProcess(store, "--no-refresh"))
    daemon.wait_until_ready()
    return daemon


_daemon_for_writes = partial(_daemon)


def _best(attempt: Timer) -> Timer:
    return lambda workload: workload.best(partial(attempt, workload))


def _resolved(arguments: Iterable[Any], workload: Workload) -> list[Any]:
    return [argument(workload) if callable(argument) else argument for argument in arguments]


def _finish(work: Callable[[], object]) -> None:
    if isinstance(result := work(), Iterator):
        deque(result, maxlen=0)
