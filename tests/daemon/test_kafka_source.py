"""The Kafka source, against librdkafka's mock cluster on loopback."""

import gzip
import json
import resource
import select
import socket
import socketserver
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import msgpack
import pytest

from coterie import Coterie
from coterie.bench.harness.daemon import DaemonProcess
from coterie.daemon.write_queue import WriteQueue
from coterie.stream.write.group_commit import WriteRequest

confluent_kafka = pytest.importorskip("confluent_kafka")

TOPIC = "events"
POISON = [
    b"\x00\x01\x02\xff",
    b"friend only-one",
    b'{"type": "friend", "user": ',
    b"[" * 5000,
    b"\x82\xa4type",
    b"\xff\xfe\x00",
    gzip.compress(b"friend a b"),
]


def new_cluster():
    return confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})


@pytest.fixture
def producer():
    producer = new_cluster()
    yield producer
    producer.flush(10)


def port_of(producer):
    (broker,) = producer.list_topics(TOPIC, 10).brokers.values()
    assert broker.host == "127.0.0.1"
    return broker.port


def serve(store, producer, *options):
    return DaemonProcess(
        store, "--kafka", f"127.0.0.1:{port_of(producer)}", "--topic", TOPIC, *options
    )


def friends(name, count):
    return [f"friend {name} {name}-{at}".encode() for at in range(count)]


def eventually(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def reading(store, port, monkeypatch):
    """The source in this process, where it can be made to look often."""
    from coterie.daemon import kafka_source as kafka

    monkeypatch.setattr(kafka, "_LOOK_EVERY", 0.2)
    write_queue, stopping = WriteQueue(store), threading.Event()
    with closing(write_queue), ThreadPoolExecutor(1) as pool:
        running = pool.submit(
            kafka.KafkaSource(f"127.0.0.1:{port}", TOPIC), store, write_queue, stopping
        )
        try:
            yield write_queue
        finally:
            stopping.set()
            running.result()


def send(producer, messages, partitions=1):
    for index, message in enumerate(messages):
        producer.produce(TOPIC, message, partition=index % partitions)
    assert producer.flush(30) == 0


def wait_for_links(daemon, least):
    daemon.wait_until_ready()
    deadline = time.monotonic() + 120
    while (stats := daemon.client.get("/api/stats").json())["links"] < least:
        assert time.monotonic() < deadline, daemon.messages()
        time.sleep(0.005)
    return stats


def test_a_kill_and_restart_loses_nothing_and_repeats_nothing(tmp_path, producer):
    messages = [f"friend {user} {user + 1}".encode() for user in range(60_000)]
    with serve(tmp_path, producer) as daemon:
        send(producer, messages[:1000], partitions=4)
        wait_for_links(daemon, 1000)
        send(producer, messages[1000:50_000], partitions=4)
    send(producer, messages[50_000:], partitions=4)
    with Coterie.open(tmp_path) as store:
        store.check()
        stored = store.stats().links
        assert (
            sum(store.connection.facts()[f"kafka {TOPIC} {partition}"] for partition in range(4))
            == stored
        )
    with serve(tmp_path, producer) as daemon:
        wait_for_links(daemon, len(messages))
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0
        assert f"after storing {len(messages) - stored:,} events" in daemon.messages()


def test_each_offset_that_the_broker_lacks_is_logged(tmp_path, producer):
    offsets = {f"kafka {TOPIC} {partition}": 1000 for partition in range(3)}
    with Coterie.open(tmp_path) as store:
        list(store.connection.write([[WriteRequest("test", facts=offsets)]]))
    send(producer, [b"friend a b", b"friend b c", b"friend c d"], partitions=3)
    with serve(tmp_path, producer) as daemon:
        wait_for_links(daemon, 3)
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0
        assert daemon.messages().count("offset reset") == 3


def test_poison_is_set_aside_and_every_format_is_read(tmp_path, producer):
    def event(user):
        return {"type": "friend", "user": user, "other": "hub"}

    good = [
        b"friend a hub",
        b"friend b hub\nfriend c hub\n",
        json.dumps(event("d")).encode(),
        json.dumps(event("e"), indent=1).encode(),
        json.dumps([event("f"), event("g")]).encode(),
        f"{json.dumps(event('h'))}\n{json.dumps(event('i'))}".encode(),
        msgpack.packb(event("j")),
    ]
    mixed = [message for pair in zip(POISON, good, strict=True) for message in pair]
    send(producer, [*mixed, None, b"", b"friend k hub"])
    with serve(tmp_path, producer) as daemon:
        assert wait_for_links(daemon, 11)["users"] == 12
    log = map(json.loads, (tmp_path / "rejected.jsonl").read_text().splitlines())
    places = {f"{TOPIC}[0] offset {2 * index}" for index in range(len(POISON))}
    assert {entry["source"] for entry in log} == places


@pytest.mark.parametrize("count", [150, 100, 50])
def test_a_topic_that_was_recreated_meanwhile_is_read_whole(tmp_path, monkeypatch, count):
    with Coterie.open(tmp_path) as store:
        for name, messages, total in (("old", 100, 100), ("new", count, 100 + count)):
            send(cluster := new_cluster(), friends(name, messages))
            with reading(store, port_of(cluster), monkeypatch) as write_queue:
                eventually(lambda total=total: store.stats().links == total)
            assert write_queue.accepted == store.connection.facts()[f"kafka {TOPIC} 0"] == messages


@contextmanager
def forwarding(ports):
    """A port that leads to the last of `ports`, since a mock cluster cannot choose its own."""

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection(("127.0.0.1", ports[-1])) as broker:
                other = {broker: self.request, self.request: broker}
                while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forward) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def test_a_cluster_that_is_replaced_under_a_running_daemon_is_read_whole(tmp_path, monkeypatch):
    ports = [port_of(old := new_cluster()), port_of(new := new_cluster())]
    send(new, friends("new", 150))
    with (
        Coterie.open(tmp_path) as store,
        forwarding(current := ports[:1]) as port,
        reading(store, port, monkeypatch) as write_queue,
    ):
        for name, total in (("first", 50), ("second", 100)):
            send(old, friends(name, 50))
            eventually(lambda total=total: write_queue.accepted == total)
        eventually(lambda: store.connection.facts()[f"kafka-checkpoint {TOPIC} 0"][0] == 99)
        assert write_queue.accepted == 100
        current.append(ports[1])
        del old
        eventually(lambda: store.stats().links == 250)


