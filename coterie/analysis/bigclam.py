"""Overlapping communities by BigCLAM (Yang and Leskovec).

Each node has a strength in each community. Two nodes are joined with probability
1 - exp(-(background + the dot product of their strengths)). Edge weights are not used.
"""

import math

import numpy as np
from scipy.linalg import qr

from coterie.analysis.spectral import leading_eigenvectors
from coterie.stream.graph.csr import Graph, edges_of, entry_count
from coterie.stream.graph.matrices import to_scipy
from coterie.stream.runtime.jit import hot, inline, kernel
from coterie.stream.runtime.progress import Progress
from coterie.stream.runtime.random import shuffled

MOST_GUESSED = 50
_MOST_PASSES, _LEAST_GAIN = 200, 1e-4  # the gain in log-likelihood, for each end of an edge
_MOST_STRENGTH = 3.0  # in a clique, strengths would grow without end
_TRIES, _SHRINK, _ENOUGH = 12, 0.3, 0.05  # of the line search


def bigclam(graph: Graph, k: int | None, seed: int, progress: Progress) -> np.ndarray:
    """Nodes by communities: the strength of each member, and 0 for the others."""
    count, entries = len(graph.degrees), entry_count(graph)
    if not entries:
        return np.zeros((count, 1))
    strengths, order = _first_strengths(graph, k), shuffled(count, seed)
    for done in range(_MOST_PASSES):
        progress("BigCLAM passes", done, None)
        if _ascend(graph, strengths, strengths.sum(axis=0), order) < _LEAST_GAIN * entries:
            break
    # Two members are likelier to be joined than two nodes picked at random.
    least = math.sqrt(-math.log1p(-min(entries / count / (count - 1), 0.5)))
    strengths[strengths < least] = 0
    return strengths


def _first_strengths(graph: Graph, k: int | None) -> np.ndarray:
    """The leading eigenvectors, turned so that k very different nodes each lie along an axis.

    With no k, there is one for each eigenvalue above those of a random graph of these degrees.
    """
    matrix = to_scipy(graph)
    matrix.data[:] = 1
    values, vectors = leading_eigenvectors(matrix, k or MOST_GUESSED)
    if k is None:
        noise = 2 * math.sqrt(np.square(graph.degrees, dtype=float).sum() / matrix.nnz)
        k = max(2, int((values > noise).sum()))
    values, vectors = values[:k], vectors[:, :k]
    pivots = qr(vectors.T, mode="r", pivoting=True)[1][:k]
    left, _, right = np.linalg.svd(vectors[pivots].T)
    return np.clip((vectors * np.sqrt(np.abs(values))) @ (left @ right), 0, _MOST_STRENGTH)


@kernel
def _ascend(graph: Graph, strengths: np.ndarray, totals: np.ndarray, order: np.ndarray) -> float:
    """One step of projected gradient ascent for each node. Returns the gain in log-likelihood."""
    k, gain = len(totals), 0.0
    slope, trial = np.empty(k), np.empty(k)
    for node in order:
        own, neighbors = strengths[node], edges_of(graph, node)[0]
        for group in range(k):
            totals[group] -= own[group]
            slope[group] = -totals[group]
        for other in neighbors:
            pull = -1 / math.expm1(-_dot(own, strengths[other]) - 1 / len(strengths))
            for group in range(k):
                slope[group] += pull * strengths[other, group]
        before, step = _likelihood(own, neighbors, strengths, totals), 1 / (1 + len(neighbors))
        for _ in range(_TRIES):
            promised = 0.0
            for group in range(k):
                trial[group] = min(max(own[group] + step * slope[group], 0), _MOST_STRENGTH)
                promised += slope[group] * (trial[group] - own[group])
            gained = _likelihood(trial, neighbors, strengths, totals) - before
            if gained >= _ENOUGH * promised:
                gain += gained
                for group in range(k):
                    own[group] = trial[group]
                break
            step *= _SHRINK
        for group in range(k):
            totals[group] += own[group]
    return gain


@hot
def _likelihood(
    own: np.ndarray, neighbors: np.ndarray, strengths: np.ndarray, others: np.ndarray
) -> float:
    """The logarithm, for one node's row. `others` sums the strengths of all other nodes."""
    total = -_dot(own, others)
    for other in neighbors:
        product = _dot(own, strengths[other])
        total += math.log(-math.expm1(-product - 1 / len(strengths))) + product
    return total


@inline
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for at in range(len(left)):
        total += left[at] * right[at]
    return total
