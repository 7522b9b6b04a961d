"""Commands that are given a daemon's URL do as they do with its folder."""

import os
import socket
import subprocess
import time

import httpx
import pytest

from coterie import Coterie
from coterie.bench.harness.daemon import DaemonProcess
from coterie.bench.harness.process import coterie_command
from coterie.daemon.client import RemoteStore
from coterie.daemon.limits import REJECTED_LINES
from coterie.stream.generators.town import Town

ODD = "a/b ?#%é"
EVENTS = f"""user\t{ODD}
friend\t{ODD}\t..\t0.1
rate .. cafe 4.5 1700000000.25
rate .. park 3
rate 007 cafe 5
visit 007 park 12
visit 007 zoo
item\tcafe\tCafé "Uno"\tfood|drink
item\tpark\t\tgreen
item\tzoo\t42
place cafe 48.86 -2.35
trust 007 .. -1
user-has 007 age 1e300
item-has zoo size
block 007 7
unblock 007 7
hide zoo
hide park
unhide park
friend 7 8
unfriend 7 8
friend 8 9
forget 9
rate 9 zoo 1
unrate nobody nothing
""".encode()


def run(*arguments, stdin=None, key=""):
    environment = os.environ | {"COTERIE_API_KEY": key}
    command = coterie_command(*map(str, arguments))
    done = subprocess.run(command, input=stdin, capture_output=True, env=environment)
    lines = [line for line in done.stderr.decode().splitlines() if "Compiling" not in line]
    return done.returncode, done.stdout.decode(), lines


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with DaemonProcess(folder, "--no-refresh") as daemon:
        daemon.wait_until_ready()
        with RemoteStore(daemon.url) as remote:
            remote.ingest(EVENTS)
        yield daemon.url, folder


def test_every_kind_of_event_arrives_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr("coterie.daemon.client._BATCH_EVENTS", 97)
    monkeypatch.setattr("coterie.daemon.client.MOST_BODY_BYTES", 2000)
    inputs = [EVENTS, b"".join(Town(30, None, 4, 4, 0).lines()), b"unrate 007 cafe\nforget 8\n"]
    with (
        DaemonProcess(tmp_path / "far", "--no-refresh") as daemon,
        RemoteStore(daemon.url) as remote,
    ):
        daemon.wait_until_ready()
        with Coterie.open(tmp_path / "near") as near, Coterie.open(tmp_path / "far") as far:
            for events in inputs:
                assert remote.ingest(events).accepted == near.ingest(events, refresh=False).accepted
                assert b"".join(far.export()) == b"".join(near.export())


@pytest.mark.parametrize(
    "query",
    [
        ("stats", "--json"),
        ("stats", "--partitions"),
        ("recommend", ODD, "--explain", "--json"),
        ("recommend", "7", "--offset", "1"),
        ("recommend", "stranger", "--near", "48.9,-2.3", "--within", "50", "--category", "food"),
        ("recommend", "--partition", "0"),
        ("recommend", "7", "--model", "nonsense"),
        ("people", "..", "--json"),
        ("similar", "cafe"),
    ],
)
def test_a_query_prints_the_same(served, query):
    far, near = (run(query[0], store, *query[1:]) for store in served)
    assert far == near
    assert far[1] or far[0]


def test_a_table_reports_its_bad_lines_by_file_and_line(served, tmp_path):
    table = tmp_path / "ratings.csv"
    table.write_text("item,user,rating\nbar,tia,4\n\nbar,uma,high\n")
    status, _, messages = run("ingest", served[0], table, "--kind", "rate")
    assert (status, messages[0]) == (1, f"{table}, line 4: the value is not a finite number")
    assert "1 stored" in messages[-1] and "1 rejected" in messages[-1]
    with Coterie.open(served[1]) as store:
        assert b"rate\ttia\tbar\t4\n" in b"".join(store.export())


def test_bad_lines_reach_the_log_as_they_do_without_a_url(served, tmp_path):
    events = tmp_path / "events.txt"
    events.write_text("".join(f"rate zoë{at}\n" for at in range(2500)) + "forget zoë7\n")
    (served[1] / "rejected.jsonl").unlink(missing_ok=True)
    for store in (served[0], tmp_path / "near"):
        assert "rejected.jsonl" in run("ingest", store, events, "--no-refresh")[2][-1]
    far, near = ((x / "rejected.jsonl").read_text() for x in (served[1], tmp_path / "near"))
    assert far == near
    assert far.count("\n") == 2499
    url = f"{served[0]}/api/events"
    for body in (b"rate", b"[{}]", b'[{"source": "\xff"}]'):
        headers = {"Content-Type": REJECTED_LINES}
        reply = httpx.post(url, content=body, headers=headers, trust_env=False)
        assert reply.status_code == 400


def test_a_slow_pipe_takes_effect_line_by_line(served):
    command = coterie_command("ingest", served[0], "-")
    with subprocess.Popen(command, stdin=subprocess.PIPE) as pipe, Coterie.open(served[1]) as store:
        for name in ("slow", "slower"):
            pipe.stdin.write(f"user {name}\n".encode())
            pipe.stdin.flush()
            deadline = time.monotonic() + 120
            while store.recommend(name).partition is None:
                assert time.monotonic() < deadline
                time.sleep(0.01)
    assert pipe.returncode == 0


def test_what_a_url_cannot_do(served):
    for arguments in (("check",), ("recommend", "--all"), ("ingest", "-", "--max-cluster-size", 9)):
        status, _, messages = run(arguments[0], served[0], *arguments[1:], stdin=b"")
        assert status == 2 and len(messages) == 1 and "URL" in messages[0]
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        status, _, messages = run("stats", f"http://127.0.0.1:{silent.getsockname()[1]}")
    assert status == 1 and "coterie serve" in messages[0]


def test_the_key_is_sent(tmp_path):
    with DaemonProcess(tmp_path, key="sesame") as daemon:
        daemon.wait_until_ready()
        assert run("stats", daemon.url, key="sesame")[0] == 0
        status, _, messages = run("stats", daemon.url, key="wrong")
        assert status == 1 and "COTERIE_API_KEY" in messages[0]
