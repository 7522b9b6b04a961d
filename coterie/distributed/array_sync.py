"""Keeping the workers' copies of the client's arrays up to date, by sending only what changed."""

from typing import NamedTuple

import numpy as np

Arrays = dict[str, np.ndarray]


def pack_mask(mask: np.ndarray) -> np.ndarray:
    """As indices or as bits, whichever is shorter."""
    if 32 * np.count_nonzero(mask) < len(mask):
        return np.flatnonzero(mask).astype(np.int32)
    return np.packbits(mask)


def marked(packed: np.ndarray) -> np.ndarray:
    """The indices in a packed mask."""
    return np.flatnonzero(np.unpackbits(packed).view(bool)) if packed.dtype == np.uint8 else packed


class Change(NamedTuple):
    where: np.ndarray | None  # a packed mask, or None for the whole array
    values: np.ndarray


class ArraySync:
    """The client's record of what the workers have."""

    def __init__(self, level: int = -1) -> None:
        self.level = level
        self._sent: Arrays = {}

    def changes(self, changing: Arrays, fixed: Arrays) -> dict[str, Change]:
        """What to send. Fixed arrays are never written to, so they need no comparing."""
        changes = {
            name: Change(None, array)
            for name, array in fixed.items()
            if self._sent.get(name) is not array
        }
        self._sent |= fixed
        for name, array in changing.items():
            if name not in self._sent:
                changes[name], self._sent[name] = Change(None, array), array.copy()
            elif (differs := array != self._sent[name]).any():
                where = np.flatnonzero(differs)
                self._sent[name][where] = values = array[where]
                changes[name] = Change(pack_mask(differs), values)
        return changes


def apply_changes(arrays: Arrays, changes: dict[str, Change]) -> None:
    for name, (where, values) in changes.items():
        if where is None:
            arrays[name] = values
        else:
            arrays[name][marked(where)] = values
