"""Random graphs of the same size as a given one, to show what its measures would be by chance."""

import numpy as np

from coterie.stream.graph.builder import SLICE_ENTRIES
from coterie.stream.graph.csr import Graph, entry_count
from coterie.stream.graph.from_edges import EdgeSorter
from coterie.stream.runtime.scratch import Scratch


def erdos_renyi(like: Graph, seed: int, scratch: Scratch) -> Graph:
    """As many nodes and edges, with every pair equally likely."""
    count, edges = len(like.degrees), entry_count(like) // 2
    random = np.random.default_rng(seed)
    pairs = random.choice(count * (count - 1) // 2, edges, replace=False, shuffle=False)
    # Going up to half way round a ring of the nodes numbers each pair once.
    steps, first = np.divmod(pairs, count)
    return _graph(first, (first + steps + 1) % count, count, scratch)


def configuration_model(like: Graph, seed: int, scratch: Scratch) -> Graph:
    """The same ends of edges, paired at random. Loops and repeats are dropped."""
    ends = np.repeat(np.arange(len(like.degrees), dtype=np.int32), like.degrees)
    np.random.default_rng(seed).shuffle(ends)
    return _graph(ends[::2], ends[1::2], len(like.degrees), scratch)


def _graph(first: np.ndarray, second: np.ndarray, count: int, scratch: Scratch) -> Graph:
    sorter = EdgeSorter(scratch)
    for start in range(0, len(first), SLICE_ENTRIES):
        low, high = (x[start : start + SLICE_ENTRIES].astype(np.int32) for x in (first, second))
        sorter.add(low, high, np.ones(len(low)))
    return sorter.graph(count, 1.0)
