"""Shards, and refresh and picks on Dask, against one whole store in one process."""

import pytest

from coterie import Coterie, CoterieError
from coterie.stream.generators.town import Town

PEOPLE = Town(900)
EXTRAS = [
    ("friend", "newcomer", PEOPLE.person(1)),
    ("user", "loner"),
    ("block", PEOPLE.person(2), PEOPLE.person(3)),
    ("forget", PEOPLE.person(4)),
]


def fill(path, refresh=True):
    with Coterie.open(path, max_cluster_size=100) as store:
        store.ingest(b"".join(PEOPLE.lines()), refresh=False)
        store.ingest(EXTRAS, refresh=refresh)


def test_each_shard_gives_its_users_the_whole_stores_picks(tmp_path):
    fill(tmp_path / "whole", refresh=False)
    with Coterie.open(tmp_path / "whole") as whole:
        folders = whole.split(3, tmp_path / "out")
        routes = dict(x.split("\t") for x in (tmp_path / "out/shards.tsv").read_text().splitlines())
        assert len(routes) == whole.stats().users
        for number, folder in enumerate(folders):
            own = [user for user, shard in routes.items() if shard == str(number)]
            assert len(routes) / 6 < len(own) < len(routes) / 2
            with Coterie.open(folder, create=False) as shard:
                shard.check()
                assert shard.stats().ratings < whole.stats().ratings
                for model in ("blend", "classic"):
                    for user in own:
                        ours = shard.recommend(user, 20, model=model, explain=user == own[0])
                        assert ours == whole.recommend(
                            user, 20, model=model, explain=user == own[0]
                        )
                assert shard.refresh() == 0
                shard.add("visit", own[0], first := shard.recommend(own[0])[0].id)
                shard.add("forget", own[1])
                assert first not in [pick.id for pick in shard.recommend(own[0])]
                shard.refresh()
                shard.check()
        with pytest.raises(CoterieError, match="refresh --partitions 99"):
            whole.split(99, tmp_path / "many")
        assert not (tmp_path / "many").exists()


def test_dask_gives_the_same_bytes_and_survives_a_lost_worker(tmp_path, isolated):
    for name in ("here", "there"):
        fill(tmp_path / name, refresh=False)
    script = """
        import os, signal, sys
        from coterie import Coterie
        from coterie.distributed.client import connect

        def rows(town, **options):
            return b"".join(town.recommend_all(**options))

        here, there = map(Coterie.open, sys.argv[1:])
        with connect("local:2") as client:
            victims = list(client.run(os.getpid).values())[:1]

            def kill(stage, done, total):
                if stage == "Fitting partitions" and done == 3:
                    os.kill(victims.pop(), signal.SIGKILL) if victims else None

            here.refresh()
            there.refresh(client=client, progress=kill)
            assert not victims and there.stats().peak_resident_clusters == 2
            assert rows(here) == rows(there) == rows(there, client=client) != b""
            pairs = [line.split("\\t")[:2] for line in rows(here).decode().splitlines()]
            assert here.predict(pairs).tolist() == there.predict(pairs).tolist()
            there.add("visit", "loner", here.recommend("loner")[0].id)
            some = {"users": ["loner", "nobody", "loner"], "offset": 3}
            for options in ({}, some, {"model": "classic"}):
                assert rows(there, **options) == rows(there, client=client, **options)
    """
    isolated(script, tmp_path / "here", tmp_path / "there")
