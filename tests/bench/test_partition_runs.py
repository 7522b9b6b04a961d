import json
import subprocess
import sys

import numpy as np
import pytest

from coterie import score_partition
from coterie.bench.graph_files import GraphFiles
from coterie.bench.partition_runs import Plan, run_plan
from coterie.bench.partitioners import choose_contenders
from coterie.graphs import Opening, open_graph
from coterie.stream.generate import Communities


@pytest.fixture
def files(tmp_path):
    source = tmp_path / "edges"
    source.write_text("source,target,weight\n9,4,2\n7,7,1\n4,1,3\n")
    with open_graph(source, Opening()) as opened:
        return GraphFiles(source, opened, tmp_path)


def test_metis_text_keeps_weights_and_isolated_nodes(files):
    lines = [line.strip() for line in files.metis.read_text().splitlines()]
    assert lines == ["4 2 001", "2 2", "1 2 4 3", "", "2 3"]


def test_another_order_is_the_same_graph(files):
    assert np.loadtxt(files.reordered("sorted"), skiprows=1)[:, 0].tolist() == [1, 4, 7]
    parts = {9: 0, 4: 0, 7: 1, 1: 1}
    for order in ("sorted", "shuffled"):
        assert score_partition(files.reordered(order), parts) == score_partition(
            files.source, parts
        )


@pytest.mark.parametrize("name", ["gpmetis", "kahip", "mtkahypar"])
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
    program = (
        "import os; os.environ['PATH'] = os.getcwd(); from coterie.bench.cli import main; main()"
    )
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
