"""A store's files among real mounts and processes: full, read-only, replaced, killed readers."""

import inspect
import os
import shutil
import subprocess
import sys
import textwrap
from contextlib import ExitStack, closing

import lmdb
import numpy as np
import pytest

from coterie import StoreBusyError, StoreError
from coterie.stream.store import environment
from coterie.stream.store.column import Column, ColumnSpec
from coterie.stream.store.folder import Store
from coterie.stream.store.manifest import Fact
from coterie.stream.store.view import View
from coterie.stream.store.writer import Writer

_OPENING = """
import contextlib, os, pathlib, subprocess, sys, pytest
from coterie import StoreBusyError, StoreError
from coterie.stream.store.manifest import Fact
from coterie.stream.store.folder import Store
from coterie.stream.store.view import View
from coterie.stream.store.writer import Writer
from contextlib import closing
"""


def count(store, commits=1):
    with closing(Writer(store)) as writer:
        for _ in range(commits):
            writer.add_fact(Fact("count", 0), 1)
            writer.commit()
        return writer.facts["count"]


def python(script):
    return [sys.executable, "-c", _OPENING + inspect.getsource(count) + textwrap.dedent(script)]


def run(script, folder, enter=()):
    subprocess.run([*enter, *python(script)], cwd=folder, check=True, timeout=300)


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "town", create=True)) as opened:
        count(opened)
        yield opened


@pytest.fixture
def mounted(tmp_path):
    """Runs a script after a mount on the folder `mount`, which no other process sees."""
    enter = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run(["env", *enter, "true"], capture_output=True).returncode:
        pytest.skip("cannot make a mount namespace")
    (tmp_path / "mount").mkdir()

    def run_mounted(options, script):
        run(script, tmp_path, [*enter, "sh", "-c", f'mount {options} mount && "$@"', "sh"])

    return run_mounted


def test_a_full_disk_kills_neither_readers_nor_a_new_store(mounted):
    script = """
        store = Store("mount/old", create=True)
        with contextlib.suppress(OSError):
            pathlib.Path("mount/filler").write_bytes(bytes(1 << 20))
        assert [View(store).__enter__() for _ in range(500)]
        with pytest.raises(StoreError, match="No space"):
            Store("mount/new", create=True)
        os.remove("mount/filler")
        Store("mount/new", create=True)
    """
    mounted("-t tmpfs -o size=1m tmpfs", script)


def test_a_read_only_store_is_read_but_never_beside_a_writer(mounted, store):
    script = """
        store = Store("mount", create=False)
        with View(store) as view:
            assert view.facts["count"] == 1
        with pytest.raises(StoreError, match="is read-only"):
            store.lock_for_writing()
        write = "import coterie; coterie.Coterie.open('town').connection.become_writer()"
        assert b"read-only path" in subprocess.run([sys.executable, "-c", write], stderr=-1).stderr
    """
    mounted("--bind -o ro town", script)
    refused = "pytest.raises(StoreBusyError, Store, 'mount', False).match('has a writer')"
    with store.lock_for_writing():
        mounted("--bind -o ro town", refused)


def test_a_killed_reader_does_not_make_the_file_grow(store):
    script = "view = View(Store('.', False)).__enter__(); os.kill(os.getpid(), 9)"
    killed = subprocess.run(python(script), cwd=store.path)
    assert killed.returncode == -9
    count(store, 100)
    assert (store.path / "data.mdb").stat().st_size < 30 * store.environment.stat()["psize"]


def test_a_killed_reader_with_the_next_writers_id_does_not_make_the_file_grow(store):
    enter = ["unshare", "--map-root-user", "--pid", "--fork"]
    if subprocess.run(["env", *enter, "true"], capture_output=True).returncode:
        pytest.skip("cannot make a process namespace")
    run("view = View(Store('.', False)).__enter__(); os._exit(os.getpid() - 1)", store.path, enter)
    run("assert count(Store('.', False), 100) == 101 and os.getpid() == 1", store.path, enter)
    assert (store.path / "data.mdb").stat().st_size < 30 * store.environment.stat()["psize"]


def test_a_reader_keeps_its_commit_after_its_process_has_copied_the_folder(store, tmp_path):
    with View(store) as view:
        shutil.copytree(store.path, tmp_path / "copy")
        run("count(Store('.', False), 20)", store.path)
        assert store.manifest(view._transaction).facts == {"count": 1}


def test_a_forked_process_is_refused_and_leaves_its_parent_alone(tmp_path):
    script = """
        from coterie import Coterie
        store = Coterie.open(".")
        store.add("user", "ann")
        with View(store.connection._store):
            readers = store.connection._store.environment._lmdb.readers()
            if not os.fork():
                uses = lambda: store.add("user", "bob"), store.stats, lambda: Coterie.open(".")
                for use in uses:
                    pytest.raises(StoreError, use).match("forked")
                store.close()
                sys.exit()
            assert os.wait()[1] == 0
            assert store.connection._store.environment._lmdb.readers() == readers
    """
    run(script, tmp_path)


