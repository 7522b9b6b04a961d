"""A daemon as a process of its own on loopback, for measurements that drive it over HTTP."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

import httpx

from coterie.bench.harness.process import ProcessError, coterie_command

_TIMEOUT = 600.0  # seconds: a first run compiles


class DaemonProcess:
    """Starts at once, and is killed when its block ends."""

    def __init__(self, store: Path, *options: str, key: str = "") -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.client = httpx.Client(base_url=self.url, timeout=_TIMEOUT, trust_env=False)
        self._messages = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            coterie_command("serve", store, "--port", str(port), *options),
            stdin=subprocess.PIPE,
            stdout=self._messages,
            stderr=self._messages,
            env=os.environ | {"COTERIE_API_KEY": key},
        )

    @property
    def input(self) -> IO[bytes]:
        assert self.process.stdin is not None
        return self.process.stdin

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        with suppress(BrokenPipeError):
            self.input.close()
        self.client.close()
        self._messages.close()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def messages(self) -> str:
        descriptor = self._messages.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def require_alive(self) -> None:
        if (status := self.process.poll()) is not None:
            cause = self.messages().strip().rpartition("\n")[2]
            raise ProcessError(f"the daemon ended with {status}: {cause}")

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _TIMEOUT
        while time.monotonic() < deadline:
            self.require_alive()
            with suppress(httpx.TransportError):
                if self.client.get("/health/ready").is_success:
                    return
            time.sleep(0.02)
        raise ProcessError(f"the daemon was not ready after {_TIMEOUT:.0f} seconds")

    def post(self, lines: bytes) -> None:
        """Returns once every line has been acknowledged."""
        reply = self.client.post(
            "/api/events", content=lines, headers={"Content-Type": "text/plain"}
        )
        if not reply.is_success or reply.json()["rejected"]:
            raise ProcessError(f"the daemon refused events: {reply.text[:200]}")
