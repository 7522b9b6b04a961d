"""`summarize_graph` measures a graph's structure, beside what chance would give one of its size."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from coterie.analysis.source import open_for_analysis, refuse_seed, reserve
from coterie.analysis.structure import EFFORT, Structure, measure_structure
from coterie.inputs.checks import check_seed
from coterie.stream.graph.builder import SLICE_ENTRIES
from coterie.stream.graph.csr import Graph, entry_count
from coterie.stream.graph.from_edges import EdgeSorter
from coterie.stream.runtime.scratch import Scratch

_RANDOM_BYTES = 64  # the peak of RssAnon for each edge, rounded up


@dataclass(frozen=True)
class Summary(Structure):
    random: dict[str, Structure]  # the same measures of random graphs, by the model's name


def summarize_graph(source: Any, *, random: bool = True, seed: int = 0, **options: Any) -> Summary:
    """Counts, diameter and clustering; with `random`, also of two random graphs of this size.

    The other options are those of `open_for_analysis`.

    >>> summary = summarize_graph([(1, 2), (2, 3), (1, 3), (3, 4)], random=False)
    >>> summary.diameter, summary.transitivity
    (2, 0.6)
    """
    models = {"erdos_renyi": erdos_renyi, "configuration_model": configuration_model}
    if not random:
        refuse_seed("a summary without random graphs", seed)
    check_seed(seed)
    with open_for_analysis(source, **options) as opened:
        if random:
            size = _RANDOM_BYTES * opened.edge_count
            reserve(opened, "Drawing random graphs", size, "--no-random leaves them out")
        own = measure_structure(opened.graph, EFFORT)
        others: dict[str, Structure] = {}
        for name, model in models.items() if random else ():
            opened.options.progress("Measuring random graphs", len(others), len(models))
            graph = model(opened.graph, seed, opened.scratch)
            others[name] = measure_structure(graph, EFFORT / 10)
        return Summary(**asdict(own), random=others)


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