def test_a_forked_pool_does_not_keep_the_writers_lock(store):
    script = """
        import multiprocessing
        for _ in range(10):
            store = Store(".", False)
            lock = store.lock_for_writing()
            pool = multiprocessing.get_context("fork").Pool(1)
            lock.close()
            store.close()
            with contextlib.closing(Store(".", False)) as again, again.lock_for_writing():
                pool.terminate()
    """
    run(script, store.path)


def test_the_child_of_a_dead_writer_does_not_keep_its_lock(store):
    script = """
        lock = Store(".", False).lock_for_writing()
        if not os.fork():
            print(flush=True)
            sys.stdin.read()
        os._exit(0)
    """
    with subprocess.Popen(python(script), cwd=store.path, stdin=-1, stdout=-1) as writer:
        assert (writer.stdout.readline(), writer.wait()) == (b"\n", 0)
        with store.lock_for_writing():
            assert count(store) == 2


def test_too_many_readers_get_a_message(store):
    with ExitStack() as views, pytest.raises(StoreBusyError, match="close iterators"):
        for _ in range(3000):
            views.enter_context(View(store))
    assert count(store) == 2


def test_stores_and_scratch_make_do_with_64_gib_of_addresses(store):
    script = """
        import numpy as np, resource
        from coterie.stream.runtime import scratch
        resource.setrlimit(resource.RLIMIT_AS, (1 << 36, 1 << 36))
        stores = [Store(path, True) for path in (".", "../second", "../third")]
        assert [count(store) for store in stores] == [2, 1, 1]
        arenas = [scratch.Arena(scratch.Scratch(0)) for _ in range(30)]
        kept = [arena.keep(np.full(10_000, at)) for at, arena in enumerate(arenas)]
        scratch._LEAST_MAP, growing = 1 << 20, scratch.Arena(scratch.Scratch(0))
        kept += [growing.keep(np.full(10_000, at)) for at in range(30, 200)]
        assert all((array == at).all() for at, array in enumerate(kept))
    """
    run(script, store.path)


def test_a_store_that_outgrows_its_addresses_says_so_and_opens_with_more(tmp_path, monkeypatch):
    monkeypatch.setattr(environment, "_MOST_GROWTH", 1 << 20)
    for segment in range(3):
        with closing(Store(tmp_path, create=True)) as store:
            with store.transaction() as transaction:
                transaction.put(b"%d" % segment, bytes(900_000))
            with pytest.raises(StoreError, match="ulimit -v"), store.transaction() as transaction:
                transaction.put(b"more", bytes(900_000))


def test_a_new_stores_folders_are_synced(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    Store(tmp_path / "new" / "town", create=True).close()
    assert {(tmp_path / x).stat().st_ino for x in ("", "new", "new/town")} <= set(synced)


def test_a_file_that_lacks_only_free_pages_opens(tmp_path):
    """As after a kill between a commit and the lengthening of the file."""
    with closing(Store(tmp_path, create=True)) as store:
        count(store, 10)
    with lmdb.open(str(tmp_path)) as raw:
        with raw.begin(write=True) as transaction:
            transaction.put(b"passing", bytes(1 << 20))
            transaction.delete(b"passing")
        used = (raw.info()["last_pgno"] + 1) * raw.stat()["psize"]
    assert (tmp_path / "data.mdb").stat().st_size < used
    with closing(Store(tmp_path, create=False)) as store:
        assert count(store) == 11
    assert (tmp_path / "data.mdb").stat().st_size >= used


@pytest.mark.parametrize("name", ["", "data.mdb", "lock.mdb"])
def test_no_commit_succeeds_once_the_files_are_replaced(store, tmp_path, name):
    shutil.copytree(store.path, tmp_path / "copy")
    (store.path / name).rename(tmp_path / "old")
    (tmp_path / "copy" / name).rename(store.path / name)
    with pytest.raises(StoreError, match="replaced"):
        count(store)


def test_a_store_is_known_by_its_file_and_not_by_its_path(store, tmp_path):
    shutil.move(store.path, tmp_path / "moved")
    with closing(Store(store.path, create=True)) as new:
        assert count(new, 2) == 2
    with closing(Store(tmp_path / "moved", create=False)) as old, View(old) as view:
        assert view.facts["count"] == 1


def test_a_column_keeps_nothing_of_touches_that_name_no_element():
    column, nothing = Column(ColumnSpec("test", np.int32)), np.empty(0, np.int32)
    references = sys.getrefcount(nothing)
    column.touch(nothing)
    assert sys.getrefcount(nothing) == references
