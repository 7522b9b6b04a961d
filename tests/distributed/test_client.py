"""Reaching Dask: where its sockets go, and what a user is told when it cannot be used."""

import json
import sys

import pytest

from coterie.distributed.client import connect
from coterie.stream.errors import CoterieError

# Python loads this into every process that finds it on its path, so also into the workers.
WATCH = """
import sys
def note(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto"):
        if isinstance(arguments[1], tuple):
            with open({log!r}, "a") as log:
                print(arguments[1][0], file=log)
sys.addaudithook(note)
"""


def test_a_local_cluster_keeps_to_loopback(isolated, tmp_path, monkeypatch):
    log = tmp_path / "hosts"
    (tmp_path / "sitecustomize.py").write_text(WATCH.format(log=str(log)))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    script = """
        import json, os
        from coterie.distributed.client import connect
        from coterie.stream.runtime.threads import thread_count

        with connect("local:2") as client:
            with connect(client) as same, connect(client.scheduler.address) as other:
                assert same is client and other.submit(abs, -3).result() == 3
            assert set(client.run(thread_count).values()) == {1}
            folders = list(client.run(lambda dask_worker: dask_worker.local_directory).values())
        print(json.dumps([len(set(folders)), any(map(os.path.exists, folders))]))
    """
    assert json.loads(isolated(script)) == [2, False]
    assert set(log.read_text().split()) - {"::1"} == {"127.0.0.1"}


def test_a_cluster_that_cannot_be_used_is_explained(isolated):
    script = """
        import os, pathlib, sys
        from coterie import CoterieError
        from coterie.distributed import client as module

        def attempt(cluster):
            try:
                with module.connect(cluster):
                    print("connected")
            except CoterieError as error:
                print(error)

        module._CONNECT_SECONDS = 1
        for cluster in ["local:0", "local", "", "inproc://x/1/1", 7, "127.0.0.1:8786"]:
            attempt(cluster)
        module._CONNECT_SECONDS = 30
        older = pathlib.Path("older/coterie-0.0.1.dist-info").absolute()
        older.mkdir(parents=True)
        (older / "METADATA").write_text("Name: coterie\\nVersion: 0.0.1\\n")
        with module.connect("local:1") as client:
            client.run(lambda: sys.path.insert(0, str(older.parent)))
            attempt(client)
        attempt(client)
    """
    expected = ["local:4"] * 4 + ["give a Dask client", "cannot reach", "coterie 0.0.1", "closed"]
    for line, part in zip(isolated(script).splitlines(), expected, strict=True):
        assert part in line


def test_tasks_do_not_wait_for_ever_when_the_last_worker_has_gone(isolated):
    script = """
        import pytest
        from coterie import CoterieError
        from coterie.distributed import client as module
        from coterie.distributed import executor

        with module.connect("local:1") as client, executor.executor_for(client) as tasks:
            module.PATIENCE = 1
            client.retire_workers(list(client.nthreads()))
            print(pytest.raises(CoterieError, list, tasks.map(max, 1, [2])).value)
    """
    assert "no worker" in isolated(script, timeout=120)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(CoterieError, match=r"coterie\[dask\]"), connect("local:1"):
        pass
