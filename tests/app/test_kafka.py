"""The Kafka source, against librdkafka's mock cluster on loopback."""

import gzip
import json
import time

import msgpack
import pytest

from coterie import Coterie
from coterie.bench.served import Served
from coterie.parcels import Parcel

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


@pytest.fixture
def producer():
    producer = confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
    yield producer
    producer.flush(10)


def serve(store, producer):
    (broker,) = producer.list_topics(TOPIC, 10).brokers.values()
    assert broker.host == "127.0.0.1"
    return Served(store, "--kafka", f"{broker.host}:{broker.port}", "--topic", TOPIC)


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
    with Coterie.open(tmp_path) as town:
        town.check()
        stored = town.stats().links
        assert sum(town.facts()[f"kafka {TOPIC} {partition}"] for partition in range(4)) == stored
    with serve(tmp_path, producer) as daemon:
        wait_for_links(daemon, len(messages))
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0
        assert f"after storing {len(messages) - stored:,} events" in daemon.messages()


def test_each_offset_that_the_broker_lacks_is_logged(tmp_path, producer):
    offsets = {f"kafka {TOPIC} {partition}": 1000 for partition in range(3)}
    with Coterie.open(tmp_path) as town:
        list(town.write([[Parcel("test", facts=offsets)]]))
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
