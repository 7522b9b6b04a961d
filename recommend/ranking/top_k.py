"""Finding the greatest few of many numbers inside a kernel, with little to compile."""

import numpy as np

from coterie.stream.runtime.jit import kernel

_BINS = 512
_BIN_SHIFT = 17  # 64 bins for each halving of a float32


@kernel
def strongest(values: np.ndarray, most: int) -> np.ndarray:
    """The indices of the `most` greatest float32 values, none negative, the greatest first.

    The bits of such floats rise with their values. They are binned by their distance from the
    greatest, and only the bins that are needed are sorted.
    """
    bits, top = values.view(np.int32), 0
    for value in bits:
        top = max(top, value)
    places = np.zeros(_BINS + 1, np.int32)
    for value in bits:
        places[np.uint32(min((top - value) >> _BIN_SHIFT, _BINS - 1) + 1)] += 1
    last = 0
    while last < _BINS - 1 and places[last] + places[last + 1] < most:
        places[last + 1] += places[last]
        last += 1
    best = np.empty(min(most, len(bits)), np.uint32)
    starts = places[: last + 1].copy()
    for index in range(len(bits)):
        bin_ = min((top - bits[index]) >> _BIN_SHIFT, _BINS - 1)
        if bin_ <= last:
            at = places[bin_]
            places[bin_] = min(at + 1, len(best))
            while at > starts[bin_] and bits[best[at - 1]] < bits[index]:
                if at < len(best):
                    best[at] = best[at - 1]
                at -= 1
            if at < len(best):
                best[at] = index
    return best
