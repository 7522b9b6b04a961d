"""Recommendations on real data, made as a user makes them: through the command line."""

import json

import numpy as np
import pytest

from coterie.bench.measures import measure_ranking, rank_by_popularity
from coterie.bench.process import coterie_command, run_process


def read_pairs(path):
    return np.loadtxt(path, np.int64, delimiter="\t", usecols=(0, 1))


@pytest.mark.parametrize("name", ["gowalla-capri", "lastfm-2k"])
def test_picks_are_twice_as_good_as_popularity(name, data, tmp_path):
    folder, store, output = data / "ratings" / name, tmp_path / "store", tmp_path / "output"

    def coterie(command, *arguments):
        run_process(coterie_command(command, store, *arguments), output=output)
        return output

    coterie("ingest", folder / "train.tsv.gz", "--kind", "visit", "--no-refresh")
    coterie("ingest", folder / "trust.tsv.gz", "--kind", "trust")
    ranked = read_pairs(coterie("recommend", "--all"))
    stats = json.loads(coterie("stats", "--json").read_text())

    train, test = read_pairs(folder / "train.tsv.gz"), read_pairs(folder / "test.tsv.gz")
    ours = measure_ranking(ranked, train, test)
    popularity = measure_ranking(rank_by_popularity(train), train, test)
    assert ours.ndcg >= 2 * popularity.ndcg
    assert ours.seen == 0
    assert stats["partitions"] > 1
    assert stats["peak_resident_clusters"] <= 2
