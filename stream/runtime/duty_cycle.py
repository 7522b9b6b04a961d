"""Holding work that recurs to a share of the time."""

import contextlib
import time
from collections.abc import Iterator

from coterie.stream.runtime.jit import compiled_count


class DutyCycle:
    """No rest follows work that takes under `free` seconds, nor any that loads its kernels."""

    def __init__(self, share: float, free: float = 0.0, first_rest: float = 0.0) -> None:
        self._share, self._free, self._due = share, free, time.monotonic() + first_rest
        self._first = True

    @property
    def rest(self) -> float:
        """The seconds until the work is due again."""
        return max(self._due - time.monotonic(), 0.0)

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        started, compiled = time.monotonic(), compiled_count()
        try:
            yield
        finally:
            loading, self._first = self._first or compiled_count() > compiled, False
            if (cost := time.monotonic() - started) > self._free and not loading:
                self._due = started + cost / self._share
