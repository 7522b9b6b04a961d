"""What every partitioner promises, whatever the shape of the graph."""

import itertools
import math

import numpy as np
import pytest

from coterie import Coterie, partition_graph
from coterie.partition.methods import METHODS, PRESETS

pytestmark = pytest.mark.parametrize("method", METHODS)


def grouped(nodes, edges):
    """Distinct edges in random order, nine in ten of them within a group of 50 nodes."""
    random = np.random.default_rng(0)
    one, far = random.integers(0, nodes, (2, edges))
    other = np.where(random.random(edges) < 0.9, one // 50 * 50 + far % 50, far)
    pairs = np.unique(np.sort(np.column_stack([one, other])[one != other]), axis=0)
    return random.permutation(pairs)


def loops(nodes):
    """A loop adds its node and no edge."""
    return np.column_stack([nodes, nodes])


COUNT = np.arange(3000)
SHAPES = {
    "groups": grouped(3000, 20_000),
    "star": np.column_stack([COUNT * 0, COUNT + 1]),
    "path": np.column_stack([COUNT, COUNT + 1]),
    "clique": np.array(list(itertools.combinations(range(60), 2))),
    "tiny components": np.column_stack([COUNT, COUNT // 3 * 3 + (COUNT + 1) % 3]),
    "isolated nodes": np.concatenate([grouped(500, 3000), loops(COUNT)]),
    "no edges": loops(COUNT),
}


def check(result, sizes, shares, imbalance=0.03):
    loads = np.bincount(result.parts, sizes)
    targets = np.array(shares) / sum(shares) * loads.sum()
    limits = [max(target * (1 + imbalance) + 1e-6, math.ceil(target)) for target in targets]
    assert len(loads) == len(shares)
    assert loads.min() > 0
    assert (loads <= limits).all()


@pytest.mark.parametrize("k", [1, 2, 7])
@pytest.mark.parametrize("shape", SHAPES)
def test_parts_are_balanced_by_nodes(method, shape, k):
    result = partition_graph(SHAPES[shape], k, method=method)
    assert sorted(map(int, result.ids)) == np.unique(SHAPES[shape]).tolist()
    check(result, None, [1] * k)


@pytest.mark.parametrize("shape", SHAPES)
def test_parts_are_balanced_by_edges(method, shape):
    edges, k = SHAPES[shape], 2 if shape == "star" else 6
    degrees = np.bincount(edges[edges[:, 0] != edges[:, 1]].ravel(), minlength=edges.max() + 1)
    result = partition_graph(edges, k, method=method, balance="edges")
    check(result, np.maximum(degrees, 1)[np.array(result.ids, int)], [1] * k)


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape != "clique"])
def test_a_thousand_parts(method, shape):
    check(partition_graph(SHAPES[shape], 1024, method=method), None, [1] * 1024)


@pytest.mark.parametrize("k", [59, 60])
def test_as_many_parts_as_nodes(method, k):
    check(partition_graph(SHAPES["clique"], k, method=method), None, [1] * k)


@pytest.mark.parametrize("shares", [[8, 1, 3], [1, 1, 500], [500, 1, 1]])
def test_unequal_targets(method, shares):
    check(partition_graph(SHAPES["groups"], 3, method=method, targets=shares), None, shares)


@pytest.mark.parametrize("preset", PRESETS)
def test_no_imbalance_at_all(method, preset):
    preset = preset if "preset" in METHODS[method].options else "default"
    result = partition_graph(grouped(500, 3000), 7, method=method, preset=preset, imbalance=0)
    check(result, None, [1] * 7, imbalance=0)


@pytest.mark.parametrize("scale", [1e-60, 1, 1e60])
def test_float_weights(method, scale):
    edges = grouped(500, 3000)
    weights = np.random.default_rng(1).uniform(0.01, 3, len(edges)) * scale
    rows = zip(*edges.T.tolist(), weights.tolist(), strict=True)
    result = partition_graph(rows, 4, method=method, kind="friend")
    check(result, None, [1] * 4)
    parts = dict(zip(map(int, result.ids), result.parts, strict=True))
    apart = [parts[one] != parts[other] for one, other in edges]
    assert result.cut == pytest.approx(weights[apart].sum() / weights.sum(), rel=1e-4)


def test_all_but_hashing_keep_neighbours_together(method):
    cut = partition_graph(SHAPES["path"], 4, method=method, imbalance=0.1).cut
    assert cut > 0.7 if method == "hash" else cut < 0.1


def test_a_store_with_a_forgotten_user(method, tmp_path):
    with Coterie.open(tmp_path) as store:
        store.ingest(SHAPES["star"][:50], refresh=False)
        store.add("forget", 0)
    result = partition_graph(tmp_path, 5, method=method)
    assert result.ids == [str(leaf) for leaf in range(1, 51)]
    check(result, None, [1] * 5)


def test_runs_agree_whatever_the_threads(method, monkeypatch):
    seed = 5 * ("seed" in METHODS[method].options)

    def run(threads):
        monkeypatch.setenv("COTERIE_THREADS", threads)
        return partition_graph(SHAPES["groups"], 8, method=method, seed=seed).parts.tolist()

    assert run("2") == run("2") == run("1")
