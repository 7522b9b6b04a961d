import json
import math

import numpy as np
import pytest
from typer.testing import CliRunner

from coterie.bench.cli.main import app
from coterie.bench.recommend.contenders import Setup, open_trial
from coterie.bench.recommend.datasets import Reading, load_data
from coterie.bench.recommend.peers import choose_peers
from coterie.bench.recommend.protocols import ranking_measures, replay_measures
from coterie.bench.recommend.report import recommend_report, result_tables
from coterie.bench.recommend.runs import Plan, Run, read_recorded, run_plan, summarize
from coterie.recommend.registry import DEFAULT_MODEL
from coterie.stream.errors import UsageError
from coterie.stream.generators.town import Town
from coterie.stream.store.settings import INGREDIENTS

LINES = b"".join(Town(people=200).lines())


@pytest.fixture(scope="module")
def town():
    return load_data("town", LINES, Reading(), print)


def compare(data, peers="popularity", recorded=(), **options):
    plan = Plan([DEFAULT_MODEL], choose_peers(peers), **options)
    return list(run_plan(plan, [data], recorded, print))


def test_the_command_reads_a_file_and_prints_json(tmp_path):
    (tmp_path / "events").write_bytes(LINES)
    options = f"--kind events --partitions 2,scaled --peers popularity --json --report {tmp_path}/r"
    result = CliRunner().invoke(app, ["recommend", str(tmp_path / "events"), *options.split()])
    two, scaled, popularity = json.loads(result.stdout)["runs"]
    assert [run["measures"]["partitions"] for run in (two, scaled)] == [2, 4]
    assert two["ratios"]["ndcg10"] == two["measures"]["ndcg10"] / popularity["measures"]["ndcg10"]
    assert two["ratios"]["ndcg10"] > 1.5
    assert two["measures"]["coverage"] > popularity["measures"]["coverage"]
    assert (tmp_path / "r").read_text().count("<svg") == 4


def test_lists_of_the_test_items_score_one(town):
    def oracle(users, n):
        rows = town.test.take(np.isin(town.test.pairs[:, 0], users))
        return rows.pairs[np.argsort(~(rows.values >= 4), kind="stable")]

    measures = ranking_measures(town, oracle, variety=False)
    scores = [measures[name] for name in ("ndcg10", "recall20", "well_rated_ndcg10")]
    assert scores == pytest.approx([1, 1, 1])


def test_only_a_store_of_ratings_predicts(town):
    visits, ratings = compare(town, "none", forms=["visits", "ratings"])
    assert "rmse" not in visits.measures
    assert ratings.measures["rmse"] < 1.1 * town.test.rated().values.std()
    name = "well_rated_ndcg10"
    assert ratings.ratios[name] == ratings.measures[name] / visits.measures[name]


def test_a_fifth_of_linked_users_are_newcomers_and_beat_popularity(town):
    (run,) = compare(town, "none", newcomers=True)
    assert run.ratios["newcomer_ndcg10"] > 1
    assert run.measures["newcomers"] == len(np.intersect1d(town.links, town.tested_users)) // 5


def test_each_ablation_is_set_against_the_whole_model(town):
    runs = compare(town, "none", ablate=True, partitions=["4"])
    whole, *ablated = runs
    assert tuple(run.setup.without for run in ablated) == INGREDIENTS
    for run in ablated:
        assert run.ratios["ndcg10"] == run.measures["ndcg10"] / whole.measures["ndcg10"]
    page = recommend_report(runs)
    assert all(f">{1 / run.ratios['ndcg10'] - 1:+.1%}</text>" in page for run in ablated)


def test_a_replay_matches_one_done_a_user_at_a_time(town):
    setup, rows, scores = Setup("visits", "2"), town.whole.in_time_order(), []
    first, *periods = np.array_split(np.arange(len(rows.pairs)), 3)
    with open_trial(town, setup, rows.take(first)) as trial:

        def ask(user, n):
            return [int(pick.id) for pick in trial.store.recommend(user, n)]

        for period in periods:
            trial.refresh()
            frozen = {user: ask(user, 32) for user in rows.pairs[period, 0].tolist()}
            for step in np.array_split(period, 3):
                past, coming = rows.pairs[: step[0]], rows.pairs[step]
                for user in np.intersect1d(past[:, 0], coming[:, 0]).tolist():
                    seen, wanted = (set(x[x[:, 0] == user, 1].tolist()) for x in (past, coming))
                    stale = [item for item in frozen[user] if item not in seen][:10]
                    scores.append([ndcg(ask(user, 10), wanted), ndcg(stale, wanted)])
                trial.add(rows.take(step))
    measures = replay_measures(town, setup, [DEFAULT_MODEL], 2, 3)[DEFAULT_MODEL]
    assert list(measures.values()) == pytest.approx([*np.mean(scores, axis=0), len(scores)])


def ndcg(picks, wanted):
    gain = sum(1 / math.log2(rank + 2) for rank, item in enumerate(picks) if item in wanted)
    return gain / sum(1 / math.log2(rank + 2) for rank in range(min(10, len(wanted))))


def test_recorded_figures_count_towards_the_best_peer(town, tmp_path):
    (tmp_path / "peers").write_text("dataset\tmodel\tndcg10\ntown\tease\t0.9\ncity\tease\t1\n")
    run, _ = compare(town, recorded=read_recorded(tmp_path / "peers"))
    assert run.ratios["ndcg10"] == run.measures["ndcg10"] / 0.9


def test_means_are_geometric_and_cover_every_data_set():
    runs = [
        Run("a", "als", None, {"ndcg10": 0.1, "rmse": 1}, ratios={"ndcg10": 0.5}),
        Run("b", "als", None, {"ndcg10": 0.4}, ratios={"ndcg10": 2}),
    ]
    (mean,) = summarize(runs)
    assert (mean.measures, mean.lowest_ratios) == (pytest.approx({"ndcg10": 0.2}), {"ndcg10": 0.5})
    assert result_tables(runs)[0].rows[-1] == ["geometric mean", "als", "", "", "0.2000", "1.000"]


def test_als_takes_given_settings_and_beats_popularity(town):
    pytest.importorskip("implicit")
    _, popularity, als = compare(town, "popularity,als:factors=8:alpha=5")
    assert (als.settings["factors"], als.settings["alpha"]) == (8, 5)
    assert als.measures["ndcg10"] > popularity.measures["ndcg10"]


@pytest.mark.parametrize("name", ["biases", "knn", "svd"])
def test_surprise_finds_planted_biases(town, name):
    pytest.importorskip("surprise")
    (peer,) = choose_peers(name)
    train, test = (x._replace(values=1.0 + (x.pairs % 3).sum(1)) for x in (town.train, town.test))
    predicted = peer.fit(train, peer.tune(train, 0)).predict(test.pairs)
    assert np.sqrt(np.mean((predicted - test.values) ** 2)) < 0.6 * test.values.std()


@pytest.mark.parametrize(
    ("peers", "options", "cause"),
    [
        ("ease", {}, "no peer"),
        ("popularity:k=1", {}, "no setting"),
        ("none", {"partitions": ["0"]}, "--partitions"),
        ("none", {"forms": ["stars"]}, "--as"),
    ],
)
def test_a_wrong_option_is_named(town, peers, options, cause):
    with pytest.raises(UsageError, match=cause):
        compare(town, peers, **options)
