"""The measurements of related nodes, on graphs whose answers are plain."""

import json

import networkx as nx
import pytest
from typer.testing import CliRunner

from coterie.bench.cli.main import app


def run(*arguments):
    result = CliRunner().invoke(app, ["related", *map(str, arguments)], catch_exceptions=False)
    return result.stdout


@pytest.fixture
def cliques(tmp_path):
    edges, labels = tmp_path / "edges", tmp_path / "labels"
    nx.write_edgelist(nx.ring_of_cliques(4, 20), edges, data=False)
    labels.write_text("".join(f"{node}\t{node // 20}\n" for node in range(80)))
    return edges, labels


def test_each_method_finds_the_rest_of_a_clique(cliques):
    results = json.loads(run("precision", *cliques, "--draws", 2, "--json"))
    assert [x["method"] for x in results] == ["ppr", "pfpf", "node2vec"]
    assert all(
        x["precision"][14] > 0.95 and x["precision"][49] == pytest.approx(0.3) for x in results
    )
    assert run("precision", *cliques, "--draws", 1).startswith("ppr\t1.000")


def test_vectors_tell_cliques_apart(cliques):
    pytest.importorskip("sklearn")
    assert run("vectors", *cliques).startswith("coterie\t1.0000\t1.0000")


def test_stores_are_compared_with_the_first():
    rows = [row.split("\t") for row in run("scale", "--edges", "500,1000").splitlines()]
    assert [row[:2] for row in rows[::2]] == [["ppr", "500"], ["ppr", "1000"]]
    assert rows[0][3] == "1.00"