def test_failing_credentials_show_in_readiness_and_metrics(tmp_path, producer):
    (settings := tmp_path / "kafka.properties").write_text(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=a\nsasl.password=b"
    )
    with serve(tmp_path / "town", producer, "--kafka-config", str(settings)) as daemon:
        eventually(lambda: "cannot read" in daemon.messages() and "SASL" in daemon.messages())
        assert daemon.client.get("/api/users/ann/recommendations").is_success
        ready = daemon.client.get("/health/ready")
        assert (ready.status_code, ready.json()) == (503, {"status": "input failing"})
        assert "coterie_input_failing 1.0" in daemon.client.get("/metrics").text
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0


def test_lag_counts_the_messages_that_are_not_yet_stored(tmp_path, producer):
    lag = f'coterie_input_lag{{{{input="kafka {TOPIC} 0"}}}} {{}}.0'.format
    with serve(tmp_path, producer, "--no-refresh") as daemon:
        send(producer, friends("early", 10))
        wait_for_links(daemon, 10)
        limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (8192, limits[1]))
        send(producer, friends("late", 70))
        eventually(lambda: lag(70) in daemon.client.get("/metrics").text)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)
        wait_for_links(daemon, 80)
        metrics = daemon.client.get("/metrics").text
        assert lag(0) in metrics and "coterie_input_failing 0.0" in metrics


def test_messages_give_their_times_and_a_forget_holds_across_partitions(
    tmp_path, producer, monkeypatch
):
    for user in range(20):
        producer.produce(TOPIC, f"forget u{user}".encode(), partition=0)
        producer.produce(TOPIC, f"visit u{user} x".encode(), partition=1 + user % 3)
    for at, lines in enumerate([b"visit ann x", b"visit ann y 5", b"visit bob x\nrate bob y 3"]):
        producer.produce(TOPIC, lines, partition=1, timestamp=1_700_000_000_500 + 1000 * at)
    assert producer.flush(30) == 0
    with Coterie.open(tmp_path) as store:
        with reading(store, port_of(producer), monkeypatch) as write_queue:
            eventually(lambda: write_queue.accepted + write_queue.dropped == 44)
        lines = b"".join(store.export()).decode().splitlines()
        assert store.stats().users == 2
    assert sorted(line for line in lines if line.startswith(("rate", "visit"))) == [
        "rate\tbob\ty\t3\t1700000002.5",
        "visit\tann\tx\t1700000000.5",
        "visit\tann\ty\t5",
        "visit\tbob\tx\t1700000002.5",
    ]
