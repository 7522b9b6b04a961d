"""One view of the columnar tables of NumPy, pandas, polars and Arrow.

They are known by their attributes, so none of their libraries is imported here.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from coterie.stream.errors import InputError
from coterie.stream.events.strings import StringArray
from coterie.stream.parse.cells import ROWS_AT_ONCE

_ARROW_TEXTS = ("string", "large_string", "string_view", "dictionary<values=string")


class Frame(NamedTuple):
    names: list[str] | None
    height: int
    width: int
    column: Callable[[int, slice], np.ndarray]
    # A column as packed text, where its library holds it so. A gap is an empty text.
    texts: Callable[[int, slice], StringArray | None] = lambda at, rows: None

    def records(self, rows: slice) -> Iterator[tuple[Any, ...]]:
        return zip(*(self.column(at, rows).tolist() for at in range(self.width)), strict=True)

    def slices(self) -> Iterator[slice]:
        for start in range(0, self.height, ROWS_AT_ONCE):
            yield slice(start, min(start + ROWS_AT_ONCE, self.height))


def frame_of(source: Any, name: str) -> Frame | None:
    if isinstance(source, np.ndarray):
        return _array_frame(np.asarray(source), name)
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        named = any(isinstance(column, str) for column in source.columns)
        names = list(map(str, source.columns)) if named else None
        column, texts = partial(_pandas_column, source), partial(_pandas_texts, source)
        return Frame(names, len(source), source.shape[1], column, texts)
    if hasattr(source, "to_series") and hasattr(source, "columns"):
        return Frame(
            list(source.columns),
            source.height,
            source.width,
            lambda at, rows: source.to_series(at)[rows].to_numpy(),
            lambda at, rows: _polars_texts(source.to_series(at)[rows]),
        )
    if hasattr(source, "column_names") and hasattr(source, "num_columns"):
        return arrow_frame(source)
    return None


def arrow_frame(table: Any) -> Frame:
    return Frame(
        list(table.column_names),
        table.num_rows,
        table.num_columns,
        lambda at, rows: _whole(table.column(at)[rows]).to_numpy(zero_copy_only=False),
        lambda at, rows: _arrow_texts(table.column(at)[rows]),
    )


def _whole(column: Any) -> Any:
    return column.combine_chunks() if hasattr(column, "chunks") else column


def _arrow_texts(column: Any) -> StringArray | None:
    """Integers with gaps count as text, since NumPy would round them to floats."""
    kind = str(column.type).replace("=large_", "=")
    gappy = column.null_count and kind.startswith(("int", "uint"))
    if not gappy and not kind.startswith(_ARROW_TEXTS):
        return None
    column = _whole(column.cast("large_string"))
    column = column.fill_null("") if column.null_count else column
    _, offsets, text = column.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(column) + 1, 8 * column.offset)
    return StringArray(
        np.frombuffer(text or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]
    )


def _polars_texts(column: Any) -> StringArray | None:
    gappy = column.null_count() and column.dtype.is_integer()
    if not gappy and not str(column.dtype).startswith(("String", "Categorical", "Enum")):
        return None
    column = column.cast(str).fill_null("")
    offsets = np.append(0, np.cumsum(column.str.len_bytes().to_numpy(), dtype=np.int64))
    return StringArray(np.frombuffer(column.str.join("").item().encode(), np.uint8), offsets)


def _pandas_texts(frame: Any, at: int, rows: slice) -> StringArray | None:
    column = frame.iloc[rows, at]
    in_arrow = getattr(column.dtype, "storage", "") == "pyarrow"
    return _arrow_texts(column.array.__arrow_array__()) if in_arrow else None


def _pandas_column(frame: Any, at: int, rows: slice) -> np.ndarray:
    column = frame.iloc[rows, at]
    if column.dtype.kind == "M":
        return column.to_numpy(dtype="datetime64[us]")
    if column.dtype.kind != "f" and column.hasnans:
        return column.astype(object).to_numpy(na_value=None)
    return column.to_numpy()


def _array_frame(array: np.ndarray, name: str) -> Frame:
    if array.dtype.names:
        names = list(array.dtype.names)
        return Frame(names, len(array), len(names), lambda at, rows: array[names[at]][rows])
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or array.shape[1] > max(len(array), 16):
        raise InputError(
            f"{name}: has shape {array.shape}, but needs one row an event; transpose or reshape it"
        )
    if len(array) == array.shape[1] > 4:
        raise InputError(
            f"{name}: is square, like an adjacency matrix; pass scipy.sparse.csr_array(array), "
            "or only the columns that hold the events"
        )
    return Frame(None, len(array), array.shape[1], lambda at, rows: array[rows, at])
