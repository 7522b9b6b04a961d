"""The one writer: order, group commit, back pressure, facts, failure, and the pipe's drain."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from coterie import Coterie, StoreError
from coterie.daemon import write_queue as intake_module
from coterie.daemon.limits import Refusal
from coterie.daemon.stdin_source import feed_from
from coterie.daemon.write_queue import Intake
from coterie.stream.readers.read import ReadOptions, read_pieces
from coterie.stream.store.writer import Writer
from coterie.stream.write.group_commit import Parcel

EVENTS = ReadOptions(kind="events")


def parcel(text, source="test", **facts):
    return Parcel(source, list(read_pieces(text.encode(), EVENTS)[1]), facts)


def exported(town):
    return sorted(b"".join(town.export()).splitlines())


@pytest.fixture
def town(tmp_path):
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
    monkeypatch.setattr(intake_module, "_RETRY", 0.01)
    return gate


def test_parcels_share_commits_and_keep_their_order_and_receipts(town, gate, tmp_path):
    texts = [
        f"friend u{at % 7} u{at % 5}\nrate u{at % 7} cafe {at}\nforget u{at % 11}\n"
        + "bad\n" * (at % 3)
        for at in range(60)
    ]
    intake = Intake(town)
    gate.clear()
    futures = [intake.submit(parcel(text, f"s{at}", last=at)) for at, text in enumerate(texts)]
    gate.set()
    intake.close()
    assert intake.commits <= 3
    for at, future in enumerate(futures):
        receipt = future.result()
        assert (receipt.accepted + receipt.drops.count, receipt.rejected) == (3, at % 3)
        places = [(entry.source, entry.line) for entry in receipt.first_rejected]
        assert places == [(f"s{at}", 4 + index) for index in range(at % 3)]
    assert town.facts()["last"] == 59
    with Coterie.open(tmp_path / "plain") as plain:
        plain.ingest("".join(texts).replace("bad\n", "").encode(), refresh=False)
        assert exported(town) == exported(plain)


def test_facts_need_no_events(town):
    intake = Intake(town)
    assert intake.submit(Parcel("test", facts={"offset": 7})).result().accepted == 0
    assert town.facts()["offset"] == 7
    intake.close()


def test_a_fast_producer_is_slowed_and_not_dropped(town, gate, monkeypatch):
    monkeypatch.setattr(intake_module, "_QUEUE_ROWS", 200)
    monkeypatch.setattr(intake_module, "_GROUP_ROWS", 200)
    intake = Intake(town)
    gate.clear()
    with ThreadPoolExecutor(1) as pool:
        producing = pool.submit(
            lambda: [intake.submit(parcel(f"user {at}"), patient=True) for at in range(50)]
        )
        while intake.last_full < 0:
            time.sleep(0.01)
        assert not producing.done()
        gate.set()
    intake.close()
    assert town.stats().users == 50


def test_a_failure_refuses_requests_and_keeps_patient_parcels(town, gate):
    intake = Intake(town)
    gate.error = StoreError("no room")
    patient = intake.submit(parcel("friend ann bob", offset=1), patient=True)
    with pytest.raises(Refusal, match="no room") as refusal:
        intake.submit(parcel("friend cat dan")).result()
    assert refusal.value.status == 507
    assert "offset" not in town.facts()
    gate.error = None
    assert patient.result().accepted == 1
    intake.submit(parcel("friend bob eve")).result()
    intake.close()
    assert (town.facts()["offset"], town.stats().users, town.user("bob").links) == (1, 3, 2)


def test_stopping_on_a_full_disk_says_what_was_lost(town, gate):
    intake = Intake(town)
    gate.error = StoreError("no room")
    intake.submit(parcel("friend ann bob\nuser cat"), patient=True)
    with pytest.raises(StoreError, match="2 events were read but not stored"):
        intake.close()


def test_a_stopping_pipe_gives_its_whole_lines_and_no_half_line(town):
    reading, writing = os.pipe()
    os.write(writing, b"friend ann bob\nfriend ann cat\nfriend ann da")
    intake, stopping = Intake(town), threading.Event()
    stopping.set()
    with open(reading, "rb") as source, open(writing, "wb", buffering=0) as producer:
        feed_from(source, EVENTS, intake, stopping)
        with pytest.raises(BrokenPipeError):
            producer.write(b"n\n")
    intake.close()
    assert (town.stats().users, town.stats().links) == (3, 2)
