"""Opening and closing a store, with other threads still at work."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from coterie import Coterie, StoreError, UsageError
from coterie.stream.store.view import View


@pytest.mark.parametrize("url", ["http://localhost:8470", "HTTPS:/localhost", "s3://bucket/town"])
def test_a_url_is_no_folder(tmp_path, monkeypatch, url):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="is a URL"):
        Coterie.open(url)
    assert list(tmp_path.iterdir()) == []


def test_a_view_outlasts_the_closing_of_its_store(tmp_path):
    town = Coterie.open(tmp_path)
    view = View(store := town._store)
    with view:
        town.close()
        assert store.manifest(view._transaction) == view.manifest
    with pytest.raises(StoreError, match="closed"):
        view.__enter__()
    with open("/proc/self/maps") as maps:
        assert str(tmp_path) not in maps.read()


def test_calls_beside_a_close_answer_or_say_that_it_is_closed(tmp_path):
    with Coterie.open(tmp_path) as town:
        town.ingest([("friend", at, at + 1) for at in range(5000)], refresh=False)
    calls = [
        Coterie.stale_users,
        Coterie.facts,
        Coterie.stats,
        Coterie.become_writer,
        lambda town: town.version,
        lambda town: town.user(1),
    ]

    def repeat(call, town, started):
        started.wait()
        with pytest.raises(StoreError, match="has been closed"):
            while True:
                call(town)

    with ThreadPoolExecutor(2) as pool:
        for call in calls * 20:
            town, started = Coterie.open(tmp_path), threading.Barrier(3)
            repeating = [pool.submit(repeat, call, town, started) for _ in range(2)]
            started.wait()
            town.close()
            for thread in repeating:
                thread.result(300)


def test_a_write_to_a_replaced_store_changes_neither_folder(tmp_path):
    with Coterie.open(tmp_path / "town") as town:
        town.add("user", "ann")
        shutil.move(town.path, tmp_path / "old")
        shutil.copytree(tmp_path / "old", town.path)
        before = {path: path.read_bytes() for path in tmp_path.rglob("*.*") if path.stem != "lock"}
        with pytest.raises(StoreError, match="replaced"):
            town.ingest(b"user bob\nfriend bob\n", "events")
        assert {x: x.read_bytes() for x in tmp_path.rglob("*.*") if x.stem != "lock"} == before
