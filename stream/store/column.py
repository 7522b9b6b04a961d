"""A fixed-width array per node, held on the heap and stored as a full copy followed by patches."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

_PIECE_BYTES = 1 << 18
_SCATTERED = -1  # in place of a piece's start: int64 indices come before its values


@dataclass(frozen=True)
class ColumnSpec:
    name: str
    dtype: type
    default: float = 0  # of every element that was never written


class Column:
    """The writer changes `array` in place, and says where with `touch`.

    A piece is two int64 (its start, its count) and that many values.
    """

    def __init__(self, spec: ColumnSpec) -> None:
        self.spec = spec
        self.array: np.ndarray = np.empty(0, spec.dtype)
        self._room = self.array
        self._saved = 0
        self._touched: list[np.ndarray] = []

    def grow(self, length: int) -> np.ndarray:
        """Lengthen the array to at least `length`, and return it."""
        old = len(self.array)
        if length > len(self._room):
            self._room = np.empty(max(length, old + old // 2), self.spec.dtype)
            self._room[:old] = self.array
        if length > old:
            self._room[old:length] = self.spec.default
            self.array = self._room[:length]
        return self.array

    def append(self, values: np.ndarray) -> None:
        old = len(self.array)
        self.grow(old + len(values))[old:] = values

    def set(self, indices: np.ndarray, values: np.ndarray | float) -> None:
        self.array[indices] = values
        self.touch(indices)

    def assign(self, values: np.ndarray) -> None:
        """Replace all values. A column never shrinks, so any past their end get the default."""
        array, count = self.grow(len(values)), len(values)
        self.touch(np.flatnonzero(array[:count] != values))
        self.touch(count + np.flatnonzero(array[count:] != self.spec.default))
        array[:count], array[count:] = values, self.spec.default

    def touch(self, indices: np.ndarray) -> None:
        if len(indices):  # or the list would grow with every commit that has nothing to save
            self._touched.append(indices)

    def unsaved_bytes(self) -> int:
        touched = sum(map(len, self._touched)) * (8 + self.array.itemsize)
        return touched + (len(self.array) - self._saved) * self.array.itemsize

    def pieces(self, whole: bool) -> Iterator[bytes]:
        """What must be stored: everything, or the changes since the last call."""
        step = _PIECE_BYTES // self.array.itemsize
        for start in range(0 if whole else self._saved, len(self.array), step):
            yield _piece(start, self.array[start : start + step])
        if self._touched and not whole:
            touched = np.concatenate(self._touched, dtype=np.int64)
            touched = touched[touched < self._saved]
            for start in range(0, len(touched), step):
                indices = touched[start : start + step]
                yield _piece(_SCATTERED, indices, self.array[indices])
        self._saved, self._touched = len(self.array), []

    def load(self, pieces: Iterator[np.ndarray], length: int) -> None:
        self.grow(length)
        for piece in pieces:
            start, count = np.frombuffer(piece, np.int64, 2).tolist()
            if start == _SCATTERED:
                indices = np.frombuffer(piece, np.int64, count, 16)
                self.array[indices] = np.frombuffer(piece, self.spec.dtype, count, 16 + 8 * count)
            else:
                self.array[start : start + count] = np.frombuffer(piece, self.spec.dtype, count, 16)
        self._saved = length


def _piece(start: int, *arrays: np.ndarray) -> bytes:
    header = np.array([start, len(arrays[0])], np.int64)
    return b"".join(array.tobytes() for array in (header, *arrays))
