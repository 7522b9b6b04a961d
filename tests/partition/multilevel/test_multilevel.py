"""The multilevel kernels against naive versions, and the quality of their cuts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coterie import Coterie, CoterieError, partition_graph
from coterie.partition.kway.metrics import score_parts
from coterie.partition.kway.moves import Anchors
from coterie.partition.kway.refinement import Effort, refine
from coterie.partition.multilevel.bisection import grow_side, improve_sides
from coterie.partition.multilevel.coarsening import contract, find_clusters
from coterie.partition.multilevel.initial import heaviest_edges
from coterie.stream.generators.chung_lu import Communities
from coterie.stream.graph import csr as graph_module
from coterie.stream.graph import from_edges as sorter_module
from coterie.stream.graph.from_edges import EdgeSorter
from coterie.stream.runtime.scratch import Scratch

N = 24
nodes = st.integers(0, N - 1)
edge_lists = st.lists(st.tuples(nodes, nodes, st.sampled_from([1, 1, 0.5, 3])), max_size=120)
labelings = st.lists(st.integers(0, 3), min_size=N, max_size=N).map(lambda x: np.array(x, np.int32))


def build(edges, count=N, allowance=1 << 30):
    sorter, table = EdgeSorter(Scratch(allowance)), np.array(edges, float).reshape(-1, 3)
    sorter.add(table[:, 0].astype(np.int32), table[:, 1].astype(np.int32), table[:, 2].copy())
    return sorter.graph(count, 1.0)


def entries(graph):
    found = {}
    for node, (start, degree, at) in enumerate(
        zip(graph.starts, graph.degrees, graph.weight_starts, strict=True)
    ):
        row = graph.neighbors[start : start + degree].tolist()
        found |= {
            (node, other): x
            for other, x in zip(row, graph.weights[at : at + degree].tolist(), strict=True)
        }
    assert len(found) == graph.degrees.sum()
    return found


def naive_entries(edges):
    return {pair: w for u, v, w in edges if u != v for pair in ((u, v), (v, u))}


def naive_cut(edges, parts):
    return sum(w for (u, v), w in naive_entries(edges).items() if parts[u] != parts[v]) / 2


def planted(nodes=4000, edges=40_000):
    graph = Communities(nodes, edges)
    return np.concatenate(list(graph.blocks()))


@given(edge_lists)
def test_the_sorter_mirrors_edges_drops_loops_and_keeps_the_last_weight(edges):
    assert entries(build(edges)) == naive_entries(edges)


def test_the_sorter_spills_many_blocks_and_slices(monkeypatch):
    monkeypatch.setattr(sorter_module, "_BLOCK", 20_000)
    monkeypatch.setattr(sorter_module, "SLICE_ENTRIES", 10_000)
    random = np.random.default_rng(0)
    ends = (random.random((90_000, 2)) ** 3 * np.linspace(50, 9000, 90_000)[:, None]).astype(int)
    edges = [(u, v, 1 if at < 30_000 else at % 5 + 1) for at, (u, v) in enumerate(ends.tolist())]
    assert entries(build(edges, 20_000, allowance=0)) == naive_entries(edges)


@given(edge_lists, labelings, st.integers(1, 8))
def test_clusters_keep_the_cap_and_groups_and_contract_exactly(edges, groups, cap):
    graph = build(edges)
    labels, count = find_clusters(graph, cap, groups, 3, 0)
    assert set(labels) == set(range(count))
    assert len(set(zip(labels, groups, strict=True))) == count
    coarse, expected = contract(graph, labels, count, Scratch(0)), {}
    assert coarse.sizes.tolist() == np.bincount(labels).tolist()
    assert coarse.sizes.max() <= cap
    for (u, v), weight in naive_entries(edges).items():
        if labels[u] != labels[v]:
            expected[labels[u], labels[v]] = expected.get((labels[u], labels[v]), 0) + weight
    assert entries(coarse) == expected


@given(edge_lists, labelings, labelings)
def test_refinement_balances_and_reports_its_true_cost(edges, start, homes):
    parts, anchors = (
        start.copy(),
        Anchors(homes - 1, np.where(homes > 0, 0.5, 0).astype(np.float32)),
    )

    def cost(parts):
        return naive_cut(edges, parts) + anchors.pulls[parts != anchors.homes].sum()

    quality = refine(build(edges), parts, np.full(4, 8.0), Effort((0.75, 0), 3), anchors)
    assert np.bincount(parts).max() <= 8
    assert quality == (0, cost(parts))
    assert np.bincount(start).max() > 8 or cost(parts) <= cost(start)


@given(edge_lists)
def test_bisection_reports_its_true_cut(edges):
    graph = build(edges)
    sides = grow_side(graph, 12.0, 13.0, 0)
    before = naive_cut(edges, sides)
    assert improve_sides(graph, sides, np.full(2, 13.0), 3, 0) == (0, naive_cut(edges, sides))
    assert naive_cut(edges, sides) <= before
    assert np.bincount(sides).max() <= 13


def test_light_edges_are_shed_alike_from_both_ends():
    graph = build([(u, v, 9 if u == v + 1 else 1) for u in range(200) for v in range(u)], 200)
    kept = entries(heaviest_edges(graph, 4000))
    assert kept == {(v, u): weight for (u, v), weight in kept.items()}
    assert 3500 < len(kept) < 4500
    assert list(kept.values()).count(9) == 2 * 199


@given(edge_lists.filter(naive_entries), labelings)
def test_scores_agree_with_networkx(edges, parts):
    import networkx as nx

    network = nx.empty_graph(N)
    network.add_weighted_edges_from((u, v, w) for (u, v), w in naive_entries(edges).items())
    score = score_parts(build(edges), parts, np.full(4, N / 4))
    groups = [set(np.flatnonzero(parts == part)) for part in range(4)]
    assert score.modularity == pytest.approx(nx.community.modularity(network, groups))
    assert score.cut == pytest.approx(naive_cut(edges, parts) / network.size("weight"))
    assert score.volume == sum(len({parts[v] for v in network[u]} - {parts[u]}) for u in network)


@pytest.mark.parametrize("preset", ["fast", "default"])
def test_a_grid_is_cut_near_its_optimum(preset):
    grid = np.arange(1600).reshape(40, 40)
    pairs = [(grid[:-1], grid[1:]), (grid[:, :-1], grid[:, 1:])]
    edges = np.concatenate([np.stack(pair, -1).reshape(-1, 2) for pair in pairs])
    assert partition_graph(edges, 4, preset=preset).score.cut_edges <= 80 * 1.25


def test_the_path_for_large_graphs_is_as_good_on_any_number_of_threads(monkeypatch):
    edges, results = planted(), []
    small = partition_graph(edges, 8, preset="fast")
    monkeypatch.setattr(graph_module, "LARGE_ENTRIES", 1000)
    for threads in "123":
        monkeypatch.setenv("COTERIE_THREADS", threads)
        results.append(partition_graph(edges, 8, preset="fast"))
    assert len({result.parts.tobytes() for result in results}) == 1
    assert results[0].cut < 1.1 * small.cut


@pytest.mark.parametrize("unit", [1e-200, 0.1, 1e300])
def test_the_scale_of_weights_does_not_matter(unit):
    ring = [("friend", at, (at + 1) % 12, unit * (1 if at % 6 == 2 else 50)) for at in range(12)]
    score = partition_graph(ring, 2).score
    assert score.cut_weight / unit == pytest.approx(2)


def test_trust_and_removals_late_in_a_stream_count_as_in_a_store(tmp_path, monkeypatch):
    monkeypatch.setattr("coterie.inputs.graph._BATCH_EVENTS", 3)
    events = b"friend a b\nfriend b c 4\nvisit q zoo\nfriend c d\nfriend b c 2\nfriend d e\n"
    events += b"unfriend a b\ntrust a e 3\ntrust a c -1\nforget d\n"
    with Coterie.open(tmp_path) as store:
        store.ingest(events, refresh=False)
    streamed, stored = partition_graph(events, 5), partition_graph(tmp_path, 5)
    assert (streamed.ids, streamed.score) == (stored.ids, stored.score)
    assert (streamed.ids, streamed.score.cut_weight) == (list("abcqe"), 5)


def test_too_small_a_budget_names_one_that_works():
    edges = planted()
    with pytest.raises(CoterieError, match=r"4,000 nodes need --memory \d+M") as refusal:
        partition_graph(edges, 4, memory="10M")
    assert partition_graph(edges, 4, memory=str(refusal.value).split()[-1]).score.k == 4


@pytest.mark.parametrize(("k", "most_moved"), [(8, 0.05), (9, 0.25), (7, 0.25)])
def test_an_update_moves_few_nodes(k, most_moved):
    edges = planted()
    old = partition_graph(edges[:38_000], 8)
    new = partition_graph(edges, k, start=old)
    assert np.mean(new.parts[: len(old.parts)] != old.parts) <= most_moved
    assert new.cut <= partition_graph(edges, k).cut * (1.05 if k == 8 else 1.15)


def test_refresh_improves_live_partitions_and_keeps_their_ids(tmp_path):
    edges, users = planted(), range(0, 4000, 10)
    with Coterie.open(tmp_path, max_cluster_size=600) as store:
        store.ingest(edges[:25_000], refresh=False)
        streamed = store.stats().edge_cut
        store.refresh()
        assert store.stats().edge_cut < 0.6 * streamed
        for end, least_kept in ((26_000, 0.95), (40_000, 0.6)):
            before = np.array([store.recommend(user, 1).partition for user in users])
            store.ingest(edges[:end])
            assert (
                np.mean(before == [store.recommend(user, 1).partition for user in users])
                > least_kept
            )
            assert store.stats().largest_partition <= 600
        assert store.refresh() == 0


def test_refresh_makes_as_many_partitions_as_asked_and_the_cap_lasts(tmp_path):
    with Coterie.open(tmp_path) as store:
        store.ingest(planted())
        store.refresh(partitions=25)
        assert store.stats().partitions == 25
        with pytest.raises(CoterieError, match="4,001 partitions of 4,000 users"):
            store.refresh(partitions=4001)
    with Coterie.open(tmp_path) as store:
        assert 160 < store.settings().max_cluster_size < 200
        store.ingest(np.arange(140_000).reshape(-1, 2), refresh=False)
        with pytest.raises(CoterieError, match="would not fit"):
            store.refresh(partitions=1)
