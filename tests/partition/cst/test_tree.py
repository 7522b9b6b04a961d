"""The spanning tree against brute force: as stores keep it, condensed, and cut."""

import contextlib
import tempfile
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coterie import Coterie, partition_graph
from coterie.partition.cst import stored as tree_stored
from coterie.partition.cst.condense import condense, weigh
from coterie.partition.cst.forest import Forest, absorb
from coterie.partition.cst.partitioner import fill_bins
from coterie.stream.store.folder import Store
from coterie.stream.store.schema import TIES, link_weights
from coterie.stream.store.view import View
from coterie.stream.write.apply_kernels import LinkChanges


def forest_of(count, *groups):
    forest = Forest(np.full(count, -1, np.int32), np.full(count, -1, np.int32), np.zeros(count))
    for group in groups:
        first, second, weights = np.array(group, float).reshape(-1, 3).T.copy()
        links = LinkChanges(first.astype(np.int32), second.astype(np.int32), weights * 0, weights)
        absorb(forest, lambda links=links: [links])
    return forest


def tree_of(count, *groups):
    return weigh(forest_of(count, *groups), np.arange(count), np.ones(count))


def ancestry(above, node):
    while node >= 0:
        yield node
        node = above[node]


def check_sums(tree, nodes, links):
    """`nodes` maps each user who weighs 1 to a node of the tree."""
    within = {user: set(ancestry(tree.above, node)) for user, node in nodes.items()}
    size, crossing = np.zeros((2, len(tree.above)))
    for tops in within.values():
        size[list(tops)] += 1
    for one, other, weight in links:
        crossing[list(within[one] ^ within[other])] += weight
    assert tree.size.tolist() == size.tolist()
    assert tree.crossing == pytest.approx(crossing, abs=1e-9)


def random_links(count, links, seed):
    random = np.random.default_rng(seed)
    ends = random.integers(0, count, (links, 2)).tolist()
    return [(one, other, random.uniform(0.1, 2)) for one, other in ends if one != other]


@contextlib.contextmanager
def viewing(folder):
    with contextlib.closing(Store(folder, create=False)) as store, View(store) as view:
        yield view


def check_store(folder):
    with viewing(folder) as view:
        users = view.live_users()
        tree, nodes = weigh(tree_stored.read_forest(view), users, np.ones(len(users)))
        ties = view.table(TIES).rows(users)
    ends = zip(ties.owners(), ties.columns, link_weights(ties.values), strict=True)
    links = [link for link in ends if link[0] < link[1]]
    check_sums(tree, dict(zip(users, nodes, strict=True)), links)


def test_the_three_cases_by_hand():
    started, hung, closed = (0, 1, 1), (1, 2, 2), (0, 2, 4)
    forest = forest_of(6, [started, hung, closed, (3, 4, 8)])
    assert forest.parent.tolist() == [-1, 0, 1, -1, 3, -1]
    assert forest.crossing.tolist() == [0, 5, 6, 0, 8, 0]
    joined = forest_of(6, [started, hung, closed, (3, 4, 8)], [(4, 2, 16)])
    assert joined.parent.tolist() == [-1, 0, 1, 4, 2, -1]
    assert joined.crossing.tolist() == [0, 5, 6, 8, 16, 0]


user = st.integers(0, 11)
weight = st.sampled_from([0.1, 0.5, 1.0])
event = st.one_of(
    st.tuples(st.just("friend"), user, user, weight),
    st.tuples(st.sampled_from(["friend", "trust"]), user, user, weight),
    st.tuples(st.sampled_from(["unfriend", "untrust"]), user, user),
    st.tuples(st.just("rate"), user, st.just("cafe"), st.just(3)),
    st.tuples(st.just("forget"), user),
)
batches = st.lists(st.lists(event, min_size=1, max_size=15), min_size=1, max_size=3)


@pytest.mark.parametrize("least_backlog", [0, 6, 1000])
@given(st.lists(batches, min_size=1, max_size=4))
def test_a_store_keeps_exact_sums_across_reopening(least_backlog, openings):
    setting = mock.patch.object(tree_stored, "LEAST_BACKLOG", least_backlog)
    with setting, tempfile.TemporaryDirectory() as folder:
        for opening in openings:
            with Coterie.open(folder) as store:
                for batch in opening:
                    store.ingest(batch, "events", refresh=False)
            check_store(folder)


