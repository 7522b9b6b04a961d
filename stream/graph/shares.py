"""A pass over a graph whose rows may be shared out among processes.

A share is a `Graph` of all the nodes, in which those of other shares have no edges. A graph that
is shared out has only `sizes` and `degrees` at hand. Its type registers with `over_shares`,
`propose_labels`, `contract` and `new_refiner`, through which the multilevel method reads all edges.
"""

from collections.abc import Callable
from functools import singledispatch
from typing import Any, TypeVar

import numpy as np

from coterie.stream.graph.csr import Graph

Result = TypeVar("Result")


@singledispatch
def over_shares(graph: Graph, work: Callable[..., Result], *arguments: Any) -> list[Result]:
    """`work(share, *arguments)` for each share. It must be at the top level of its module."""
    return [work(graph, *arguments)]


def join_shares(shares: list[Graph]) -> Graph:
    """One graph from shares that `packed_graph` made."""
    if len(shares) == 1:
        return shares[0]
    starts, degrees, base = np.zeros_like(shares[0].starts), np.zeros_like(shares[0].degrees), 0
    for share in shares:
        starts += (share.starts + base) * (share.degrees > 0)
        degrees += share.degrees
        base += len(share.neighbors)
    neighbors = np.concatenate([share.neighbors for share in shares])
    weights = np.concatenate([share.weights for share in shares])
    return Graph(starts, degrees, neighbors, starts, weights, shares[0].sizes)
