"""`partition_graph`: exactly k parts of any input, on demand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from coterie.graphs import OpenGraph, Opening, open_graph
from coterie.partition.balance import mend, part_bounds
from coterie.partition.memory import parse_size
from coterie.partition.methods import METHODS, PRESETS
from coterie.partition.metrics import Score, score_parts
from coterie.partition.problem import Problem
from coterie.stream.errors import InputError, UsageError
from coterie.stream.names import Names
from coterie.stream.progress import Progress, quietly
from coterie.stream.reader import ReadOptions


@dataclass(frozen=True)
class Partitioning:
    """`ids[i]` is in part `parts[i]`. Ids are in order of first appearance."""

    names: Names
    parts: np.ndarray
    score: Score | None  # None if it was not asked for
    earlier: np.ndarray | None = None  # each node's part in `start`, or -1

    @cached_property
    def ids(self) -> list[str]:
        return self.names.tolist()

    @property
    def cut(self) -> float | None:
        """The share of edge weight that joins two parts."""
        return None if self.score is None else self.score.cut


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
    kind: str | None = None,
    columns: str | Sequence[str] | None = None,
    encoding: str | None = None,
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

    >>> result = partition_graph([(1, 2), (2, 3), (1, 3), (3, 4), (4, 5), (5, 6), (4, 6)], k=2)
    >>> result.ids, len(set(result.parts[:3])), result.score.cut_edges
    (['1', '2', '3', '4', '5', '6'], 1, 1)
    """
    _check_choices(method, preset, balance)
    _check_numbers(k, seed, imbalance, targets)
    if start is not None and method != "multilevel":
        raise UsageError("only the multilevel method can update an earlier result")
    if node_weights is not None and balance == "edges":
        raise UsageError("balance by edges or by node weights, not by both")
    options = ReadOptions(kind=kind, columns=columns, encoding=encoding)
    budget = None if memory is None else parse_size(memory)
    opening = Opening(options, budget, k, METHODS[method].needs_store, progress)
    with open_graph(source, opening) as opened:
        count = opened.names.size
        if k > count:
            raise InputError(f"cannot make {k:,} non-empty parts of {count:,} nodes; lower k")
        problem = _pose(opened, [1] * k if targets is None else targets, imbalance, balance)
        problem.preset, problem.seed, problem.progress = preset, seed, progress
        earlier = None
        if k == 1:
            parts = np.zeros(count, np.int32)
        else:
            parts = mend(problem, METHODS[method].load()(problem))
        measured = (
            score_parts(problem.graph, parts, problem.targets, opened.scale) if score else None
        )
        return Partitioning(opened.names, parts, measured, earlier)


def _pose(opened: OpenGraph, shares: Sequence[float], imbalance: float, balance: str) -> Problem:
    load, sizes = opened.load, np.ones(opened.names.size)
    if balance == "edges":
        graph = load()
        # A node with no edges still weighs a little, so that such nodes are spread out too.
        load, sizes = lambda: graph, np.maximum(graph.degrees, 1).astype(float)
    targets, limits = part_bounds(sizes, shares, imbalance)
    return Problem(
        sizes, targets, limits, load, opened.scratch, view=opened.view, users=opened.users
    )


def _check_choices(method: str, preset: str, balance: str) -> None:
    for name, value, choices in (
        ("method", method, METHODS),
        ("preset", preset, PRESETS),
        ("balance", balance, ("nodes", "edges")),
    ):
        if value not in choices:
            raise UsageError(f"there is no {name} {value!r}; choose from {', '.join(choices)}")


def _check_numbers(k: int, seed: int, imbalance: float, targets: Sequence[float] | None) -> None:
    if not isinstance(k, Integral) or k < 1:
        raise UsageError(f"k is {k!r}; ask for a whole number of parts, from 1 up")
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise UsageError(f"the seed is {seed!r}; give a whole number from 0 to {2**32 - 1}")
    if not 0 <= imbalance < math.inf:
        raise UsageError(f"the imbalance is {imbalance!r}; give a share from 0 up, such as 0.03")
    if targets is not None and (len(targets) != k or not all(0 < x < math.inf for x in targets)):
        raise UsageError(f"give {k} positive targets, one for each part")
