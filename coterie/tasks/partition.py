"""`partition_graph` makes exactly k parts of any input, and `score_partition` measures any."""

import contextlib
import math
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from numbers import Integral
from typing import Any, Unpack

import numpy as np

from coterie.distributed.client import connect
from coterie.distributed.usage import Usage
from coterie.inputs.checks import check_choice, check_method, check_one_pipe, check_seed
from coterie.inputs.graph import open_graph
from coterie.options import Reading
from coterie.partition.kway.balance import cut_within, part_bounds
from coterie.partition.kway.metrics import Score, score_parts
from coterie.partition.methods import METHODS, PRESETS
from coterie.partition.problem import Problem
from coterie.stream.errors import InputError, UsageError
from coterie.stream.graph.source import GraphSource, SourceOptions
from coterie.stream.plurals import counted
from coterie.stream.readers.read import ReadOptions
from coterie.stream.runtime.progress import Progress, quietly
from coterie.tasks.partition_inputs import (
    earlier_parts,
    id_order,
    number_parts,
    read_weights,
    weigh_nodes,
)
from coterie.tasks.partition_result import Partitioning, read_parts

_PIPES = r"-|/dev/stdin|/(dev|proc/self)/fd/\d+"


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
    client: Any = None,
    progress: Progress = quietly,
    **reading: Unpack[Reading],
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
        _check_distributable(source, method, memory)
    read = ReadOptions(**reading)
    weights = read_weights(node_weights, balance, read.encoding)
    start = None if start is None else read_parts(start, read.encoding)
    options = SourceOptions(read, memory, progress, k, METHODS[method].needs_store)
    usage = None if client is None else Usage()
    with _open(source, options, client, usage) as opened:
        count = opened.names.size
        if k > count:
            nodes = counted(count, "nodes")
            raise InputError(f"cannot make {k:,} non-empty parts of {nodes}; lower k")
        if dense_ids:
            id_order(opened.names)
        earlier = None if start is None else earlier_parts(start, opened.names)
        load, sizes = weigh_nodes(opened, balance, weights)
        del start, weights  # their ids would take memory from the cut
        bounds = part_bounds(sizes, [1] * k if targets is None else targets, imbalance)
        problem = Problem(sizes, *bounds, load, opened.scratch, preset, seed)
        problem.view, problem.users = opened.view, opened.users
        problem.names, problem.progress = opened.names, progress
        parts = _cut(problem, method, earlier, imbalance)
        measured = (
            score_parts(problem.graph, parts, problem.targets, opened.scale) if score else None
        )
        roomiest = int(np.argmax(problem.limits - np.bincount(parts, sizes, k)))
        return Partitioning(opened.names, parts, measured, earlier, usage, roomiest)


def score_partition(
    source: Any,
    parts: Any,
    *,
    k: int | None = None,
    balance: str = "nodes",
    targets: Sequence[float] | None = None,
    node_weights: Any = None,
    memory: int | str | None = None,
    progress: Progress = quietly,
    **reading: Unpack[Reading],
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
    read = ReadOptions(**reading)
    weights = read_weights(node_weights, balance, read.encoding)
    labels = read_parts(parts, read.encoding)
    with open_graph(source, SourceOptions(read, memory, progress)) as opened:
        if not opened.names.size:
            raise InputError("the graph has no nodes, so there is nothing to score")
        numbered, k = number_parts(labels, opened.names, k)
        load, sizes = weigh_nodes(opened, balance, weights)
        ideal, _ = part_bounds(sizes, [1] * k if targets is None else targets, math.inf)
        return score_parts(load()._replace(sizes=sizes), numbered, ideal, opened.scale)


@contextlib.contextmanager
def _open(
    source: Any, options: SourceOptions, client: Any, usage: Usage | None
) -> Iterator[GraphSource]:
    if usage is None:
        with open_graph(source, options) as opened:
            yield opened
        return
    with connect(client) as connected:
        from coterie.distributed.read import open_distributed

        with open_distributed(os.path.abspath(source), options, connected, usage) as opened:
            yield opened


def _cut(problem: Problem, method: str, earlier: np.ndarray | None, imbalance: float) -> np.ndarray:
    if len(problem.targets) == 1:
        return np.zeros(len(problem.sizes), np.int32)
    if earlier is None:
        return cut_within(problem, METHODS[method].load(), imbalance)
    from coterie.partition.multilevel.repartition import update_parts

    return cut_within(problem, partial(update_parts, earlier=earlier), imbalance)


def _check_distributable(source: Any, method: str, memory: int | str | None) -> None:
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
