"""Random graphs with power-law degrees and planted communities, streamed a block at a time."""

from collections.abc import Iterator

import numpy as np

from coterie.stream.errors import UsageError
from coterie.stream.events.tsv import format_rows

_EDGES_AT_ONCE = 1 << 19
_DEGREE_TAIL = 1.5  # a density exponent of 2.5, as in many social networks
_FEWEST_COMMUNITIES = 8


class Communities:
    """A Chung-Lu graph on nodes 0 to `nodes - 1`, in which `membership` is planted.

    About `mixing` of the edges join two communities. There are no loops, and a few edges in a
    hundred are repeats. Neither the ids nor the order of edges give the communities away.

    A node holds tickets in proportion to its degree, and an edge is two tickets drawn at random,
    so memory grows with the nodes alone.

    >>> graph = Communities(nodes=1000, edges=5000)
    >>> sum(len(block) for block in graph.blocks()), len(graph.membership)
    (5000, 1000)
    """

    def __init__(self, nodes: int, edges: int, mixing: float = 0.25, seed: int = 0) -> None:
        _check(nodes, edges, mixing, seed)
        self.nodes, self.edges, self.seed = nodes, edges, seed
        random = np.random.default_rng([seed, 0])
        degree = max(2 * edges / nodes, 2.0)
        sizes = _community_sizes(random, nodes, degree)
        members = random.permutation(nodes).astype(np.int32)
        self.membership = np.empty(nodes, np.int32)
        self.membership[members] = np.repeat(np.arange(len(sizes)), sizes)

        weights = np.minimum(2 + 2 * random.pareto(_DEGREE_TAIL, nodes), 2 * nodes**0.55)
        # A hub would only repeat its edges inside a small community, so its excess goes outside.
        room = np.repeat(np.maximum(3 * np.sqrt(sizes / degree), 2), sizes)
        inside = np.minimum(weights, room).astype(np.int64)
        self._inside_tickets = np.repeat(members, inside)
        self._global_tickets = np.repeat(members, weights.astype(np.int64))
        self._ticket_counts = np.add.reduceat(inside, np.cumsum(sizes) - sizes)
        self._ticket_starts = np.cumsum(self._ticket_counts) - self._ticket_counts
        # Some of the edges drawn from the whole graph fall inside a community by chance.
        crossing = 1 - np.sum((sizes / nodes) ** 2)
        self._global_share = min(mixing / crossing, 1.0) if crossing else 1.0

    def blocks(self) -> Iterator[np.ndarray]:
        """The edges as int32 arrays of shape (m, 2), the same on every call."""
        random = np.random.default_rng([self.seed, 1])
        remaining = self.edges
        while remaining:
            first, second = self._draw(random, min(2 * remaining + 64, _EDGES_AT_ONCE))
            block = _distinct_edges(random, first, second)[:remaining]
            remaining -= len(block)
            yield block

    def lines(self) -> Iterator[bytes]:
        """The edges as blocks of tab-separated lines."""
        return (format_rows(block[:, 0], block[:, 1]) for block in self.blocks())

    def _draw(self, random: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        far = random.choice(self._global_tickets, (2, random.binomial(count, self._global_share)))
        first = random.choice(self._inside_tickets, count - far.shape[1])
        home = self.membership[first]
        steps = (random.random(len(first)) * self._ticket_counts[home]).astype(np.int64)
        second = self._inside_tickets[self._ticket_starts[home] + steps]
        return np.concatenate([first, far[0]]), np.concatenate([second, far[1]])


def _check(nodes: int, edges: int, mixing: float, seed: int) -> None:
    if not 2 <= nodes < 2**31:
        raise UsageError(f"a graph needs from 2 to {2**31 - 1:,} nodes, not {nodes:,}")
    most = nodes * (nodes - 1) // 2
    if not 0 <= edges <= most:
        raise UsageError(f"{nodes:,} nodes can have from 0 to {most:,} edges, not {edges:,}")
    if not 0 <= mixing <= 1:
        raise UsageError(f"mixing is a share from 0 to 1, not {mixing}")
    if seed < 0:
        raise UsageError(f"a seed is a whole number from 0 up, not {seed}")


def _community_sizes(random: np.random.Generator, nodes: int, degree: float) -> np.ndarray:
    """Sizes of at least 2 that sum to `nodes`, with a density exponent of 2."""
    largest = max(min(800 * degree, nodes / _FEWEST_COMMUNITIES), 4)
    smallest = min(8 * degree, largest / 2)
    inverses = random.uniform(1 / largest, 1 / smallest, int(nodes / int(smallest)) + 1)
    ends = np.cumsum((1 / inverses).astype(np.int64))
    return np.diff(ends[ends <= nodes - smallest], prepend=0, append=nodes)


def _distinct_edges(
    random: np.random.Generator, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """The pairs without loops and repeats, in random order and facing either way."""
    keys = np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)
    keys = np.sort(keys[first != second])
    keys = keys[np.diff(keys, prepend=-1) != 0]
    random.shuffle(keys)
    low, high = (keys >> 32).astype(np.int32), keys.astype(np.int32)
    swap = (low ^ high) * random.integers(2, size=len(keys), dtype=np.int32)
    return np.column_stack([low ^ swap, high ^ swap])
