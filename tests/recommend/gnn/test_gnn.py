"""Learning from features: reading them, batches, `classify`, and the gnn method of `related`."""

import importlib.util
import json
import os
import subprocess
import sys

import numpy as np
import pytest

import coterie
from coterie import Coterie, InputError, UsageError
from coterie.bench.nodes.classify import measure_models
from coterie.inputs.graph import open_graph
from coterie.recommend.gnn import batches as gnn_batches
from coterie.recommend.gnn.features import read_features
from coterie.recommend.gnn.models import MODELS
from coterie.stream.graph.matrices import to_scipy
from coterie.stream.runtime.progress import quietly

needs_gnn = pytest.mark.skipif(
    not importlib.util.find_spec("torch_geometric"), reason="needs the extra gnn"
)
needs_model = pytest.mark.skipif(
    not os.environ.get("COTERIE_TEST_MODELS"),
    reason="set COTERIE_TEST_MODELS=1 to download a model, with the extra entities",
)

COUNT = 300
_random = np.random.default_rng(0)
# A node's topic is its number modulo 3. Edges keep to a topic, and so do half of the words.
EDGES = _random.integers(COUNT // 3, size=(1200, 2)) * 3 + np.arange(1200)[:, None] % 3
WORDS = [
    (node, f"w{_random.integers(4) * 3 + (node if turn % 2 else _random.integers(3)) % 3}")
    for node in range(COUNT)
    for turn in range(6)
]
LABELS = {node: f"topic {node % 3}" for node in range(30)}


def accuracy(result):
    pairs = zip(result.ids, result.labels, strict=True)
    return np.mean([label == f"topic {int(node) % 3}" for node, label in pairs if node.isdigit()])


def write_rows(path, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(gnn_batches, "BATCH_ENTRIES", 1500)


def test_features_are_scaled_and_the_last_value_wins():
    rows = [("a", "year", 9), ("a", "year", 1990), ("b", "year", 2000), ("a", "red", 1e300)]
    matrix = read_features([rows, [("gone", "blue")]]).matrix(np.array([2, 0, -1]), 3)
    expected = np.array([[1, 0], [0, 0], [-(0.5**0.5), 0.5**0.5]]) / 4
    assert matrix.toarray() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([], "no features"),
        ([("a", "x", "many")], "line 1: the value is not a finite number"),
        ([("a",)], "the feature is missing; expected NODE FEATURE VALUE"),
        ([{"type": "user", "user": "a"}], "only rows of node, feature and value"),
    ],
)
def test_bad_features_are_an_error(rows, cause):
    with pytest.raises(InputError, match=cause):
        read_features([rows])


def test_batches_cover_each_node_once_with_its_true_edges(small_batches):
    with open_graph(EDGES) as opened:
        graph, count = opened.load(), opened.names.size + 40
        features = read_features([[(x, x) for x in range(count)]]).matrix(np.arange(count), count)
        batches = list(gnn_batches.Batches(graph, features, 0, quietly).one_pass())
        whole = np.zeros((count, count))
        whole[to_scipy(graph).nonzero()] = 1
    assert len(batches) > 1
    assert sorted(np.concatenate([batch.nodes for batch in batches])) == list(range(count))
    assert whole.sum() == 2 * len({frozenset(edge) for edge in EDGES if edge[0] != edge[1]})
    for nodes, adjacency, own_features, unseen in batches:
        members = own_features.indices  # each node's one feature is its number
        assert np.array_equal(adjacency.toarray()[: len(nodes)], whole[nodes][:, members])
        assert adjacency[: len(nodes)].sum() == whole[nodes].sum()
        assert np.array_equal(adjacency.sum(axis=1) + unseen, whole[members].sum(axis=1))


@pytest.mark.parametrize(
    "arguments",
    [
        "classify edges --features words --labels labels",
        "related edges --seeds 1 --method gnn --features words",
    ],
)
def test_a_missing_extra_is_one_line(arguments, tmp_path):
    program = "import sys; sys.modules['torch'] = None; from coterie.cli.main import main; main()"
    command = [sys.executable, "-c", program, *arguments.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].endswith("pip install 'coterie[gnn]'")


