"""The daemon as a process, over real sockets on loopback."""

import json
import os
import resource
import signal
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import quote

import httpx
import msgpack
import msgspec
import pytest
from prometheus_client.parser import text_string_to_metric_families

from coterie import Coterie
from coterie.bench.harness.daemon import DaemonProcess
from coterie.bench.harness.process import coterie_command
from coterie.recommend.ranking.results import PicksReply

TOWN = b"""friend ann bob
friend bob cat
item cafe Cafe food
place cafe 10 10
rate bob cafe 5
rate bob park 5
"""
RATING = {"type": "rate", "item": "zoo", "value": 5}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with DaemonProcess(tmp_path_factory.mktemp("serve") / "town", "--stdin") as daemon:
        daemon.wait_until_ready()
        daemon.post(TOWN)
        yield daemon


@pytest.fixture
def client(served):
    return served.client


def eventually(condition):
    deadline = time.monotonic() + 300  # a first run compiles
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return outcome


def ids(reply, key="items"):
    return [pick["id"] for pick in reply.raise_for_status().json()[key]]


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(x.value for x in samples if x.name == name and labels.items() <= x.labels.items())


def children(served):
    tasks = Path(f"/proc/{served.process.pid}/task").glob("*/children")
    return [int(child) for task in tasks for child in task.read_text().split()]


@pytest.mark.parametrize("chunked", [False, True])
def test_an_offer_of_http_2_does_not_lose_the_body(client, chunked):
    offer, body = {"Connection": "Upgrade", "Upgrade": "h2c"}, b"friend ann bob\n" * 30_000
    reply = client.post("/api/events", content=iter([body]) if chunked else body, headers=offer)
    assert reply.json()["accepted"] == 30_000
    assert client.get("/health/live", headers=offer).is_success


def test_headers_that_do_not_end_are_refused(served):
    with socket.create_connection(("127.0.0.1", served.client.base_url.port), 10) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nCookie: ".ljust((1 << 16) + 1, b"x"))
        assert connection.recv(1000).startswith(b"HTTP/1.1 400")


def test_queries(client):
    picks = "/api/users/ann/recommendations"
    assert set(ids(client.get(f"{picks}?n=2"))) == {"cafe", "park"}
    assert ids(client.get(f"{picks}?n=1&offset=1")) == ids(client.get(picks))[1:2]
    assert ids(client.get(f"{picks}?category=food&model=classic")) == ["cafe"]
    assert ids(client.get(f"{picks}?near=10,10.01&within=5")) == ["cafe"]
    assert ids(client.get(f"{picks}?category=null")) == []
    assert client.get(f"{picks}?explain=true").json()["items"][0]["because"][0]["user"] == "bob"
    assert client.get("/api/users/nobody/recommendations").json()["partition"] is None
    assert ids(client.get("/api/users/ann/people"), "people")[0] == "cat"
    assert ids(client.get("/api/items/cafe/similar"))[0] == "park"
    bob = client.get("/api/users/bob").json()
    assert (bob["links"], bob["ratings"]) == (2, 2)
    assert "cafe" in ids(client.get(f"/api/partitions/{bob['partition']}/recommendations"))


@pytest.mark.parametrize(
    ("media", "encode"),
    [
        ("application/json; charset=utf-8", lambda events: json.dumps(events).encode()),
        ("application/x-ndjson", lambda events: "\n".join(map(json.dumps, events)).encode()),
        ("application/msgpack", msgpack.packb),
        ("text/plain", lambda events: f"rate\t{events[0]['user']}\tzoo\t5\nrate".encode()),
    ],
)
def test_each_format_stores_the_good_and_lists_the_bad(client, media, encode):
    before = client.get("/api/stats").json()
    body = encode([RATING | {"user": media}, {"type": "rate"}])
    reply = client.post("/api/events", content=body, headers={"Content-Type": media}).json()
    assert (reply["accepted"], [entry["line"] for entry in reply["rejected"]]) == (1, [2])
    after = client.get("/api/stats").json()
    assert [after[name] - before[name] for name in ("users", "ratings", "events")] == [1, 1, 1]


