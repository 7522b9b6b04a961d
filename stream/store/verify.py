"""Whether stored bytes have the layout that kernels take on trust. It is all bounds-checked."""

from collections.abc import Iterator

import numpy as np

from coterie.stream.store.column import Column, ColumnSpec
from coterie.stream.store.schema import Namespace
from coterie.stream.store.table import TableSpec
from coterie.stream.store.view import View


def table_faults(view: View, spec: TableSpec, spaces: tuple[Namespace, Namespace]) -> Iterator[str]:
    row_count, column_count = map(view.count, spaces)
    for run in view.runs(spec):
        last_row, counted = -1, 0
        for page in view.values(run.segment, 0, run.pages):
            if (parts := _split_page(page, spec.width)) is None:
                yield f"a page of the {spec.name} table is malformed"
                return
            ids, offsets, columns = parts
            if ids[0] <= last_row or not _sorted(ids, offsets, columns):
                yield f"a page of the {spec.name} table is out of order"
            if ids.max() >= row_count or columns.min() < 0 or columns.max() >= column_count:
                yield f"the {spec.name} table names an id that does not exist"
            if np.diff(offsets).max() > run.longest_row:
                yield f"a row of the {spec.name} table is longer than recorded"
            last_row, counted = ids[-1], counted + len(columns)
        if counted != run.entries or not run.pages:
            yield f"the {spec.name} table has another size than recorded"


def _split_page(page: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """A page's row ids, offsets and columns, or None if they do not fit together."""
    words = np.frombuffer(page, np.int32, len(page) // 4)
    count, entries, varying = words[:3].tolist()
    start = 4 + 2 * sum(entries if varying >> field & 1 else 1 for field in range(width))
    ends = np.cumsum([start, count, count + 1, entries])
    if not 0 < count <= entries or ends[-1] > len(words):
        return None
    ids, offsets, columns = np.split(words, ends)[1:4]
    fits = offsets[0] == 0 and offsets[-1] == entries and (offsets[1:] > offsets[:-1]).all()
    return (ids, offsets, columns) if fits else None


def _sorted(ids: np.ndarray, offsets: np.ndarray, columns: np.ndarray) -> bool:
    rising = columns[1:] > columns[:-1]
    rising[offsets[1:-1] - 1] = True
    return bool(rising.all() and (ids[1:] > ids[:-1]).all())


def column_names(view: View) -> list[str]:
    return sorted(view._manifest.columns.keys() | view.migrated.keys())


def raw_column(view: View, name: str) -> Column:
    """Any stored column, as unsigned integers of its width. The view does not keep it."""
    if name in view.migrated:
        array = view.migrated[name].array
        column = Column(ColumnSpec(name, np.dtype(f"u{array.itemsize}").type))
        column.append(array.view(column.array.dtype))
        return column
    stored = view._manifest.columns[name]
    try:
        (first,) = view.values(stored.segment, 0, 1)
        width = (len(first) - 16) // np.frombuffer(first, np.int64, 2).item(1)
        column = Column(ColumnSpec(name, np.dtype(f"u{width}").type))
        column.load(view.values(stored.segment, 0, stored.pieces), stored.length)
    except (ValueError, TypeError, IndexError, ZeroDivisionError):
        raise view.store.damaged(f"the {name} column is malformed") from None
    return column


def name_faults(view: View, space: Namespace) -> Iterator[str]:
    text, offsets = view.names(space)
    if (
        len(offsets) != view.count(space) + 1
        or (offsets[0], offsets[-1]) != (0, len(text))
        or (offsets[1:] < offsets[:-1]).any()
    ):
        yield f"the names of the {space.name} do not fit their list"
