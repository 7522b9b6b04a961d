"""A graph's structure, its central nodes, and its most influential ones.

Each function takes a store's folder or anything that `Coterie.ingest` reads, and the options of
`open_subject`: partition, memory, seed, kind, columns, encoding, format and progress.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from coterie.analysis.methods import CENTRALITIES, MODELS
from coterie.analysis.pagerank import pagerank
from coterie.analysis.source import Subject, open_subject, refuse_seed
from coterie.analysis.structure import (
    Structure,
    betweenness,
    closeness,
    local_clustering,
    measure_structure,
)
from coterie.inputs.checks import check_count, check_method
from coterie.stream.errors import InputError, UsageError, warn_of
from coterie.stream.events.interner import Interner
from coterie.stream.events.strings import StringArray, pack_strings
from coterie.stream.events.tsv import Picked, format_rows
from coterie.stream.plurals import counted

# About how many edges the searches of one measure may read, unless that leaves too few of them.
_EFFORT, _RANDOM_EFFORT, _FEWEST_SAMPLES = 2e9, 2e8, 32
# Peaks of RssAnon for each edge, rounded up.
_RANDOM_BYTES, MATRIX_BYTES, NETWORKIT_BYTES = 64, 128, 192
_ROWS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Summary(Structure):
    random: dict[str, Structure]  # the same measures of random graphs, by the model's name


@dataclass(frozen=True)
class Centrality:
    """`ids[i]` has `scores[i]`. Ids are in order of first appearance."""

    method: str
    names: StringArray
    scores: np.ndarray
    samples: int | None = None  # the sources of an estimate; None if the scores are exact

    @cached_property
    def ids(self) -> list[str]:
        return self.names.tolist()

    def top(self, n: int | None = None) -> list[tuple[str, float]]:
        """Ids and scores, best first."""
        order = self._order(n)
        return list(zip(map(self.names.at, order), self.scores[order].tolist(), strict=True))

    def rows(self, n: int | None = None) -> Iterator[bytes]:
        order = self._order(n)
        for start in range(0, len(order), _ROWS_AT_ONCE):
            some = order[start : start + _ROWS_AT_ONCE]
            scores = self.scores[some]
            short = scores.astype(np.float32) if scores.dtype.kind == "f" else scores
            yield format_rows(Picked(self.names, some), short)

    def _order(self, n: int | None) -> np.ndarray:
        return np.argsort(-self.scores, kind="stable")[:n]


@dataclass(frozen=True)
class Influence:
    method: str
    probabilities: str  # "weights", "shares" or "uniform"
    seeds: list[str]  # best first, if they were chosen
    spread: float  # the mean number reached, seeds included, in fresh simulations
    standard_error: float
    runs: int


def summarize_graph(source: Any, *, random: bool = True, **options: Any) -> Summary:
    """Counts, diameter and clustering; with `random`, also of two random graphs of this size.

    >>> summary = summarize_graph([(1, 2), (2, 3), (1, 3), (3, 4)], random=False)
    >>> summary.diameter, summary.transitivity
    (2, 0.6)
    """
    from coterie.analysis.null_models import configuration_model, erdos_renyi

    models = {"erdos_renyi": erdos_renyi, "configuration_model": configuration_model}
    if not random:
        refuse_seed("a summary without random graphs", options)
    with open_subject(source, **options) as subject:
        if random:
            size = _RANDOM_BYTES * subject.edges
            subject.reserve("Drawing random graphs", size, "--no-random leaves them out")
        own = measure_structure(subject.links, _EFFORT)
        others: dict[str, Structure] = {}
        for name, model in models.items() if random else ():
            subject.progress("Measuring random graphs", len(others), len(models))
            graph = model(subject.links, subject.seed, subject.opened.scratch)
            others[name] = measure_structure(graph, _RANDOM_EFFORT)
        return Summary(**asdict(own), random=others)


def centrality(
    source: Any,
    method: str = "pagerank",
    *,
    damping: float | None = None,
    samples: int | None = None,
    **options: Any,
) -> Centrality:
    """A score for each node.

    damping: for pagerank, the chance of following an edge; 0.85 by default.
    samples: for closeness and betweenness, how many sources; by default all, on small graphs.

    >>> centrality([("a", "b"), ("b", "c")], "degree").top(1)
    [('b', 2)]
    """
    check_method(method, CENTRALITIES, damping=damping, samples=samples)
    check_count("samples", samples, 2)
    if "samples" not in CENTRALITIES[method]:
        refuse_seed(method, options)
    if damping is not None and not 0 <= damping <= 0.99:
        raise UsageError(f"the damping is {damping!r}; give a number from 0 to 0.99")
    with open_subject(source, **options) as subject:
        if method in ("closeness", "betweenness"):
            return _by_paths(subject, method, samples)
        if method == "pagerank":
            damping = 0.85 if damping is None else damping
            scores = pagerank(subject.followers, damping, subject.progress)
        elif method == "degree":
            scores = subject.links.degrees
        elif method == "clustering":
            scores = local_clustering(subject.links)
        else:
            from coterie.analysis.spectral import eigenvector_centrality

            size = MATRIX_BYTES * subject.edges + 400 * subject.names.size
            subject.reserve("Eigenvector centrality", size, "--method pagerank streams")
            scores = eigenvector_centrality(subject.links)
        return Centrality(method, subject.names, scores)


def _by_paths(subject: Subject, method: str, samples: int | None) -> Centrality:
    count = subject.names.size
    samples = samples or max(int(_EFFORT / (2 * subject.edges + 20 * count)), _FEWEST_SAMPLES)
    measure = closeness if method == "closeness" else betweenness
    scores, sampled = measure(subject.links, samples, subject.seed)
    return Centrality(method, subject.names, scores, samples if sampled else None)


def influence(
    source: Any,
    method: str = "cascade",
    *,
    k: int | None = None,
    seeds: Iterable[str | int] | None = None,
    probability: float | str | None = None,
    runs: int = 1000,
    **options: Any,
) -> Influence:
    """Choose `k` seeds (10 by default) that spread far, or measure the spread of given `seeds`.

    Influence passes between friends, and from the trusted to those who trust them.
    probability: of every edge, or "weights" if each edge's weight is its probability. By default
        that is its share of the weight into the node.

    >>> influence([("a", "hub"), ("b", "hub")], kind="trust", k=1).seeds
    ['hub']
    """
    from coterie.analysis import influence as spreading

    check_method(method, MODELS)
    check_count("k", k, 1)
    check_count("runs", runs, 2, 10**7)
    if k is not None and seeds is not None:
        raise UsageError("-k chooses seeds and --seeds gives them; use only one")
    uniform = isinstance(probability, Real) and 0 <= float(probability) <= 1
    if not uniform and probability not in (None, "weights"):
        raise UsageError(
            f"the probability is {probability!r}; give a number from 0 to 1, or the word weights"
        )
    with open_subject(source, **options) as subject:
        names, seed, progress = subject.names, subject.seed, subject.progress
        if k is not None and k > names.size:
            raise InputError(
                f"cannot choose {k:,} seeds among {counted(names.size, 'nodes')}; lower k"
            )
        graphs, scale = (subject.followers, subject.leaders), subject.opened.scale()
        lightest, heaviest = (x / scale for x in spreading.weight_range(subject.followers))
        if probability == "weights" and heaviest > 1:
            raise InputError(
                f"an edge weighs {heaviest:g}, which is no probability; "
                "scale the weights to at most 1, or leave the probability out"
            )
        if probability is None and lightest < 1 and heaviest <= 1:
            warn_of(["no weight is over 1; if they are probabilities, set probability to weights"])
        model, rule = spreading.contagion(*graphs, scale, method == "threshold", probability)
        if seeds is None:
            size = spreading.SAMPLE_BYTES * spreading.MOST_MEMBERS
            subject.reserve("Choosing seeds", size, "--seeds measures your own with no samples")
            nodes = spreading.choose_seeds(model, k or min(10, names.size), seed, progress)
        else:
            nodes = _find_seeds(names, [seeds] if isinstance(seeds, str) else list(seeds))
        spread, error = spreading.simulate(model, nodes, runs, seed, progress)
        return Influence(method, rule, list(map(names.at, nodes)), spread, error, runs)


def _find_seeds(names: StringArray, seeds: Sequence[str | int]) -> np.ndarray:
    if not (ids := list(dict.fromkeys(map(str, seeds)))):
        raise UsageError("there are no seeds; name at least one, or choose some with -k")
    interner = Interner()
    interner.extend(names)
    nodes = interner.find_all(pack_strings(ids))
    if nodes.min() < 0:
        raise InputError(f"the seed {ids[nodes.argmin()]!r} is not in the graph; check its id")
    return nodes
