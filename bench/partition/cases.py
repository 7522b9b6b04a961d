"""Generated meshes and node weights, for comparing partitioners."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import Delaunay

from coterie.stream.errors import UsageError
from coterie.stream.events.tsv import format_rows

GIVEN = "given"  # the weights in the graph's file, or else 1 for each node

# Whole weights, from a generator and each node's degree.
WEIGHTS: dict[str, Callable[[np.random.Generator, np.ndarray], np.ndarray]] = {
    "edges": lambda _, degrees: np.maximum(degrees, 1),
    "wide": lambda random, degrees: random.integers(1, 100, len(degrees)),
    "narrow": lambda random, degrees: random.integers(50, 100, len(degrees)),
    "heavy-tailed": lambda random, degrees: np.minimum(random.zipf(2, len(degrees)), 1000),
    "zeros": lambda random, degrees: np.maximum(random.integers(-19, 20, len(degrees)), 0),
}


@dataclass(frozen=True)
class Mesh:
    """The Delaunay triangulation of random points in a square."""

    nodes: int

    def __post_init__(self) -> None:
        if self.nodes < 3:
            raise UsageError(f"a mesh needs 3 nodes or more, not {self.nodes:,}")

    def lines(self) -> Iterator[bytes]:
        points = np.random.default_rng(0).random((self.nodes, 2))
        offsets, neighbors = Delaunay(points).vertex_neighbor_vertices
        owners = np.repeat(np.arange(self.nodes), np.diff(offsets))
        yield format_rows(owners[owners < neighbors], neighbors[owners < neighbors])
