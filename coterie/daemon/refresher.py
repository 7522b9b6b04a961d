"""Refreshing in the background, for a bounded share of the time."""

import logging
import threading
import time

from coterie.api.store import Coterie
from coterie.daemon.write_queue import WriteQueue
from coterie.stream.errors import CoterieError
from coterie.stream.plurals import counted
from coterie.stream.runtime.duty_cycle import DutyCycle
from coterie.stream.runtime.jit import CompilingStopped

SHARE = 0.1  # of the time. A low priority instead would starve it whenever the cores are busy.
_LOOK_EVERY = 1.0
_MOST_POSTPONED = 60.0  # seconds for which a refresh gives way to a producer that is being slowed
_AFTER_FAILURE = 10.0
_LOG_EVERY = 60.0

_log = logging.getLogger("coterie")


class _Stopped(Exception):
    """Ends a refresh between two of its steps."""


class Refresher:
    def __init__(self, store: Coterie, write_queue: WriteQueue, stopping: threading.Event) -> None:
        self.count, self.seconds, self.running = 0, 0.0, False
        self._store, self._write_queue, self._stopping = store, write_queue, stopping
        self._logged, self._cycle = -_LOG_EVERY, DutyCycle(SHARE)

    def run(self) -> None:
        """Refresh whenever users are stale, until the daemon stops."""
        rest, fresh_at, last = _LOOK_EVERY, -1, time.monotonic()
        while not self._stopping.wait(rest):
            rest, now, version = _LOOK_EVERY, time.monotonic(), self._store.connection.version
            flooded = (
                now - self._write_queue.last_full < _LOOK_EVERY and now - last < _MOST_POSTPONED
            )
            if version == fresh_at or flooded:
                last = last if flooded else now
                continue
            try:
                if self._store.stale_users():
                    self._refresh()
                else:
                    fresh_at = version
            except (_Stopped, CompilingStopped):
                return
            except Exception as error:
                _log.error(
                    "refresh failed: %s", error, exc_info=not isinstance(error, CoterieError)
                )
                rest = _AFTER_FAILURE
            rest = max(rest, self._cycle.rest)
            last = time.monotonic() + rest

    def _refresh(self) -> None:
        started, self.running = time.monotonic(), True
        try:
            with self._cycle.working():
                partitions = self._store.refresh(progress=self._check)
        finally:
            self.running = False
        seconds = time.monotonic() - started
        self.count, self.seconds = self.count + 1, self.seconds + seconds
        if started > self._logged + _LOG_EVERY:
            self._logged = started
            _log.info("refreshed %s in %.2f s", counted(partitions, "partitions"), seconds)

    def _check(self, stage: str, done: int, total: int | None) -> None:
        if self._stopping.is_set():
            raise _Stopped
