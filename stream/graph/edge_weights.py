"""What is typical of a graph's edge weights, measured so that no one weight decides it."""

import numpy as np

from coterie.stream.graph.csr import Graph, edges_of
from coterie.stream.graph.shares import over_shares
from coterie.stream.runtime.jit import inline, kernel

_EXPONENTS, _BIAS = 2048, 1023  # of a float64
_BIN_SHIFT = 19  # leaves a float32's exponent and four more bits


def count_exponents(weights: np.ndarray) -> np.ndarray:
    """How many of some positive float64s have each binary exponent. Such counts can be added."""
    return np.bincount(weights.view(np.int64) >> 52, minlength=_EXPONENTS)


def no_exponents() -> np.ndarray:
    return np.zeros(_EXPONENTS, np.int64)


def weight_scale(exponents: np.ndarray) -> float:
    """A power of two that brings the median weight well within float32; 1 for ordinary ones."""
    median = int(np.searchsorted(np.cumsum(exponents), exponents.sum() / 2)) - _BIAS
    return (
        1.0 if not exponents.any() or -20 < median < 40 else 2.0 ** -min(max(median, -1000), 1000)
    )


@inline
def scaled(weight: float, scale: float) -> float:
    """A weight as a graph holds it. Outliers are bounded, so that sums fit a float32."""
    return min(max(weight * scale, 1e-30), 1e24)


@inline
def bin_of(weight: float) -> np.uint32:
    """A weight's leading bits, which rise with a positive float."""
    return np.float32(weight).view(np.uint32) >> _BIN_SHIFT


def weight_histogram(graph: Graph) -> np.ndarray:
    """The ends of edges, by `bin_of`."""
    return np.sum(over_shares(graph, _count_bins), axis=0)


def mean_weight(graph: Graph) -> float:
    """Roughly, with the heaviest hundredth no heavier than the rest. It is 1 if there are none."""
    counts = weight_histogram(graph)
    if not (ends := int(counts.sum())):
        return 1.0
    top = np.searchsorted(np.cumsum(counts), max(ends - max(ends // 100, 2), 1))
    bins = np.minimum(np.arange(len(counts)), top).astype(np.uint32)
    return float(counts @ (bins << _BIN_SHIFT).view(np.float32).astype(float)) / ends


@kernel
def _count_bins(graph: Graph) -> np.ndarray:
    counts = np.zeros(1 << (31 - _BIN_SHIFT), np.int64)
    for node in range(len(graph.sizes)):
        for weight in edges_of(graph, node)[1]:
            counts[bin_of(weight)] += 1
    return counts
