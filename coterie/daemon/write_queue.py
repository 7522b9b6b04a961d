"""The one writer: a bounded queue of requests, stored in their order, many to a commit."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

from coterie.api.store import Coterie
from coterie.daemon.limits import Refusal, is_foreseen, status_of
from coterie.stream.errors import StoreError
from coterie.stream.write.group_commit import Ack, WriteRequest

_QUEUE_ROWS = 1 << 17
_GROUP_ROWS = 3 << 18
_REQUEST_ROWS = 64  # what a request weighs beyond its rows, so that empty ones fill the queue too
_TRICKLE_ROWS = 128  # a group that weighs no more is committed without waiting
_LINGER = 0.5  # seconds for which a commit may wait for more of a source that is still flowing
_TURN = 2.0  # seconds after which the write lock is offered to a refresh
_RETRY = 0.5
_WARN_EVERY = 10.0
_MOST_NOTES = 100

_log = logging.getLogger("coterie")


class _Entry(NamedTuple):
    request: WriteRequest
    retry: bool
    ack: Future[Ack]

    @property
    def weight(self) -> int:
        return self.request.rows + _REQUEST_ROWS


@dataclass
class _Turn:
    """A spell of holding the write lock, and what has left the queue in it but is not stored."""

    ends: float
    taken: deque[_Entry] = field(default_factory=deque)
    failed: bool = False


class WriteQueue:
    """Any thread may submit. A source that keeps its place in the store does it like this:

        start = store.connection.facts().get("my offset", 0)
        _, chunks = read_chunks(message, ReadOptions(kind="events"))
        queue.submit(WriteRequest("my source", list(chunks), {"my offset": start + 1}), retry=True)

    The fact lands in the commit that stores the request's last event, and never before the events
    of any request with `retry` submitted earlier.
    """

    def __init__(self, store: Coterie) -> None:
        self.accepted = self.rejected = self.dropped = self.commits = self.failures = (
            self.queued
        ) = 0
        self.last_full = -float("inf")  # when a producer was last slowed
        self.input_failing = False  # set by a source while it cannot be read
        # The first offset and the end of what a source has, by the fact that holds its place.
        self.input_offsets: dict[str, tuple[int, int]] = {}
        self._store = store
        self._queue: deque[_Entry] = deque()
        self._changed = threading.Condition()
        self._stopping = self._closed = False
        self._trouble: Exception | None = None
        self._lost = 0
        self._warned = -float("inf")
        self._noted: set[str] = set()
        self._thread = threading.Thread(target=self._run, name="writer", daemon=True)
        self._thread.start()

    @property
    def failing(self) -> bool:
        return self._trouble is not None

    def submit(self, request: WriteRequest, *, retry: bool = False) -> Future[Ack]:
        """Queue a request, waiting for room. The future is done once it is durable and visible.

        When the store cannot be written, the future fails. With `retry`, the request is instead
        tried until it is stored, and its commit may wait a moment for the requests after it.
        """
        entry = _Entry(request, retry, Future())
        entry.ack.set_running_or_notify_cancel()  # a client that leaves takes nothing back
        with self._changed:
            while self.queued >= _QUEUE_ROWS and not self._closed:
                if self._trouble and not retry:
                    raise _refusal(self._trouble)
                self.last_full = time.monotonic()
                self._changed.wait()
            if self._closed:
                raise Refusal(503, "the daemon is stopping; send the events again later")
            self._queue.append(entry)
            self.queued += entry.weight
            self._changed.notify_all()
        return entry.ack

    def stop_retrying(self) -> None:
        """From now on a failure is final, so that nobody waits for a disk that stays full."""
        self._stopping = True

    def close(self) -> None:
        """Store all that is queued. Raises `StoreError` if events were given up for good."""
        with self._changed:
            self._stopping = self._closed = True
            self._changed.notify_all()
        self._thread.join()
        if self._lost:
            raise StoreError(f"{self._lost:,} events were read but not stored: {self._trouble}")

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._closed)
                if not self._queue:
                    return
            turn = _Turn(time.monotonic() + _TURN)
            # For a trickle, a thread that reads ahead would take longer than the work itself.
            groups = self._groups(turn) if self.queued > _TRICKLE_ROWS else [self._group(turn)]
            try:
                for acks in self._store.connection.write(groups):
                    self._acknowledge(turn, acks)
            except Exception as error:
                self._fail(turn, error)
            if self._queue:
                # Locks are not fair: without a pause, this thread would win the lock every time.
                time.sleep(_RETRY if self._trouble else 0.0005)

    def _groups(self, turn: _Turn) -> Iterator[Iterator[WriteRequest]]:
        while self._queue and not turn.failed and time.monotonic() < turn.ends:
            yield self._group(turn)

    def _group(self, turn: _Turn) -> Iterator[WriteRequest]:
        """What is queued, and while nobody awaits a reply, what comes soon after."""
        rows, due, flowing = 0, time.monotonic() + _LINGER, False
        while rows < _GROUP_ROWS:
            with self._changed:
                if flowing and not self._queue and not self._closed:
                    self._changed.wait(due - time.monotonic())
                if turn.failed or not self._queue:
                    return
                entry = self._queue.popleft()
                turn.taken.append(entry)
                self.queued -= entry.weight
                self._changed.notify_all()
            rows += entry.weight
            due = due if entry.retry else 0
            flowing = rows > _TRICKLE_ROWS and time.monotonic() < due
            yield entry.request

    def _acknowledge(self, turn: _Turn, acks: list[Ack]) -> None:
        self.commits += 1
        if self._trouble and not self._lost:
            _log.info("the store takes writes again")
            self._trouble = None
        for ack in acks:
            self.accepted += ack.accepted
            self.rejected += ack.rejected
            if ack.rejected and time.monotonic() > self._warned + _WARN_EVERY:
                self._warned = time.monotonic()
                _log.warning("rejected %s (%d so far)", ack.first_rejected[0], self.rejected)
            self.dropped += ack.drops.count
            entry = turn.taken.popleft()
            for note in ack.notes if entry.retry else ():  # no reply will tell them
                if note not in self._noted and len(self._noted) < _MOST_NOTES:
                    self._noted.add(note)
                    _log.warning("%s", note)
            entry.ack.set_result(ack)

    def _fail(self, turn: _Turn, error: Exception) -> None:
        if not self._trouble:
            _log.error("writes fail: %s", error, exc_info=not is_foreseen(error))
        with self._changed:
            turn.failed, self._trouble = True, error
            self.failures += 1
            entries, retry = [*turn.taken, *self._queue], not self._stopping
            self._queue = deque(entry for entry in entries if entry.retry and retry)
            self.queued = sum(entry.weight for entry in self._queue)
            # Once a retried request is given up, none may follow: its facts would skip the gap.
            self._closed |= not retry
            self._changed.notify_all()
        for entry in entries:
            if not (entry.retry and retry):
                if entry.retry and not entry.request.facts:  # or its source will read it again
                    self._lost += entry.request.rows
                entry.ack.set_exception(_refusal(error))


def _refusal(error: Exception) -> Refusal:
    status = 507 if isinstance(error, StoreError) else status_of(error)
    return Refusal(status, f"{str(error) or 'out of memory'}; then send the events again")
