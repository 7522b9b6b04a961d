"""Adds, removals and queries on a graph of steady size: do memory and the file level off?"""

import itertools
import random
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from coterie.bench.harness.daemon import DaemonProcess
from coterie.stream.events.tsv import format_rows
from coterie.stream.runtime.memory import anonymous_bytes

_PAIRS = 500  # friendships in one step, and as many ratings
_STEP_EVENTS = 4 * _PAIRS  # a step adds its own, and removes those of an old step
_PAIRS_PER_USER, _USERS_PER_ITEM, _GROUP = 10, 10, 100
_SAMPLES = 30
_MOST_GROWTH = 1.1  # of the peak in the last third of the run, over the peak before it


@dataclass(frozen=True)
class Sample:
    seconds: float
    events: int
    queries: int
    links: int
    ratings: int
    memory_bytes: int  # the peak RssAnon since the sample before
    file_bytes: int


@dataclass(frozen=True)
class SoakReport:
    samples: list[Sample]
    memory_growth: float
    file_growth: float
    levels_off: bool


def check_growth(samples: list[Sample]) -> SoakReport:
    memory = _growth([sample.memory_bytes for sample in samples])
    file = _growth([sample.file_bytes for sample in samples])
    return SoakReport(samples, memory, file, max(memory, file) <= _MOST_GROWTH)


def _growth(sizes: Sequence[int]) -> float:
    split = 2 * len(sizes) // 3
    return max(sizes[split:]) / max(*sizes[:split], 1)


class _Load:
    def __init__(self, daemon: DaemonProcess, users: int, seed: int) -> None:
        self._daemon, self._users, self._seed = daemon, users, seed
        self._window = users * _PAIRS_PER_USER // _PAIRS
        self.events = self.queries = 0
        self.stopping = threading.Event()

    def fill(self) -> None:
        for step in range(self._window):
            self._daemon.post(self._lines(step, adding=True))

    def write(self, rate: int) -> None:
        started = time.monotonic()
        for step in itertools.count():
            if self.stopping.wait(started + self.events / rate - time.monotonic()):
                return
            old, new = self._lines(step, False), self._lines(step + self._window, True)
            self._daemon.post(old + new)
            self.events += _STEP_EVENTS

    def query(self) -> None:
        rng = random.Random(self._seed)
        while not self.stopping.wait(0.002):
            route = rng.choice(("recommendations", "recommendations?explain=true", "people"))
            user = rng.randrange(self._users)
            self._daemon.client.get(f"/api/users/{user}/{route}").raise_for_status()
            self.queries += 1

    def _lines(self, step: int, adding: bool) -> bytes:
        """Users mostly befriend those with nearby numbers, and rate the same items as them."""
        rng = np.random.default_rng([self._seed, step])
        users = rng.integers(self._users, size=_PAIRS)
        reach = np.where(rng.random(_PAIRS) < 0.8, _GROUP, self._users)
        friends = (users + rng.integers(1, reach)) % self._users
        items = (users + _USERS_PER_ITEM * rng.integers(reach)) % self._users // _USERS_PER_ITEM
        if not adding:
            return format_rows("unfriend", users, friends) + format_rows("unrate", users, items)
        values = rng.integers(1, 6, _PAIRS)
        return format_rows("friend", users, friends) + format_rows("rate", users, items, values)


def run_soak(
    seconds: float, users: int, rate: int, seed: int, log: Callable[[str], None]
) -> SoakReport:
    with (
        tempfile.TemporaryDirectory(prefix="coterie-soak-") as folder,
        DaemonProcess(Path(folder)) as daemon,
        ThreadPoolExecutor(2) as pool,
    ):
        daemon.wait_until_ready()
        load = _Load(daemon, users, seed)
        samples: list[Sample] = []
        load.fill()
        started = time.monotonic()
        work = [pool.submit(load.write, rate), pool.submit(load.query)]
        try:
            while len(samples) < _SAMPLES and not any(task.done() for task in work):
                due = started + seconds * (len(samples) + 1) / _SAMPLES
                samples.append(last := _sample(daemon, load, Path(folder), started, due))
                log(
                    f"{last.seconds:.0f} s: {last.memory_bytes / 1e6:.0f} MB of memory, "
                    f"{last.file_bytes / 1e6:.0f} MB of file"
                )
        finally:
            load.stopping.set()
            daemon.require_alive()
        for task in work:
            task.result()
    return check_growth(samples)


def _sample(daemon: DaemonProcess, load: _Load, store: Path, started: float, due: float) -> Sample:
    peak = anonymous_bytes(daemon.process.pid)
    while time.monotonic() < due:
        time.sleep(0.05)
        peak = max(peak, anonymous_bytes(daemon.process.pid))
    stats = daemon.client.get("/api/stats").json()
    counts = load.events, load.queries, stats["links"], stats["ratings"]
    seconds = round(time.monotonic() - started, 1)
    return Sample(seconds, *counts, peak, (store / "data.mdb").stat().st_size)
