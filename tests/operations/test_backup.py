"""Backups: faithful, whole or absent, and free of the forgotten."""

import importlib.util
import pkgutil
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import coterie
from coterie import Coterie, CoterieError, StoreError
from coterie.operations.tables import TABLES
from coterie.partition.cst.stored import read_forest
from coterie.stream.generators.town import Town
from coterie.stream.store.folder import Store
from coterie.stream.store.schema import TIES, USERS
from coterie.stream.store.table import TableSpec
from coterie.stream.store.view import View

TOWN = b"".join(Town(150, None, 10, 12, 0).lines())


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


def test_a_backup_answers_alike_and_takes_more_events(tmp_path):
    with Coterie.open(tmp_path / "town", max_cluster_size=40) as store:
        store.ingest(TOWN)
        store.add("friend", "ann", "bob")
        store.backup(tmp_path / "copy")
        with Coterie.open(tmp_path / "copy", create=False) as copy:
            for ask in (Coterie.export, Coterie.recommend_all, Coterie.people_all):
                assert b"".join(ask(copy)) == b"".join(ask(store))
            assert (copy.stats(), copy.settings()) == (store.stats(), store.settings())
            copy.ingest([("friend", "ann", "cat"), ("rate", "cat", "cafe", 4)])
            copy.check()


def test_an_empty_store_can_be_copied_to_an_empty_folder(tmp_path):
    (tmp_path / "copy").mkdir()
    with Coterie.open(tmp_path / "town") as store:
        store.backup(tmp_path / "copy")
    with Coterie.open(tmp_path / "copy", create=False) as copy:
        copy.check()
        assert copy.stats().users == 0


def test_a_backup_holds_nothing_of_a_forgotten_user(tmp_path):
    name, weight, time = "zebedee-q", 1.234567, 1234567.125
    rows = [line.split("\t") for line in TOWN.decode().splitlines()]
    friend = next(row[1] for row in rows if row[0] == "rate")
    events = [("rate", name, row[2], 4.25, time) for row in rows if row[:2] == ["rate", friend]]
    events += [("friend", name, friend, weight), ("user-has", name, "rare-trait"), ("rate", name)]
    traces = [name.encode(), b"rare-trait", *(np.float64(x).tobytes() for x in (weight, time))]
    with Coterie.open(tmp_path / "town", max_cluster_size=40) as store:
        store.ingest(TOWN, refresh=False)
        number = store.stats().users
        with pytest.warns(UserWarning, match="rejected"):
            store.ingest(events)
        store.backup(tmp_path / "before")
        store.add("forget", name)
        store.backup(tmp_path / "after")
    before, after = stored_bytes(tmp_path / "before"), stored_bytes(tmp_path / "after")
    assert [(trace in before, trace in after) for trace in traces] == [(True, False)] * 4
    with Coterie.open(tmp_path / "after") as copy:
        copy.check()
    opened = Store(tmp_path / "after", create=False)
    with View(opened) as view:
        parents = read_forest(view).parent
        assert parents[number] == -1 and number not in parents
        for spec, (_, space) in TABLES.items():
            if space is USERS:
                assert not any(number in rows.columns for rows in view.table(spec).scan())
    opened.close()


def test_a_backup_holds_no_trace_of_a_link_made_and_removed_in_one_commit(tmp_path):
    events = [("friend", "ann", "bob"), ("friend", "ann", "cat"), ("unfriend", "ann", "cat")]
    with Coterie.open(tmp_path / "town") as store:
        store.ingest(events, refresh=False)
        store.backup(tmp_path / "copy")
    with closing(Store(tmp_path / "copy", create=False)) as opened, View(opened) as view:
        assert sum(view.table(TIES).map(lambda rows: len(rows.columns), tombstones=True)) == 2


def test_a_backup_under_writes_is_one_commit(tmp_path):
    with Coterie.open(tmp_path / "town", max_cluster_size=16) as store:
        stop = threading.Event()

        def write():
            step = 0
            while not stop.is_set():
                step += 1
                store.ingest([("friend", step, step + 1), ("rate", step, "x", 3)], refresh=False)

        store.add("user", 1)
        writer = threading.Thread(target=write)
        writer.start()
        try:
            for copy in range(5):
                store.backup(tmp_path / str(copy))
                store.check()
        finally:
            stop.set()
            writer.join()
    for copy in range(5):
        with Coterie.open(tmp_path / str(copy)) as store:
            store.check()
            assert store.stats().links == store.stats().ratings


def test_a_failed_backup_leaves_nothing_and_overwrites_nothing(tmp_path):
    with Coterie.open(tmp_path / "town") as store:
        store.add("friend", "annabelle", "bob")
        with pytest.raises(CoterieError, match="already exists"):
            store.backup(tmp_path / "town")
        with pytest.raises(CoterieError, match="cannot write"):
            store.backup(tmp_path / "no" / "copy")
    data = tmp_path / "town" / "data.mdb"
    data.write_bytes(data.read_bytes().replace(b"annabelle", b"annabella"))
    with Coterie.open(tmp_path / "town") as store, pytest.raises(StoreError, match="checksum"):
        store.backup(tmp_path / "copy")
    assert [path.name for path in tmp_path.iterdir()] == ["town"]


def test_the_inventory_lists_every_table():
    found = set()
    for module in pkgutil.walk_packages(coterie.__path__, "coterie."):
        # Some modules cannot be imported without their extra.
        if "TableSpec(" in Path(importlib.util.find_spec(module.name).origin).read_text():
            members = vars(importlib.import_module(module.name)).values()
            found |= {member for member in members if isinstance(member, TableSpec)}
    assert found == set(TABLES)
