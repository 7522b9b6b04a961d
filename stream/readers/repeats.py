"""Adding up the repeated entries of a matrix, in memory that does not grow with their number.

Each block of entries is sorted by a hash of the pair, and all but the last go to a file. The
repeats of a pair then lie in the same range of hashes in every block.
"""

import contextlib
import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np

from coterie.stream.runtime.spill import spill_folder

_BLOCK = 1 << 19
_ODD = np.uint64(0x9E3779B97F4A7C15)  # multiplying by it gives each pair a hash of its own
_ENTRY = np.dtype(
    [
        ("hash", np.uint64),
        ("ends", np.int32, 2),
        ("numbers", np.float64, 2),
        ("place", np.int64),  # in the order of arrival; -1 once it is added to an earlier entry
    ]
)


class EntrySums(contextlib.ExitStack):
    """An entry has two ends and two numbers. The first numbers add up; `merge` joins the others.

    If the matrix is `symmetric`, (i, j) repeats (j, i).
    """

    def __init__(self, symmetric: bool, merge: np.ufunc) -> None:
        super().__init__()
        self.count = 0
        self._symmetric, self._merge = symmetric, merge
        self._waiting, self._sealed = [np.empty(0, _ENTRY)], 0
        self._file: IO[bytes] | None = None
        self._lengths: list[int] = []

    def add(self, ends: np.ndarray, numbers: np.ndarray) -> None:
        entries, (first, second) = np.empty(len(ends), _ENTRY), ends.T
        if self._symmetric:
            first, second = np.minimum(first, second), np.maximum(first, second)
        entries["hash"] = (first << 32 | second).astype(np.uint64) * _ODD
        entries["ends"], entries["numbers"] = ends, numbers
        entries["place"] = self.count + np.arange(len(ends))
        self._waiting.append(entries)
        self.count += len(entries)
        if self.count - self._sealed >= _BLOCK:
            if self._file is None:
                self._file = self.enter_context(tempfile.TemporaryFile(dir=spill_folder()))  # noqa: SIM115
            block = self._seal()
            self._file.write(block.data)
            self._lengths.append(len(block))

    def sums(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of ends and numbers, with each pair once, where it first came."""
        blocks = [self._seal()]
        if self._file is not None:
            self._file.flush()
            mapped = np.asarray(np.memmap(self._file, _ENTRY, "r+"))
            blocks[:0] = np.split(mapped, np.cumsum(self._lengths[:-1], dtype=int))
            self._add_across(blocks)
        for block in blocks:
            places = block["place"]
            entries = block.take(np.argsort(places)[np.count_nonzero(places < 0) :])
            yield entries["ends"], entries["numbers"]

    def _seal(self) -> np.ndarray:
        entries = np.concatenate(self._waiting)
        self._waiting, self._sealed = [np.empty(0, _ENTRY)], self.count
        entries = entries.take(np.argsort(entries["hash"]))
        return entries.compress(entries["place"] >= 0) if self._add_up(entries) else entries

    def _add_across(self, blocks: list[np.ndarray]) -> None:
        bounds = np.arange(1, len(blocks), dtype=np.uint64) * np.uint64(2**64 // len(blocks))
        cuts = [np.r_[0, np.searchsorted(block["hash"], bounds), len(block)] for block in blocks]
        for at in range(len(blocks)):
            runs = [block[cut[at] : cut[at + 1]] for block, cut in zip(blocks, cuts, strict=True)]
            entries = np.concatenate(runs)
            if self._add_up(entries):
                parts = np.split(entries, np.cumsum([len(run) for run in runs[:-1]]))
                for run, part in zip(runs, parts, strict=True):
                    run[:] = part

    def _add_up(self, entries: np.ndarray) -> bool:
        """Give each pair's sum to its first entry, in place. Returns whether any was repeated."""
        order = np.argsort(entries["hash"], kind="stable")  # which is quick on sorted runs
        hashes = entries["hash"][order]
        if not (same := hashes[1:] == hashes[:-1]).any():
            return False
        repeated = np.append(same, False) | np.append(False, same)
        order, hashes = order[repeated], hashes[repeated]
        order = order[np.lexsort((entries["place"][order], hashes))]
        firsts = np.append(True, hashes[1:] != hashes[:-1])
        starts, numbers = np.flatnonzero(firsts), entries["numbers"]
        with np.errstate(over="ignore"):  # an infinite sum is rejected like any other infinity
            numbers[order[starts], 0] = np.add.reduceat(numbers[order, 0], starts)
            numbers[order[starts], 1] = self._merge.reduceat(numbers[order, 1], starts)
        entries["place"][order[~firsts]] = -1
        return True
