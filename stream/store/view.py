"""A consistent reading of a store, in the current format whatever the store's own."""

import contextlib
from collections.abc import Iterator

from coterie.stream.store.base_view import BaseView
from coterie.stream.store.column import Column
from coterie.stream.store.folder import Store
from coterie.stream.store.manifest import FORMAT
from coterie.stream.store.migration import migrate


class View(BaseView):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.migrated: dict[str, Column] = {}  # of an older format: the columns as they should be

    def _on_new_commit(self) -> None:
        if self.migrated:
            self._columns, self.migrated = {}, {}
        if self._manifest.format != FORMAT:
            migrate(self)
            self.migrated = {name: column for name, (_, column) in self._columns.items()}


@contextlib.contextmanager
def snapshot(store: Store) -> Iterator[View]:
    """A view for long work, which keeps the map in place even if `store` is closed meanwhile."""
    with contextlib.closing(store.share()) as shared, View(shared) as view:
        yield view
