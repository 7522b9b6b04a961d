"""Counting requests, and the page that Prometheus reads."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from coterie.api.store import Coterie
from coterie.daemon.refresher import Refresher
from coterie.daemon.write_queue import WriteQueue

_BOUNDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)
_GAUGES = {
    "users": "Users in the store.",
    "items": "Items in the store.",
    "links": "Pairs of users joined by friendship or trust.",
    "ratings": "Ratings and visits in the store.",
    "partitions": "Partitions in the store.",
    "largest_partition": "Users in the largest partition.",
    "edge_cut": "The share of links that join two partitions.",
    "memory_bytes": "RssAnon of all the daemon's processes.",
}

# By route and status: the count in each bucket, and last the total time. Plain lists can be sent
# between processes, and cost a request far less than the library's locked histograms.
Requests = dict[tuple[str, int], list[float]]


def count_request(requests: Requests, route: str, status: int, seconds: float) -> None:
    if (counts := requests.get((route, status))) is None:
        counts = requests[route, status] = [0.0] * (len(_BOUNDS) + 2)
    counts[bisect_left(_BOUNDS, seconds)] += 1
    counts[-1] += seconds


class _Fixed(Collector):
    def __init__(self, metrics: list[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> list[Metric]:
        return self._metrics


def render_metrics(
    store: Coterie,
    figures: dict[str, Any],
    write_queue: WriteQueue,
    refresher: Refresher,
    requests: list[Requests],
) -> bytes:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    of_store = _of_store(store, figures, write_queue, refresher)
    registry.register(_Fixed([*of_store, _lag(store, write_queue), _of_requests(requests)]))
    return generate_latest(registry)


def _of_store(
    store: Coterie, figures: dict[str, Any], write_queue: WriteQueue, refresher: Refresher
) -> Iterator[Metric]:
    for name, meaning, value in (
        *((name, meaning, figures[name]) for name, meaning in _GAUGES.items()),
        ("queued_events", "Roughly, the events that wait for the writer.", write_queue.queued),
        (
            "writes_failing",
            "1 while commits fail.",
            write_queue.failing or store.connection.store.replaced,
        ),
        ("input_failing", "1 while Kafka cannot be read.", write_queue.input_failing),
        ("refreshing", "1 while a background refresh runs.", refresher.running),
    ):
        yield GaugeMetricFamily(f"coterie_{name}", meaning, value)
    for name, meaning, value in (
        ("events_accepted", "Events stored.", write_queue.accepted),
        ("events_rejected", "Lines set aside.", write_queue.rejected),
        ("events_dropped", "Events that named forgotten users.", write_queue.dropped),
        ("commits", "Groups of events committed.", write_queue.commits),
        ("write_failures", "Commits that failed.", write_queue.failures),
        ("refreshes", "Background refreshes finished.", refresher.count),
        ("refresh_seconds", "Time spent on those refreshes.", refresher.seconds),
    ):
        yield CounterMetricFamily(f"coterie_{name}", meaning, value)


def _lag(store: Coterie, write_queue: WriteQueue) -> Metric:
    family = GaugeMetricFamily("coterie_input_lag", "Messages not yet stored.", labels=("input",))
    places = store.connection.facts()
    for name, (first, end) in sorted(write_queue.input_offsets.items()):
        family.add_metric([name], max(0, end - max(first, places.get(name, 0))))
    return family


def _of_requests(processes: list[Requests]) -> Metric:
    totals: dict[tuple[str, int], np.ndarray] = {}
    for requests in processes:
        for key, counts in requests.copy().items():
            totals[key] = totals.get(key, 0) + np.array(counts)
    family = HistogramMetricFamily(
        "coterie_request_seconds", "Time to answer a request.", labels=("route", "status")
    )
    for (route, status), total in sorted(totals.items()):
        *counts, seconds = total.tolist()
        buckets = zip([*map(str, _BOUNDS), "+Inf"], accumulate(counts), strict=True)
        family.add_metric([route, str(status)], list(buckets), seconds)
    return family
