"""How the stages of a refresh reach a store without holding up its writes."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np

from coterie.partition.online.engine import Engine
from coterie.stream.runtime.executor import HERE, Executor
from coterie.stream.runtime.progress import Progress
from coterie.stream.store.pages import SparseRows
from coterie.stream.store.schema import FORGOTTEN, FORGOTTEN_COUNT, USERS
from coterie.stream.store.table import TableSpec
from coterie.stream.store.view import View
from coterie.stream.store.writer import Writer


class RefreshContext:
    """A stage computes from `view`, and borrows the writer only to commit what it found.

    Events may arrive meanwhile. The users whom they change stay stale, for the next refresh.
    """

    def __init__(
        self,
        view: View,
        borrow_engine: Callable[[], contextlib.AbstractContextManager[Engine]],
        progress: Progress,
        executor: Executor = HERE,
    ) -> None:
        self.executor = executor
        self.view, self.progress, self._borrow_engine = view, progress, borrow_engine
        with borrow_engine() as engine:
            engine.begin_refresh()
            self.slots = engine.slots
        view.advance()

    @contextlib.contextmanager
    def committing(self) -> Iterator[Engine]:
        """The view stays where it is: call `view.advance()` to see the commit."""
        with self._borrow_engine() as engine:
            yield engine
            engine.record_peak(self.slots)
            engine.writer.commit()

    def compact(self, *specs: TableSpec) -> None:
        for spec in specs:
            with self._borrow_engine() as engine:
                engine.writer.compact(spec)
        self.view.advance()


def replace_user_rows(writer: Writer, spec: TableSpec, rows: SparseRows) -> None:
    """Stage rows of users by users, without anyone who has been forgotten since they were made."""
    forgotten = writer.array(FORGOTTEN, USERS)
    if writer.fact(FORGOTTEN_COUNT):
        kept = ~(forgotten[rows.owners()] | forgotten[rows.columns])
        offsets = np.append(0, np.cumsum(kept))[rows.offsets]
        rows = SparseRows(rows.ids, offsets, rows.columns[kept], rows.values[kept])
    writer.replace_rows(spec, rows)
