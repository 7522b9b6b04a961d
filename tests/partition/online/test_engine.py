"""The three cases, splits and the lender, through real stores."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coterie import Coterie
from coterie.partition.online.residency import ClusterSlots
from coterie.partition.online.three_case import Clusters, place_links
from coterie.stream.store.folder import Store
from coterie.stream.store.writer import Writer
from coterie.stream.write.apply_kernels import LinkChanges


def groups(store, users):
    homes = {}
    for user in users:
        homes.setdefault(store.recommend(user, 1).partition, []).append(user)
    return sorted("".join(map(str, members)) for members in homes.values())


def naive_three_cases(edges, cap):
    home, degree, cap = {}, {}, cap - cap // 4
    for one, other in edges:
        if one not in home:
            one, other = other, one
        if one not in home:
            home[one] = home[other] = {one, other}
        elif other not in home:
            home[one].add(other)
            home[other] = home[one]
        elif home[one] is not home[other]:
            small, large = sorted([home[one], home[other]], key=len)
            stayer, mover = (other, one) if degree[one] < degree[other] else (one, other)
            if 2 * len(small) < len(large):
                if len(small) + len(large) <= cap:
                    large |= small
                    home |= dict.fromkeys(small, large)
            elif len(home[stayer]) < cap:
                home[mover].remove(mover)
                home[stayer].add(mover)
                home[mover] = home[stayer]
        degree |= {user: degree.get(user, 0) + 1 for user in (one, other)}
    return {frozenset(members) for members in home.values()}


pairs = st.lists(st.integers(0, 19), min_size=2, max_size=2, unique=True)


@given(st.lists(pairs, min_size=1, max_size=60, unique_by=frozenset), st.integers(10, 20))
def test_the_kernel_agrees_with_the_definition(edges, cap):
    types = [np.int32] * 2 + [np.bool_] * 2 + [np.int32] * 3
    clusters = Clusters(*(np.zeros(22, dtype) for dtype in types), np.array([0, 0, 0, -1]))
    clusters.label[:] = clusters.merged_into[:] = -1
    first, second = np.array(edges, np.int32).T.copy()
    place_links(clusters, LinkChanges(first, second, first * 0.0, first + 1.0), cap, 2.0)
    found = {frozenset(np.flatnonzero(clusters.label == x)) for x in clusters.label if x >= 0}
    assert found == naive_three_cases(edges, cap)


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        ("ab cd", ["ab", "cd"]),
        ("ab bc", ["abc"]),
        ("ab ac ad ae xy ex", ["abcdexy"]),
        ("ab ac xy ax", ["abcx", "y"]),
    ],
    ids=["found", "join", "merge", "move"],
)
def test_each_case(tmp_path, edges, expected):
    with Coterie.open(tmp_path) as store:
        store.ingest([tuple(edge) for edge in edges.split()], refresh=False)
        assert groups(store, sorted(set(edges) - {" "})) == expected


def test_a_cluster_past_the_cap_is_split_at_its_bridge(tmp_path):
    left, right = "abcde", "vwxyz"
    edges = [("a", "b"), ("b", "v")] + [
        (one, other) for side in (left, right) for one in side for other in side if one < other
    ]
    with Coterie.open(tmp_path, max_cluster_size=8) as store:
        store.ingest(edges, refresh=False)
        assert groups(store, left + right) == [left, right]
        assert store.stats().peak_resident_clusters == 1


def test_a_star_and_the_linkless_fill_capped_partitions(tmp_path):
    with Coterie.open(tmp_path, max_cluster_size=10) as store:
        store.ingest([("friend", "hub", leaf) for leaf in range(99)], refresh=False)
        store.ingest([("user", f"alone {number}") for number in range(50)], refresh=False)
        stats = store.stats()
    assert (stats.users, stats.largest_partition) == (150, 10)
    assert stats.partitions <= 17


def test_distrust_pulls_nobody_together(tmp_path):
    with Coterie.open(tmp_path) as store:
        store.ingest(
            [("friend", "a", "b"), ("friend", "x", "y"), ("trust", "a", "x", -1)], refresh=False
        )
        assert groups(store, "abxy") == ["ab", "xy"]
        assert store.stats().links == 2


def test_lowering_the_cap_splits_at_once(tmp_path):
    with Coterie.open(tmp_path) as store:
        store.ingest([(user, user + 1) for user in range(99)])
    with Coterie.open(tmp_path, max_cluster_size=7) as store:
        assert store.stats().largest_partition <= 7


def test_the_lender_refuses_a_third_cluster(tmp_path):
    writer = Writer(Store(tmp_path, create=True))
    slots, members = ClusterSlots(), np.zeros(1, np.int32)
    with slots.load(writer, members) as first, slots.load(writer, members):
        with pytest.raises(RuntimeError, match="third"), slots.load(writer, members):
            pass
        assert len(first.links.neighbors) == 0
    assert not hasattr(first, "links")
    with slots.load(writer, members):
        assert slots.peak == 2
