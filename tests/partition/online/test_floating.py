"""The trust weight and floating, against the definitions."""

import itertools
import tempfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coterie import Coterie
from coterie.partition.online import floating
from coterie.partition.online.residency import ClusterSlots
from coterie.partition.online.trust_weight import trust_weight
from coterie.stream.store.folder import Store
from coterie.stream.store.scale import Scale
from coterie.stream.store.writer import Writer

VISIT = np.inf
user_factors = st.dictionaries(st.integers(0, 5), st.sampled_from([1.0, 2.0, 3.5, 5.0, VISIT]))


def naive_weight(one, other):
    common = one.keys() & other.keys()
    if not common:
        return 0.75
    similar = sum(VISIT in (one[x], other[x]) or abs(one[x] - other[x]) <= 1 for x in common)
    overlap = len(common) / len(one.keys() | other.keys())
    return 0.75 + overlap * (similar - (len(common) - similar)) / len(common) / 4


def kernel_weight(one, other):
    def pack(taste):
        values = np.array([taste[item] for item in sorted(taste)], float).reshape(-1, 1)
        return np.array(sorted(taste), np.int32), values

    return trust_weight(pack(one), pack(other), Scale(1.0, 5.0))


def test_a_weight_worked_by_hand():
    # Three of five items are common; two of those agree. 0.75 + 3/5 * 1/3 / 4.
    assert kernel_weight({0: 5, 1: 4, 2: 1, 3: 3}, {0: 4, 1: 4, 2: 5, 4: 2}) == pytest.approx(0.8)


@given(user_factors, user_factors)
def test_the_weight_agrees_with_its_definition(one, other):
    assert kernel_weight(one, other) == pytest.approx(naive_weight(one, other))


def floated(people, links, by_taste):
    events = [("user", user) for user in range(len(people))] + [("friend", *x) for x in links]
    for user, taste in enumerate(people):
        for item, value in taste.items():
            events.append(("visit", user, item) if value == VISIT else ("rate", user, item, value))
    with tempfile.TemporaryDirectory() as folder:
        with Coterie.open(folder) as store:
            store.ingest(events, refresh=False)
        opened = Store(folder, create=False)
        with ClusterSlots().load(Writer(opened), np.arange(len(people), dtype=np.int32)) as loaded:
            rows = floating.float_edges(loaded.links, loaded.ratings, Scale(1.0, 5.0), by_taste)
        opened.close()
    pairs = zip(rows.owners().tolist(), rows.columns.tolist(), strict=True)
    return dict(zip(pairs, rows.values[:, 0].tolist(), strict=True))


def test_a_chain_stops_at_the_first_weak_weight():
    # 3 agrees with 2 but shares nothing with 0, so 0 never reaches 4, though they agree.
    people = [{0: 5}, {0: 5}, {0: 5, 1: 5}, {1: 5}, {0: 5, 1: 5}]
    edges = floated(people, itertools.pairwise(range(5)), by_taste=0)
    assert {other for one, other in edges if one == 0} == {2}


@given(
    st.lists(user_factors, min_size=8, max_size=8),
    st.sets(st.sampled_from(list(itertools.combinations(range(8), 2)))),
)
def test_floating_agrees_with_its_definition(people, links):
    everyone = list(itertools.permutations(range(8), 2))
    weight = {(a, b): naive_weight(people[a], people[b]) for a, b in everyone}
    strong = {pair for pair in everyone if weight[pair] > 0.75 + 1e-9}
    linked = links | {(b, a) for a, b in links}
    joined = linked & strong
    while (
        new := {(a, c) for a, b in joined for x, c in linked & strong if x == b} & strong - joined
    ):
        joined |= new
    assert floated(people, links, 0) == pytest.approx({x: weight[x] for x in joined - linked})
    assert floated(people, links, 8) == pytest.approx({x: weight[x] for x in strong - linked})


def test_each_user_keeps_only_the_strongest_few():
    people = [dict.fromkeys(range(size), 5.0) for size in range(60, 0, -1)]
    edges = floated(people, [(0, 59), *((59, user) for user in range(1, 59))], by_taste=3)
    assert {other for one, other in edges if one == 0} == set(range(1, floating.BY_CHAIN + 4))