@pytest.mark.parametrize(
    "name", ["a/b", "x/people", "two words", "100%", "%2F", "a+b?c#d", "小明", '"q"', "007"]
)
def test_any_id_works_in_a_route(served, client, name):
    path = f"/api/users/{quote(name, safe='')}"
    served.post(f"visit\t{name}\t{name}\n".encode())
    assert client.get(path).json()["user"] == name
    assert client.get(f"{path}/recommendations").json()["partition"] is not None
    assert client.get(f"/api/items/{quote(name, safe='')}/similar").json()["item"] == name
    assert client.delete(path).json() == {"accepted": 1, "rejected": []}
    assert client.get(path).status_code == 404


@pytest.mark.parametrize(
    ("method", "path", "options", "status"),
    [
        ("GET", "/api/users/ann/recommendations?n=1001", {}, 400),
        ("GET", "/api/users/ann/recommendations?count=3", {}, 400),
        ("GET", "/api/users/ann/recommendations?model=none-such", {}, 400),
        ("GET", "/api/users/ann/recommendations?near=here&within=1", {}, 400),
        ("GET", "/api/users/ann?n=1", {}, 400),
        ("DELETE", "/api/users/who?me", {}, 400),
        ("POST", "/api/events?kind=rate", {}, 400),
        ("GET", "/api/users/%FF", {}, 400),
        ("GET", f"/api/users/{'x' * 1025}", {}, 400),
        ("GET", f"/api/users/{'x' * 9000}", {}, 414),
        ("GET", "/api/items/none/similar", {}, 404),
        ("GET", "/api/partitions/999/recommendations", {}, 404),
        ("GET", "/docs", {}, 404),
        ("PUT", "/api/events", {}, 405),
        ("DELETE", "/api/users/x%0Aforget%20ann", {}, 400),
        ("POST", "/api/events", {"content": b"user a", "headers": {"Content-Type": "a/b"}}, 415),
        ("POST", "/api/events", {"content": b"\x1f\x8b\x08"}, 415),
        ("POST", "/api/events", {"content": b"x\n" * 100_001}, 400),
        (
            "POST",
            "/api/events",
            {"content": b"[{", "headers": {"Content-Type": "application/json"}},
            400,
        ),
        ("POST", "/api/events", {"headers": {"Origin": "https://example.org"}}, 403),
        ("GET", "/api/stats", {"headers": {"Origin": "null"}}, 403),
        ("GET", "/api/stats", {"headers": {"Host": "example.org"}}, 403),
        ("GET", "/api/stats", {"headers": {"Sec-Fetch-Site": "cross-site"}}, 403),
    ],
    ids=lambda value: str(value)[:50],
)
def test_refusals_say_why(client, method, path, options, status):
    reply = client.request(method, path, **options)
    assert (reply.status_code, list(reply.json())) == (status, ["error"])


