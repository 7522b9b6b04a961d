"""`partition_graph` makes exactly k parts of any input, and `score_partition` measures any."""

import contextlib
import logging
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from coterie.analysis_methods import check_method
from coterie.arguments import check_choice, check_one_pipe, check_seed
from coterie.graphs import OpenGraph, Opening, open_graph
from coterie.node_values import NodeValues, keyed_values, read_values, whole_numbers
from coterie.partition.balance import cut_within, part_bounds
from coterie.partition.graph import Graph
from coterie.partition.memory import parse_size
from coterie.partition.methods import METHODS, PRESETS
from coterie.partition.metrics import Score, score_parts
from coterie.partition.problem import Problem
from coterie.spread.client import connect
from coterie.spread.usage import Usage
from coterie.stream.errors import InputError, UsageError, warn_of
from coterie.stream.names import Names, pack_names
from coterie.stream.progress import Progress, quietly
from coterie.stream.reader import ReadOptions
from coterie.stream.wording import counted

_PIPES = r"-|/dev/stdin|/(dev|proc/self)/fd/\d+"
_log = logging.getLogger("coterie")


class Move(NamedTuple):
    id: str
    old: int
    new: int


@dataclass(frozen=True)
class Partitioning:
    """`ids[i]` is in part `parts[i]`. Ids are in order of first appearance."""

    names: Names
    parts: np.ndarray
    score: Score | None  # None if it was not asked for
    earlier: np.ndarray | None = None  # each node's part in `start`, or -1
    usage: Usage | None = None  # of a Dask cluster
    roomiest: int = 0  # the part that is furthest below its limit

    @cached_property
    def ids(self) -> list[str]:
        return self.names.tolist()

    @property
    def cut(self) -> float | None:
        """The share of edge weight that joins two parts."""
        return None if self.score is None else self.score.cut

    @cached_property
    def moved(self) -> np.ndarray:
        """The indices of the nodes that were in another part in `start`."""
        earlier = self.parts if self.earlier is None else self.earlier
        return np.flatnonzero((earlier >= 0) & (earlier != self.parts))

    @property
    def moves(self) -> list[Move]:
        if self.earlier is None:
            return []
        old, new = self.earlier[self.moved].tolist(), self.parts[self.moved].tolist()
        return list(map(Move, self.names.take(self.moved).tolist(), old, new))

    def in_id_order(self) -> np.ndarray:
        """The parts as METIS gives them, for ids that run from 0 or from 1 with no gaps."""
        return self.parts[_id_order(self.names)]


def partition_graph(
    source: Any,
    k: int,
    *,
    method: str = "multilevel",
    preset: str = "default",
    seed: int = 0,
    imbalance: float = 0.03,
    balance: str = "nodes",
    targets: Sequence[float] | None = None,
    node_weights: Any = None,
    start: Any = None,
    memory: int | str | None = None,
    score: bool = True,
    dense_ids: bool = False,
    kind: str | None = None,
    columns: str | Sequence[str] | None = None,
    encoding: str | None = None,
    format: str | None = None,
    client: Any = None,
    progress: Progress = quietly,
) -> Partitioning:
    """Cut a graph into exactly `k` non-empty parts, none over its target by more than `imbalance`.

    source: a store's folder, or anything that `Coterie.ingest` takes.
    balance: "nodes" gives parts equal numbers of nodes, and "edges" equal sums of degrees.
    targets: each part's share, if they are to differ.
    node_weights: the weight of each id, in place of 1: a mapping, or a file of id and weight.
    start: an earlier result to update with few moves: a result, a mapping, or a file.
    memory: a budget, in bytes or as "2G". Too small a one is refused with the size needed.
    score: False spares the pass over the edges that measures the result.
    dense_ids: True refuses, before any cutting, ids for which `in_id_order` would fail.
    client: a Dask client, a scheduler's address or "local:N". Its workers then read and keep the
        edges, from a file or a folder of files that each has at the same path.

    >>> result = partition_graph([(1, 2), (2, 3), (1, 3), (3, 4), (4, 5), (5, 6), (4, 6)], k=2)
    >>> result.ids, len(set(result.parts[:3])), result.score.cut_edges
    (['1', '2', '3', '4', '5', '6'], 1, 1)
    """
    check_choice("preset", preset, PRESETS)
    chosen = {"preset": None if preset == "default" else preset, "seed": seed or None}
    check_method(method, {name: x.options for name, x in METHODS.items()}, **chosen)
    _check_shares(k, targets)
    check_seed(seed)
    if not 0 <= imbalance < math.inf:
        raise UsageError(f"the imbalance is {imbalance!r}; give a share from 0 up, such as 0.03")
    if start is not None and method != "multilevel":
        raise UsageError("only the multilevel method can update an earlier result")
    if start is not None and preset != "default":
        raise UsageError("an update of an earlier result has no presets; leave the preset out")
    check_one_pipe(source, node_weights, start)
    if client is not None:
        _check_spreadable(source, method, memory)
    weights = _read_weights(node_weights, balance, encoding)
    start = None if start is None else _read_parts(start, encoding)
    options = ReadOptions(kind=kind, columns=columns, encoding=encoding, format=format)
    budget = None if memory is None else parse_size(memory)
    opening = Opening(options, budget, k, METHODS[method].needs_store, progress)
    with _open(source, opening, client) as opened:
        count = opened.names.size
        if k > count:
            nodes = counted(count, "nodes")
            raise InputError(f"cannot make {k:,} non-empty parts of {nodes}; lower k")
        if dense_ids:
            _id_order(opened.names)
        earlier = None if start is None else _earlier_parts(start, opened.names)
        load, sizes = _weigh(opened, balance, weights)
        del start, weights  # their ids would take memory from the cut
        problem = _pose(opened, load, sizes, [1] * k if targets is None else targets, imbalance)
        problem.preset, problem.seed, problem.progress = preset, seed, progress
        problem.names = opened.names
        parts = _solve(problem, method, earlier, imbalance)
        measured = (
            score_parts(problem.graph, parts, problem.targets, opened.scale()) if score else None
        )
        roomiest = int(np.argmax(problem.limits - np.bincount(parts, sizes, k)))
        return Partitioning(opened.names, parts, measured, earlier, opened.usage, roomiest)


