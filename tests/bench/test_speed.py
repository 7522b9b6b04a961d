from coterie.bench.speed import CASES, run_cases, select_cases, speed_report
from coterie.bench.workload import Size


def test_every_case_runs_and_is_reported():
    steps = []
    rows = list(run_cases(CASES, Size(nodes=200, edges=1000, people=200, runs=1), steps.append))
    assert [(row.feature, row.interface) for row in rows] == list(CASES)
    assert len(steps) == len(rows)
    assert all(row.ratio == row.seconds / row.baseline_seconds for row in rows)
    page = speed_report(rows)
    assert all(f"{feature} ({interface})" in page for feature, interface in CASES)


def test_a_pattern_selects_by_every_word():
    assert list(select_cases("python INGEST")) == [("ingest", "Python")]
    assert select_cases("") == CASES
