"""What only the writer's process can answer: writes, and figures about the whole daemon."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any, Protocol

import msgspec

from coterie.api.store import Coterie
from coterie.api.summaries import Stats, stats_of
from coterie.daemon.limits import MOST_EVENTS, MOST_REJECTED, Refusal
from coterie.daemon.metrics import Requests, render_metrics
from coterie.daemon.refresher import Refresher
from coterie.daemon.write_queue import WriteQueue
from coterie.stream.events.kinds import Rejected
from coterie.stream.parse.batches import stamped
from coterie.stream.readers.read import ReadOptions, read_chunks
from coterie.stream.runtime.duty_cycle import DutyCycle
from coterie.stream.runtime.memory import anonymous_bytes
from coterie.stream.write.group_commit import MOST_LISTED, Ack, WriteRequest

_CUT_SHARE = 0.05  # of the time, at most, goes to counting the cut
_QUICK_CUT = 0.005  # seconds: a cut that costs less is counted for every commit that is asked about


class WriterService(Protocol):
    """No method blocks. A reader process has a stand-in that asks the writer's."""

    def post(self, body: bytes, format: str, stamp: bool) -> Future[Ack]: ...

    def stats(self) -> Future[dict[str, Any]]: ...

    def metrics(self) -> Future[bytes]: ...

    def trouble(self) -> Future[str | None]: ...


class LocalWriterService:
    def __init__(self, store: Coterie, write_queue: WriteQueue, refresher: Refresher) -> None:
        self.requests: dict[int, Requests] = {}  # by process
        self._store, self._write_queue, self._refresher = store, write_queue, refresher
        self._scanner = ThreadPoolExecutor(1, "scanner")
        self._counter = ThreadPoolExecutor(1, "counter")
        self._stats: Stats | None = None
        self._counted = self._cut = -1  # the versions that the counts and the cut belong to
        self._cutting = DutyCycle(_CUT_SHARE, free=_QUICK_CUT)

    def post(self, body: bytes, format: str, stamp: bool) -> Future[Ack]:
        ack: Future[Ack] = Future()
        ack.set_running_or_notify_cancel()
        self._scanner.submit(self._submit, body, format, stamp, ack)
        return ack

    def stats(self) -> Future[dict[str, Any]]:
        return self._counter.submit(self._figures)

    def metrics(self) -> Future[bytes]:
        return self._counter.submit(
            lambda: render_metrics(
                self._store,
                self._figures(),
                self._write_queue,
                self._refresher,
                [*self.requests.values()],
            )
        )

    def trouble(self) -> Future[str | None]:
        """What leaves the answers out of date, in words that need no key."""
        answer: Future[str | None] = Future()
        failing = "input failing" if self._write_queue.input_failing else None
        answer.set_result("store replaced" if self._store.connection.store.replaced else failing)
        return answer

    def close(self) -> None:
        self._scanner.shutdown()
        self._counter.shutdown(cancel_futures=True)

    def _submit(self, body: bytes, format: str, stamp: bool, ack: Future[Ack]) -> None:
        try:
            request = _rejected_lines(body) if format == "rejected" else _scan(body, format, stamp)
            stored = self._write_queue.submit(request)
        except Exception as error:
            ack.set_exception(error)
        else:
            stored.add_done_callback(partial(pass_on, ack.set_result, ack.set_exception))

    def _figures(self) -> dict[str, Any]:
        """The counts are those of the latest commit. A costly cut may be a little older."""
        version = self._store.connection.version
        if self._stats is None or (version != self._cut and not self._cutting.rest):
            with self._cutting.working():
                self._stats, self._cut = self._store.stats(), version
        elif version != self._counted:
            with self._store.connection.snapshot() as view:
                self._stats = stats_of(view, cut_of=self._stats)
        self._counted = version
        own = {"events": self._write_queue.accepted, "memory_bytes": anonymous_bytes(os.getpid())}
        return asdict(self._stats) | own


def pass_on(
    succeed: Callable[[Any], object], fail: Callable[[BaseException], object], done: Future[Any]
) -> None:
    if error := done.exception():
        fail(error)
    else:
        succeed(done.result())


def _rejected_lines(body: bytes) -> WriteRequest:
    shape = Annotated[list[Rejected], msgspec.Meta(max_length=MOST_LISTED)]
    try:
        return WriteRequest("HTTP", unreadable=msgspec.json.decode(body, type=shape))
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise Refusal(
            400, f"the body is no array of rejected lines ({error}); correct it"
        ) from None


def _scan(body: bytes, format: str, stamp: bool) -> WriteRequest:
    options = ReadOptions(kind="events", format=format)
    chunks, rows = [], 0
    for chunk in read_chunks(body, options)[1]:
        chunks.append(chunk)
        if (rows := rows + len(chunk.rows.kinds)) > MOST_EVENTS:
            raise Refusal(413, f"the body has more than {MOST_EVENTS:,} events; send it in parts")
    request = WriteRequest("HTTP", [*stamped(chunks)] if stamp else chunks)
    if request.bad_rows > MOST_REJECTED:
        raise Refusal(
            400,
            f"more than {MOST_REJECTED:,} lines are no events, so nothing was stored; "
            "check the Content-Type, and send a few lines to see the reasons",
        )
    return request
