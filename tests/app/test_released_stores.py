"""A store written by each release must open, whole, in this one. Never regenerate these files.

Each is the `data.mdb` left by ingesting events.txt, and then later.txt with no refresh.
"""

import gzip
from pathlib import Path

import pytest

from coterie import Coterie, partition_graph

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("release", ["0.1.0"])
def test_a_released_store_opens_whole(tmp_path, release):
    folder = tmp_path / "old"
    folder.mkdir()
    (folder / "data.mdb").write_bytes(
        gzip.decompress((RELEASED / f"{release}.mdb.gz").read_bytes())
    )
    with Coterie.open(folder, create=False) as old, Coterie.open(tmp_path / "new") as new:
        new.ingest(RELEASED / "events.txt")
        new.ingest(RELEASED / "later.txt", refresh=False)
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