def score_partition(
    source: Any,
    parts: Any,
    *,
    k: int | None = None,
    balance: str = "nodes",
    targets: Sequence[float] | None = None,
    node_weights: Any = None,
    memory: int | str | None = None,
    kind: str | None = None,
    columns: str | Sequence[str] | None = None,
    encoding: str | None = None,
    format: str | None = None,
    progress: Progress = quietly,
) -> Score:
    """Measure anyone's partition of a graph. Other arguments are those of `partition_graph`.

    parts: a result, a mapping from id to any label, or a file of id and label; or, as METIS gives
        them, a file or sequence of labels in the order of integer ids.
    k: the number of parts, if some may be empty.

    >>> score_partition([(1, 2), (2, 3), (3, 4)], {1: "x", 2: "x", 3: "y", 4: "y"}).cut_edges
    1
    """
    k = len(targets) if k is None and targets is not None else k
    if k is not None:
        _check_shares(k, targets)
    check_one_pipe(source, node_weights, parts)
    weights, labels = _read_weights(node_weights, balance, encoding), _read_parts(parts, encoding)
    options = ReadOptions(kind=kind, columns=columns, encoding=encoding, format=format)
    budget = None if memory is None else parse_size(memory)
    with open_graph(source, Opening(options, budget, progress=progress)) as opened:
        if not opened.names.size:
            raise InputError("the graph has no nodes, so there is nothing to score")
        numbered, k = number_parts(labels, opened.names, k)
        load, sizes = _weigh(opened, balance, weights)
        problem = _pose(opened, load, sizes, [1] * k if targets is None else targets, math.inf)
        return score_parts(problem.graph, numbered, problem.targets, opened.scale())


def number_parts(labels: NodeValues, nodes: Names, k: int | None) -> tuple[np.ndarray, int]:
    """Each node's part from 0, and the number of parts.

    Whole numbers keep their order, and other labels come in order of first appearance.
    """
    codes = labels.codes_of_all(nodes, "part")
    if count := len(labels.strangers(nodes)):
        rows = counted(count, "rows")
        warn_of([f"{labels.source}: ignored {rows} for nodes that are not in the graph"])
    numbers = whole_numbers(labels.texts)[codes]
    if numbers.min() < 0 <= numbers.max():
        odd = labels.texts.at(codes[numbers.argmin()])
        warn_of([f"{labels.source}: among the numbers, took the label {odd!r} for a part too"])
    if k is not None and 0 <= numbers.min() <= numbers.max() < k:
        return numbers.astype(np.int32), k
    used, parts = np.unique(numbers if numbers.min() >= 0 else codes, return_inverse=True)
    if k is not None and len(used) > k:
        raise InputError(f"{labels.source} has {len(used):,} parts, not {k:,}; check k or targets")
    return parts.astype(np.int32), k or len(used)


@contextlib.contextmanager
def _open(source: Any, opening: Opening, client: Any) -> Iterator[OpenGraph]:
    if client is None:
        with open_graph(source, opening) as opened:
            yield opened
        return
    with connect(client) as connected:
        from coterie.spread.reading import open_spread

        with open_spread(os.path.abspath(source), opening, connected) as opened:
            yield opened


def _solve(
    problem: Problem, method: str, earlier: np.ndarray | None, imbalance: float
) -> np.ndarray:
    if len(problem.targets) == 1:
        return np.zeros(len(problem.sizes), np.int32)
    if earlier is None:
        return cut_within(problem, METHODS[method].load(), imbalance)
    from coterie.partition.update import update_parts

    return cut_within(problem, partial(update_parts, earlier=earlier), imbalance)


