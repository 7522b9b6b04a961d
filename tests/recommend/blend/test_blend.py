"""The default model: its kernels against naive versions, and what it promises."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

from coterie import Coterie
from coterie.recommend.blend.ridge import Regression, Ridge
from coterie.recommend.ranking.top_k import strongest
from coterie.stream.generators.town import Town
from coterie.stream.runtime.executor import HERE
from coterie.stream.store.scale import Scale
from coterie.stream.store.schema import RATERS
from coterie.stream.store.table import heap_table, sort_entries

TOWN = b"".join(Town(700).lines())


@given(st.lists(st.floats(0, 2**20, width=32) | st.sampled_from([0, 1, 1.001])), st.integers(1, 9))
def test_strongest_is_the_head_of_a_stable_sort(values, most):
    values = np.array(values, np.float32)
    assert strongest(values, most).tolist() == np.argsort(-values, kind="stable")[:most].tolist()


@pytest.mark.parametrize("seed", range(4))
def test_weights_solve_the_ridge_regression(seed):
    random = np.random.default_rng(seed)
    values = random.choice([0, 0, 1, 3, 5], (12, 20)).astype(float)
    rows, columns = (x.astype(np.int32) for x in values.nonzero())
    entries = values[rows, columns, None]
    tables = [
        heap_table(RATERS, sort_entries(*x, entries)) for x in ((rows, columns), (columns, rows))
    ]
    weights = random.uniform(0.5, 2, 20)
    ridge = Ridge(candidates=12, search=1000, sweeps=200, penalty=0.5, growth=0.25)
    (fitted,) = Regression(12, weights, Scale(1.0, 5.0), Scale(1.0, 5.0)).fit(
        *tables, np.arange(12, dtype=np.int32), ridge, HERE
    )
    found = np.zeros((12, 12))
    found[fitted.owners(), fitted.columns] = fitted.values[:, 0]

    matrix = np.select([values == 3, values == 5], [5 / 9, 1]) * np.sqrt(weights)
    for target in range(12):
        others = np.delete(matrix, target, 0)
        penalties = np.diag(np.sqrt(0.5 + 0.25 * (others**2).sum(1)))
        expected, _ = nnls(np.vstack([others.T, penalties]), np.pad(matrix[target], (0, 11)))
        assert found[target] == pytest.approx(np.insert(expected, target, 0), abs=1e-4)


@pytest.fixture
def store(tmp_path):
    with Coterie.open(tmp_path, max_cluster_size=100) as store:
        store.ingest(TOWN)
        yield store


def ids(picks):
    return [pick.id for pick in picks]


def scores(store, user):
    return {pick.id: pick.score for pick in store.recommend(user, 1000)}


def test_every_write_changes_the_next_answer(store):
    user = Town(700).person(3)
    first, *_ = store.recommend(user, explain=True)
    neighbor = first.because[0].user
    store.add("visit", neighbor, "brand new")
    assert next(x.source for x in store.recommend(user, 1000) if x.id == "brand new") != "popular"
    for event in (
        ("unrate", neighbor, first.id),
        ("friend", user, Town(700).person(400)),
        ("visit", user, store.recommend(user, 1000)[-20].id),
        ("forget", neighbor),
    ):
        before = scores(store, user)
        store.add(*event)
        after = scores(store, user)
        assert any(after[item] != before[item] for item in after.keys() & before.keys())

    store.add("visit", "newcomer", first.id)
    assert "popular" not in {pick.source for pick in store.recommend("newcomer")}


def test_a_newcomer_gets_their_friends_items_before_the_popular(store):
    store.ingest([("friend", "new", "pal"), ("visit", "pal", "obscure")], refresh=False)
    first, second = store.recommend("new", 2, explain=True)
    assert (first.id, first.source, first.because[0].user) == ("obscure", "friends", "pal")
    assert second.source == "popular"


def test_reasons_are_those_whose_ratings_matter_most(store):
    user = Town(700).person(9)
    pick = store.recommend(user, 6, explain="all")[-1]
    losses = []
    for reason in pick.because[:3]:
        before = scores(store, user)
        store.add("trust", user, reason.user, -1)
        losses.append(before[pick.id] - scores(store, user)[pick.id])
        assert reason.user not in {
            x.user for p in store.recommend(user, explain="all") for x in p.because
        }
        store.add("untrust", user, reason.user)
    assert len({reason.user for reason in pick.because}) == len(pick.because) >= 3
    assert [x.weight for x in pick.because] == sorted(
        (x.weight for x in pick.because), reverse=True
    )
    assert losses[0] > 0


@pytest.mark.parametrize("refresh", [False, True])
def test_a_low_rating_is_no_endorsement(tmp_path, refresh):
    camps = [
        {"jazz": 5, "blues": 5, "rock": 1, "punk": 1},
        {"jazz": 1, "blues": 1, "rock": 5, "punk": 5},
    ]
    rows = [
        (f"{x}{n}", *rating)
        for x, camp in enumerate(camps)
        for n in range(5)
        for rating in camp.items()
    ]
    with Coterie.open(tmp_path) as store:
        store.ingest([*rows, ("ann", "jazz", 5), ("ann", "rock", 1)], "rate", refresh=refresh)
        blues, punk = store.recommend("ann")
        assert (blues.id, punk.source) == ("blues", "popular")


def test_play_counts_ingested_as_ratings_all_endorse(tmp_path):
    plays = [
        ("a", "x", 3),
        ("a", "y", 20),
        ("b", "x", 7),
        *((n, "hit", 2) for n in range(9)),
        ("c", "z", 9000),
    ]
    with Coterie.open(tmp_path) as store:
        store.ingest(plays, "rate")
        assert ids(store.recommend("b", 2)) == ["y", "hit"]


def test_a_store_with_no_links_is_partitioned_by_taste(tmp_path):
    random = np.random.default_rng(0)
    visits = [(user, user % 4 * 30 + item) for user in range(200) for item in random.choice(30, 8)]
    with Coterie.open(tmp_path, max_cluster_size=60) as store:
        store.ingest(np.array(visits), "visit")
        answers = [store.recommend(user, 5) for user in range(200)]
    assert len({(user % 4, picks.partition) for user, picks in enumerate(answers)}) == 4
    assert all(
        int(pick.id) // 30 == user % 4 for user, picks in enumerate(answers) for pick in picks
    )


def test_only_stale_partitions_are_refitted_within_two_slots(store):
    assert store.refresh() == 0
    store.add("visit", Town(700).person(0), "somewhere")
    assert 1 <= store.refresh() < store.stats().partitions / 2
    assert store.stats().peak_resident_clusters == 2


def test_writes_go_on_during_a_refresh_and_stay_stale(tmp_path):
    people, writes = Town(700), []
    with Coterie.open(tmp_path, max_cluster_size=100) as store:
        store.ingest(TOWN, refresh=False)

        def write(stage, *_):
            if stage not in writes:
                writes.append(stage)
                store.add("forget", people.person(len(writes)))
                store.add("friend", people.person(0), stage)

        store.refresh(progress=write)
        assert len(writes) >= 4
        stats = store.stats()
        assert stats.users == 700 == sum(store.partitions().values())
        assert stats.largest_partition <= 100
        assert store.refresh() > 0
        assert store.refresh() == 0


def test_picks_are_the_same_on_any_number_of_threads(tmp_path, monkeypatch):
    rows = set()
    for threads in "13":
        monkeypatch.setenv("COTERIE_THREADS", threads)
        with Coterie.open(tmp_path / threads, max_cluster_size=100) as store:
            store.ingest(TOWN)
            rows.add(b"".join(store.recommend_all()))
    assert len(rows) == 1


def test_rows_can_be_read_to_their_end_after_the_store_is_closed(tmp_path):
    with Coterie.open(tmp_path) as store:
        store.ingest(TOWN, refresh=False)
        blocks = store.recommend_all(1)
        first = next(blocks)
    assert (first + b"".join(blocks)).count(b"\n") == 700


def test_a_search_reads_only_a_stretch_of_a_crowded_column():
    users, item = np.arange(30_000, dtype=np.int32), np.zeros(30_000, np.int32)
    visits = np.full((len(users), 1), np.inf)
    tables = [heap_table(RATERS, sort_entries(*x, visits)) for x in ((users, item), (item, users))]
    ridge = Ridge(candidates=len(users), search=1 << 13, sweeps=0)
    regression = Regression(len(users), np.ones(1), Scale(), Scale())
    (found,) = regression.fit(*tables, users[20_000:20_001], ridge, HERE)
    assert 16 <= len(found.columns) < 200
