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
    store = Coterie.open(tmp_path)
    view = View(opened := store.connection.store)
    with view:
        store.close()
        assert opened.manifest(view._transaction) == view._manifest
    with pytest.raises(StoreError, match="closed"):
        view.__enter__()
    with open("/proc/self/maps") as maps:
        assert str(tmp_path) not in maps.read()


def test_calls_beside_a_close_answer_or_say_that_it_is_closed(tmp_path):
    with Coterie.open(tmp_path) as store:
        store.ingest([("friend", at, at + 1) for at in range(5000)], refresh=False)
    calls = [
        Coterie.stale_users,
        lambda store: store.connection.facts(),
        Coterie.stats,
        lambda store: store.connection.become_writer(),
        lambda store: store.connection.version,
        lambda store: store.user(1),
    ]

    def repeat(call, store, started):
        started.wait()
        with pytest.raises(StoreError, match="has been closed"):
            while True:
                call(store)

    with ThreadPoolExecutor(2) as pool:
        for call in calls * 20:
            store, started = Coterie.open(tmp_path), threading.Barrier(3)
            repeating = [pool.submit(repeat, call, store, started) for _ in range(2)]
            started.wait()
            store.close()
            for thread in repeating:
                thread.result(300)


def test_a_write_to_a_replaced_store_changes_neither_folder(tmp_path):
    with Coterie.open(tmp_path / "town") as store:
        store.add("user", "ann")
        shutil.move(store.path, tmp_path / "old")
        shutil.copytree(tmp_path / "old", store.path)
        before = {path: path.read_bytes() for path in tmp_path.rglob("*.*") if path.stem != "lock"}
        with pytest.raises(StoreError, match="replaced"):
            store.ingest(b"user bob\nfriend bob\n", "events")
        assert {x: x.read_bytes() for x in tmp_path.rglob("*.*") if x.stem != "lock"} == before
