"""Reasons are true, and tell nobody's ratings to someone whom they have not chosen."""

import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coterie import Coterie, UsageError
from coterie.recommend.registry import MODELS


@pytest.fixture
def store(tmp_path):
    with Coterie.open(tmp_path) as opened:
        yield opened


def named(pick):
    return {reason.user: reason.relation for reason in pick.because}


def test_only_mutual_ties_are_named_and_the_rest_are_counted(store):
    ties = b"friend ann fay\ntrust ann max\ntrust max ann\ntrust ann idol\ntrust fan ann\n"
    store.ingest(ties + b"friend fay far\nitem cafe Uno\nvisit ann cafe\nvisit twin cafe\n")
    store.ingest([(x, "zoo") for x in ("fay", "max", "idol", "fan", "far", "twin")], "visit")
    (zoo,) = store.recommend("ann", explain=True)
    assert (named(zoo), zoo.others) == ({"fay": "friend", "max": "trusted"}, 4)
    assert [(x.id, x.title) for x in zoo.because_items] == [("cafe", "Uno")]
    (zoo,) = store.recommend("ann", explain="all")
    strangers = {"idol": "trusted", "fan": "follower", "far": "friend-of-friend", "twin": "similar"}
    assert (named(zoo), zoo.others) == ({"fay": "friend", "max": "trusted"} | strangers, 0)
    with pytest.raises(UsageError, match="explain is 'everyone'"):
        store.recommend("ann", explain="everyone")


users, items = st.sampled_from("abcdef"), st.sampled_from("uvwxyz")
events = st.one_of(
    st.tuples(st.sampled_from(["friend", "unfriend", "untrust"]), users, users),
    st.tuples(st.just("trust"), users, users, st.sampled_from([1, 3, 0, -1])),
    st.tuples(st.just("visit"), users, items),
    st.tuples(st.just("rate"), users, items, st.integers(1, 5)),
)


@settings(max_examples=20)
@given(st.lists(events, min_size=30, max_size=60), st.lists(events, max_size=10))
def test_no_model_names_a_stranger_or_an_item_of_someone_else(fitted, later):
    with tempfile.TemporaryDirectory() as folder, Coterie.open(folder) as store:
        store.ingest(fitted)
        store.ingest(later, refresh=False)
        lines = [line.split("\t") for line in b"".join(store.export()).decode().splitlines()]
        trusts = {tuple(x[1:3]) for x in lines if x[0] == "trust" and float(x[3]) > 0}
        mutual = {frozenset(x[1:3]) for x in lines if x[0] == "friend"}
        mutual |= {frozenset(pair) for pair in trusts if pair[::-1] in trusts}
        rated = {tuple(x[1:3]) for x in lines if x[0] in ("rate", "visit")}
        for model in MODELS:
            for picks in store.recommend_each(["a", "b", "c"], model=model, explain=True):
                for pick in picks:
                    assert all({picks.user, x} in mutual for x in named(pick))
                    assert all((picks.user, x.id) in rated for x in pick.because_items)
                    assert len(pick.because) + pick.others <= sum(x == pick.id for _, x in rated)


def test_without_links_picks_are_explained_by_the_users_own_items(store, data):
    rows = (data / "published/ml-latest-small/ratings.csv").read_text().splitlines()[1:]
    store.ingest(data / "published/ml-latest-small/ratings.csv", "rate")
    fans = {}
    for user, item, value, _ in (row.split(",") for row in rows):
        if float(value) > 1.625:
            fans.setdefault(item, set()).add(user)
    true = total = 0
    for picks in store.recommend_each(range(1, 611, 3), explain=True):
        for pick in picks:
            liked = [fans.get(reason.id, set()) for reason in pick.because_items]
            true += bool(liked) and all(picks.user in x and x & fans[pick.id] for x in liked)
            total += 1
            assert pick.because == []
    print(f"{true} of {total} picks name items that the user likes, and that share fans with them")
    assert true >= 0.95 * total
