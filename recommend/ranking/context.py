"""What one thread needs to answer queries from a view."""

import threading
from collections.abc import Callable, Generator, Iterable

import numpy as np

from coterie.stream.runtime.threads import Result, Task, in_order
from coterie.stream.store.column import Column, ColumnSpec
from coterie.stream.store.pages import Cursor
from coterie.stream.store.schema import ITEMS, Namespace
from coterie.stream.store.table import Table, TableSpec
from coterie.stream.store.view import View


class QueryContext:
    """Cursors and scratch arrays, kept between queries. Kernels leave the scratch all zero.

    While a scorer runs, `banned` flags the items that the query cannot give to anyone, and `wanted`
    is how many picks it needs for each user. A scorer that prunes its candidates must heed both.
    """

    def __init__(self, view: View) -> None:
        self.view = view
        self.banned: np.ndarray = np.empty(0, np.bool_)
        self.wanted = 0
        self._cursors: dict[str, tuple[Table, Cursor]] = {}
        self._scratch: dict[str, Column] = {}
        self._sums = Column(ColumnSpec("sums", np.float32))
        self._marks = Column(ColumnSpec("marks", np.bool_))

    def cursor(self, spec: TableSpec) -> Cursor:
        table, known = self.view.table(spec), self._cursors.get(spec.name)
        if known is None or known[0] is not table:
            known = self._cursors[spec.name] = table, table.cursor()
        return known[1]

    def scratch(self, spec: ColumnSpec, of: Namespace) -> np.ndarray:
        """An array with an element for each name of a namespace."""
        if spec.name not in self._scratch:
            self._scratch[spec.name] = Column(spec)
        return self._scratch[spec.name].grow(self.view.count(of))

    @property
    def sums(self) -> np.ndarray:
        """A float32 for each item."""
        return self._sums.grow(self.view.count(ITEMS))

    @property
    def marks(self) -> np.ndarray:
        """A flag for each item."""
        return self._marks.grow(self.view.count(ITEMS))


def map_with_context(
    view: View, work: Callable[[QueryContext, Task], Result], tasks: Iterable[Task]
) -> Generator[Result, None, None]:
    """Like `in_order`, with a context for each thread."""
    contexts = threading.local()

    def in_own_context(task: Task) -> Result:
        if not hasattr(contexts, "context"):
            contexts.context = QueryContext(view)
        return work(contexts.context, task)

    return in_order(in_own_context, tasks)
