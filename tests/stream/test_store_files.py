"""A store's files among real mounts and processes: full, read-only, replaced, killed readers."""

import shutil
import subprocess
import sys
import textwrap
from contextlib import closing

import numpy as np
import pytest

from coterie.stream.column import Column, ColumnSpec
from coterie.stream.store import Store
from coterie.stream.view import View
from coterie.stream.writer import Writer

_OPENING = """
import contextlib, os, pathlib, subprocess, sys, pytest
from coterie import StoreBusyError, StoreError
from coterie.stream.store import Store
from coterie.stream.view import View
"""


def count(store, commits=1):
    with closing(Writer(store)) as writer:
        for _ in range(commits):
            writer.add_fact("count", 1)
            writer.commit()
        return writer.facts["count"]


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

    def run(options, script):
        command = [*enter, "sh", "-c", f'mount {options} mount && "$@"', "sh", sys.executable]
        subprocess.run(
            [*command, "-c", _OPENING + textwrap.dedent(script)], cwd=tmp_path, check=True
        )

    return run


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
        write = "import coterie; coterie.Coterie.open('town').become_writer()"
        assert b"read-only path" in subprocess.run([sys.executable, "-c", write], stderr=-1).stderr
    """
    mounted("--bind -o ro town", script)
    refused = "pytest.raises(StoreBusyError, Store, 'mount', False).match('has a writer')"
    with store.lock_for_writing():
        mounted("--bind -o ro town", refused)


def test_a_killed_reader_does_not_make_the_file_grow(store):
    script = "view = View(Store('.', False)).__enter__(); os.kill(os.getpid(), 9)"
    killed = subprocess.run([sys.executable, "-c", _OPENING + script], cwd=store.path)
    assert killed.returncode == -9
    count(store, 100)
    assert (store.path / "data.mdb").stat().st_size < 30 * store.environment.stat()["psize"]


def test_a_forked_process_is_refused_and_leaves_its_parent_alone(tmp_path):
    script = """
        from coterie import Coterie
        town = Coterie.open(".")
        town.add("user", "ann")
        readers = town._store.environment.readers()
        if not os.fork():
            for use in (lambda: town.add("user", "bob"), town.stats, lambda: Coterie.open(".")):
                pytest.raises(StoreError, use).match("forked")
            town.close()
            sys.exit()
        assert os.wait()[1] == 0
        assert town._store.environment.readers() == readers
    """
    command = [sys.executable, "-c", _OPENING + textwrap.dedent(script)]
    subprocess.run(command, cwd=tmp_path, check=True)


def test_a_limit_on_addresses_is_named_as_the_cause(store):
    script = "import resource; resource.setrlimit(resource.RLIMIT_AS, (1 << 36, 1 << 36))\n"
    script += "pytest.raises(StoreError, Store, '.', False).match('ulimit -v')"
    subprocess.run([sys.executable, "-c", _OPENING + script], cwd=store.path, check=True)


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
