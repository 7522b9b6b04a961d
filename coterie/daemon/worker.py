"""An extra reader process: it answers queries from the store, and passes on all else."""

import contextlib
import itertools
import os
import socket
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

_REPORT_EVERY = 1.0


class _RemoteWriterService:
    """The writer's hub. When that process ends, however it does, this one ends at once."""

    def __init__(self, link: Connection) -> None:
        self.requests: dict[tuple[str, int], list[float]] = {}
        self._link, self._tickets = link, itertools.count()
        self._waiting: dict[int, Future[Any]] = {}
        self._sender = ThreadPoolExecutor(1, "sender")
        for work in (self._receive, self._report):
            threading.Thread(target=work, daemon=True).start()

    def post(self, body: bytes, format: str, stamp: bool) -> Future[Any]:
        return self._call("post", body, format, stamp)

    def stats(self) -> Future[Any]:
        return self._call("stats")

    def metrics(self) -> Future[Any]:
        return self._call("metrics")

    def trouble(self) -> Future[Any]:
        return self._call("trouble")

    def _call(self, method: str, *arguments: Any) -> Future[Any]:
        ticket = next(self._tickets)
        answer = self._waiting[ticket] = Future()
        answer.set_running_or_notify_cancel()
        self._sender.submit(self._link.send, (ticket, method, arguments))
        return answer

    def _receive(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                ticket, outcome = self._link.recv()
                answer = self._waiting.pop(ticket)
                if isinstance(outcome, Exception):
                    answer.set_exception(outcome)
                else:
                    answer.set_result(outcome)
        os._exit(1)

    def _report(self) -> None:
        while True:
            time.sleep(_REPORT_EVERY)
            self._sender.submit(self._link.send, (0, "count", [self.requests.copy()]))


def main(store: str, link: str, listener: str) -> None:
    # Before the slow imports, or the port would stay taken if the writer died during them.
    service = _RemoteWriterService(Connection(int(link)))

    from coterie.api.store import Coterie
    from coterie.daemon.http_server import HttpServer, log_to_standard_error
    from coterie.output.console import tune_process

    tune_process()
    log_to_standard_error()
    web = HttpServer(
        Coterie.open(store, create=False), service, os.environ["COTERIE_API_KEY"], service.requests
    )
    web.warm_up()  # the other processes answer meanwhile
    web.run(socket.socket(fileno=int(listener)))
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
