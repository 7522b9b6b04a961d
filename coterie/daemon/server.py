"""Starting the daemon's parts, and stopping them in an order that loses nothing."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from coterie.api.store import Coterie
from coterie.daemon.http_server import HttpServer, log_to_standard_error
from coterie.daemon.middleware import is_loopback
from coterie.daemon.refresher import Refresher
from coterie.daemon.stdin_source import feed_from
from coterie.daemon.supervisor import Worker
from coterie.daemon.write_queue import WriteQueue
from coterie.daemon.writer_service import LocalWriterService
from coterie.stream.errors import CoterieError, StoreError, UsageError
from coterie.stream.readers.read import ReadOptions
from coterie.stream.runtime.jit import CompilingStopped, stop_compiling

# Runs on a thread of its own, submits requests, and returns soon after the event is set.
Source = Callable[[Coterie, WriteQueue, threading.Event], None]

_SOURCE_SECONDS = 60  # that a source may take to hand over what it has, once the daemon stops

_log = logging.getLogger("coterie")


@dataclass(frozen=True)
class Address:
    """Where to listen, and the key that callers need. Port 0 is any free one."""

    host: str = "127.0.0.1"
    port: int = 8470
    key: str | None = field(default_factory=lambda: os.environ.get("COTERIE_API_KEY"), repr=False)

    def __post_init__(self) -> None:
        if not self.key and not is_loopback(self.host):
            raise UsageError(
                f"other machines could reach {self.host!r}; set COTERIE_API_KEY to a long random "
                "text, or use --host 127.0.0.1"
            )
        if self.key and not all("!" <= letter <= "~" for letter in self.key):
            raise UsageError("COTERIE_API_KEY must fit in a header; use ASCII with no blanks")

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, self.port), family=family, backlog=2048)
        except OSError as error:
            cause = (error.strerror or "").partition(" (while")[0]
            raise CoterieError(
                f"cannot listen on {self.host} port {self.port}: {cause}; change --port or --host"
            ) from None


def lines_from(feed: Any, options: ReadOptions | None = None) -> Source:
    """A source that reads a binary file, or an iterable of event lines or of blocks of them."""
    chosen = options or ReadOptions(kind="events")
    return lambda _, write_queue, stopping: feed_from(feed, chosen, write_queue, stopping)


def serve(
    store: Coterie,
    listener: socket.socket,
    key: str | None = None,
    sources: Sequence[Source] = (),
    *,
    workers: int = 1,
    refresh: bool = True,
) -> None:
    """Serve until SIGTERM or SIGINT, then store all that was read. Call it in the main thread.

    `listener` and `key` come from an `Address`. The URL is printed on standard output.
    """
    log_to_standard_error()
    store.connection.become_writer()
    stopping, write_queue = threading.Event(), WriteQueue(store)
    refresher = Refresher(store, write_queue, stopping)
    service = LocalWriterService(store, write_queue, refresher)
    web = HttpServer(store, service, key, service.requests.setdefault(os.getpid(), {}))
    readers = [Worker(store.path, listener, key, service, stopping) for _ in range(workers - 1)]
    unread = threading.Event()
    feeders = [_start(partial(_feed, x, store, write_queue, stopping, unread)) for x in sources]
    refreshing = _start(refresher.run if refresh else stopping.wait)
    warming = _start(web.warm_up)
    print(_url(listener), flush=True)
    _log.info("serving %s at %s", store.path, _url(listener))
    try:
        web.run(listener)
    finally:
        stopping.set()
        write_queue.stop_retrying()
        for reader in readers:
            reader.stop()
        for feeder in feeders:
            feeder.join(_SOURCE_SECONDS)
        for reader in readers:
            reader.join()
        service.close()
        try:
            write_queue.close()
        finally:
            stop_compiling()  # nothing is left that is worth the wait
            refreshing.join()
            warming.join()
    if unread.is_set():
        raise StoreError(
            "stopped while compiling, before all of the input was stored; send it again"
        )
    _log.info("stopped after storing %s events", f"{write_queue.accepted:,}")


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _start(work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def _feed(
    source: Source,
    store: Coterie,
    write_queue: WriteQueue,
    stopping: threading.Event,
    unread: threading.Event,
) -> None:
    try:
        source(store, write_queue, stopping)
    except CompilingStopped:
        unread.set()
    except Exception as error:
        _log.error("an input has ended: %s", error, exc_info=not isinstance(error, CoterieError))
