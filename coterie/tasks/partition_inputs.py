"""Reading the parts and the node weights that a partitioning is given."""

import logging
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from coterie.inputs.checks import check_choice
from coterie.stream.errors import InputError, UsageError, warn_of
from coterie.stream.events.strings import StringArray
from coterie.stream.graph.csr import Graph
from coterie.stream.graph.source import GraphSource
from coterie.stream.plurals import counted
from coterie.stream.readers.node_values import NodeValues, read_values, whole_numbers

_log = logging.getLogger("coterie")


def earlier_parts(start: NodeValues, nodes: StringArray) -> np.ndarray:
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


def read_weights(node_weights: Any, balance: str, encoding: str | None) -> NodeValues | None:
    check_choice("balance", balance, ("nodes", "edges"))
    if node_weights is None:
        return None
    if balance == "edges":
        raise UsageError("balance by edges or by node weights, not by both")
    return read_values(node_weights, "node_weights", encoding)


def weigh_nodes(
    opened: GraphSource, balance: str, weights: NodeValues | None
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


def _given_sizes(weights: NodeValues, nodes: StringArray) -> np.ndarray:
    if len(unmatched := weights.unmatched(nodes)):
        raise InputError(
            f"{weights.source} weighs {weights.describe(unmatched[0])}, which is not in the graph; "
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


def id_order(names: StringArray) -> np.ndarray:
    """The nodes by rising id."""
    numbers = whole_numbers(names)
    first = int(numbers.min() > 0)
    if len(odd := np.flatnonzero((numbers < 0) | (numbers >= names.size + first))):
        raise InputError(
            f"parts without ids need the ids to be {first} to {names.size + first - 1}, but one "
            f"is {names.at(odd[0])!r}; write rows of id and part, or renumber the nodes"
        )
    return np.argsort(numbers)


def number_parts(labels: NodeValues, nodes: StringArray, k: int | None) -> tuple[np.ndarray, int]:
    """Each node's part from 0, and the number of parts.

    Whole numbers keep their order, and other labels come in order of first appearance.
    """
    codes = labels.codes_of_all(nodes, "part")
    if count := len(labels.unmatched(nodes)):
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
