"""One process's share of the serving: its log, its warm kernels and its HTTP server."""

import contextlib
import gc
import logging
import resource
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from typing import cast

import uvicorn

from coterie.api.store import Coterie
from coterie.daemon.metrics import Requests
from coterie.daemon.routes import create_app
from coterie.daemon.uvicorn_protocol import Protocol
from coterie.daemon.writer_service import WriterService
from coterie.output.console import printable
from coterie.stream.errors import CoterieError
from coterie.stream.runtime.jit import CompilingStopped, stop_compiling

_DRAIN_SECONDS = 20
_COMPILE_SECONDS = 3  # that a stopping process may still spend on kernels that it lacks
_SWITCH_SECONDS = 0.0002
_SAMPLE = b"""friend ann bob
friend bob cat
trust ann dan
item cafe Cafe food
place cafe 1 1
rate bob cafe 5
rate bob park 4
visit ann park
unfriend ann dan
forget dan
"""

_log = logging.getLogger("coterie")


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def log_to_standard_error() -> None:
    """Dated lines, which no id or path can break or forge."""
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    for name, level in (("coterie", logging.INFO), ("uvicorn", logging.ERROR)):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(level)


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The daemon keeps its own handlers, which last until it has drained."""
        yield

    async def on_tick(self, counter: int) -> bool:
        if counter % 10 == 0:  # Uvicorn ticks ten times a second
            for connection in list(self.server_state.connections):
                cast(Protocol, connection).count_second()
        return await super().on_tick(counter)


class HttpServer:
    """`run` serves until `stop` is called, which SIGTERM and SIGINT do in the main thread."""

    def __init__(
        self, store: Coterie, service: WriterService, key: str | None, requests: Requests
    ) -> None:
        self._store = store
        self._warm: Future[None] = Future()
        self._warm.set_running_or_notify_cancel()
        config = uvicorn.Config(
            create_app(store, service, self._warm, key, requests),
            loop="uvloop",
            http=Protocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        self._server = _Server(config)
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, lambda *_: self.stop())

    def run(self, listener: socket.socket) -> None:
        # A query lets go of the interpreter in each kernel, and waits this long to get it back.
        sys.setswitchinterval(_SWITCH_SECONDS)
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self._server.run([listener])

    def stop(self) -> None:
        self._server.should_exit = True
        stop_compiling(after=_COMPILE_SECONDS)

    def warm_up(self) -> None:
        """Load the kernels by using a tiny store. Queries wait for this."""
        try:
            with tempfile.TemporaryDirectory() as folder, Coterie.open(folder) as sample:
                sample.ingest(_SAMPLE, refresh=False)
                _ask_everything(sample)
            for _ in range(2):  # the first loads the real store's arrays, the second its index
                self._store.recommend("")
        except CompilingStopped:
            pass
        except (CoterieError, OSError) as error:
            _log.warning("the first queries will be slow, since the warm-up failed: %s", error)
        finally:
            gc.freeze()  # or a collection would walk the compiler's objects in mid-request
            self._warm.set_result(None)


def _ask_everything(store: Coterie) -> None:
    for user in ("ann", "nobody"):
        store.recommend(user, explain=True)
        store.people(user, explain=True)
    store.recommend("ann", category="food", near=(1, 1), within=1)
    store.similar("cafe")
    for method in ("ppr", "pfpf"):
        store.related("ann", method=method)
    store.favorites(store.user("ann").partition)
    store.stats()
