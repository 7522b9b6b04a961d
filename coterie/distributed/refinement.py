"""Refining a cut of a graph on the workers. The client decides, and they read the edges."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from coterie.distributed.array_sync import marked, pack_mask
from coterie.distributed.graph import DistributedGraph
from coterie.distributed.worker_pool import WorkerState
from coterie.partition.kway.chains import Sweep
from coterie.partition.kway.moves import Anchors
from coterie.partition.kway.refinement import Refiner, new_refiner
from coterie.stream.graph.csr import Graph

Result = TypeVar("Result")
Moves = tuple[np.ndarray, np.ndarray, np.ndarray]  # nodes, new parts, packed mask of the dirty


class DistributedRefiner(Refiner):
    def __init__(
        self, graph: DistributedGraph, parts: np.ndarray, limits: np.ndarray, anchors: Anchors
    ) -> None:
        super().__init__(cast(Graph, graph), parts, limits, anchors)
        self._distributed = graph

    def assess(self) -> int:
        state, read = self.state, 0
        if not state.dirty.any():
            return read
        replies = self._run(_assess, [], pack_mask(state.dirty))
        for number, (own_read, *values) in enumerate(replies):
            nodes = number + len(replies) * np.flatnonzero(state.dirty[number :: len(replies)])
            state.targets[nodes], state.gains[nodes], state.ties[nodes], state.costs[nodes] = values
            read += own_read
        state.dirty[:] = False
        return read

    def confirm(self) -> int:
        self._distributed.count_round("refining")
        replies = self._run(_confirm, ["targets", "ranks"])
        self.state.moving[:] = False
        for number, (_, moving) in enumerate(replies):
            self.state.moving[number :: len(replies)][marked(moving)] = True
        return sum(read for read, _ in replies)

    def shift(self) -> int:
        if moves := int(np.count_nonzero(self.state.moving)):
            self._record(self._run(_shift, ["targets"], pack_mask(self.state.moving)))
        return moves

    def rebalance(self) -> None:
        """All at once, each with an equal share of the excess and the room; then in turn.

        Every worker's nodes are a fair sample, so together they shed much the same ones as one
        process would. Turns are for the room that is too small to share.
        """
        state = self.state
        self._record(self._run(_rebalance, ["gains"], state.loads, None))
        for turn in range(len(self._distributed.level.pool.workers)):
            if (state.loads > state.limits).any():
                self._record(self._run(_rebalance, ["gains"], state.loads, turn))

    def exchange(self, sweep: Sweep) -> int:
        """In turn, each among its own nodes."""
        state, read = self.state, 0
        for turn in range(len(self._distributed.level.pool.workers)):
            if (state.loads > state.limits).any():
                replies = self._run(_exchange, [], state.loads, turn, sweep)
                self._record([moves for _, moves in replies])
                read += replies[turn][0]
        return read

    def _run(self, work: Callable[..., Result], needs: list[str], *arguments: Any) -> list[Result]:
        state = self.state
        changing = {name: getattr(state, name) for name in ["parts", *needs]}
        fixed = {"limits": state.limits, **state.anchors._asdict()}
        return self._distributed.run("refining", work, *arguments, changing=changing, fixed=fixed)

    def _record(self, replies: list[Moves]) -> None:
        state, k = self.state, len(self.state.loads)
        for nodes, parts, dirty in replies:
            sizes = self.graph.sizes[nodes]
            state.loads[:] += np.bincount(parts, sizes, k)
            state.loads[:] -= np.bincount(state.parts[nodes], sizes, k)
            state.parts[nodes] = parts
            state.dirty[marked(dirty)] = True


new_refiner.register(DistributedGraph, DistributedRefiner)


def _refiner(worker: WorkerState, rows: Graph, *needs: str) -> Refiner:
    """The worker's own, with the client's state and nothing dirty. Others' nodes weigh nothing."""
    arrays = worker.arrays
    anchors = Anchors(arrays["homes"], arrays["pulls"])
    if "refiner" not in worker.held:
        sizes = np.zeros(len(rows.sizes))
        sizes[worker.own] = rows.sizes[worker.own]
        worker.held["refiner"] = Refiner(
            rows._replace(sizes=sizes), arrays["parts"].copy(), arrays["limits"], anchors
        )
    refiner = worker.held["refiner"]
    refiner.state = refiner.state._replace(limits=arrays["limits"], anchors=anchors)
    for name in ("parts", *needs):
        getattr(refiner.state, name)[:] = arrays[name]
    refiner.state.dirty[:] = False
    return refiner


def _own_marked(worker: WorkerState, packed: np.ndarray) -> np.ndarray:
    nodes = marked(packed)
    return nodes[nodes % worker.workers == worker.number]


def _assess(worker: WorkerState, rows: Graph, dirty: np.ndarray) -> tuple[Any, ...]:
    refiner, nodes = _refiner(worker, rows), _own_marked(worker, dirty)
    state = refiner.state
    state.dirty[nodes] = True
    read = refiner.assess()
    return read, state.targets[nodes], state.gains[nodes], state.ties[nodes], state.costs[nodes]


def _confirm(worker: WorkerState, rows: Graph) -> tuple[int, np.ndarray]:
    refiner = _refiner(worker, rows, "targets", "ranks")
    return refiner.confirm(), pack_mask(refiner.state.moving[worker.own])


def _shift(worker: WorkerState, rows: Graph, moving: np.ndarray) -> Moves:
    refiner = _refiner(worker, rows, "targets")
    refiner.state.moving[:] = False
    refiner.state.moving[_own_marked(worker, moving)] = True
    refiner.shift()
    return _moves(worker, refiner)


def _rebalance(worker: WorkerState, rows: Graph, loads: np.ndarray, turn: int | None) -> Moves:
    refiner = _refiner(worker, rows, "gains")
    state = refiner.state
    if turn is None:
        loads = state.limits + (loads - state.limits) / worker.workers
    if turn in (None, worker.number):
        state.loads[:] = loads
        refiner.rebalance()
    return _moves(worker, refiner)


def _exchange(
    worker: WorkerState, rows: Graph, loads: np.ndarray, turn: int, sweep: Sweep
) -> tuple[int, Moves]:
    refiner = _refiner(worker, rows)
    refiner.state.loads[:] = loads
    read = refiner.exchange(sweep) if turn == worker.number else 0
    return read, _moves(worker, refiner)


def _moves(worker: WorkerState, refiner: Refiner) -> Moves:
    state = refiner.state
    nodes = np.flatnonzero(state.parts != worker.arrays["parts"]).astype(np.int32)
    return nodes, state.parts[nodes], pack_mask(state.dirty)