def test_a_batch_too_large_for_the_backlog(tmp_path):
    with Coterie.open(tmp_path) as store:
        store.ingest(random_links(3000, 20_000, 0), "friend", refresh=False)
    check_store(tmp_path)


def test_a_tree_edge_stands_until_many_links_have_gone(tmp_path, monkeypatch):
    def tree_edges_after(events):
        with Coterie.open(tmp_path) as store:
            store.ingest(events, "events", refresh=False)
        check_store(tmp_path)
        with viewing(tmp_path) as view:
            return np.count_nonzero(tree_stored.read_forest(view).parent >= 0)

    monkeypatch.setattr(tree_stored, "LEAST_BACKLOG", 0)
    assert tree_edges_after([("friend", x, x + 1) for x in range(40)]) == 40
    assert tree_edges_after([("unfriend", 0, 1)]) == 40
    assert tree_edges_after([("unfriend", x, x + 1) for x in range(30)]) == 10


@given(st.integers(2, 700), st.floats(0.2, 3), st.integers(1, 5), st.integers(0, 99))
def test_sums_and_shape_do_not_depend_on_the_grouping(count, density, pieces, seed):
    links = random_links(count, int(count * density), seed)
    groups = np.array_split(np.array(links), pieces)
    tree, nodes = tree_of(count, *groups)
    check_sums(tree, dict(enumerate(nodes)), links)
    parents = forest_of(count, *groups).parent.tolist()
    assert parents == forest_of(count, links).parent.tolist()
    pairs = {frozenset(link[:2]) for link in links}
    assert all({child, parent} in pairs for child, parent in enumerate(parents) if parent >= 0)


@given(st.integers(2, 300), st.floats(0.1, 3), st.integers(2, 60), st.integers(0, 99))
def test_a_condensed_tree_is_small_and_still_exact(count, density, most, seed):
    links = random_links(count, int(count * density), seed)
    tree, nodes = tree_of(count, links)
    summary, groups = condense(tree, most, count / 3)
    assert len(summary.above) <= most
    check_sums(summary, dict(enumerate(groups[nodes])), links)


def naive_knapsack(tree, rooms):
    count, rooms = len(tree.above), list(rooms)
    below = [{x for x in range(count) if top in ancestry(tree.above, x)} for top in range(count)]
    bins = [-1] * count
    while True:
        left = [[x for x in nodes if bins[x] < 0] for nodes in below]
        fitting = [top for top in range(count) if 0 < len(left[top]) <= max(rooms)]
        if not fitting:
            return bins
        taken = left[min(fitting, key=lambda top: tree.crossing[top] / len(left[top]))]
        part = next(part for part, room in enumerate(rooms) if room >= len(taken))
        rooms[part] -= len(taken)
        for node in taken:
            bins[node] = part


@given(st.integers(3, 50), st.lists(st.integers(1, 15), min_size=1, max_size=6), st.integers(0, 99))
def test_the_knapsack_agrees_with_the_definition(count, rooms, seed):
    # A ring keeps the graph in one piece and the costs distinct, so that no tie needs breaking.
    ring = [(x, (x + 1) % count, 1 + np.sqrt(x + 0.1)) for x in range(count)]
    tree, _ = tree_of(count, random_links(count, count // 2, seed) + ring)
    assert fill_bins(tree, np.array(rooms, float)).tolist() == naive_knapsack(tree, rooms)


def test_a_chain_of_cliques_is_cut_at_its_bridges():
    cliques = [(x, y) for x in range(40) for y in range(x) if x // 10 == y // 10]
    bridges = [(5, 15), (16, 25), (26, 35)]
    assert partition_graph(cliques + bridges, 4, method="cst").score.cut_edges == 3


def test_a_deep_tree_is_condensed_and_cut_without_reading_links(tmp_path):
    steps = np.random.default_rng(0).permutation(60_000)
    with Coterie.open(tmp_path) as store:
        store.ingest(np.column_stack([steps, steps + 1]), refresh=False)
    with mock.patch.object(View, "table", side_effect=AssertionError("a table was read")):
        result = partition_graph(tmp_path, 16, method="cst", score=False)
    along = result.parts[np.argsort(np.array(result.ids, int))]
    assert 15 <= np.count_nonzero(np.diff(along)) <= 45
