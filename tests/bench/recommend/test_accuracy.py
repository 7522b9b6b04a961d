"""Recommendations on real data, made as a user makes them: through the command line."""

import json
from functools import partial

import numpy as np
import pytest

from coterie import Coterie
from coterie.bench.harness.process import coterie_command, run_process
from coterie.bench.harness.ranking_metrics import measure_ranking, rank_by_popularity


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


@pytest.mark.filterwarnings("ignore::coterie.InputWarning")
def test_amounts_sent_as_ratings_are_as_good_as_visits(data, tmp_path):
    folder = data / "ratings/lastfm-2k"
    train, test = read_pairs(folder / "train.tsv.gz"), read_pairs(folder / "test.tsv.gz")
    plays = np.loadtxt(folder / "train.tsv.gz", usecols=2)
    most = np.zeros(train.max() + 1)
    np.maximum.at(most, train[:, 0], plays)
    choose = partial(np.random.default_rng(0).choice, size=len(train))
    amounts = {
        "plays over the greatest": plays / plays.max(),
        "plays over each user's greatest": plays / most[train[:, 0]],
        "quantities": choose([1, 2, 3, 4, 5], p=[0.45, 0.25, 0.15, 0.1, 0.05]),
        "event weights": choose([1, 2, 3], p=[0.6, 0.3, 0.1]),
    }

    def ndcg(name, rows, kind):
        with Coterie.open(tmp_path / name) as store:
            store.ingest(rows, kind)
            lines = b"".join(store.recommend_all()).decode().splitlines()
        return measure_ranking(read_pairs(lines), train, test).ndcg

    as_visits = ndcg("visits", train, "visit")
    for name, values in amounts.items():
        ratio = ndcg(name, np.column_stack([train, values]), "rate") / as_visits
        print(f"{name}: {ratio:.3f} of the NDCG@10 of visits, {as_visits:.4f}")
        assert ratio >= 0.95
