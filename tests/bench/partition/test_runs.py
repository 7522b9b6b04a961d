import json
import subprocess
import sys

import numpy as np
import pytest

from coterie import score_partition
from coterie.bench.harness.graph_files import GraphFiles
from coterie.bench.partition.cases import WEIGHTS, Mesh
from coterie.bench.partition.contenders import choose_contenders
from coterie.bench.partition.report import runs_table
from coterie.bench.partition.runs import Plan, run_plan, summarize
from coterie.inputs.graph import open_graph
from coterie.stream.generators.chung_lu import Communities


@pytest.fixture
def files(tmp_path):
    source = tmp_path / "edges"
    source.write_text("source,target,weight\n9,4,2\n7,7,1\n4,1,3\n")
    with open_graph(source) as opened:
        return GraphFiles(source, opened, tmp_path)


def test_metis_text_keeps_weights_and_isolated_nodes(files):
    lines = [line.strip() for line in files.metis.read_text().splitlines()]
    assert lines == ["4 2 001", "2 2", "1 2 4 3", "", "2 3"]


def test_metis_text_keeps_node_weights(files):
    assert files.metis.read_text().startswith("4 2 001")
    text = files.with_sizes(np.array([5.0, 0, 7, 1])).metis.read_text()
    lines = [line.strip() for line in text.splitlines()]
    assert lines == ["4 2 011", "5 2 2", "0 1 2 4 3", "7", "1 2 3"]


def installed(names):
    contenders = choose_contenders(names)
    if not all(contender.installed for contender in contenders):
        pytest.skip(f"not all of {names} are installed")
    return contenders


@pytest.fixture
def lopsided(tmp_path):
    """A path of 400 nodes whose first 40 have half of the weight, so it is best cut there."""
    rows = [[9 if at <= 40 else 1, *{at - 1, at + 1} - {0, 401}] for at in range(1, 401)]
    path = tmp_path / "path.graph"
    path.write_text("400 399 010\n" + "".join(" ".join(map(str, row)) + "\n" for row in rows))
    return path


@pytest.mark.parametrize("name", ["multilevel", "gpmetis", "kahip", "mtkahypar", "kaminpar"])
def test_all_get_a_files_node_weights_in_any_order(lopsided, name):
    runs = run_plan(Plan(installed(name), [2], orders=["given", "shuffled"]), [lopsided], print)
    assert [(run.balanced, run.measures["cut_edges"] <= 2) for run in runs] == [(True, True)] * 2


def test_an_unbalanced_run_is_flagged_and_in_no_ratio(lopsided, tmp_path, monkeypatch):
    by_count = '#!/bin/sh\n(yes 0 | head -200; yes 1 | head -200) > "$3.part.$4"\n'
    (tmp_path / "gpmetis").write_text(by_count)
    (tmp_path / "gpmetis").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    runs = list(run_plan(Plan(choose_contenders("multilevel,gpmetis"), [2]), [lopsided], print))
    assert runs[1].measures["balance"] == 520 / 360
    assert [(x.unbalanced, x.ratios, x.solved_by_peers) for x in summarize(runs)] == [
        (0, {}, 0),
        (1, {}, 0),
    ]
    assert [row[-1] for row in runs_table(runs).rows] == ["", "unbalanced"]


def test_the_seeds_of_gpmetis_are_distinct():
    runs = run_plan(Plan(installed("gpmetis"), [8], seeds=[0, 1, 2]), [Mesh(3000)], print)
    assert len({(run.measures["cut"], run.measures["modularity"]) for run in runs}) == 3


@pytest.mark.parametrize("weights", WEIGHTS)
def test_where_gpmetis_keeps_a_limit_so_does_coterie(weights):
    plan = Plan(installed("multilevel,gpmetis"), [4], imbalances=[0.005, 0.1], weights=[weights])
    ours, _ = summarize(list(run_plan(plan, [Mesh(3000)], print)))
    assert ours.solved_by_peers > ours.missed == 0
    assert ours.worst_over_best_peer < 1.5


def test_another_order_is_the_same_graph(files):
    assert np.loadtxt(files.reordered("sorted"), skiprows=1)[:, 0].tolist() == [1, 4, 7]
    parts = {9: 0, 4: 0, 7: 1, 1: 1}
    for order in ("sorted", "shuffled"):
        assert score_partition(files.reordered(order), parts) == score_partition(
            files.source, parts
        )


@pytest.mark.parametrize("name", ["gpmetis", "kahip", "mtkahypar", "kaminpar"])
def test_a_peer_finds_the_planted_cut(name):
    (peer,) = choose_contenders(name)
    if not peer.installed:
        pytest.skip(f"{name} is not installed")
    (run,) = run_plan(Plan([peer], [2]), [Communities(400, 2000, mixing=0.1)], print)
    assert run.error is None
    assert run.measures["cut"] < 0.2


def test_a_failing_peer_is_a_row_among_the_rest(tmp_path):
    (tmp_path / "gpmetis").write_text("#!/bin/sh\necho '<out of luck>' >&2\nexit 3\n")
    (tmp_path / "gpmetis").chmod(0o755)
    program = "import os; os.environ['PATH'] = os.getcwd()\n"
    program += "from coterie.bench.cli.main import main; main()"
    options = "--generate 200,900 -k 2 --methods gpmetis,multilevel --json --report report.html"
    command = [sys.executable, "-c", program, "partition", *options.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    theirs, ours = json.loads(done.stdout)["runs"]
    assert "<out of luck>" in theirs["error"]
    assert (ours["error"], ours["measures"]["k"], ours["ratios"]) == (None, 2, {})
    assert "&lt;out of luck&gt;" in (tmp_path / "report.html").read_text()


def test_ratios_are_to_the_first_method_without_gpmetis():
    plan = Plan(choose_contenders("multilevel,hash"), [2], orders=["sorted"])
    first, second = run_plan(plan, [Communities(200, 900)], print)
    assert first.ratios["cut"] == 1
    assert second.ratios["cut"] == second.measures["cut"] / first.measures["cut"] > 1