def _read_parts(parts: Any, encoding: str | None) -> NodeValues:
    if not isinstance(parts, Partitioning):
        return read_values(parts, "the assignment", encoding)
    labels = pack_names(map(str, range(parts.parts.max() + 1)))
    return keyed_values("the result", parts.names, labels, parts.parts)


def _earlier_parts(start: NodeValues, nodes: Names) -> np.ndarray:
    codes = start.codes_of(nodes)
    old = np.flatnonzero(codes >= 0)
    if not len(old):
        raise InputError(f"{start.source} names no node of this graph; check that its ids match")
    numbers = start.numbers()[codes[old]]
    valid = (numbers >= 0) & (numbers < 2**31) & (numbers == np.floor(numbers))
    if not valid.all():
        node = old[valid.argmin()]
        raise InputError(
            f"{start.source} puts {nodes.at(node)!r} in the part {start.texts.at(codes[node])!r}; "
            "to update a result, number its parts from 0"
        )
    earlier = np.full(nodes.size, -1, np.int32)
    earlier[old] = numbers
    return earlier


def _read_weights(node_weights: Any, balance: str, encoding: str | None) -> NodeValues | None:
    check_choice("balance", balance, ("nodes", "edges"))
    if node_weights is None:
        return None
    if balance == "edges":
        raise UsageError("balance by edges or by node weights, not by both")
    return read_values(node_weights, "node_weights", encoding)


def _weigh(
    opened: OpenGraph, balance: str, weights: NodeValues | None
) -> tuple[Callable[[], Graph], np.ndarray]:
    """What loads the graph from now on, and the weight of each node."""
    if balance == "edges":
        graph = opened.load()
        # A node with no edges still weighs a little, so that such nodes are spread out too.
        return lambda: graph, np.maximum(graph.degrees, 1).astype(float)
    if weights is not None:
        sizes = _given_sizes(weights, opened.names)
    elif opened.node_weights is not None:
        _log.info("Balancing by the node weights in the file.")
        sizes = opened.node_weights
    else:
        return opened.load, np.ones(opened.names.size)
    # Weights that are all 0 are all equal.
    return opened.load, sizes if sizes.any() else np.ones(len(sizes))


def _given_sizes(weights: NodeValues, nodes: Names) -> np.ndarray:
    if len(strangers := weights.strangers(nodes)):
        raise InputError(
            f"{weights.source} weighs {weights.describe(strangers[0])}, which is not in the graph; "
            "remove it, or add it to the graph as an edge from itself to itself"
        )
    codes = weights.codes_of_all(nodes, "weight")
    sizes = weights.numbers()[codes]
    if not (valid := (sizes >= 0) & (sizes < math.inf)).all():
        node = int(valid.argmin())
        raise InputError(
            f"{weights.source} gives {nodes.at(node)!r} the weight "
            f"{weights.texts.at(codes[node])!r}; write a finite number from 0 up, such as 1.5"
        )
    # Only proportions matter, and these would overflow in a sum.
    return sizes / sizes.max() if sizes.max() > 1e100 else sizes


def _id_order(names: Names) -> np.ndarray:
    """The nodes by rising id."""
    numbers = whole_numbers(names)
    first = int(numbers.min() > 0)
    if len(odd := np.flatnonzero((numbers < 0) | (numbers >= names.size + first))):
        raise InputError(
            f"parts without ids need the ids to be {first} to {names.size + first - 1}, but one "
            f"is {names.at(odd[0])!r}; write rows of id and part, or renumber the nodes"
        )
    return np.argsort(numbers)


def _pose(
    opened: OpenGraph,
    load: Callable[[], Graph],
    sizes: np.ndarray,
    shares: Sequence[float],
    imbalance: float,
) -> Problem:
    targets, limits = part_bounds(sizes, shares, imbalance)
    return Problem(
        sizes, targets, limits, load, opened.scratch, view=opened.view, users=opened.users
    )


def _check_spreadable(source: Any, method: str, memory: int | str | None) -> None:
    if not isinstance(source, str | os.PathLike) or re.fullmatch(_PIPES, str(source)):
        raise UsageError(
            "Dask workers read the edges themselves; save them in a file and give that"
        )
    if method != "multilevel":
        raise UsageError(f"the {method} method runs in one process; leave out --dask or --method")
    if memory is not None:
        raise UsageError("--memory is a budget for one process; leave it out with --dask")


def _check_shares(k: int, targets: Sequence[float] | None) -> None:
    if not isinstance(k, Integral) or k < 1:
        raise UsageError(f"k is {k!r}; ask for a whole number of parts, from 1 up")
    if targets is not None and (len(targets) != k or not all(0 < x < math.inf for x in targets)):
        raise UsageError(f"give {k} positive targets, one for each part")
