"""What SciPy does for analysis: leading eigenvectors, and the agreement of two groupings."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh
from scipy.special import entr

from coterie.stream.graph.csr import Graph
from coterie.stream.graph.matrices import to_scipy

_DENSE_NODES = 200


def leading_eigenvectors(matrix: sparse.csr_array, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to k of the greatest eigenvalues, falling, and their vectors as columns."""
    matrix, count = matrix.sorted_indices().astype(float), matrix.shape[0]
    if count <= max(_DENSE_NODES, 2 * k):
        values, vectors = np.linalg.eigh(matrix.toarray())
    else:
        values, vectors = eigsh(matrix, k, which="LA", v0=_start(count), tol=1e-8)
    return values[::-1][:k], vectors[:, ::-1][:, :k]


def _start(count: int) -> np.ndarray:
    """Fixed, so that results repeat, and uneven, so that no symmetry hides an eigenvector."""
    return np.random.default_rng(0).uniform(0.5, 1.5, count)


def eigenvector_centrality(graph: Graph) -> np.ndarray:
    if not graph.degrees.any():
        return np.zeros(len(graph.degrees))
    return np.abs(leading_eigenvectors(to_scipy(graph), 1)[1][:, 0])


def memberships(nodes: np.ndarray, groups: np.ndarray, count: int) -> sparse.csr_array:
    """Nodes by groups, with 1 for a member."""
    shape = count, int(groups.max()) + 1
    return sparse.csr_array((np.ones(len(nodes), np.bool_), (nodes, groups)), shape).astype(float)


def agreement(found: sparse.csr_array, truth: sparse.csr_array) -> dict[str, float]:
    """Over the nodes that the truth names.

    f1: of each group with its best match on the other side, averaged by side and then over both.
    nmi: mutual information over mean entropy, if neither side overlaps.
    """
    known = np.flatnonzero(truth.sum(axis=1))
    found, truth = found[known], truth[known]
    shared, sizes, true_sizes = (found.T @ truth).tocoo(), found.sum(axis=0), truth.sum(axis=0)
    f1 = shared.copy()
    f1.data = 2 * shared.data / (sizes[shared.row] + true_sizes[shared.col])
    sides = (
        f1.max(axis=axis).sum() / np.count_nonzero(x) for axis, x in ((1, sizes), (0, true_sizes))
    )
    measures = {"f1": float(sum(sides) / 2)}
    if found.nnz == truth.nnz == len(known):
        ours, theirs, joint = (entr(x / len(known)).sum() for x in (sizes, true_sizes, shared.data))
        measures["nmi"] = float(2 - 2 * joint / (ours + theirs)) if ours + theirs else 1.0
    return measures
