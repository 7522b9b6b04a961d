"""What only the writer's process can answer: writes, and figures about the whole daemon."""

import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any, Protocol

import msgspec

from coterie.api.store import Coterie, Stats
from coterie.daemon.limits import MOST_EVENTS, MOST_REJECTED, Refusal
from coterie.daemon.metrics import Requests, render_metrics
from coterie.daemon.refresher import Refresher
from coterie.daemon.write_queue import Intake
from coterie.stream.events.kinds import Rejected
from coterie.stream.parse.batches import stamped
from coterie.stream.readers.read import ReadOptions, read_pieces
from coterie.stream.runtime.memory import anonymous_bytes
from coterie.stream.write.group_commit import MOST_LISTED, Parcel, Receipt

_CUT_SHARE = 0.05  # of the time, at most, goes to counting the cut
_QUICK_CUT = 0.005  # seconds: a cut that costs less is counted for every commit that is asked about


class Hub(Protocol):
    """No method blocks. A reader process has a stand-in that asks the writer's."""

    def post(self, body: bytes, format: str, stamp: bool) -> Future[Receipt]: ...

    def stats(self) -> Future[dict[str, Any]]: ...

    def metrics(self) -> Future[bytes]: ...

    def trouble(self) -> Future[str | None]: ...


class WriterHub:
    def __init__(self, town: Coterie, intake: Intake, refresher: Refresher) -> None:
        self.requests: dict[int, Requests] = {}  # by process
        self._town, self._intake, self._refresher = town, intake, refresher
        self._scanner = ThreadPoolExecutor(1, "scanner")
        self._counter = ThreadPoolExecutor(1, "counter")
        self._stats: Stats | None = None
        self._counted = self._cut = -1  # the versions that the counts and the cut belong to
        self._cut_due = 0.0

    def post(self, body: bytes, format: str, stamp: bool) -> Future[Receipt]:
        receipt: Future[Receipt] = Future()
        receipt.set_running_or_notify_cancel()
        self._scanner.submit(self._submit, body, format, stamp, receipt)
        return receipt

    def stats(self) -> Future[dict[str, Any]]:
        return self._counter.submit(self._figures)

    def metrics(self) -> Future[bytes]:
        return self._counter.submit(
            lambda: render_metrics(
                self._town,
                self._figures(),
                self._intake,
                self._refresher,
                [*self.requests.values()],
            )
        )

    def trouble(self) -> Future[str | None]:
        """What leaves the answers out of date, in words that need no key."""
        answer: Future[str | None] = Future()
        failing = "input failing" if self._intake.input_failing else None
        answer.set_result("store replaced" if self._town.replaced else failing)
        return answer

    def close(self) -> None:
        self._scanner.shutdown()
        self._counter.shutdown(cancel_futures=True)

    def _submit(self, body: bytes, format: str, stamp: bool, receipt: Future[Receipt]) -> None:
        try:
            parcel = _rejected_lines(body) if format == "rejected" else _scan(body, format, stamp)
            stored = self._intake.submit(parcel)
        except Exception as error:
            receipt.set_exception(error)
        else:
            stored.add_done_callback(partial(pass_on, receipt.set_result, receipt.set_exception))

    def _figures(self) -> dict[str, Any]:
        """The counts are those of the latest commit. A costly cut may be a little older."""
        version, started = self._town.version, time.monotonic()
        if self._stats is None or (version != self._cut and started >= self._cut_due):
            self._stats, self._cut = self._town.stats(), version
            cost = time.monotonic() - started
            self._cut_due = started + (cost > _QUICK_CUT) * cost / _CUT_SHARE
        elif version != self._counted:
            self._stats = self._town.stats(cut_of=self._stats)
        self._counted = version
        own = {"events": self._intake.accepted, "memory_bytes": anonymous_bytes(os.getpid())}
        return asdict(self._stats) | own


def pass_on(
    succeed: Callable[[Any], object], fail: Callable[[BaseException], object], done: Future[Any]
) -> None:
    if error := done.exception():
        fail(error)
    else:
        succeed(done.result())


def _rejected_lines(body: bytes) -> Parcel:
    shape = Annotated[list[Rejected], msgspec.Meta(max_length=MOST_LISTED)]
    try:
        return Parcel("HTTP", unreadable=msgspec.json.decode(body, type=shape))
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise Refusal(400, f"the body is no array of rejected lines ({error}); mend it") from None


def _scan(body: bytes, format: str, stamp: bool) -> Parcel:
    options = ReadOptions(kind="events", format=format)
    pieces, rows = [], 0
    for piece in read_pieces(body, options)[1]:
        pieces.append(piece)
        if (rows := rows + len(piece.rows.kinds)) > MOST_EVENTS:
            raise Refusal(413, f"the body has more than {MOST_EVENTS:,} events; send it in parts")
    parcel = Parcel("HTTP", [*stamped(pieces)] if stamp else pieces)
    if parcel.bad_rows > MOST_REJECTED:
        raise Refusal(
            400,
            f"more than {MOST_REJECTED:,} lines are no events, so nothing was stored; "
            "check the Content-Type, and send a few lines to see the reasons",
        )
    return parcel
