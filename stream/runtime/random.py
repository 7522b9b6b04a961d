"""Random numbers for kernels, with no hidden state: each is a hash of a seed and a counter."""

import numpy as np

from coterie.stream.runtime.jit import inline, kernel


@inline
def draw(seed: int, counter: int) -> np.int64:
    """31 well-mixed bits."""
    bits = np.uint64(seed) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(counter) + np.uint64(1)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(33))


@kernel
def shuffled(count: int, seed: int) -> np.ndarray:
    order = np.zeros(count, np.int32)
    for index in range(count):
        other = draw(seed, index) * (index + 1) >> 31
        order[index] = order[other]
        order[other] = index
    return order
