"""The daemon among slow clients, a replaced store, and a stop while it compiles."""

import os
import resource
import select
import shutil
import socket
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest

from coterie import Coterie
from coterie.bench.harness import daemon as served_module
from coterie.bench.harness.daemon import DaemonProcess

POST = b"POST /api/events HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """`serve(setup, *options)` starts a daemon in a process that first runs `setup`."""

    def start(setup, *options):
        program = f"{setup}\nfrom coterie.cli.main import main; main()"
        command = [sys.executable, "-P", "-c", program]
        monkeypatch.setattr(served_module, "coterie_command", lambda *rest: [*command, *rest])
        return stack.enter_context(DaemonProcess(tmp_path / "town", *options))

    with ExitStack() as stack:
        yield start


@pytest.fixture
def connect():
    """`connect(daemon, sent)` gives a socket that has sent those bytes."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))

    def open_one(daemon, sent=b""):
        address = "127.0.0.1", daemon.client.base_url.port
        connection = stack.enter_context(socket.create_connection(address, 60))
        connection.sendall(sent)
        return connection

    with ExitStack() as stack:
        yield open_one
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def eventually(condition):
    deadline = time.monotonic() + 300  # a first run compiles
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_closed(connection):
    """By the other end, whatever it has sent that is still unread."""
    poll = select.poll()
    poll.register(connection, select.POLLRDHUP)
    return bool(poll.poll(0))


def test_clients_that_stall_are_closed_and_one_that_is_slow_is_not(serve, connect):
    daemon = serve("from coterie.daemon import limits; limits.STALL_SECONDS = 2")
    daemon.wait_until_ready()
    live = b"GET /health/live HTTP/1.1\r\nHost: localhost\r\n\r\n"
    unread = b"GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n" * 1000
    refused = POST + b"Content-Length: 99000000\r\n\r\n"
    dripping = [connect(daemon, sent + POST + b"A: ") for sent in (b"", live, unread, refused)]
    silent = [connect(daemon, sent) for sent in (b"", CHUNKED)]
    slow, lines = connect(daemon, CHUNKED), 0

    def all_closed():
        nonlocal lines
        slow.sendall(b"7\r\nuser a\n\r\n")
        lines += 1
        for connection in dripping:
            with suppress(OSError):
                connection.sendall(b"x")
        return all(map(is_closed, dripping + silent))

    eventually(all_closed)
    slow.sendall(b"0\r\n\r\n")
    eventually(lambda: daemon.client.get("/api/stats").json()["events"] == lines)


def test_stalled_clients_keep_nobody_else_waiting(serve, connect):
    daemon = serve(
        "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))\n"
        "from coterie.daemon import limits; limits.STALL_SECONDS = limits.BODY_SECONDS = 3600"
    )
    daemon.wait_until_ready()
    lines = b"friend ann bob\n" * 30_000
    uploads = [connect(daemon, CHUNKED + b"%x\r\n%s\r\n" % (len(lines), lines)) for _ in range(9)]
    daemon.post(lines)
    assert not any(map(is_closed, uploads))
    for _ in range(1100):
        connect(daemon)
    with httpx.Client(base_url=daemon.url, timeout=120, trust_env=False) as newcomer:
        assert newcomer.get("/health/ready").is_success
        assert newcomer.post("/api/events", content=lines + b"bad").json()["accepted"] == 30_000


def test_a_replaced_store_refuses_writes_and_is_not_ready(serve, tmp_path):
    daemon, store = serve("", "--no-refresh"), tmp_path / "town"
    daemon.wait_until_ready()
    daemon.post(b"friend ann bob")
    with Coterie.open(store) as reader:
        reader.backup(tmp_path / "backup")
    shutil.rmtree(store)
    (tmp_path / "backup").rename(store)
    restored = {path.name: path.read_bytes() for path in store.iterdir()}
    ready = daemon.client.get("/health/ready")
    assert (ready.status_code, ready.json()) == (503, {"status": "store replaced"})
    assert "coterie_writes_failing 1.0" in daemon.client.get("/metrics").text
    reply = daemon.client.post("/api/events", content=b"friend cat dan\nbad")
    assert reply.status_code == 507 and "restart the daemon" in reply.json()["error"]
    assert {path.name: path.read_bytes() for path in store.iterdir()} == restored


def test_refresh_has_the_priority_of_the_rest(serve):
    daemon = serve("")
    daemon.wait_until_ready()
    daemon.post(b"friend ann bob")
    eventually(lambda: "coterie_refreshes_total 1.0" in daemon.client.get("/metrics").text)
    priorities = set()
    for thread in Path(f"/proc/{daemon.process.pid}/task").iterdir():
        with suppress(ProcessLookupError):
            priorities.add(os.getpriority(os.PRIO_PROCESS, int(thread.name)))
    assert priorities == {os.getpriority(os.PRIO_PROCESS, 0)}


@pytest.mark.parametrize("piped", [b"", b"friend ann bob\n"])
def test_sigterm_ends_the_first_compile(serve, connect, tmp_path, monkeypatch, piped):
    monkeypatch.setenv("COTERIE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(temporary := tmp_path / "temporary"))
    temporary.mkdir()
    daemon = serve(
        "from coterie.daemon import http_server; http_server._COMPILE_SECONDS = 0", "--stdin"
    )
    daemon.input.write(piped)
    daemon.input.flush()
    eventually(lambda: "Compiling" in daemon.messages() and "serving" in daemon.messages())
    post = connect(daemon, POST + b"Content-Length: 8\r\n\r\nuser cat")
    assert daemon.client.get("/health/ready").json() == {"status": "starting"}
    daemon.process.terminate()
    assert daemon.process.wait(60) == (1 if piped else 0)
    assert post.recv(100).startswith(b"HTTP/1.1 503")
    assert "Traceback" not in daemon.messages()
    assert ("stored" in daemon.messages().splitlines()[-1]) == bool(piped)
    assert len(list((tmp_path / "cache").rglob("*.code"))) < 20
    assert list(temporary.iterdir()) == []
