"""What every recommendation model promises."""

import math
import tempfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coterie import Coterie
from coterie.recommend.registry import MODELS

every_model = pytest.mark.parametrize("model", MODELS)
USERS, ITEMS = 30, 40


def events_of(values):
    random = np.random.default_rng(3)
    events = [("friend", *pair) for pair in random.integers(USERS, size=(40, 2)).tolist()]
    events += [("item", x, "Title", f"c{x % 5}|c{x % 3}") for x in range(ITEMS)]
    for pair in random.integers((USERS, ITEMS - 3), size=(300, 2)).tolist():
        events.append(("rate", *pair, random.choice(values)) if values else ("visit", *pair))
    return [*events, ("user", "idle"), ("trust", 0, 1, 1e200), ("trust", 0, 2, -1)]


@pytest.fixture(
    scope="module",
    params=[
        ([1, 2, 3, 4, 5], True),
        ([1, 2, 3, 4, 5], False),
        ([4], True),
        ([-1e300, 0, 1e300], True),
        ([], True),
    ],
    ids=["ratings", "never refreshed", "all equal", "extreme", "visits"],
)
def store(request, tmp_path_factory):
    values, refresh = request.param
    with Coterie.open(tmp_path_factory.mktemp("town"), max_cluster_size=12) as store:
        store.ingest(events_of(values), refresh=refresh)
        yield store


@every_model
def test_an_empty_store_has_no_picks(tmp_path, model):
    with Coterie.open(tmp_path) as store:
        assert store.recommend("ann", model=model) == list(store.recommend_all(model=model)) == []
        store.add("user", "ann")
        assert store.recommend("ann", model=model) == []


@every_model
def test_an_unknown_user_gets_the_popular_list(store, model):
    picks = store.recommend("nobody", 5, model=model)
    assert (picks.partition, [x.source for x in picks]) == (None, ["popular"] * 5)


@every_model
@pytest.mark.filterwarnings("error")
def test_a_list_has_exactly_n_with_falling_scores(store, model):
    for user in (*range(USERS), "idle"):
        picks = store.recommend(user, 15, model=model, explain=True)
        scores = [pick.score for pick in picks]
        assert len({pick.id for pick in picks}) == len(picks) == 15
        assert scores == sorted(scores, reverse=True)
        assert all(0 < score < math.inf for score in scores)
        assert all(0 < reason.weight < math.inf for pick in picks for reason in pick.because)


@every_model
def test_a_batch_equals_single_answers(store, model):
    users = ["nobody", *map(str, range(USERS)), "idle"]
    lines = b"".join(store.recommend_all(4, users=users, model=model)).decode().splitlines()
    single = [
        (user, x.id, x.score) for user in users for x in store.recommend(user, 4, model=model)
    ]
    rows = [line.split("\t") for line in lines]
    assert [(user, item, pytest.approx(float(x), 1e-5)) for user, item, x in rows] == single


@every_model
@pytest.mark.parametrize("explain", [False, True])
def test_several_lists_equal_single_answers(store, model, explain):
    users, options = ["nobody", 3, "idle", 3, 7], {"model": model, "offset": 2, "explain": explain}
    each = [ranking.to_json() for ranking in store.recommend_each(users, 4, **options)]
    assert each == [store.recommend(user, 4, **options).to_json() for user in users]
    assert [ranking.user for ranking in store.recommend_each("idle")] == ["idle"]


@every_model
def test_queries_change_nothing(store, model):
    def answers(users):
        return {user: store.recommend(user, model=model, explain=True) for user in users}

    graph, first = b"".join(store.export()), answers(range(USERS))
    store.recommend("nobody", model=model)
    assert answers(reversed(range(USERS))) == first
    assert b"".join(store.export()) == graph


users, items = st.sampled_from("abcde"), st.sampled_from("stuvwxyz")
additions = st.one_of(
    st.tuples(st.just("rate"), users, items, st.integers(1, 5)),
    st.tuples(st.just("visit"), users, items),
    st.tuples(st.just("friend"), users, users),
)
removals = st.one_of(
    st.tuples(st.just("block"), users, users),
    st.tuples(st.just("trust"), users, users, st.just(-1)),
    st.tuples(st.just("hide"), items),
    st.tuples(st.just("forget"), users),
)


@given(
    early=st.lists(additions, min_size=20, max_size=50),
    late=st.lists(additions, max_size=4),
    removed=st.lists(removals, min_size=1, max_size=4),
    refreshes=st.tuples(st.booleans(), st.booleans()),
)
def test_no_list_or_reason_holds_what_is_excluded(early, late, removed, refreshes):
    named = {word: [x[1:3] for x in removed if x[0] == word] for word in ("block", "trust")}
    hidden, forgotten = ({x[1] for x in removed if x[0] == word} for word in ("hide", "forget"))
    seen = {x[1:3] for x in early + late if x[0] != "friend" and x[1] not in forgotten}
    silenced = {*named["trust"], *named["block"], *(pair[::-1] for pair in named["block"])}
    catalogue = [("item", item, "Title", f"c{ord(item) % 3}") for item in "stuvwxyz"]
    with tempfile.TemporaryDirectory() as folder, Coterie.open(folder, max_cluster_size=3) as store:
        store.ingest(catalogue + early, refresh=refreshes[0])
        store.ingest(late + sorted(removed, key=lambda x: x[0] == "forget"), refresh=refreshes[1])
        for model in MODELS:
            for user in "abcde":
                picks = store.recommend(user, model=model, explain=True)
                eligible = [x for x in "stuvwxyz" if x not in hidden and (user, x) not in seen]
                assert sorted(pick.id for pick in picks) == eligible
                reasons = {(x.user, pick.id) for pick in picks for x in pick.because}
                assert reasons <= seen
                assert not {(user, other) for other, _ in reasons} & silenced
