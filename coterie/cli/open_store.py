"""Opening what a command was given as its STORE: a folder, or a daemon's URL."""

from typing import TYPE_CHECKING, Any

import coterie
from coterie.inputs.checks import is_url
from coterie.stream.errors import UsageError

if TYPE_CHECKING:
    from coterie.daemon.client import RemoteStore


def open_store(
    store: str, create: bool = False, **settings: Any
) -> "coterie.Coterie | RemoteStore":
    if not is_url(store):
        return coterie.Coterie.open(store, create=create, **settings)
    if settings:
        raise UsageError("a store's settings cannot change through a URL; stop the daemon first")
    from coterie.daemon.client import RemoteStore

    return RemoteStore(store)
