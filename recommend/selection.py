"""Finding the greatest few of many numbers inside a kernel, with little to compile."""

import numpy as np

from coterie.stream.jit import hot, kernel


@hot
def _sink(values: np.ndarray, heap: np.ndarray, place: int, size: int) -> None:
    """Restore a heap of indices that has the least value on top."""
    index = heap[place]
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += values[heap[min(child + 1, size - 1)]] < values[heap[child]]
        if values[heap[child]] >= values[index]:
            break
        heap[place], place = heap[child], child
    heap[place] = index


@kernel
def strongest(values: np.ndarray, most: int) -> np.ndarray:
    """The indices of the `most` greatest float32 values, the greatest first."""
    size = min(most, len(values))
    heap = np.empty(size, np.uint32)
    for place in range(size - 1, -1, -1):
        heap[place] = place
        _sink(values, heap, place, size)
    for index in range(size, len(values) if size else 0):
        if values[index] > values[heap[0]]:
            heap[0] = index
            _sink(values, heap, np.int64(0), size)
    for end in range(size - 1, 0, -1):
        heap[0], heap[end] = heap[end], heap[0]
        _sink(values, heap, np.int64(0), end)
    return heap
