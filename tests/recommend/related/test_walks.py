"""The walker, PageRank, pfpf and skip-gram against their definitions."""

import contextlib
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import coterie
from coterie import Coterie
from coterie.recommend.related import ppr as push
from coterie.recommend.related import skip_gram
from coterie.recommend.related import transitions as transitions
from coterie.recommend.related.metrics import Labels, measure
from coterie.recommend.related.pfpf import score_walks
from coterie.recommend.related.random_walk import ENDED, walk
from coterie.recommend.related.transitions import local_transitions
from coterie.stream.generators.chung_lu import Communities
from coterie.stream.runtime.progress import quietly
from coterie.tasks.related import open_for_walks, source_options


def weighted(graph, seed=0):
    random = np.random.default_rng(seed)
    for _, _, data in graph.edges(data=True):
        data["weight"] = float(random.integers(1, 9))
    return graph


def events_of(graph):
    users = [("user", node) for node in graph]
    return users + [("friend", *edge) for edge in graph.edges(data="weight", default=1)]


def log_of(graph):
    """Sessions of two views, as many for each edge as it weighs."""
    moves = [(a, b) for a, b, weight in graph.edges(data="weight") for _ in range(int(weight))]
    lone = [(f"lone {node}", node, 0) for node in graph]
    return lone + [(at, page, time) for at, x in enumerate(moves) for time, page in enumerate(x)]


@contextlib.contextmanager
def transitions_in(graph, form, folder):
    source = log_of(graph) if form == "sessions" else events_of(graph)
    if form == "store":
        with Coterie.open(folder) as store:
            store.ingest(source, refresh=False)
        source = folder
    options = source_options({"format": "sessions" if form == "sessions" else None}, quietly)
    with open_for_walks(source, options) as opened:
        assert opened.names.tolist() == list(map(str, graph))
        yield local_transitions(opened)


@pytest.mark.parametrize("form", ["file", "even", "store", "sessions"])
@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 4), (4, 0.5), (0.5, 0.25), (3, 2)])
def test_transitions_have_the_exact_probabilities(form, p, q, tmp_path):
    graph = nx.gnp_random_graph(8, 0.55, seed=3, directed=form == "sessions")
    graph = graph if form == "even" else weighted(graph)
    with transitions_in(graph, form, tmp_path) as found:
        walks = walk(found, np.arange(8).repeat(2000), 20, p, q, seed=1)
    seen = np.zeros((8, 8, 8))
    np.add.at(seen, (walks[:, :-2], walks[:, 1:-1], walks[:, 2:]), 1)
    weights = nx.to_numpy_array(graph)
    factors = np.where(np.eye(8), 1 / p, np.where(weights > 0, 1, 1 / q))
    exact = weights[None, :, :] * factors[:, None, :]
    expected = exact / exact.sum(axis=2, keepdims=True) * seen.sum(axis=2, keepdims=True)
    possible = expected > 0
    assert not seen[~possible].any()
    spent = np.count_nonzero(weights) - 1
    assert stats.chisquare(seen[possible], expected[possible], ddof=spent).pvalue > 1e-3
    firsts = np.array([np.bincount(x, minlength=8) for x in walks[:, 1].reshape(8, -1)])
    assert np.allclose(firsts / 2000, weights / weights.sum(axis=1, keepdims=True), atol=0.04)


@pytest.mark.parametrize("room", [0, 300, 1 << 20])
def test_a_store_gives_the_walks_of_its_file_in_any_batches(room, tmp_path, monkeypatch):
    monkeypatch.setattr(transitions, "_CACHED_EDGES", room)
    graph, starts = weighted(nx.barabasi_albert_graph(200, 15, seed=0)), np.arange(200)
    with (
        transitions_in(graph, "file", tmp_path) as whole,
        transitions_in(graph, "store", tmp_path) as stored,
    ):
        parts = [walk(stored, starts[at : at + 50], 30, 2, 0.5, 7, at) for at in range(0, 200, 50)]
        assert np.array_equal(np.concatenate(parts), walk(whole, starts, 30, 2, 0.5, 7))


def test_a_walk_stops_at_a_dead_end(tmp_path):
    with transitions_in(weighted(nx.path_graph(3, nx.DiGraph)), "sessions", tmp_path) as found:
        assert walk(found, np.array([0]), 4, 2, 2).tolist() == [[0, 1, 2, ENDED, ENDED]]


def shortfalls(graph, source, seeds, **options):
    start = dict.fromkeys(seeds, 1)
    damping = options.get("damping", 0.85)
    exact = nx.pagerank(graph, damping, start, max_iter=2000, tol=1e-14, nstart=start)
    found = {int(x.id): x.score for x in coterie.related(source, seeds, len(graph), **options)}
    return {node: exact[node] - found.get(node, 0) for node in graph if node not in seeds}


@pytest.mark.parametrize("tolerance", [1e-4, 1e-6, 1e-9])
def test_ppr_is_within_its_tolerance_for_each_edge(tolerance):
    graph = nx.powerlaw_cluster_graph(9000, 2, 0.5, seed=1)
    exact = nx.pagerank(graph, 0.85, {5: 1, 700: 1}, max_iter=500, tol=1e-15)
    found = coterie.related(events_of(graph), [5, 700], 200, tolerance=tolerance)
    assert len(found) == 200
    for node in found:
        short = exact[int(node.id)] - node.score
        assert -1e-8 <= short <= tolerance * graph.degree[int(node.id)] + 1e-8


