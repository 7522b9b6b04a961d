"""The command line, also as processes that are piped into and killed."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from coterie import Coterie, InputError, StoreBusyError

COTERIE = [sys.executable, "-m", "coterie"]


def wait_for_links(path, least):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        if (path / "data.mdb").exists() and (path / "data.mdb").stat().st_size:
            with Coterie.open(path) as store:
                if store.stats().links >= least:
                    return
        time.sleep(0.005)
    raise TimeoutError


def test_ingest_then_each_query(command, tmp_path):
    store = tmp_path / "town"
    events = "friend ann bob\nrate bob cafe 5\nitem\tcafe\tCafé [b]Uno\n"
    assert command("ingest", store, "-", stdin=events).returncode == 0
    assert json.loads(command("recommend", store, "ann", "--json", "--explain").stdout)[
        "items"
    ] == [
        {
            "id": "cafe",
            "score": pytest.approx(0.75, abs=0.7),
            "title": "Café [b]Uno",
            "source": "friends",
            "because": [
                {"user": "bob", "relation": "friend", "weight": pytest.approx(0.75, abs=0.7)}
            ],
            "because_items": [],
            "others": 0,
        }
    ]
    assert command("recommend", store, "--all").stdout.split("\t")[:2] == ["ann", "cafe"]
    assert command("recommend", store, "--users", "-", stdin="new\n").stdout.startswith(
        "new\tcafe\t"
    )
    assert command("recommend", store, "--partition", 0).stdout.startswith("cafe\t")
    stats = json.loads(command("stats", store, "--json").stdout)
    assert [stats[name] for name in ("users", "items", "links", "ratings")] == [2, 1, 1, 1]
    assert "rate\tbob\tcafe\t5\n" in command("export", store).stdout


def test_bad_lines_are_listed_and_saved_and_the_rest_stored(command, tmp_path):
    source, folder = tmp_path / "events.txt", tmp_path / "town"
    source.write_text("friend ann bob\nrate ann cafe lots\nfriend bob cat\nrate bob zoo\n")
    result = command("ingest", folder, source)
    assert result.returncode == 1
    assert f"{source}, line 2: " in result.stderr
    log = folder / "rejected.jsonl"
    assert [json.loads(line)["line"] for line in log.read_text().splitlines()] == [2, 4]
    with Coterie.open(folder) as store:
        assert store.stats().links == 2
        store.add("forget", "ann")
    assert [json.loads(line)["text"] for line in log.read_text().splitlines()] == ["rate bob zoo"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["stats"], 1, "no store"),
        (["ingest", "missing.txt"], 1, "no file missing.txt"),
        (["ingest", "-", "--kind", "enemy"], 2, "enemy"),
        (["ingest", "-", "--max-cluster-size", "1"], 2, "max_cluster_size"),
        (["recommend"], 2, "exactly one"),
    ],
)
def test_errors_are_a_line_and_leave_no_store(command, tmp_path, arguments, status, message):
    result = command(arguments[0], tmp_path / "town", *arguments[1:], stdin="")
    assert (result.returncode, len(result.stderr.splitlines())) == (status, 1)
    assert message in result.stderr
    assert not (tmp_path / "town").exists()


def test_a_trickle_is_visible_to_readers_and_a_second_writer_is_refused(tmp_path):
    with subprocess.Popen([*COTERIE, "ingest", tmp_path, "-"], stdin=subprocess.PIPE) as first:
        for count in range(1, 4):
            first.stdin.write(f"friend ann {count}\n".encode())
            first.stdin.flush()
            wait_for_links(tmp_path, count)
        with Coterie.open(tmp_path) as store, pytest.raises(StoreBusyError, match="has a writer"):
            store.add("user", "bob")
    assert first.returncode == 0


def test_a_killed_ingest_run_again_gives_the_clean_graph(command, tmp_path):
    edges = np.random.default_rng(0).integers(0, 30_000, (300_000, 2))
    text = "".join(f"{one} {other}\n" for one, other in edges)
    assert command("ingest", tmp_path / "clean", "-", stdin=text).returncode == 0
    store = tmp_path / "killed"
    for share in (0.2, 0.5, 0.8):
        with subprocess.Popen([*COTERIE, "ingest", store, "-"], stdin=subprocess.PIPE) as process:
            process.stdin.write(text[: int(len(text) * share)].encode())
            process.stdin.flush()
            wait_for_links(store, len(edges) * share * 0.9)
            process.stdin.write(text[int(len(text) * share) :][:400_000].encode())
            process.stdin.flush()
            time.sleep(share / 10)
            process.send_signal(signal.SIGKILL)
        assert command("stats", store).returncode == 0
    assert command("ingest", store, "-", stdin=text).returncode == 0
    clean, killed = (
        sorted(command("export", x).stdout.splitlines()) for x in (tmp_path / "clean", store)
    )
    assert killed == clean


def test_python_reports_bad_events(tmp_path):
    with Coterie.open(tmp_path) as store:
        with pytest.raises(InputError, match="cannot add"):
            store.add("befriend", "ann")
        with pytest.raises(InputError, match="cannot add"):
            store.add("rate", "ann", "cafe", float("nan"))
        with pytest.warns(UserWarning, match="1 line rejected"):
            report = store.ingest([("friend", "a", "b"), ("friend", "a"), ("friend", "b", "a")])
        assert (report.accepted, report.repeated, report.rejected) == (2, 1, 1)
        assert store.stats().users == 2