def test_a_large_body_is_refused_before_it_is_sent(client):
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
        connection.sendall(
            b"POST /api/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99000000\r\n\r\n"
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_replies_match_the_openapi_document(client):
    document = client.get("/openapi.json").json()
    for path, operations in document["paths"].items():
        content = operations.get("get", {}).get("responses", {}).get("200", {}).get("content", {})
        name = content.get("application/json", {}).get("schema", {}).get("$ref", "").split("/")[-1]
        if name:
            user = client.get("/api/users/bob").json()
            target = path.format(id="cafe" if "items" in path else "bob", p=user["partition"])
            target += "?seeds=ann" * ("related" in path)
            reply = client.get(target).raise_for_status().json()
            shape = document["components"]["schemas"][name]
            assert {*shape["required"]} <= reply.keys() <= shape["properties"].keys()
    msgspec.convert(client.get("/api/users/ann/recommendations?explain").json(), PicksReply)


def test_a_trickle_takes_effect_and_is_refreshed(served, client):
    for name in ("dan", "eve"):
        served.input.write(f"friend {name} cat\n".encode())
        served.input.flush()
        eventually(lambda name=name: client.get(f"/api/users/{name}").is_success)
    served.input.close()
    eventually(lambda: metric(client, "coterie_refreshes_total") or "ERROR" in served.messages())
    assert "ERROR" not in served.messages()
    assert metric(client, "coterie_request_seconds_count", route="user", status="200") >= 2


def test_a_full_disk_refuses_writes_and_recovers(served, client):
    lines = b"".join(b"friend big-%d big-%d\n" % (at, at + 1) for at in range(20_000))
    before = client.get("/api/stats").json()["links"]
    limits = resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (8192, limits[1]))
    try:
        reply = client.post("/api/events", content=lines)
        assert reply.status_code == 507 and "room" in reply.json()["error"]
        assert ids(client.get("/api/users/ann/recommendations"))
        assert client.get("/api/stats").json()["links"] == before
    finally:
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, limits)
    served.post(b"friend big-1 big-2")
    assert client.get("/api/stats").json()["links"] == before + 1


def test_workers_see_each_write_need_the_key_and_die_with_the_writer(tmp_path):
    with DaemonProcess(tmp_path / "town", "--workers", "2", "--no-refresh", key="secret") as served:
        served.wait_until_ready()
        options = {"base_url": served.url, "trust_env": False, "timeout": 300}
        with httpx.Client(**options) as stranger:
            assert stranger.get("/health/live").is_success
            assert stranger.get("/metrics").status_code == 401
            assert stranger.get("/api/stats", headers={"X-API-Key": "secre"}).status_code == 401
        (reader,) = eventually(lambda: children(served))
        with httpx.Client(**options, headers={"X-API-Key": "secret"}) as other:
            # With the writer's process paused, only the reader can take this connection.
            served.process.send_signal(signal.SIGSTOP)
            other.get("/health/live")
            served.process.send_signal(signal.SIGCONT)
            os.kill(reader, signal.SIGSTOP)
            with httpx.Client(**options, headers={"X-API-Key": "secret"}) as first:
                first.get("/health/live")
                os.kill(reader, signal.SIGCONT)
                for at in range(40):
                    writing, reading = (first, other) if at % 2 else (other, first)
                    writing.post("/api/events", content=f"friend a{at} b\nvisit b i{at}")
                    assert f"i{at}" in ids(reading.get(f"/api/users/a{at}/recommendations?n=99"))
                assert other.get("/api/stats").json()["events"] == 80
                assert other.post("/api/events", content=b"x\n" * 100_001).status_code == 400
        served.kill()
        eventually(lambda: is_free(served.client.base_url.port))


def is_free(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def test_sigterm_stores_all_that_was_piped_and_exits_0(tmp_path):
    lines = b"".join(b"friend %d %d\n" % (at, at + 1) for at in range(200_000))
    with DaemonProcess(tmp_path / "compiling", "--stdin", "--no-refresh") as first:
        first.input.write(lines)  # a daemon that is stopping does not wait for the compiler
        first.input.flush()
        first.wait_until_ready()
        eventually(lambda: first.client.get("/api/stats").json()["links"] == 200_000)
    command = coterie_command(
        "serve", tmp_path / "town", "--stdin", "--port", "0", "--workers", "2"
    )
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"http://127.0.0.1:")
        process.stdin.write(lines)
        process.stdin.flush()
        process.terminate()
        assert process.wait(300) == 0
    with Coterie.open(tmp_path / "town") as store:
        assert store.stats().links == 200_000


def test_another_address_needs_a_key(tmp_path, monkeypatch):
    monkeypatch.delenv("COTERIE_API_KEY", raising=False)
    command = coterie_command("serve", tmp_path / "town", "--host", "0.0.0.0")
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 2 and "COTERIE_API_KEY" in result.stderr
    assert not (tmp_path / "town").exists()


