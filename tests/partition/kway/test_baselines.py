"""Hashing, LDG, Fennel and the packing of clusters, against their definitions."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coterie import partition_graph
from coterie.partition.kway.baselines import PASSES
from coterie.partition.kway.bin_packing import first_fit
from coterie.stream.runtime.tournament import new_tournament


def naive_stream(count, edges, limits, method, passes):
    weights = np.zeros((count, count))
    for one, other, weight in edges:
        weights[one, other] = weights[other, one] = weight
    alpha = weights.sum() / 2 * np.sqrt(len(limits)) / count**1.5
    parts = np.full(count, -1)
    for _ in range(passes):
        loads = np.zeros(len(limits))
        for node in range(count):
            ties = np.array([weights[node, parts == part].sum() for part in range(len(limits))])
            fill = loads / limits
            penalty = 1.5 * alpha * np.sqrt(fill * limits.mean())
            scores = ties * (1 - fill) if method == "ldg" else ties - penalty
            scores[loads + 1 > limits] = -np.inf
            parts[node] = np.lexsort((fill, -scores))[0]
            loads[parts[node]] += 1
    return parts.tolist()


@pytest.mark.parametrize("preset", ["fast", "default"])
@pytest.mark.parametrize("method", ["ldg", "fennel"])
@given(st.lists(st.integers(1, 3), min_size=2, max_size=5), st.integers(0, 99))
def test_streaming_agrees_with_the_definition(method, preset, shares, seed):
    count, random = 10 * sum(shares), np.random.default_rng(seed)
    pairs = [pair for pair in itertools.combinations(range(count), 2) if random.random() < 0.1]
    edges = [(*pair, random.uniform(0.5, 2)) for pair in pairs]
    numbering = [(node, node, 1.0) for node in range(count)]
    options = {"method": method, "preset": preset, "targets": shares, "imbalance": 0.1}
    result = partition_graph(numbering + edges, len(shares), kind="friend", **options)
    limits = 11.0 * np.array(shares)
    expected = naive_stream(count, edges, limits, method, PASSES[preset])
    left_empty = len(shares) - len(set(expected))  # each of which is then given one node
    assert np.count_nonzero(result.parts != expected) == left_empty


def test_a_hash_depends_on_the_id_and_the_seed_alone():
    def homes(edges, seed):
        result = partition_graph(edges, 4, method="hash", seed=seed, imbalance=1)
        return dict(zip(result.ids, result.parts.tolist(), strict=True))

    edges = [(f"user{x}", f"user{x + 1}") for x in range(2000)]
    assert homes(edges[:500][::-1], 0).items() <= homes(edges, 0).items()
    assert homes(edges, 0) != homes(edges, 1)
    assert np.bincount(list(homes(edges, 0).values())) == pytest.approx([500] * 4, rel=0.15)


@given(
    st.lists(st.integers(0, 20), min_size=3, max_size=9),
    st.lists(st.tuples(st.integers(1, 12), st.integers(-1, 2)), min_size=1, max_size=30),
)
def test_first_fit_agrees_with_a_search_of_every_part(rooms, items):
    sizes, parts = np.array(items, np.int32).T.copy()
    order = np.arange(len(items), dtype=np.int32)
    first_fit(new_tournament(np.array(rooms, float)), sizes.astype(float), order, parts)
    for (size, wanted), found in zip(items, parts, strict=True):
        fitting = [part for part, room in enumerate(rooms) if room >= size]
        assert found == (wanted if wanted in fitting else min(fitting, default=-1))
        if fitting:
            rooms[found] -= size


def test_clusters_that_fit_stay_whole():
    sizes = [5, 4, 3, 3, 3, 2]
    edges = [(f"{x} hub", f"{x} {leaf}") for x, size in enumerate(sizes) for leaf in range(1, size)]
    assert partition_graph(edges, 2, method="three-case", imbalance=0.1).cut == 0


def test_a_cluster_that_fits_nowhere_is_split_along_a_light_cut():
    # The bridge comes first, so everyone joins one cluster, from the two cliques in turn.
    cliques = [(x, y) for x in range(20) for y in range(x) if x % 2 == y % 2]
    assert partition_graph([(0, 1), *cliques], 2, method="three-case").score.cut_edges == 1
