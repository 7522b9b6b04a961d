"""Tight limits on unequal nodes: chains against naive moves, and the cuts that they give."""

import itertools
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from coterie import InputError, partition_graph
from coterie.partition.kway.chains import Sweep
from coterie.partition.kway.moves import NO_ANCHORS
from coterie.partition.kway.refinement import Effort, Refiner, refine
from coterie.partition.methods import METHODS
from coterie.stream.graph import csr as graph_module
from coterie.stream.graph.csr import packed_graph

N, K = 14, 4
edge_lists = st.lists(st.tuples(st.integers(0, N - 1), st.integers(0, N - 1)), max_size=40)
size_lists = st.lists(st.integers(0, 8), min_size=N, max_size=N)
part_lists = st.lists(st.integers(0, K - 1), min_size=N, max_size=N)


def build(edges, sizes):
    dense = np.zeros((len(sizes),) * 2, np.float32)
    for one, other in edges:
        dense[one, other] = dense[other, one] = one != other
    rows = sparse.csr_array(dense)
    offsets, neighbors = rows.indptr.astype(np.int64), rows.indices.astype(np.uint32)
    return packed_graph(offsets, neighbors, rows.data, np.array(sizes, float))


def grid(side):
    nodes = np.arange(side * side).reshape(side, side)
    pairs = [(nodes[:-1], nodes[1:]), (nodes[:, :-1], nodes[:, 1:])]
    return np.concatenate([np.stack(pair, -1).reshape(-1, 2) for pair in pairs])


def path(count):
    return [(node, node + 1) for node in range(count - 1)]


def check(result, weights, k, imbalance):
    loads = np.bincount(result.in_id_order(), weights)
    assert len(set(result.parts)) == k
    assert loads.max() <= max(loads.mean() * (1 + imbalance), np.ceil(loads.mean()))


def naive_way_out(sizes, parts, limits):
    """Whether some move or swap lightens an overloaded part and overloads no other."""
    rooms = limits - np.bincount(parts, sizes, len(limits))
    for node, part in itertools.product(np.flatnonzero(rooms[parts] < 0), range(len(limits))):
        if any(0 < sizes[node] - back <= rooms[part] for back in [0, *sizes[parts == part]]):
            return True
    return False


@given(edge_lists, size_lists, part_lists, st.integers(0, 2))
def test_chains_find_every_move_and_swap_and_overload_no_part(edges, sizes, start, slack):
    graph, start = build(edges, sizes), np.array(start, np.int32)
    limits = np.full(K, np.ceil(sum(sizes) / K) + slack)
    refiner = Refiner(graph, start.copy(), limits, NO_ANCHORS)
    state, before = refiner.state, refiner.state.loads.copy()
    while True:
        excess = np.maximum(state.loads - limits, 0).sum()
        refiner.exchange(Sweep(ties=1.0, force=False, seed=0))
        if np.maximum(state.loads - limits, 0).sum() >= excess:
            break
    assert state.loads.tolist() == np.bincount(state.parts, sizes, K).tolist()
    assert (state.loads <= np.maximum(before, limits)).all()
    assert (state.parts == start)[graph.sizes == 0].all()
    assert not naive_way_out(graph.sizes, state.parts, limits)


@given(edge_lists, size_lists, part_lists)
def test_a_repair_reports_its_true_excess_and_cut(edges, sizes, start):
    parts, limits = np.array(start, np.int32), np.full(K, np.ceil(sum(sizes) / K))
    quality = refine(build(edges, sizes), parts, limits, Effort((0.5,), 2), chains=True)
    cut = {frozenset(edge) for edge in edges if parts[edge[0]] != parts[edge[1]]}
    assert quality == (np.maximum(np.bincount(parts, sizes, K) - limits, 0).sum(), len(cut))


def test_a_chain_passes_weight_through_a_full_part_at_no_cost():
    parts = np.array([0, 0, 0, 1, 1, 2], np.int32)
    refiner = Refiner(build(path(6), [3] * 6), parts, np.full(3, 6.0), NO_ANCHORS)
    refiner.exchange(Sweep(ties=2.0, force=False, seed=0))
    assert parts.tolist() == [0, 0, 1, 1, 2, 2]


def test_a_heavy_node_changes_places_with_many_light_ones():
    sizes, parts = [10, 10, *[1] * 20], np.array([0, 0, *[1] * 20], np.int32)
    limits = np.array([15.0, 25.0])
    assert refine(build(path(22), sizes), parts, limits, Effort((), 0), chains=True).excess == 0
    assert np.bincount(parts, sizes).tolist() == [15, 25]


