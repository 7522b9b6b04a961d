import time

import pytest
from typer.testing import CliRunner

from coterie.bench.harness.process import Cost, run_process
from coterie.bench.harness.workload import Size, Workload
from coterie.bench.speed import startup, timers
from coterie.bench.speed.run import CASES, run_cases, select_cases, speed_report
from coterie.cli.main import app

TINY = Size(nodes=200, edges=1000, people=200, runs=1)


def run_here(command, piped=None):
    """A `coterie` command in this process, which spares each row its start-up and its compile."""
    if "coterie" not in command:
        return run_process(command)
    started, words = time.perf_counter(), command[command.index("coterie") + 1 :]
    result = CliRunner().invoke(app, words, input=piped and piped.read_bytes())
    assert result.exit_code == 0, (words, result.exception, result.stderr)
    return Cost(time.perf_counter() - started)


def test_every_case_runs_and_is_reported(monkeypatch):
    monkeypatch.setattr(timers, "run_process", run_here)
    monkeypatch.setattr(startup, "run_process", run_here)
    # Loading PyTorch twice over takes longer than all the rest.
    cases = {name: case for name, case in CASES.items() if name[0] != "classify"}
    steps = []
    rows = list(run_cases(cases, TINY, steps.append))
    assert [(row.feature, row.interface) for row in rows] == list(cases)
    assert len(steps) == len(rows)
    compared = {(row.feature, row.interface) for row in rows if row.ratio is not None}
    assert ("related by ppr", "Python") in compared
    assert not compared & {("related by ppr", "HTTP"), ("refresh", "Python"), ("split", "Python")}
    page = speed_report(rows)
    assert all(f">{feature}</td>" in page for feature, _ in cases)
    assert ">walks</text>" in page and ">refresh</text>" not in page


def test_a_pattern_selects_by_every_word():
    assert list(select_cases("python INGEST")) == [("ingest", "Python")]
    assert select_cases("") == CASES


@pytest.mark.parametrize(
    ("costs", "best"),
    [
        ([Cost(0.3), Cost(0.1), Cost(0.2)], 0.1),
        ([Cost(5)], 5),
        ([Cost(60, compiled=True), Cost(5)], 5),
    ],
)
def test_long_jobs_run_once_unless_they_compiled(tmp_path, costs, best):
    left = iter(costs)
    workload = Workload(TINY._replace(runs=3, budget=1), tmp_path)
    assert workload.best(lambda: next(left)).seconds == best
    assert not list(left)
