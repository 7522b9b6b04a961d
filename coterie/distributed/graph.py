"""A graph whose rows are on the workers, and the passes over it that coarsening makes."""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from coterie.distributed.array_sync import Arrays, ArraySync, Change, apply_changes
from coterie.distributed.shuffle import shuffle
from coterie.distributed.worker_pool import Name, WorkerPool, WorkerState, name_of, named, owned
from coterie.partition.kway.connectivity import Tallies
from coterie.partition.multilevel.coarsening import (
    Labels,
    cluster_tallies,
    contract,
    propose_labels,
)
from coterie.partition.multilevel.initial import heaviest_edges
from coterie.stream.graph.csr import Graph, entry_count, is_large
from coterie.stream.graph.shares import over_shares
from coterie.stream.runtime.scratch import Scratch

Result = TypeVar("Result")


class Level:
    """Rows that the workers keep while this lives, and how to make them, now or after a loss.

    `build` is given the level's number, and returns its degrees.
    """

    def __init__(self, pool: WorkerPool, build: Callable[[int], np.ndarray]) -> None:
        self.pool, self.number = pool, next(pool.level_numbers)
        self._build, self._job = build, ""
        weakref.finalize(self, pool.dropped.append, self.number)

    def ensure(self) -> np.ndarray:
        """The degrees, once the present pool has the rows."""
        if self._job != self.pool.job:
            self._degrees = self._build(self.number)
            self._job = self.pool.job
        return self._degrees


class DistributedGraph(NamedTuple):
    """Stands in for a `Graph` in the multilevel method; see `stream/graph/shares.py`."""

    level: Level
    degrees: np.ndarray
    sizes: np.ndarray

    def run(
        self,
        phase: str,
        work: Callable[..., Result],
        *arguments: Any,
        changing: Arrays | None = None,
        fixed: Arrays | None = None,
    ) -> list[Result]:
        """`work(worker, rows, *arguments)` on each worker, with these arrays in `worker.arrays`."""
        return self.level.pool.retry(
            lambda: self.attempt(phase, work, arguments, changing or {}, fixed or {})
        )

    def attempt(
        self,
        phase: str,
        work: Callable[..., Result],
        arguments: tuple[Any, ...],
        changing: Arrays,
        fixed: Arrays,
    ) -> list[Result]:
        pool, number = self.level.pool, self.level.number
        self.level.ensure()
        if fresh := pool.array_sync.level != number:
            pool.array_sync = ArraySync(number)
        changes = pool.array_sync.changes(changing, fixed | {"sizes": self.sizes})
        traffic = pool.usage.stats(phase, len(self.sizes))
        return pool.call(traffic, _on_level, number, fresh, changes, work, arguments)

    def count_round(self, phase: str) -> None:
        self.level.pool.usage.stats(phase, len(self.sizes)).rounds += 1


def as_graph(level: Level, sizes: np.ndarray) -> Graph:
    """A small graph comes to the client, where a pass takes less time than a message would."""
    graph = cast(Graph, DistributedGraph(level, level.pool.retry(level.ensure), sizes))
    return graph if is_large(graph) else heaviest_edges(graph, entry_count(graph))


def _on_level(
    worker: WorkerState,
    level: int,
    fresh: bool,
    changes: dict[str, Change],
    work: Callable[..., Result],
    arguments: tuple[Any, ...],
) -> Result:
    if fresh:
        worker.arrays, worker.held = {}, {}
    apply_changes(worker.arrays, changes)
    worker.levels[level] = rows = worker.levels[level]._replace(sizes=worker.arrays["sizes"])
    return work(worker, rows, *arguments)


def _over_workers(
    graph: DistributedGraph, work: Callable[..., Result], *arguments: Any
) -> list[Result]:
    return graph.run("other", _on_rows, name_of(work), *arguments)


def _on_rows(_: WorkerState, rows: Graph, work: Name, *arguments: Any) -> Any:
    return named(work)(rows, *arguments)


def _proposals_of_workers(
    graph: DistributedGraph, labels: Labels, step: np.ndarray, _: Tallies, seed: int
) -> np.ndarray:
    low, high = int(step[0]), int(step[-1]) + 1
    changing, fixed = (
        {"clusters": labels.of, "cluster sizes": labels.sizes},
        {"groups": labels.groups},
    )
    replies = graph.run(
        "clustering", _propose, low, high, labels.cap, seed, changing=changing, fixed=fixed
    )
    proposals = np.empty(high, np.int32)
    for number, reply in enumerate(replies):
        nodes = owned(number, len(replies), low, high)
        proposals[nodes], labels.favorites[nodes] = reply
    if low == 0:
        graph.count_round("clustering")
    return proposals[low:]


def _propose(
    worker: WorkerState, rows: Graph, low: int, high: int, cap: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    arrays, count, own = worker.arrays, len(rows.sizes), worker.own_between(low, high)
    favorites = np.empty(count, np.int32)
    labels = Labels(arrays["clusters"], arrays["cluster sizes"], arrays["groups"], favorites, cap)
    step = np.arange(own.start, own.stop, own.step, dtype=np.int32)
    return propose_labels(rows, labels, step, cluster_tallies(count), seed), favorites[step]


def _contract_on_workers(
    graph: DistributedGraph, labels: np.ndarray, count: int, _: Scratch
) -> Graph:
    pool = graph.level.pool

    def build(number: int) -> np.ndarray:
        graph.attempt("other", _contract_partial, (labels, count), {}, {})
        return shuffle(pool, number, count, weighted=True, add=True)

    return as_graph(Level(pool, build), np.bincount(labels, graph.sizes, count))


def _contract_partial(worker: WorkerState, rows: Graph, labels: np.ndarray, count: int) -> None:
    worker.held["partial"] = contract(rows, labels, count, worker.scratch)


over_shares.register(DistributedGraph, _over_workers)
propose_labels.register(DistributedGraph, _proposals_of_workers)
contract.register(DistributedGraph, _contract_on_workers)
