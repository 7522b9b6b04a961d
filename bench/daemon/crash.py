"""Killing a daemon at random moments, and comparing its store with what it had acknowledged."""

import random
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from coterie.api.store import Coterie
from coterie.bench.harness.daemon import DaemonProcess
from coterie.stream.errors import StoreError

_PRODUCERS, _USERS, _ITEMS = 2, 3000, 500
_MAX_UPTIME = 2.0  # seconds from the first acknowledgement
_START_SHARE = 0.1  # of the kills, that come while the daemon starts and recovers
_REMOVALS = {"friend": "unfriend", "trust": "untrust", "rate": "unrate", "user": "forget"}

# An event's kind and ids, and the rest of its exported line; None if it has been removed.
Records = dict[tuple[str, ...], tuple[str, ...] | None]


@dataclass
class CrashReport:
    kills: int = 0
    kills_during_a_write: int = 0
    kills_during_a_refresh: int = 0
    acknowledged_events: int = 0
    lost_events: int = 0
    failed_checks: int = 0


class Producer:
    """Edits records that no other producer touches, and remembers what each should hold."""

    def __init__(self, number: int, seed: int) -> None:
        self._number, self._random = number, random.Random(f"{seed} {number}")
        self._recent: list[tuple[str, ...]] = []
        self.acknowledged: Records = {}
        self.in_flight: Records = {}
        self.events = 0

    def send(self, daemon: DaemonProcess) -> None:
        self.in_flight, lines = self._edits()
        daemon.post("".join("\t".join(line) + "\n" for line in lines).encode())
        self.acknowledged |= self.in_flight
        self.in_flight, self.events = {}, self.events + len(lines)

    def send_until_killed(self, daemon: DaemonProcess) -> None:
        with suppress(httpx.TransportError):
            while daemon.process.poll() is None:
                self.send(daemon)

    def count_lost(self, stored: Records) -> int:
        """An edit in flight may have been stored or not. From now on, it is as found."""
        self.acknowledged |= {x: y for x, y in self.in_flight.items() if stored.get(x) == y}
        lost = {x: stored.get(x) for x, y in self.acknowledged.items() if stored.get(x) != y}
        self.acknowledged |= lost
        self.in_flight = {}
        return len(lost)

    def _edits(self) -> tuple[Records, list[tuple[str, ...]]]:
        rng, new_user = self._random, f"user {self._number} {self._random.getrandbits(48)}"
        keys = [self._key() for _ in range(rng.choice((1, 30, 1000)))]
        edits: Records = {key: (str(rng.randint(1, 5)),) for key in keys}
        edits |= dict.fromkeys(self._recent[::2])
        edits["user", new_user], self._recent = (), [("user", new_user), *keys]
        lines = [
            (_REMOVALS[key[0]], *key[1:]) if rest is None else key + rest
            for key, rest in edits.items()
        ]
        # The short-lived user has edges, so that forgetting them is real work.
        return edits, [*lines, ("trust", new_user, keys[0][1]), ("visit", new_user, "0")]

    def _key(self) -> tuple[str, ...]:
        rng = self._random
        kind = rng.choice(("friend", "trust", "rate"))
        user = rng.randrange(self._number, _USERS, _PRODUCERS)
        other = rng.randrange(_ITEMS) if kind == "rate" else user + rng.randint(1, 60)
        return kind, str(user), str(other)


def run_crashes(kills: int, seed: int, log: Callable[[str], None]) -> CrashReport:
    report, rng = CrashReport(), random.Random(seed)
    producers = [Producer(number, seed) for number in range(_PRODUCERS)]
    with tempfile.TemporaryDirectory(prefix="coterie-crash-") as folder:
        store = Path(folder, "store")
        _prepare(store)
        while report.kills < kills and not report.failed_checks:
            with DaemonProcess(store) as daemon:
                if report.kills and rng.random() < _START_SHARE:
                    time.sleep(rng.uniform(0, _MAX_UPTIME))
                    daemon.require_alive()
                else:
                    _kill_under_load(daemon, producers, rng.uniform(0, _MAX_UPTIME), report)
            report.kills += 1
            report.acknowledged_events = sum(producer.events for producer in producers)
            try:
                stored = _checked_records(store)
                report.lost_events += sum(producer.count_lost(stored) for producer in producers)
                log(f"kill {report.kills} of {kills}: {report.lost_events:,} events lost so far")
            except StoreError as error:
                report.failed_checks += 1
                log(f"kill {report.kills} of {kills}: {error}")
    return report


def _prepare(folder: Path) -> None:
    """Users are numbered in rising order, so that export lists a friendship as it was sent."""
    with Coterie.open(folder, max_cluster_size=256) as store:
        store.ingest([("user", user) for user in range(2 * _USERS)], refresh=False)


def _kill_under_load(
    daemon: DaemonProcess, producers: list[Producer], uptime: float, report: CrashReport
) -> None:
    daemon.wait_until_ready()
    producers[0].send(daemon)
    with ThreadPoolExecutor(len(producers)) as pool:
        try:
            sending = [pool.submit(producer.send_until_killed, daemon) for producer in producers]
            time.sleep(uptime)
            daemon.require_alive()
            report.kills_during_a_refresh += (
                "coterie_refreshing 1" in daemon.client.get("/metrics").text
            )
            report.kills_during_a_write += any(producer.in_flight for producer in producers)
        finally:
            daemon.kill()
    for sender in sending:
        sender.result()


def _checked_records(folder: Path) -> Records:
    with Coterie.open(folder, create=False) as store:
        store.check()
        lines = b"".join(store.export()).decode().splitlines()
    # The fifth cell would be the time with which a rating was stamped.
    return {cells[:3]: cells[3:4] for cells in (tuple(line.split("\t")) for line in lines)}
