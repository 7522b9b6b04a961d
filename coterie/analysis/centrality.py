"""`centrality` gives each node a score for how central it is."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from coterie.analysis.methods import CENTRALITIES
from coterie.analysis.pagerank import pagerank
from coterie.analysis.source import MATRIX_BYTES, open_for_analysis, refuse_seed, reserve
from coterie.analysis.structure import EFFORT, betweenness, closeness, local_clustering
from coterie.inputs.checks import check_count, check_method, check_seed
from coterie.stream.errors import UsageError
from coterie.stream.graph.node_result import NodeResult, node_rows

_FEWEST_SAMPLES = 32


@dataclass(frozen=True)
class Centrality(NodeResult):
    """`ids[i]` has `scores[i]`. Ids are in order of first appearance."""

    method: str
    scores: np.ndarray
    samples: int | None = None  # the sources of an estimate; None if the scores are exact

    def top(self, n: int | None = None) -> list[tuple[str, float]]:
        """Ids and scores, best first."""
        order = self._order(n)
        return list(zip(map(self.names.at, order), self.scores[order].tolist(), strict=True))

    def rows(self, n: int | None = None) -> Iterator[bytes]:
        short = self.scores.astype(np.float32) if self.scores.dtype.kind == "f" else self.scores
        return node_rows(self.names, self._order(n), short)

    def _order(self, n: int | None) -> np.ndarray:
        return np.argsort(-self.scores, kind="stable")[:n]


def centrality(
    source: Any,
    method: str = "pagerank",
    *,
    damping: float | None = None,
    samples: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Centrality:
    """A score for each node. The other options are those of `open_for_analysis`.

    damping: for pagerank, the chance of following an edge; 0.85 by default.
    samples: for closeness and betweenness, how many sources; by default all, on small graphs.

    >>> centrality([("a", "b"), ("b", "c")], "degree").top(1)
    [('b', 2)]
    """
    check_method(method, CENTRALITIES, damping=damping, samples=samples)
    check_count("samples", samples, 2)
    if "samples" not in CENTRALITIES[method]:
        refuse_seed(method, seed)
    if damping is not None and not 0 <= damping <= 0.99:
        raise UsageError(f"the damping is {damping!r}; give a number from 0 to 0.99")
    check_seed(seed)
    with open_for_analysis(source, **options) as opened:
        if method in ("closeness", "betweenness"):
            affordable = int(EFFORT / (2 * opened.edge_count + 20 * opened.names.size))
            samples = samples or max(affordable, _FEWEST_SAMPLES)
            measure = closeness if method == "closeness" else betweenness
            scores, sampled = measure(opened.graph, samples, seed)
            return Centrality(opened.names, method, scores, samples if sampled else None)
        if method == "pagerank":
            damping = 0.85 if damping is None else damping
            scores = pagerank(opened.followers, damping, opened.options.progress)
        elif method == "degree":
            scores = opened.graph.degrees
        elif method == "clustering":
            scores = local_clustering(opened.graph)
        else:
            from coterie.analysis.spectral import eigenvector_centrality

            size = MATRIX_BYTES * opened.edge_count + 400 * opened.names.size
            reserve(opened, "Eigenvector centrality", size, "--method pagerank streams")
            scores = eigenvector_centrality(opened.graph)
        return Centrality(opened.names, method, scores)
