"""A view that stands apart from its store, so that a task can take it to another process."""

from typing import Self

import numpy as np

from coterie.stream.store.column import Column, ColumnSpec
from coterie.stream.store.manifest import Manifest
from coterie.stream.store.table import Table, TableSpec
from coterie.stream.store.view import View


class DetachedView(View):
    """Some tables and columns of one commit. A column that was left out has its defaults."""

    def __init__(
        self,
        manifest: Manifest,
        tables: dict[TableSpec, Table],
        columns: dict[str, np.ndarray],
    ) -> None:
        super().__init__(None)  # type: ignore[arg-type]
        self._manifest, self._sent, self._raw = manifest, tables, columns
        self._viewed: dict[str, Column] = {}

    @classmethod
    def of(cls, view: View, tables: dict[TableSpec, Table], columns: dict[str, np.ndarray]) -> Self:
        return cls(view._manifest, tables, columns)

    def with_tables(self, tables: dict[TableSpec, Table]) -> Self:
        return self.of(self, tables, self._raw)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return DetachedView, (self._manifest, self._sent, self._raw)

    def table(self, spec: TableSpec) -> Table:
        return self._sent[spec]

    def column(self, spec: ColumnSpec) -> Column:
        if spec.name not in self._viewed:
            column = self._viewed[spec.name] = Column(spec)
            if spec.name in self._raw:
                column.append(self._raw[spec.name].view(spec.dtype))
        return self._viewed[spec.name]
