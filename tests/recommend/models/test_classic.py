"""The classic model, the fallbacks and the exclusion step."""

import numpy as np
import pytest

from coterie import Coterie, InputError, UsageError


@pytest.fixture
def store(tmp_path):
    events = """friend ann bob, friend ann cat, rate ann cafe 5, rate bob cafe 5, rate bob zoo 5,
        rate cat cafe 1, rate cat pub 5, rate cat zoo 3, rate bob dump 1, friend x y,
        visit x mall, visit y mall, visit y gym"""
    with Coterie.open(tmp_path) as store:
        store.ingest([tuple(event.split()) for event in events.split(",")], refresh=False)
        yield store


def classic(store, user, n=10):
    return store.recommend(user, n, model="classic", explain="all")


def test_scores_worked_by_hand(store):
    bob, cat = 0.75 + 1 / 12, 0.75 - 1 / 12
    zoo, pub, *rest = classic(store, "ann")
    assert (zoo.id, zoo.source, zoo.score) == ("zoo", "partition", pytest.approx(bob + cat / 3))
    assert (pub.id, pub.score) == ("pub", pytest.approx(cat))
    assert [(x.user, x.relation) for x in zoo.because] == [("bob", "friend"), ("cat", "friend")]
    assert [(x.id, x.source) for x in rest] == [(x, "popular") for x in ("mall", "gym", "dump")]


def test_trust_scales_a_say_in_one_direction(store):
    before = classic(store, "cat", 1)[0].score
    store.add("trust", "ann", "cat", 3)
    assert classic(store, "ann", 1)[0].id == "pub"
    assert classic(store, "cat", 1)[0].score == before


@pytest.mark.parametrize(
    "event",
    [
        ("trust", "ann", "cat", -1),
        ("block", "ann", "cat"),
        ("block", "cat", "ann"),
        ("forget", "cat"),
    ],
)
def test_the_distrusted_blocked_and_forgotten_have_no_say(store, event):
    store.add(*event)
    picks = classic(store, "ann")
    assert {reason.user for pick in picks for reason in pick.because} == {"bob"}
    assert next(pick.source for pick in picks if pick.id == "pub") == "popular"


def test_friends_in_another_partition_come_before_the_popular(tmp_path):
    with Coterie.open(tmp_path, max_cluster_size=2) as store:
        events = "friend a b, friend x y, friend a x, visit x gym, visit p mall, visit q mall"
        store.ingest([tuple(event.split()) for event in events.split(",")], refresh=False)
        assert [(x.id, x.source) for x in classic(store, "a")] == [
            ("gym", "friends"),
            ("mall", "popular"),
        ]


def test_floated_edges_bring_picks_but_are_no_links(tmp_path):
    with Coterie.open(tmp_path) as store:
        store.ingest([("a", "cafe"), ("b", "cafe"), ("b", "zoo")], "visit")
        (zoo,) = classic(store, "a")
        assert (zoo.source, zoo.because[0].relation) == ("partition", "similar")
        assert store.stats().links == 0
        assert b"friend" not in b"".join(store.export())


def test_an_unknown_user_gets_the_popular_list(store):
    picks = store.recommend("nobody", 2)
    assert (picks.partition, picks[0].id, {x.source for x in picks}) == (None, "mall", {"popular"})


def test_a_user_who_has_seen_every_popular_item_still_gets_n(tmp_path):
    seen = [(user, item) for user in (0, 1) for item in range(3000)]
    with Coterie.open(tmp_path) as store:
        store.ingest(
            np.array([*seen, *((2, item) for item in range(3000, 3020))]), "visit", refresh=False
        )
        assert [pick.id for pick in classic(store, 0)] == [str(item) for item in range(3000, 3010)]


def test_rows_for_many_match_single_answers(store):
    users = ["y", "nobody", "ann"]
    rows = [
        line.split("\t")
        for line in b"".join(store.recommend_all(3, users=users)).decode().splitlines()
    ]
    single = [(user, pick.id, pick.score) for user in users for pick in store.recommend(user, 3)]
    assert [(user, item, pytest.approx(float(score), 1e-5)) for user, item, score in rows] == single


def test_a_partition_likes_what_its_members_like(store):
    picks = store.favorites(store.recommend("x").partition, 2)
    assert [(pick.id, pick.score) for pick in picks] == [("mall", 1), ("gym", 0.5)]
    with pytest.raises(InputError, match="no partition 99"):
        store.favorites(99)


def test_an_empty_store_and_wrong_arguments(tmp_path):
    with Coterie.open(tmp_path) as store:
        assert store.recommend("ann") == list(store.recommend_all()) == []
        with pytest.raises(UsageError, match="n is 0"):
            store.recommend("ann", 0)
        with pytest.raises(UsageError, match="no model 'best'"):
            store.recommend("ann", model="best")
