"""The measures of size, on tiny inputs."""

import math

import pytest

from coterie.bench.partition.drift import measure_drift
from coterie.bench.speed.scale import crowd_figures, dump_figures, growth_figures
from coterie.stream.generators.chung_lu import Communities


def test_the_stages_of_a_dump_share_its_time(tmp_path):
    figures = dict(dump_figures(0.001, tmp_path))
    shares = {name: value for name, value in figures.items() if name.startswith("share of")}
    assert {"share of storing events", "share of fitting partitions"} <= shares.keys()
    assert sum(shares.values()) <= 1
    assert all(0 < value < math.inf for value in figures.values())


def test_growth_measures_ingest_and_partition(tmp_path):
    figures = dict(growth_figures(500, 1000, tmp_path))
    assert figures["partition, memory over a tenth's"] == pytest.approx(1, abs=0.9)
    assert len(figures) == 8


def test_drift_on_a_planted_graph(tmp_path):
    (tmp_path / "graph").write_bytes(b"".join(Communities(5000, 50_000).lines()))
    drift = measure_drift(tmp_path / "graph", 8, tmp_path)
    assert drift.partitions == 3
    assert drift.moved <= 0.05
    assert drift.updated_over_fresh <= 1.05


def test_a_crowd_is_timed_at_two_sizes(tmp_path):
    figures = dict(crowd_figures(50, tmp_path))
    assert len(figures) == 4
    assert {"500 users on one item, seconds", "on one item, over a tenth's"} < figures.keys()
