"""A view for long work beside the writer, which lets the file's freed pages be used again.

An open transaction keeps LMDB from reusing any page that is freed after it began, so the file would
grow by all that is written meanwhile. This view holds none. It pins its segments, and the writer
puts off deleting those, which costs at most one more copy of the graph.
"""

import contextlib
from collections.abc import Iterator
from typing import Self

import numpy as np

from coterie.stream.store.folder import Store, segment_key
from coterie.stream.store.locks import LockedFile
from coterie.stream.store.view import View


class _PinnedView(View):
    def __enter__(self) -> Self:
        with self.store.pins.lock:
            super().__enter__()
            self._transaction.abort()
            columns = {column.segment for column in self._manifest.columns.values()}
            self.store.pins.by_view[self] = self._manifest.run_segments() | columns
        return self

    def __exit__(self, *_: object) -> None:
        with self.store.pins.lock:
            del self.store.pins.by_view[self]

    def values(
        self, segment: int, start: int, stop: int, verify: bool = True
    ) -> Iterator[np.ndarray]:
        """A run's pages stay where they are. A column's pieces are copied as they come."""
        with self.store.environment.begin(buffers=True) as transaction:
            for index in range(start, stop):
                value = self.store.value(transaction, segment_key(segment, index), verify)
                yield np.frombuffer(value, np.uint8)


@contextlib.contextmanager
def pinned_snapshot(store: Store, writer_lock: LockedFile) -> Iterator[View]:
    """Only this store's writers know of its pins, so the lock is held until the block ends."""
    with (
        writer_lock.share(),
        contextlib.closing(store.share()) as shared,
        _PinnedView(shared) as view,
    ):
        yield view