@pytest.mark.parametrize(("k", "imbalance", "most"), [(1500, 0.03, 0.42), (256, 0.003, 0.17)])
def test_a_real_mesh_balanced_tightly_by_edges(data, k, imbalance, most):
    mesh = data / "published/other/4elt.graph"
    score = partition_graph(mesh, k, balance="edges", imbalance=imbalance).score
    assert score.balance <= 1 + imbalance
    assert score.cut < most


def test_a_grid_whose_slack_is_far_less_than_a_node():
    weights = np.random.default_rng(0).integers(50, 100, 120 * 120)
    result = partition_graph(grid(120), 256, node_weights=weights, imbalance=0.001)
    check(result, weights, 256, 0.001)
    assert result.score.cut_edges < 1.35 * 2 * 15 * 120  # of a cut into equal squares


WEIGHTS = {
    "narrow": lambda random, count: random.integers(50, 100, count),
    "fractions": lambda random, count: random.uniform(1, 2, count),
    "heavy-tailed": lambda random, count: np.minimum(random.zipf(1.8, count), 150),
    "zeros": lambda random, count: random.integers(1, 20, count) * (random.random(count) < 0.3),
}


@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize("method", METHODS)
def test_every_method_meets_a_tight_limit_and_still_heeds_edges(method, kind):
    weights = WEIGHTS[kind](np.random.default_rng(1), 2500)
    tight = partition_graph(grid(50), 64, method=method, node_weights=weights, imbalance=0.002)
    check(tight, weights, 64, 0.002)
    assert tight.cut < 1.5 * partition_graph(grid(50), 64, method=method).cut


def test_a_metis_path_with_a_node_that_weighs_nothing():
    result = partition_graph(b"4 3 010\n1 2\n0 1 3\n1 2 4\n1 3\n", 2, format="metis")
    assert result.score.cut_edges == 1
    assert sorted(np.bincount(result.parts, [1, 0, 1, 1])) == [1, 2]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("weights", [[0] * 12, [1, *[0] * 11], [1, 1, *[0] * 10]])
def test_fewer_weighty_nodes_than_parts(method, weights):
    check(partition_graph(path(12), 3, method=method, node_weights=weights), weights, 3, 0.03)


def test_a_large_graph_whose_nodes_mostly_weigh_nothing(monkeypatch):
    monkeypatch.setattr(graph_module, "LARGE_ENTRIES", 1000)
    weights = (np.random.default_rng(0).random(10_000) < 0.02).astype(int)
    result = partition_graph(grid(100), 4, node_weights=weights)
    check(result, weights, 4, 0.03)
    assert result.score.cut_edges < 1.3 * 200


@pytest.mark.parametrize("method", ["multilevel", "hash"])
@pytest.mark.parametrize(
    ("weights", "targets", "cause", "least"),
    [
        ([10, 10, 10], [1, 1], "found no way", 1 / 3),
        ([6] * 35, [1] * 10, "found no way", 1 / 7),
        ([100, 1, 1, 1], [1, 1], "one node weighs 100", 100 / 51.5 - 1),
        ([0.5, 0.5, 0.5], [1, 99], "found no way", 0.5 / 0.015 - 1),
    ],
)
def test_a_refusal_names_an_imbalance_that_works(method, weights, targets, cause, least):
    options = {"method": method, "node_weights": weights, "targets": targets}
    with pytest.raises(InputError, match=cause) as refusal:
        partition_graph(path(len(weights)), len(targets), **options)
    named = float(re.search(r"imbalance to (\S+)$", str(refusal.value))[1])
    assert least <= named <= 2 * least
    result = partition_graph(path(len(weights)), len(targets), imbalance=named, **options)
    assert result.score.balance <= 1 + named


def test_an_update_meets_a_tight_limit_with_few_moves():
    weights = np.random.default_rng(0).integers(50, 100, 2500)
    old = partition_graph(grid(50), 32, node_weights=weights)
    new = partition_graph(grid(50), 32, node_weights=weights, imbalance=0.002, start=old)
    check(new, weights, 32, 0.002)
    assert len(new.moved) < 250 and new.cut < 1.4 * old.cut


def test_an_update_cuts_a_new_component_along_its_edges():
    old = partition_graph(grid(40), 4)
    both = np.random.default_rng(0).permutation(np.concatenate([grid(40), grid(40) + 1600]))
    new = partition_graph(both, 8, start=old)
    assert len(new.moved) < 40 and new.score.cut_edges < 1.3 * 2 * 80