def test_a_reply_tells_what_was_dropped_or_ignored(client):
    client.post("/api/events", content=b"forget gone")
    events = [{"type": "user", "user": "gone"}, RATING | {"user": "kept", "count": 3}]
    answer = client.post("/api/events", json=events).json()
    assert (answer["accepted"], answer["dropped"], answer["rejected"]) == (1, 1, [])
    assert "'count'" in answer["notes"][0] and "(line 1)" in answer["notes"][1]
    assert client.get("/api/users/gone").status_code == 404
    assert metric(client, "coterie_events_dropped_total") >= 1


def test_posts_and_pipes_are_stamped_but_history_is_not(tmp_path, command):
    with DaemonProcess(tmp_path / "town", "--stdin", "--no-refresh") as daemon:
        daemon.wait_until_ready()
        started = time.time()
        daemon.process.stdin.write(b"visit piped x\n")
        daemon.process.stdin.flush()
        daemon.post(b"rate posted x 4\n")
        assert command("ingest", daemon.url, "-", stdin="visit history x\n").returncode == 0
        eventually(lambda: daemon.client.get("/api/users/piped").is_success)
        lines = [x.split("\t") for x in command("export", "town").stdout.splitlines()]
    records = {line[1]: line[3:] for line in lines if line[0] in ("rate", "visit")}
    assert records["history"] == [] and records["posted"][0] == "4"
    assert all(started - 1e-6 <= float(records[x][-1]) <= time.time() for x in ("piped", "posted"))


def test_several_categories_mean_any_and_a_misspelt_one_is_said(served, client, command):
    served.post(b"item scream Scream Horror\nitem airplane Airplane Comedy\n")
    path = "/api/users/nobody/recommendations?category=Horror&category=comedy"
    assert sorted(ids(client.get(path))) == ["airplane", "scream"]
    assert client.get(f"{path}&category=Komedy").json()["note"].endswith("category 'Komedy'")
    assert "twice" in client.get(f"{path}&n=1&n=2").json()["error"]
    done = command("recommend", served.url, "x", "--category", "Horror", "--category", "Komedy")
    assert done.stdout.startswith("scream") and "'Komedy'" in done.stderr


def test_no_interface_names_a_stranger_unless_asked_for_all(served, client, command):
    served.post(b"trust spy mark\nvisit mark clinic\n")
    path = "/api/users/spy/recommendations?n=1&explain="
    for store in (served.url, served.process.args[served.process.args.index("serve") + 1]):
        default = command("recommend", store, "spy", "-n", 1, "--explain", "--json").stdout
        assert json.loads(default) == client.get(f"{path}true").json()
        assert '"because": [], "because_items": [], "others": 1' in default
        assert "mark" not in command("recommend", store, "spy", "--explain").stdout
        everyone = command("recommend", store, "spy", "-n", 1, "--explain-all", "--json").stdout
        assert json.loads(everyone) == client.get(f"{path}all").json()
        assert json.loads(everyone)["items"][0]["because"][0]["user"] == "mark"


def test_an_export_goes_whole_through_a_url(tmp_path, command):
    with Coterie.open(tmp_path / "old") as old:
        old.ingest(b"rate ann x 9\nforget eve\n")
    with Coterie.open(tmp_path / "old", rating_scale=(1, 5)) as old:
        export = b"".join(old.export()).decode()
    with DaemonProcess(tmp_path / "new", "--no-refresh") as daemon:
        daemon.wait_until_ready()
        assert command("ingest", daemon.url, "-", stdin=export).returncode == 0
        done = command("ingest", daemon.url, "-", stdin="rate ann y 6\nuser eve\nuser ann\n")
        assert done.returncode == 1 and "1 stored, 1 dropped, 1 rejected" in done.stderr
        assert "rating_scale" in done.stderr
        assert command("export", "new").stdout == export
