"""File locks that last as long as their holder says: no shorter, and no longer for a fork."""

import contextlib
import fcntl
import os
import struct
import sys
import threading
import weakref
from pathlib import Path
from typing import IO, Self

from coterie.stream.errors import StoreError

_FLOCK = struct.Struct("hhqqi4x")  # Linux's type, whence, start, length and process


class LockedFile:
    """An open file, whose locks end with the last `close`, or with this process."""

    def __init__(self, path: Path, mode: str) -> None:
        self._file = path.open(mode, buffering=0)
        self._holders, self._counting = 1, threading.Lock()
        _files.add(self._file)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def lock(self, operation: int) -> None:
        """Take a `flock`, or raise `BlockingIOError`."""
        fcntl.flock(self._file, operation | fcntl.LOCK_NB)

    def keep_record_lock(self, offset: int) -> None:
        """Make this process's POSIX lock on a byte a shared one that belongs to this open file.

        The process loses its own when it closes any descriptor of the file, as copying does.
        """
        fcntl.lockf(self._file, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, offset)
        self._set_record_lock(fcntl.F_RDLCK, offset, 1)

    def share(self) -> Self:
        """Become another holder, who must close it too."""
        with self._counting:
            if not self._holders:
                raise closed_error()
            self._holders += 1
        return self

    def close(self) -> None:
        if self._file.closed:
            return
        with self._counting:
            self._holders -= 1
            if not self._holders:
                # A child that was forked a moment ago may not have closed its copy yet.
                fcntl.flock(self._file, fcntl.LOCK_UN)
                self._set_record_lock(fcntl.F_UNLCK, 0, 0)
                self._file.close()

    def _set_record_lock(self, kind: int, start: int, length: int) -> None:
        if sys.platform == "linux":
            with contextlib.suppress(OSError):  # some sandboxes have no such locks
                lock = _FLOCK.pack(kind, os.SEEK_SET, start, length, 0)
                fcntl.fcntl(self._file, fcntl.F_OFD_SETLK, lock)


def closed_error() -> StoreError:
    return StoreError("this store has been closed; open it again")


def _close_inherited() -> None:
    for file in list(_files):
        file.close()


_files: weakref.WeakSet[IO[bytes]] = weakref.WeakSet()
os.register_at_fork(after_in_child=_close_inherited)
