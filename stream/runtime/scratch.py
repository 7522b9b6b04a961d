"""Room for arrays that are written once: on the heap within an allowance, and past it in LMDB."""

import os
import tempfile
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import lmdb
import numpy as np

from coterie.stream.errors import StoreError
from coterie.stream.runtime.spill import spill_folder

_LEAST_SPILLED = 1 << 16  # bytes. LMDB gives a value this large pages of its own, which never move
_LEAST_MAP = 1 << 28
_SPARE_PAGES = 64  # for LMDB's own part in a commit


class Scratch:
    """An allowance of heap bytes, shared by the arenas that are made from it."""

    def __init__(self, allowance: int, folder: str | None = None) -> None:
        self.folder = folder  # for what is spilled; by default the temporary folder
        self._left = allowance
        self._lock = threading.RLock()  # an arena may be collected while its thread holds this

    def take(self, size: int) -> bool:
        with self._lock:
            fits = size <= self._left
            self._left -= size * fits
        return fits

    def give_back(self, sizes: list[int]) -> None:
        with self._lock:
            self._left += sum(sizes)


class Arena:
    """Arrays that are dropped together, once nothing refers to the arena or to any of them.

    Spilled ones are in files in the temporary folder that have no name, so a kill leaves nothing.
    """

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._held: list[np.ndarray] = []
        self._taken: list[int] = []
        self._files: list[lmdb.Environment] = []
        self._lock = threading.Lock()
        weakref.finalize(self, scratch.give_back, self._taken)

    def keep(self, array: np.ndarray) -> np.ndarray:
        """A lasting copy of a flat array, which must never be written to."""
        if self._scratch.take(array.nbytes):
            self._taken.append(array.nbytes)
        elif array.nbytes >= _LEAST_SPILLED:
            return self._view(self._spill(array), len(array), array.dtype)
        self._held.append(copy := array.copy())
        return self._view(copy.ctypes.data, len(array), array.dtype)

    def span(self, arrays: Sequence[np.ndarray], dtype: type) -> tuple[np.ndarray, list[int]]:
        """One array across the addresses of kept arrays, and the index in it where each begins.

        Kernels can then reach any of them with one integer. What lies between must not be read.
        """
        size = np.dtype(dtype).itemsize
        bounds = [(array.ctypes.data, array.ctypes.data + array.nbytes) for array in arrays]
        low, high = min(start for start, _ in bounds), max(stop for _, stop in bounds)
        starts = [(start - low) // size for start, _ in bounds]
        return self._view(low, (high - low) // size, np.dtype(dtype)), starts

    def _view(self, address: int, length: int, dtype: np.dtype) -> np.ndarray:
        return np.asarray(_Memory(self, address, length, dtype))

    def _spill(self, array: np.ndarray) -> int:
        with self._lock:
            try:
                environment = self._file_with_room(array.nbytes)
                key = environment.stat()["entries"].to_bytes(8)
                with environment.begin(write=True) as transaction:
                    transaction.put(key, array.data, append=True)
            except lmdb.MemoryError as error:
                raise StoreError(
                    "this process has no addresses left for scratch data; lift `ulimit -v`"
                ) from error
            except (lmdb.Error, OSError) as error:
                folder = self._scratch.folder
                remedy = "" if folder else ", or set TMPDIR to another folder"
                folder = folder or spill_folder() or tempfile.gettempdir()
                raise StoreError(
                    f"cannot write scratch data in {folder}: {error}. Make room there{remedy}"
                ) from error
            with environment.begin(buffers=True) as transaction:
                return np.frombuffer(transaction.get(key, b""), np.uint8).ctypes.data

    def _file_with_room(self, size: int) -> lmdb.Environment:
        """A map cannot grow without moving, so each new file is as large as all before it."""
        if not self._files or _room(self._files[-1]) < size:
            mapped = sum(file.info()["map_size"] for file in self._files)
            map_size = max(mapped, size + _LEAST_MAP)
            self._files.append(_open_unnamed(self._scratch.folder, map_size))
        return self._files[-1]


class _Memory:
    """Shows NumPy some memory, and keeps its owner alive."""

    def __init__(self, owner: Any, address: int, length: int, dtype: np.dtype) -> None:
        self._owner = owner
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "shape": (length,),
            "typestr": dtype.str,
        }


def _room(environment: lmdb.Environment) -> int:
    info = environment.info()
    return info["map_size"] - (info["last_pgno"] + _SPARE_PAGES) * environment.stat()["psize"]


def _open_unnamed(parent: str | None, map_size: int) -> lmdb.Environment:
    with tempfile.TemporaryDirectory(prefix="coterie-", dir=parent or spill_folder()) as folder:
        path = os.path.join(folder, "scratch")
        options = {"subdir": False, "lock": False, "sync": False, "meminit": False}
        return lmdb.open(path, map_size=map_size, max_spare_txns=0, **options)
