"""A view that stands apart from its store, so that a task can take it to another process."""

from typing import Any

import numpy as np

from coterie.stream.store.column import Column, ColumnSpec
from coterie.stream.store.settings import Settings
from coterie.stream.store.table import Table, TableSpec
from coterie.stream.store.view import View


class DetachedView(View):
    """Some tables and columns of one commit. A column that was left out has its defaults."""

    def __init__(
        self,
        manifest: dict[str, Any],
        tables: dict[TableSpec, Table],
        columns: dict[str, np.ndarray],
    ) -> None:
        super().__init__(None)  # type: ignore[arg-type]
        self.manifest, self._sent, self._raw = manifest, tables, columns
        self.settings = Settings(**manifest["settings"])
        self._viewed: dict[str, Column] = {}

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return DetachedView, (self.manifest, self._sent, self._raw)

    def table(self, spec: TableSpec) -> Table:
        return self._sent[spec]

    def column(self, spec: ColumnSpec) -> Column:
        if spec.name not in self._viewed:
            column = self._viewed[spec.name] = Column(spec)
            if spec.name in self._raw:
                column.append(self._raw[spec.name].view(spec.dtype))
        return self._viewed[spec.name]
