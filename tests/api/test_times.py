"""Which of two events on a user and an item wins, and the time that the record keeps."""

import itertools
import time

import pytest

from coterie import Coterie


def records(store):
    lines = b"".join(store.export()).decode().splitlines()
    return [line.split("\t") for line in lines if line.startswith(("rate", "visit"))]


def test_timed_events_leave_the_same_record_in_any_order(tmp_path):
    events = [("rate", 5, 1700000000), ("rate", 1, 1500000000), ("visit", 1800000000)]
    events.append(("visit", 1600000000))
    orders = list(itertools.permutations(events))
    with Coterie.open(tmp_path) as store:
        lines = [[(x[0], "ann", n, *x[1:]) for x in order] for n, order in enumerate(orders)]
        store.ingest(itertools.chain(*lines[::2]), refresh=False)
        for step in zip(*lines[1::2], strict=True):
            store.ingest(step, refresh=False)
        kept = sorted((word, *numbers) for word, _, _, *numbers in records(store))
    assert kept == [("rate", "5", "1700000000")] * 24 + [("visit", "1800000000")] * 24


@pytest.mark.parametrize("event", [("rate", "ann", "x", 4), ("visit", "ann", "x")])
def test_add_stamps_once_and_ingest_never(tmp_path, event):
    with Coterie.open(tmp_path / "live") as live, Coterie.open(tmp_path / "history") as history:
        before = time.time()
        live.add(*event)
        (record,) = records(live)
        assert before - 1e-6 <= float(record[-1]) <= time.time()
        live.add(*event)
        live.ingest([event])
        assert records(live) == [record]
        history.ingest([event])
        assert records(history) == [record[:-1]]


def test_a_new_value_with_no_time_wins_and_then_beats_older_history(tmp_path):
    with Coterie.open(tmp_path) as store:
        store.add("rate", "ann", "x", 5, "2999-01-01")
        store.add("rate", "ann", "x", 2)
        store.add("rate", "ann", "x", 3, "2020-01-01")
        ((*_, value, stamp),) = records(store)
        assert value == "2" and float(stamp) <= time.time()
