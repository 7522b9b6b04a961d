"""Bringing rows to the workers that own them, straight from worker to worker.

Each worker starts with a partial graph, of all the nodes and some of the edges, from its part of
the input or from contracting its share. Rows move a range of nodes at a time, which bounds memory.
"""

import numpy as np

from coterie.distributed.worker_pool import WorkerPool, WorkerState, owned
from coterie.stream.graph.builder import GraphBuilder, Slice, even_spans
from coterie.stream.graph.csr import Graph, edges_of
from coterie.stream.graph.from_edges import merge_repeats
from coterie.stream.runtime.jit import hot

_ROUND_ENTRIES = 1 << 22  # that a worker receives at once
_BIN = 16  # nodes, by which rounds are planned


def shuffle(pool: WorkerPool, level: int, count: int, weighted: bool, add: bool) -> np.ndarray:
    """Make a level of the partial graphs, and return its degrees.

    An edge in several of them weighs their sum if `add`, and otherwise what the last one says.
    """
    traffic, numbers = pool.usage.stats("shuffling", count), range(len(pool.workers))
    traffic.rounds += 1
    loads = np.sum(pool.call(traffic, _begin), axis=0)
    for low, high in even_spans(loads, _ROUND_ENTRIES * len(numbers)):
        tasks = []
        for owner in numbers:
            nodes = owned(owner, len(numbers), low * _BIN, min(high * _BIN, count))
            requests = [pool.submit(sender, _pack, nodes, weighted) for sender in numbers]
            tasks.append(pool.submit(owner, _unpack, add, *requests))
        traffic.bytes += sum(pool.gather(tasks))
    degrees = np.empty(count, np.int32)
    for owner, own in enumerate(pool.call(traffic, _finish, level)):
        degrees[owner :: len(numbers)] = own
    return degrees


def _begin(worker: WorkerState) -> np.ndarray:
    """The partial graph's entries in each bin."""
    degrees = worker.held["partial"].degrees
    worker.held |= {"builder": GraphBuilder(len(degrees), worker.scratch), "slices": {}}
    return np.add.reduceat(degrees, np.arange(0, len(degrees), _BIN), dtype=np.int64)


def _pack(worker: WorkerState, nodes: slice, weighted: bool) -> Slice:
    partial = worker.held["partial"]
    degrees = partial.degrees[nodes].copy()
    request = _room_for(nodes, degrees, weighted)
    rows = np.arange(nodes.start, nodes.stop, nodes.step)
    _copy_rows(partial, rows, np.cumsum(degrees) - degrees, request.neighbors, request.weights)
    return request


def _unpack(worker: WorkerState, add: bool, *requests: Slice) -> int:
    """Keep one range of rows. Returns the bytes that came from other workers."""
    nodes, weighted = requests[0].nodes, any(len(request.weights) for request in requests)
    assert isinstance(nodes, slice)
    rows = _room_for(nodes, np.sum([request.degrees for request in requests], axis=0), weighted)
    offsets = np.append(0, np.cumsum(rows.degrees))
    places = offsets[:-1].copy()
    for request in requests:
        _copy_rows(_as_graph(request), np.arange(len(places)), places, rows.neighbors, rows.weights)
        places += request.degrees
    seen = np.zeros(len(worker.held["partial"].degrees), np.uint32)
    degrees, end = merge_repeats(offsets, rows.neighbors, rows.weights, seen, add)
    made = Slice(nodes, degrees, rows.neighbors[:end], rows.weights[:end])
    worker.held["slices"][nodes.start, nodes.stop] = worker.held["builder"].add(made)
    others = requests[: worker.number] + requests[worker.number + 1 :]
    return sum(array.nbytes for request in others for array in request[1:])


def _finish(worker: WorkerState, level: int) -> np.ndarray:
    del worker.held["partial"]
    slices = worker.held.pop("slices").values()
    worker.levels[level] = graph = worker.held.pop("builder").finish(slices)
    return graph.degrees[worker.own]


def _room_for(nodes: slice, degrees: np.ndarray, weighted: bool) -> Slice:
    entries = int(degrees.sum())
    weights = np.empty(entries * weighted, np.float32)
    return Slice(nodes, degrees, np.empty(entries, np.uint32), weights)


def _as_graph(request: Slice) -> Graph:
    """Dask may hand over arrays that are read-only or unaligned, and each kind would compile."""
    degrees, neighbors, weights = (np.require(array, None, ["A", "W"]) for array in request[1:])
    starts = np.cumsum(degrees) - degrees
    weights = weights if len(weights) else neighbors.view(np.float32)  # which are then not read
    return Graph(starts, degrees, neighbors, starts, weights, np.empty(0))


@hot
def _copy_rows(
    graph: Graph, rows: np.ndarray, places: np.ndarray, neighbors: np.ndarray, weights: np.ndarray
) -> None:
    for index, row in enumerate(rows):
        own_neighbors, own_weights = edges_of(graph, row)
        for at in range(len(own_neighbors)):
            neighbors[np.uint64(places[index] + at)] = own_neighbors[at]
        for at in range(len(own_weights) if len(weights) else 0):
            weights[np.uint64(places[index] + at)] = own_weights[at]
