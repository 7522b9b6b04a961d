"""The daemon's measurement runs from end to end."""

import shutil

import pytest

from coterie.bench.daemon.load import Load, measure_daemon
from coterie.bench.harness.workload import Size


@pytest.mark.skipif(not shutil.which("wrk"), reason="needs wrk")
def test_every_figure_is_measured():
    size, load = Size(nodes=500, edges=3000, people=200, runs=1), Load(seconds=1, events=2000)
    figures = measure_daemon(None, None, size, load)
    assert {"rest_over_live", "streaming_p99_over_rest", "pipe_rate_over_ingest"} < figures.keys()
    assert figures["rest_per_second"] > 0