@needs_gnn
@pytest.mark.parametrize("model", MODELS)
def test_every_model_learns_and_labels_nodes_with_no_edges(model):
    lone = [(f"new {topic}", f"w{word * 3 + topic}") for topic in range(3) for word in range(4)]
    result = coterie.classify(EDGES, WORDS + lone, LABELS, model=model, epochs=60)
    assert accuracy(result) > 0.9
    assert result.ids[-3:] == ["new 0", "new 1", "new 2"]
    assert result.labels[-3:] == ["topic 0", "topic 1", "topic 2"]


@needs_gnn
def test_a_large_graph_is_learned_in_batches(small_batches):
    assert accuracy(coterie.classify(EDGES, WORDS, LABELS, epochs=15)) > 0.9
    found = coterie.related(EDGES, [0, 3], method="gnn", features=WORDS, dimensions=16)
    assert np.mean([int(node.id) % 3 == 0 for node in found]) > 0.9


@needs_gnn
def test_the_seed_alone_decides():
    first, again, other = (
        coterie.classify(EDGES, WORDS, LABELS, epochs=3, seed=seed).confidence for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@needs_gnn
def test_a_store_gives_its_attributes_and_heeds_blocks(tmp_path):
    with Coterie.open(tmp_path) as store:
        store.ingest(EDGES, refresh=False)
        store.ingest(WORDS, "user-has", refresh=False)
        store.add("forget", 40)
        store.add("block", 0, 3)
        found = store.related([0], COUNT, method="gnn", features=WORDS, dimensions=8)
    assert {int(node.id) for node in found} == set(range(COUNT)) - {0, 3, 40}
    result = coterie.classify(tmp_path, labels=LABELS, epochs=40)
    assert accuracy(result) > 0.9
    assert "40" not in result.ids


@needs_gnn
def test_one_number_and_no_edges_can_be_enough():
    years = [(node, "year", 1950 + node) for node in range(60)]
    labels = {node: "old" if node < 30 else "new" for node in (*range(9), *range(51, 60))}
    result = coterie.classify([], years, labels)
    assert (result.labels[15], result.labels[45]) == ("old", "new")


@needs_gnn
@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"model": "big"}, UsageError, "choose from gcn"),
        ({"epochs": 0}, UsageError, "from 1 to"),
        ({"features": None}, UsageError, "--features or --text"),
        ({"features": [("ann", "tall")]}, InputError, "spell the ids alike"),
        ({"labels": {"ann": "x"}}, InputError, "labels no node"),
        ({"labels": {1: "x", 2: "x"}}, InputError, "1 distinct label"),
        ({"validation": {1: "x"}}, InputError, "keep the two sets apart"),
    ],
)
def test_what_cannot_be_learned_is_an_error(changes, error, message):
    with pytest.raises(error, match=message):
        coterie.classify(EDGES, **{"features": WORDS, "labels": LABELS} | changes)


@needs_gnn
def test_the_command_keeps_given_labels_and_reports_validation(command, tmp_path):
    files = {"edges": EDGES, "words": WORDS, "labels": (LABELS | {0: "topic 1"}).items()}
    files["more"] = [(30, "topic 0"), (31, "topic 1"), (32, "topic 2"), (33, "untaught")]
    for name, rows in files.items():
        write_rows(tmp_path / name, rows)
    arguments = "classify edges --features words --labels labels --validation more --epochs 40"
    answer = json.loads(command(*arguments.split(), "-o", "out", "--json").stdout)
    assert answer["accuracy"] == 0.75
    assert {"id": "0", "label": "topic 1", "confidence": 1} in answer["nodes"]
    rows = [f"{node['id']}\t{node['label']}" for node in answer["nodes"]]
    assert (tmp_path / "out").read_text().splitlines() == rows


@needs_gnn
def test_cora(data):
    (result,) = measure_models(data / "nodes" / "cora", ["appnp"], 1, print)
    assert result.test > 0.81


@needs_model
def test_named_entities_are_features(tmp_path):
    texts = {
        "a": "Angela Merkel spoke in Berlin.",
        "b": "It rained in Oslo, and in all of Norway.",
        "c": "The train from Berlin was late.",
        "d": "and then more words " * 150 + "Oslo is far away.",
    }
    text = write_rows(tmp_path / "text", [("node", "text"), *texts.items()])
    result = coterie.classify([], labels={"a": "german", "b": "norwegian"}, text=text)
    assert result.labels == ["german", "norwegian"] * 2
    with pytest.raises(coterie.CoterieError, match="--text-model"):
        coterie.related([("a", "b")], "a", method="gnn", text=texts, text_model=str(tmp_path))
