"""People you may know: the link scores, the fallbacks and who is left out."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coterie import Coterie, UsageError
from coterie.recommend.people.kernels import MOST_STEPS
from coterie.recommend.people.scores import KATZ_DECAY, LINK_SCORES

KARATE = nx.Graph(list(nx.karate_club_graph().edges))


def make_store(path, events, **options):
    store = Coterie.open(path, **options)
    store.ingest([tuple(event.split()) for event in events.split(",")], refresh=False)
    return store


def by_networkx(function):
    return lambda u, v: next(function(KARATE, [(u, v)]))[2]


def common_over(norm):
    def score(u, v):
        return len(set(KARATE[u]) & set(KARATE[v])) / norm(KARATE.degree[u], KARATE.degree[v])

    return score


def katz(u, v):
    steps = KATZ_DECAY * nx.to_numpy_array(KARATE, range(34))
    return (steps @ steps + steps @ steps @ steps)[u, v]


def flow(u, v):
    def two_steps(x):
        return sum(KARATE.degree[w] ** -0.8 for w in set(KARATE[u]) & set(KARATE[x]))

    onward = sorted(KARATE, key=lambda x: -two_steps(x) / KARATE.degree[x])[:32]
    return two_steps(v) + sum(two_steps(x) / KARATE.degree[x] for x in onward if x in KARATE[v])


NAIVE = {
    "flow": flow,
    "common-neighbors": common_over(lambda a, b: 1),
    "jaccard": by_networkx(nx.jaccard_coefficient),
    "adamic-adar": by_networkx(nx.adamic_adar_index),
    "resource-allocation": by_networkx(nx.resource_allocation_index),
    "sorensen": common_over(lambda a, b: (a + b) / 2),
    "salton": common_over(lambda a, b: (a * b) ** 0.5),
    "hub-promoted": common_over(min),
    "leicht-holme-newman": common_over(lambda a, b: a * b),
    "katz": katz,
}


@pytest.fixture(scope="module")
def club(tmp_path_factory):
    with Coterie.open(tmp_path_factory.mktemp("club")) as store:
        store.ingest(np.array(KARATE.edges), "friend")
        yield store


@pytest.mark.parametrize("model", LINK_SCORES)
def test_scores_match_their_definitions(club, model):
    for user in (0, 5, 11, 16, 24, 33):
        found = club.people(user, 34, model=model)
        expected = {v: NAIVE[model](user, v) for v in nx.non_neighbors(KARATE, user)}
        assert {int(x.id) for x in found} == set(expected)
        scores = {int(x.id): x.score for x in found if x.source == "friends"}
        assert scores == pytest.approx({v: x for v, x in expected.items() if x}, 1e-5)


@pytest.mark.parametrize("model", LINK_SCORES)
def test_rows_and_pages_match_one_long_list(club, model):
    users = ["16", "nobody", "0"]
    lists = {user: club.people(user, 30, model=model) for user in users}
    rows = b"".join(club.people_all(30, users=users, model=model)).decode().splitlines()
    assert [row.split("\t")[:2] for row in rows] == [[u, x.id] for u in users for x in lists[u]]
    pages = [club.people("16", 6, offset=offset, model=model) for offset in range(0, 30, 6)]
    assert [pick for page in pages for pick in page] == lists["16"]


def test_reasons_are_live_mutual_friends(tmp_path):
    with make_store(tmp_path, "friend a b, trust a c, friend b x, friend c x, friend b y") as store:

        def reasons():
            picks = store.people("a", explain=True)
            return {x.id: [(y.user, y.relation) for y in x.because] for x in picks}

        assert reasons() == {"x": [("c", "trusted"), ("b", "friend")], "y": [("b", "friend")]}
        store.add("block", "b", "a")
        assert reasons() == {"x": [("c", "trusted")], "y": []}
        store.add("trust", "a", "c", -1)
        assert reasons() == {"x": [], "y": []}
        assert "friends" not in {pick.source for pick in store.people("a")}


def test_fallbacks_say_what_they_are(tmp_path):
    events = "visit a cafe, visit b cafe, friend x y, friend x z"
    with make_store(tmp_path, events, max_cluster_size=3) as store:
        store.refresh()
        assert [(x.id, x.source) for x in store.people("a", 2)] == [
            ("b", "partition"),
            ("x", "popular"),
        ]
        stranger = store.people("nobody", 1)
        assert (stranger.partition, stranger[0].id, stranger[0].source) == (None, "x", "popular")


def test_a_hub_is_capped_but_its_friends_stay_excluded(tmp_path):
    fans = np.arange(10, MOST_STEPS + 20)
    links = [[0, 1], [1, 2], [2, 3], [4, 5]]
    with Coterie.open(tmp_path) as store:
        store.ingest(np.vstack([links, np.column_stack([0 * fans, fans])]), "friend", refresh=False)
        assert [pick.id for pick in store.people(0)] == ["2", "3", "4", "5"]
        beside_hub = store.people(1, explain=True)
        assert len(beside_hub) == 10
        assert {reason.user for pick in beside_hub for reason in pick.because} == {"2"}


NAMES = st.sampled_from("abcdefg")
PAIR_KINDS = st.sampled_from(["friend", "friend", "trust", "unfriend", "untrust", "block"])
EVENTS = st.one_of(
    st.tuples(PAIR_KINDS, NAMES, NAMES),
    st.tuples(st.just("trust"), NAMES, NAMES, st.just(-1)),
    st.tuples(st.just("visit"), NAMES, st.sampled_from("xy")),
    st.tuples(st.just("forget"), NAMES),
)


@pytest.mark.filterwarnings("ignore::coterie.InputWarning")
@settings(max_examples=25)
@given(st.lists(EVENTS, min_size=1, max_size=25), st.lists(EVENTS, min_size=1, max_size=6))
def test_exactly_the_eligible_are_given(tmp_path_factory, early, late):
    with Coterie.open(tmp_path_factory.mktemp("town"), max_cluster_size=3) as store:
        store.ingest([("user", name) for name in "abcdefg"] + early)
        store.people("a")
        store.ingest(late, refresh=False)
        users, barred = set("abcdefg"), set()
        for kind, one, *rest in early + late:
            pair = (one, rest[0]) if rest else ()
            if kind == "forget":
                users.discard(one)
                barred = {entry for entry in barred if one not in entry[1:]}
            elif kind != "visit" and users >= {*pair}:
                both_ways = [pair] if "trust" in kind else [pair, pair[::-1]]
                entries = {(kind.removeprefix("un"), *x) for x in both_ways}
                barred = barred - entries if kind.startswith("un") else barred | entries
        for user in "abcdefg":
            eligible = users - {user} - {other for _, one, other in barred if one == user}
            for model in LINK_SCORES:
                assert sorted(x.id for x in store.people(user, model=model)) == sorted(eligible)


def test_an_empty_store_and_an_unknown_score(tmp_path):
    with Coterie.open(tmp_path) as store:
        assert store.people("ann") == list(store.people_all()) == []
        with pytest.raises(UsageError, match="no link score 'best'"):
            store.people("ann", model="best")
