"""Finding a graph's communities, and scoring them beside a store's live partitions."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from coterie.analysis.bigclam import MOST_GUESSED, bigclam
from coterie.analysis.methods import DETECTORS
from coterie.analysis.source import (
    MATRIX_BYTES,
    live_partitions,
    open_for_analysis,
    refuse_seed,
    reserve,
)
from coterie.analysis.spectral import agreement, memberships
from coterie.inputs.checks import check_count, check_method, check_seed, is_store
from coterie.inputs.labels import read_communities, read_labels
from coterie.partition.kway.metrics import score_parts
from coterie.stream.errors import InputError
from coterie.stream.events.tsv import Picked, format_rows
from coterie.stream.graph.node_result import NodeResult
from coterie.stream.graph.source import GraphSource
from coterie.stream.plurals import counted
from coterie.stream.runtime.optional import importing_extra

GIRVAN_NEWMAN_EDGES = 1000
_NETWORKIT_BYTES = 192  # the peak of RssAnon for each edge and node, rounded up
_STRENGTH_BYTES = 56  # for each node and community, with the eigenvectors that it starts from
_STREAMING = "coterie partition streams"


@dataclass(frozen=True)
class Communities(NodeResult):
    """`ids[i]` belongs most to `parts[i]`, and to each community in row i of `members`.

    Communities are numbered from 0, largest first. `measures` and `live` hold the number of
    communities, modularity and cut, and with a truth f1 and nmi: of these, and of the partitions
    that a store keeps.
    """

    method: str
    parts: np.ndarray
    members: sparse.csr_array
    measures: dict[str, float]
    live: dict[str, float] | None

    def groups(self) -> list[list[str]]:
        """The ids in each community."""
        columns = self.members.tocsc()
        ids = np.array(self.ids, object)[columns.indices]
        return [group.tolist() for group in np.split(ids, columns.indptr[1:-1])]

    def rows(self, strongest: bool = False) -> Iterator[bytes]:
        """Of id and community: one for each membership, or only for each node's strongest."""
        every = np.arange(len(self.parts)), self.parts
        nodes, groups = every if strongest else self.members.nonzero()
        yield format_rows(Picked(self.names, nodes), groups)


def communities(
    source: Any,
    method: str = "leiden",
    *,
    k: int | None = None,
    truth: Any = None,
    seed: int = 0,
    **options: Any,
) -> Communities:
    """Group the nodes. The other options are those of `open_for_analysis`.

    k: for girvan-newman and bigclam, how many communities; by default the graph decides.
    truth: known communities, as a mapping, or a file of id and label with a row a membership.

    >>> communities([(1, 2), (2, 3), (1, 3), (4, 5)], "bigclam", k=2).groups()
    [['1', '2', '3'], ['4', '5']]
    """
    check_method(method, DETECTORS, k=k)
    check_count("k", k, 1)
    if method == "girvan-newman":
        refuse_seed(method, seed)
    check_seed(seed)
    with open_for_analysis(source, **options) as opened:
        if k is not None and k > opened.names.size:
            nodes = counted(opened.names.size, "nodes")
            raise InputError(f"cannot find {k:,} communities in {nodes}")
        known = None if truth is None else _read_truth(truth, opened)
        if method == "bigclam":
            parts, members = _overlapping(opened, k, seed)
        else:
            parts, members = _disjoint(_detect(opened, method, k, seed))
        order = np.argsort(-(sizes := members.sum(axis=0)), kind="stable")
        parts = np.argsort(order).astype(np.int32)[parts]
        members = members[:, order[: np.count_nonzero(sizes)]].sorted_indices()
        live = None
        if is_store(source):
            live = _measure(opened, *_disjoint(live_partitions(opened)), known)
        measures = _measure(opened, parts, members, known)
        return Communities(opened.names, method, parts, members, measures, live)


def _detect(opened: GraphSource, method: str, k: int | None, seed: int) -> np.ndarray:
    if method == "girvan-newman" and opened.edge_count > GIRVAN_NEWMAN_EDGES:
        raise InputError(
            f"girvan-newman takes up to {GIRVAN_NEWMAN_EDGES:,} edges, and this graph has "
            f"{opened.edge_count:,}; use --method leiden"
        )
    with importing_extra("analysis"):
        from coterie.analysis.networkit_adapter import by_modularity, girvan_newman

    size = _NETWORKIT_BYTES * (opened.edge_count + opened.names.size)
    reserve(opened, method.title(), size, _STREAMING)
    if method == "girvan-newman":
        return girvan_newman(opened.graph, k)
    return by_modularity(opened.graph, method, seed)


def _disjoint(labels: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
    parts = np.unique(labels, return_inverse=True)[1].astype(np.int32)
    return parts, memberships(np.arange(len(parts)), parts, len(parts))


def _overlapping(
    opened: GraphSource, k: int | None, seed: int
) -> tuple[np.ndarray, sparse.csr_array]:
    size = MATRIX_BYTES * opened.edge_count + _STRENGTH_BYTES * opened.names.size * (
        k or MOST_GUESSED
    )
    reserve(opened, "BigCLAM", size, f"a lower -k needs less, and {_STREAMING}")
    strengths = bigclam(opened.graph, k, seed, opened.options.progress)
    # Nodes that belong nowhere make one more community, so that every node has a row.
    strengths = np.column_stack([strengths, ~strengths.any(axis=1)])
    nodes, groups = strengths.nonzero()
    return strengths.argmax(axis=1), memberships(nodes, groups, len(strengths))


def _read_truth(truth: Any, opened: GraphSource) -> sparse.csr_array:
    by_line = isinstance(truth, str | Path) and ".cmty" in Path(truth).suffixes
    labels = read_communities(Path(truth), opened) if by_line else read_labels(truth, opened)
    if labels is None or not len(labels.nodes):
        raise InputError("the truth names no node of this graph; give rows of id and community")
    return memberships(labels.nodes, labels.codes, opened.names.size)


def _measure(
    opened: GraphSource,
    parts: np.ndarray,
    members: sparse.csr_array,
    truth: sparse.csr_array | None,
) -> dict[str, float]:
    score = score_parts(opened.graph, parts, np.ones(members.shape[1]))
    measures = {"communities": score.k, "modularity": score.modularity, "cut": score.cut}
    return measures if truth is None else measures | agreement(members, truth)
