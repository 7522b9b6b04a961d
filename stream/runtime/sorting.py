"""Stable orders of integers, several times faster than NumPy's own."""

import numpy as np


def stable_order(keys: np.ndarray) -> np.ndarray:
    """A stable argsort of keys that are not negative and leave room for their index in 64 bits.

    NumPy sorts plain integers with vector instructions, several times faster than it argsorts.
    """
    bits = len(keys).bit_length()
    packed = keys.astype(np.uint64)
    packed <<= bits
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    packed &= (1 << bits) - 1
    return packed.view(np.int64)


def pair_order(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The stable order of int32 pairs by row, then column."""
    row_bits, column_bits = (int(x.max(initial=0)).bit_length() for x in (rows, columns))
    if row_bits + column_bits + len(rows).bit_length() <= 64:
        return stable_order(rows.astype(np.int64) << column_bits | columns)
    order = stable_order(columns)
    return order[stable_order(rows[order])]