@given(st.integers(0, 1000), st.booleans(), st.sampled_from([0.5, 0.85]))
def test_ppr_matches_networkx_with_weights_directions_and_dead_ends(seed, directed, damping):
    graph = weighted(nx.gnp_random_graph(25, 0.08, seed=seed, directed=directed), seed)
    source, form = (log_of(graph), "sessions") if directed else (events_of(graph), None)
    short = shortfalls(graph, source, [0, 1], damping=damping, format=form)
    assert min(short.values()) > -1e-7
    assert sum(short.values()) <= 1e-6 * sum(max(len(graph[node]), 1) for node in graph)


def test_ppr_is_the_same_when_it_has_no_room_to_keep_edges(monkeypatch):
    events = events_of(weighted(nx.gnm_random_graph(6000, 30_000, seed=0), 0))
    roomy = coterie.related(events, [1, 2], 100, tolerance=1e-8)
    monkeypatch.setattr(push, "_CACHED_EDGES", 0)
    assert coterie.related(events, [1, 2], 100, tolerance=1e-8) == roomy


@pytest.mark.parametrize("method", ["ppr", "pfpf"])
def test_each_query_heeds_its_own_blocks_and_the_last_commit(method, tmp_path):
    def reached(seed):
        return {node.id for node in store.related(seed, method=method)}

    with Coterie.open(tmp_path) as store:
        store.ingest([("friend", "a", "b"), ("friend", "b", "c"), ("friend", "c", "d")])
        store.add("block", "a", "c")
        assert [reached(x) for x in "bab"] == [{"a", "c", "d"}, {"b"}, {"a", "c", "d"}]
        store.add("unfriend", "c", "d")
        assert reached("b") == {"a", "c"}


def test_ppr_fills_a_list_far_from_the_seed_and_leaves_a_hub():
    path = [(node, node + 1) for node in range(100)]
    assert [x.id for x in coterie.related(path, 0, 60)] == list(map(str, range(1, 61)))
    star = [(0, leaf) for leaf in range(1, 500)]
    assert len(coterie.related(star, 0, tolerance=0.1)) == 50


@given(st.lists(st.lists(st.integers(0, 6), min_size=1, max_size=8), min_size=1, max_size=6))
def test_pfpf_scores_by_its_definition(walks):
    counts = [Counter(nodes) for nodes in walks]
    naive = {
        x: sum(x in y for y in counts) * max(y[x] for y in counts) for x in set().union(*walks)
    }
    padded = np.array([nodes + [ENDED] * (8 - len(nodes)) for nodes in walks])
    assert dict(zip(*score_walks(padded), strict=True)) == naive


def test_a_step_of_skip_gram_follows_the_gradient():
    centers, contexts = np.random.default_rng(0).normal(0, 0.3, (2, 3, 32)).astype(np.float32)
    center, (_, true, noise) = centers[0].copy(), contexts.copy()
    pairs, negatives = np.array([[0, 1]], np.int32), np.array([2], np.int32)
    skip_gram._descend(centers, contexts, pairs, negatives, 0.1, 0, 0)
    pull = 0.1 / (1 + np.exp(center @ true))
    push = -0.1 * skip_gram.NEGATIVES / (1 + np.exp(-center @ noise))
    assert np.allclose(contexts[1:], [true + pull * center, noise + push * center], atol=2e-3)
    assert np.allclose(centers[0], center + pull * true + push * noise, atol=2e-2)


def test_vectors_find_communities_and_repeat_on_any_number_of_threads(monkeypatch):
    graph = Communities(4500, 40_000, mixing=0.1)
    edges, results = np.concatenate(list(graph.blocks())), []
    for threads, seed in (("1", 0), ("3", 0), ("3", 1)):
        monkeypatch.setenv("COTERIE_THREADS", threads)
        results.append(coterie.embed(edges, 24, walks=4, steps=40, seed=seed))
    assert np.array_equal(results[0].vectors, results[1].vectors)
    assert not np.array_equal(results[0].vectors, results[2].vectors)
    homes = graph.membership[np.array(results[0].ids, int)]
    units = results[0].vectors / np.linalg.norm(results[0].vectors, axis=1, keepdims=True)
    nearest = (units[:300] @ units.T).argsort(axis=1)[:, -2]
    assert np.mean(homes[nearest] == homes[:300]) > 0.9


def test_the_measures_of_a_case_worked_by_hand():
    labels = Labels(np.array([0, 1, 2, 4, 3, 1]), np.array([7, 7, 7, 7, 1, 1]), 7)
    relevant, eligible = labels.like(np.array([0, 1])), np.arange(7) > 1
    found = measure(np.array([2, 3, 4]), relevant, eligible)
    assert found.precision == pytest.approx([1, 1 / 2, 2 / 3, 2 / 4, 2 / 5])
    assert found.separation == pytest.approx((4.5 - 2) / (1 + np.std([2, 4.5, 4.5])))
    assert found.relevant == 2
