"""Derived values that outlive a commit, for as long as what they were made from is unchanged."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from coterie.stream.store.column import ColumnSpec
from coterie.stream.store.schema import Namespace
from coterie.stream.store.view import View

Value = TypeVar("Value")

# No value may refer to its view, or neither would ever be freed.
_CACHES: WeakKeyDictionary[View, dict[object, tuple[Hashable, dict[Hashable, Any]]]]
_CACHES = WeakKeyDictionary()


def version_of(view: View, space: Namespace, *specs: ColumnSpec) -> Hashable:
    """Differs after any commit that writes to these columns or adds a name to their namespace."""
    columns = view.manifest["columns"]
    return view.count(space), *(tuple(columns.get(spec.name, ())) for spec in specs)


def cached(
    view: View, stamp: Hashable, build: Callable[..., Value], *arguments: Hashable, most: int = 32
) -> Value:
    """`build(view, *arguments)`, remembered for the `most` last used while `stamp` is the same.

    Threads that race may each build the value.
    """
    builds = _CACHES.setdefault(view, {})
    known = builds.get(build)
    if known is None or known[0] != stamp:
        known = builds[build] = stamp, {}
    values = known[1]
    value = values.pop(arguments, None)
    values[arguments] = value = build(view, *arguments) if value is None else value
    if len(values) > most:
        values.pop(next(iter(values.copy())), None)
    return value
