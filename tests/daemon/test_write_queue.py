"""The one writer: order, group commit, back pressure, facts, failure, and the pipe's drain."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from coterie import Coterie, StoreError
from coterie.daemon import write_queue as queue_module
from coterie.daemon.limits import Refusal
from coterie.daemon.stdin_source import feed_from
from coterie.daemon.write_queue import WriteQueue
from coterie.stream.readers.read import ReadOptions, read_chunks
from coterie.stream.store.writer import Writer
from coterie.stream.write.group_commit import WriteRequest

EVENTS = ReadOptions(kind="events")


def request(text, source="test", **facts):
    return WriteRequest(source, list(read_chunks(text.encode(), EVENTS)[1]), facts)


def exported(store):
    return sorted(b"".join(store.export()).splitlines())


@pytest.fixture
def store(tmp_path):
    with Coterie.open(tmp_path / "town") as opened:
        yield opened


@pytest.fixture
def gate(monkeypatch):
    """Commits wait while the gate is shut, and fail while it has an error."""
    gate, commit = threading.Event(), Writer.commit
    gate.error = None
    gate.set()

    def guarded(writer):
        gate.wait()
        if gate.error:
            raise gate.error
        commit(writer)

    monkeypatch.setattr(Writer, "commit", guarded)
    monkeypatch.setattr(queue_module, "_RETRY", 0.01)
    return gate


def test_requests_share_commits_and_keep_their_order_and_acks(store, gate, tmp_path):
    texts = [
        f"friend u{at % 7} u{at % 5}\nrate u{at % 7} cafe {at}\nforget u{at % 11}\n"
        + "bad\n" * (at % 3)
        for at in range(60)
    ]
    write_queue = WriteQueue(store)
    gate.clear()
    futures = [
        write_queue.submit(request(text, f"s{at}", last=at)) for at, text in enumerate(texts)
    ]
    gate.set()
    write_queue.close()
    assert write_queue.commits <= 3
    for at, future in enumerate(futures):
        ack = future.result()
        assert (ack.accepted + ack.drops.count, ack.rejected) == (3, at % 3)
        places = [(entry.source, entry.line) for entry in ack.first_rejected]
        assert places == [(f"s{at}", 4 + index) for index in range(at % 3)]
    assert store.connection.facts()["last"] == 59
    with Coterie.open(tmp_path / "plain") as plain:
        plain.ingest("".join(texts).replace("bad\n", "").encode(), refresh=False)
        assert exported(store) == exported(plain)


def test_facts_need_no_events(store):
    write_queue = WriteQueue(store)
    assert write_queue.submit(WriteRequest("test", facts={"offset": 7})).result().accepted == 0
    assert store.connection.facts()["offset"] == 7
    write_queue.close()


def test_a_fast_producer_is_slowed_and_not_dropped(store, gate, monkeypatch):
    monkeypatch.setattr(queue_module, "_QUEUE_ROWS", 200)
    monkeypatch.setattr(queue_module, "_GROUP_ROWS", 200)
    write_queue = WriteQueue(store)
    gate.clear()
    with ThreadPoolExecutor(1) as pool:
        producing = pool.submit(
            lambda: [write_queue.submit(request(f"user {at}"), retry=True) for at in range(50)]
        )
        while write_queue.last_full < 0:
            time.sleep(0.01)
        assert not producing.done()
        gate.set()
    write_queue.close()
    assert store.stats().users == 50


def test_a_failure_refuses_requests_and_keeps_patient_requests(store, gate):
    write_queue = WriteQueue(store)
    gate.error = StoreError("no room")
    retry = write_queue.submit(request("friend ann bob", offset=1), retry=True)
    with pytest.raises(Refusal, match="no room") as refusal:
        write_queue.submit(request("friend cat dan")).result()
    assert refusal.value.status == 507
    assert "offset" not in store.connection.facts()
    gate.error = None
    assert retry.result().accepted == 1
    write_queue.submit(request("friend bob eve")).result()
    write_queue.close()
    assert (store.connection.facts()["offset"], store.stats().users, store.user("bob").links) == (
        1,
        3,
        2,
    )


def test_stopping_on_a_full_disk_says_what_was_lost(store, gate):
    write_queue = WriteQueue(store)
    gate.error = StoreError("no room")
    write_queue.submit(request("friend ann bob\nuser cat"), retry=True)
    with pytest.raises(StoreError, match="2 events were read but not stored"):
        write_queue.close()


def test_a_stopping_pipe_gives_its_whole_lines_and_no_half_line(store):
    reading, writing = os.pipe()
    os.write(writing, b"friend ann bob\nfriend ann cat\nfriend ann da")
    write_queue, stopping = WriteQueue(store), threading.Event()
    stopping.set()
    with open(reading, "rb") as source, open(writing, "wb", buffering=0) as producer:
        feed_from(source, EVENTS, write_queue, stopping)
        with pytest.raises(BrokenPipeError):
            producer.write(b"n\n")
    write_queue.close()
    assert (store.stats().users, store.stats().links) == (3, 2)
