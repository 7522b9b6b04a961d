"""`coterie partition` and `coterie score`."""

import json
from itertools import combinations

import pytest

from coterie import Coterie

# Two cliques and a bridge. Ids first appear in another order than their own.
EDGES = [*combinations((7, 5, 3, 1), 2), *combinations((2, 4, 6, 8), 2), (1, 2)]


@pytest.fixture
def run(command, tmp_path):
    (tmp_path / "edges").write_text("".join(f"{a} {b}\n" for a, b in EDGES))

    return lambda arguments, stdin=None: command(*arguments.split(), stdin=stdin or "")


def parts_in(text):
    return dict(line.split("\t") for line in text.splitlines())


def test_rows_go_to_standard_output_and_score_the_same(run, tmp_path):
    done = run("partition - -k 2", (tmp_path / "edges").read_text())
    assert list(parts_in(done.stdout)) == list("75312468")
    assert "1 of 13 edges cut" in done.stderr
    measures = parts_in(run("score edges -", done.stdout).stdout)
    assert (measures["cut_edges"], measures["balance"], measures["volume"]) == ("1", "1", "2")


def test_json_is_one_value_and_carries_the_parts_unless_a_file_does(run, tmp_path):
    alone = json.loads(run("partition edges -k 2 --json").stdout)
    beside = json.loads(run("partition edges -k 2 --json -o parts").stdout)
    written = parts_in((tmp_path / "parts").read_text())
    assert alone["assignment"] == {node: int(part) for node, part in written.items()}
    scored = json.loads(run("score edges parts --json").stdout)
    assert beside == scored | {"method": "multilevel", "seconds": beside["seconds"]}


def test_a_long_assignment_is_one_json_value(run, tmp_path):
    ids = [f'é"{node}' for node in range(40_000)]
    (tmp_path / "users").write_text("".join(f"user {name}\n" for name in ids))
    assert list(json.loads(run("partition users -k 2 --json").stdout)["assignment"]) == ids


def test_formats_without_ids_are_in_the_order_of_ids(run, tmp_path):
    run("partition edges -k 2 --output-format metis -o edges.part.2")
    lines = (tmp_path / "edges.part.2").read_text()
    assert lines in ("0\n1\n" * 4, "1\n0\n" * 4)
    assert json.loads(run("score edges edges.part.2 --json").stdout)["cut_edges"] == 1
    run("partition edges -k 2 --output-format dgl -o dgl --node-type paper")
    assert (tmp_path / "dgl/paper.txt").read_text()[2:] == lines  # after the node 0
    facts = json.loads((tmp_path / "dgl/partition_meta.json").read_text())
    assert facts == {"algo_name": "metis", "num_parts": 2, "version": "1.0.0"}


def test_an_update_in_place_lists_its_moves(run, tmp_path):
    (tmp_path / "parts").write_text("1 0\n3 0\n5 0\n7 1\n2 1\n4 1\n6 1\ngone 0\n")
    done = run("partition edges -k 2 --from parts -o parts --moves moves")
    assert "1 of 7 old nodes moved" in done.stderr
    assert (tmp_path / "moves").read_text() == "7\t1\t0\n"
    assert parts_in((tmp_path / "parts").read_text())["8"] == "1"


def test_targets_and_node_weights_shape_the_parts(run, tmp_path):
    (tmp_path / "weights").write_text("".join(f"{x},{1 + 2 * (x % 2)}\n" for x in range(1, 9)))
    done = run("partition edges -k 2 --targets 1,3 --node-weights weights")
    assert parts_in(done.stdout) == {str(node): str(node % 2) for node in range(1, 9)}


def test_the_tree_of_a_store_is_cut_without_scoring(run, tmp_path):
    with Coterie.open(tmp_path / "town") as store:
        store.ingest(EDGES, refresh=False)
    done = run("partition town -k 2 --method cst")
    assert len(parts_in(done.stdout)) == 8
    assert "edges cut" not in done.stderr
    assert json.loads(run("partition town -k 2 --method cst --json").stdout)["edges"] == 13


@pytest.mark.parametrize(
    ("arguments", "stdin", "status", "cause"),
    [
        ("partition absent -k 2 -o no/folder", None, 1, "cannot write no/folder"),
        ("partition edges -k 2 -o edges", None, 2, "overwritten"),
        ("partition edges -k 9 -o parts", None, 1, "lower k"),
        ("partition edges -k 2 --moves moves", None, 2, "--from"),
        ("partition edges -k 2 --targets a,b", None, 2, "--targets"),
        ("partition edges -k 2 --output-format dgl", None, 2, "folder"),
        ("partition - -k 2 --output-format dgl -o parts", "1 2\n2 9\n", 1, "'9'"),
        ("score edges -", "1 0\n2 1\n", 1, "node '7' or 5 more"),
        ("score - -", "", 2, "only one input"),
        ("partition http://127.0.0.1:8470 -k 2", None, 2, "not a daemon's URL"),
    ],
)
def test_a_mistake_gets_a_line_and_leaves_no_file(run, tmp_path, arguments, stdin, status, cause):
    done = run(arguments, stdin)
    assert (done.returncode, done.stdout) == (status, "")
    assert cause in done.stderr.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["edges"]
