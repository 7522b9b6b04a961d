import json
import subprocess
import sys

import pytest

from coterie.stream.generators.chung_lu import Communities
from coterie.stream.generators.town import Town


@pytest.fixture
def bench(tmp_path):
    def run(arguments):
        program = "from coterie.bench.cli.main import main; main()"
        command = [sys.executable, "-c", program, *arguments.split()]
        return subprocess.run(command, cwd=tmp_path, capture_output=True)

    return run


def test_generate_writes_to_files_or_standard_output(bench, tmp_path):
    bench("generate communities --nodes 90 --edges 300 --seed 2 -o edges --labels labels")
    graph = Communities(90, 300, seed=2)
    assert (tmp_path / "edges").read_bytes() == b"".join(graph.lines())
    labels = [f"{node}\t{community}" for node, community in enumerate(graph.membership)]
    assert (tmp_path / "labels").read_text().splitlines() == labels
    assert bench("generate town").stdout == b"".join(Town().lines())


def test_speed_prints_json_and_writes_a_report(bench, tmp_path):
    (row,) = json.loads(bench("speed --only start-up --json --report speed.html").stdout)
    assert row["feature"] == "start-up"
    assert row["baseline"] is row["baseline_seconds"] is row["ratio"] is None
    assert "start-up" in (tmp_path / "speed.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("generate communities --nodes 3 --edges 9", 2, b"3 nodes"),
        ("generate town -o absent/town", 1, b"cannot write"),
        ("speed --only flying", 2, b"no case matches"),
        ("speed --report absent/speed.html", 2, b"no folder"),
    ],
)
def test_a_mistake_gets_a_line_and_a_status(bench, arguments, status, cause):
    result = bench(arguments)
    assert (result.returncode, result.stdout) == (status, b"")
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) <= 2
