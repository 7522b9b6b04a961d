"""Extra reader processes, as the writer's process sees them: starting, answering, replacing."""

import contextlib
import logging
import os
import socket
import subprocess
import sys
import threading
from functools import partial
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from coterie.daemon.limits import Refusal, status_of
from coterie.daemon.writer_service import LocalWriterService, pass_on

_RESTART_SECONDS = 1.0

_log = logging.getLogger("coterie")


class Worker:
    """Keeps one reader process running until `stopping` is set."""

    def __init__(
        self,
        store: Path,
        listener: socket.socket,
        key: str | None,
        service: LocalWriterService,
        stopping: threading.Event,
    ) -> None:
        self._store, self._listener, self._key = store, listener.dup(), key
        self._service, self._stopping = service, stopping
        self._process: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="worker", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Ask the process to finish its requests. Call this after setting `stopping`."""
        with self._starting:
            self._listener.close()
            if self._process is not None:
                self._process.terminate()

    def join(self) -> None:
        self._thread.join()

    def _run(self) -> None:
        while True:
            ours, theirs = Pipe()
            with self._starting, theirs:
                if self._stopping.is_set():
                    return
                process = self._process = self._start(theirs)
            with contextlib.suppress(EOFError, OSError):
                self._answer(ours, process.pid)
            status = process.wait()
            if self._stopping.wait(_RESTART_SECONDS):
                return
            _log.warning("a reader process ended with status %d; starting another", status)

    def _start(self, link: Connection) -> "subprocess.Popen[bytes]":
        descriptors = link.fileno(), self._listener.fileno()
        command = [sys.executable, "-P", "-m", "coterie.daemon.worker"]
        return subprocess.Popen(
            [*command, str(self._store), *map(str, descriptors)],
            stdin=subprocess.DEVNULL,
            pass_fds=descriptors,
            env=os.environ | {"COTERIE_API_KEY": self._key or ""},
            process_group=0,  # Ctrl-C is for the writer's process, which then stops this one
        )

    def _answer(self, link: Connection, process_id: int) -> None:
        # Replies have a thread of their own, so that a slow reader never holds up the writer.
        replies: SimpleQueue[tuple[int, Any] | None] = SimpleQueue()
        threading.Thread(target=_send_all, args=(link, replies), daemon=True).start()

        def succeed(ticket: int, value: Any) -> None:
            replies.put((ticket, value))

        def fail(ticket: int, error: Any) -> None:
            replies.put((ticket, Refusal(status_of(error), str(error))))

        try:
            while True:
                ticket, method, arguments = link.recv()
                if method == "count":
                    self._service.requests[process_id] = arguments[0]
                else:
                    outcomes = partial(succeed, ticket), partial(fail, ticket)
                    answer = getattr(self._service, method)(*arguments)
                    answer.add_done_callback(partial(pass_on, *outcomes))
        finally:
            replies.put(None)


def _send_all(link: Connection, replies: "SimpleQueue[tuple[int, Any] | None]") -> None:
    with contextlib.suppress(OSError):
        for message in iter(replies.get, None):
            link.send(message)
