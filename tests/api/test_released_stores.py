"""A store written by each release must open, whole, in this one. Never regenerate these files.

Each is the `data.mdb` left by ingesting events.txt, and then later.txt with no refresh.
"""

import gzip
import subprocess
import sys
from pathlib import Path

import lmdb
import msgpack
import pytest

from coterie import Coterie, partition_graph

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("release", ["0.1.0"])
def test_a_released_store_opens_whole(tmp_path, release):
    folder = released_store(tmp_path / "old", release)
    with Coterie.open(folder, create=False) as old, Coterie.open(tmp_path / "new") as new:
        new.ingest(RELEASED / "events.txt")
        new.ingest(RELEASED / "later.txt", refresh=False)
        new.add("unforget", "eve")  # format 1 kept no marks
        old.check()
        assert sorted(b"".join(old.export()).splitlines()) == sorted(
            b"".join(new.export()).splitlines()
        )
        (zoo,) = old.recommend("ann", explain=True)
        assert (zoo.id, zoo.because[0].user) == ("zoo", "bob")
        assert 1 <= old.predict([("ann", "zoo")])[0] <= 5
        assert partition_graph(folder, 2, method="cst").score.edges == 2
        old.add("friend", "cat", "eve")
        old.refresh()
        old.check()


def released_store(folder, release="0.1.0"):
    folder.mkdir()
    (folder / "data.mdb").write_bytes(
        gzip.decompress((RELEASED / f"{release}.mdb.gz").read_bytes())
    )
    return folder


def stored_format(folder):
    with lmdb.open(str(folder), readonly=True, lock=False) as file, file.begin() as transaction:
        return msgpack.unpackb(transaction.get(b"manifest")[:-4])["format"]


def everything(folder):
    with Coterie.open(folder, create=False) as store:
        store.check()
        picks = [store.recommend(x, explain="all").to_json() for x in ("ann", "cat", "nobody")]
        ratings = store.predict([("ann", "zoo"), ("dan", "cafe")]).tolist()
        return b"".join(store.export()), store.stats(), picks, ratings


def test_reading_leaves_format_1_alone_and_answers_as_the_migrated_store_does(tmp_path):
    folder = released_store(tmp_path / "old")
    before, answers = (folder / "data.mdb").read_bytes(), everything(folder)
    with Coterie.open(folder) as store:
        store.backup(tmp_path / "backup")
    assert (folder / "data.mdb").read_bytes() == before
    assert (answers[1].scale_low, answers[1].scale_high) == (1, 5)
    with Coterie.open(folder) as store:
        store.recommend("ann")
        store.add("user", "ann")
        assert store.recommend("ann", explain="all").to_json() == answers[2][0]
    assert stored_format(folder) == stored_format(tmp_path / "backup") == 2
    assert everything(folder) == everything(tmp_path / "backup") == answers


KILLED = """
import os, signal, sys
from coterie import Coterie
from coterie.stream.store import writer

def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)

setattr(writer.Writer if hasattr(writer.Writer, sys.argv[2]) else writer, sys.argv[2], die)
Coterie.open(sys.argv[1]).add("user", "ann")
"""


@pytest.mark.parametrize("step, format", [("put_value", 1), ("put_manifest", 1), ("advance", 2)])
def test_a_kill_during_the_migration_loses_nothing(tmp_path, step, format):
    folder, answers = (
        released_store(tmp_path / "old"),
        everything(released_store(tmp_path / "same")),
    )
    assert subprocess.run([sys.executable, "-P", "-c", KILLED, folder, step]).returncode == -9
    assert stored_format(folder) == format
    assert everything(folder) == answers
    with Coterie.open(folder) as store:
        store.add("user", "ann")
    assert stored_format(folder) == 2 and everything(folder) == answers
