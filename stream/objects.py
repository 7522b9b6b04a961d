"""Arrays, data frames, sparse matrices and graphs as pieces, a column at a time.

Objects are known by their attributes, so none of their libraries is imported here.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from coterie.stream.batches import Piece
from coterie.stream.cells import ROWS_AT_ONCE, CellWriter, joined_categories
from coterie.stream.errors import InputError, UsageError
from coterie.stream.events import Kind
from coterie.stream.fields import FIELDS, REQUIRED, SKIP, Columns, ignored_note
from coterie.stream.numerals import unix_times
from coterie.stream.options import ReadOptions
from coterie.stream.records import is_event_word, record_pieces
from coterie.stream.rows import EMPTY, FLOAT, INTEGER_LIMIT, TEXT


class _Frame(NamedTuple):
    """A columnar table of any library."""

    names: list[str] | None
    height: int
    width: int
    column: Callable[[int, slice], np.ndarray]

    def records(self, rows: slice) -> Iterator[tuple[Any, ...]]:
        return zip(*(self.column(at, rows).tolist() for at in range(self.width)), strict=True)

    def slices(self) -> Iterator[slice]:
        for start in range(0, self.height, ROWS_AT_ONCE):
            yield slice(start, min(start + ROWS_AT_ONCE, self.height))


def object_pieces(source: Any, name: str, options: ReadOptions) -> Iterable[Piece]:
    if isinstance(source, list | tuple):
        return record_pieces(source, name, options)
    if hasattr(source, "tocoo"):
        return _matrix_pieces(source, name, options)
    if hasattr(source, "is_multigraph"):
        return _graph_pieces(source, name, options)
    if (frame := _frame_of(source, name)) is not None:
        return _frame_pieces(frame, name, options)
    if isinstance(source, Iterable) and not isinstance(source, dict):
        return record_pieces(source, name, options)
    raise UsageError(
        f"cannot read events from a {type(source).__name__}; give a path, a list of events, "
        "an array, a data frame, a sparse matrix or a NetworkX graph"
    )


def _frame_of(source: Any, name: str) -> _Frame | None:
    if isinstance(source, np.ndarray):
        return _array_frame(np.asarray(source), name)
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        named = any(isinstance(column, str) for column in source.columns)
        names = list(map(str, source.columns)) if named else None
        return _Frame(names, len(source), source.shape[1], partial(_pandas_column, source))
    if hasattr(source, "to_series") and hasattr(source, "columns"):
        return _Frame(
            list(source.columns),
            source.height,
            source.width,
            lambda at, rows: source.to_series(at)[rows].to_numpy(),
        )
    if hasattr(source, "column_names") and hasattr(source, "num_columns"):
        return _Frame(
            list(source.column_names),
            source.num_rows,
            source.num_columns,
            lambda at, rows: source.column(at)[rows].to_numpy(zero_copy_only=False),
        )
    return None


def _pandas_column(frame: Any, at: int, rows: slice) -> np.ndarray:
    column = frame.iloc[rows, at]
    if column.dtype.kind == "M":
        return column.to_numpy(dtype="datetime64[us]")
    if column.dtype.kind != "f" and column.hasnans:
        return column.astype(object).to_numpy(na_value=None)
    return column.to_numpy()


def _array_frame(array: np.ndarray, name: str) -> _Frame:
    if array.dtype.names:
        names = list(array.dtype.names)
        return _Frame(names, len(array), len(names), lambda at, rows: array[names[at]][rows])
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
    return _Frame(None, len(array), array.shape[1], lambda at, rows: array[rows, at])


def _frame_pieces(frame: _Frame, name: str, options: ReadOptions) -> Iterable[Piece]:
    if frame.height == 0 or frame.width == 0:
        return ()
    word_column = frame.names.index("type") if frame.names and "type" in frame.names else 0
    first = next(frame.records(slice(0, 1)))
    edge_list = frame.names is not None and "source" in frame.names
    worded = options.undecided and is_event_word(first[word_column]) and not edge_list
    if options.kind == "events" or (worded and (frame.names is None or "type" in frame.names)):
        return record_pieces(_event_records(frame), name, ReadOptions("events"))
    kind = options.table_kind
    columns, notes = options.table_columns(frame.names, name)
    if not set(range(REQUIRED[kind])) <= set(columns[: frame.width]):
        raise InputError(
            f"{name}: has {frame.width} column(s), too few for {', '.join(FIELDS[kind])}; "
            "check its kind and columns"
        )
    if frame.width > len(columns):
        notes.append(ignored_note(name, kind, f"the columns after the first {len(columns)}"))
    return _column_pieces(frame, kind, columns[: frame.width], notes)


def _event_records(frame: _Frame) -> Iterator[Any]:
    """The rows of a table of mixed events, which has gaps wherever a kind lacks a field."""
    for rows in frame.slices():
        for record in frame.records(rows):
            values = [None if value != value else value for value in record]
            by_name = frame.names is not None and "type" in frame.names
            yield dict(zip(frame.names or (), values, strict=True)) if by_name else values


def _column_pieces(
    frame: _Frame, kind: Kind, columns: Columns, notes: Sequence[str] = ()
) -> Iterator[Piece]:
    for rows in frame.slices():
        writer = CellWriter(rows.stop - rows.start)
        for at, field in enumerate(columns):
            if field != SKIP:
                _put_column(writer, field, FIELDS[kind][field], frame.column(at, rows))
        yield Piece(writer.rows(kind), partial(_locate, frame, rows.start), notes)
        notes = ()


def _locate(frame: _Frame, before: int, row: int) -> tuple[int, str]:
    row += before
    return row + 1, repr(next(frame.records(slice(row, row + 1))))


def _put_column(writer: CellWriter, field: int, field_name: str, values: np.ndarray) -> None:
    marks = writer.cells.marks[:, field]
    if values.dtype.kind == "M":
        values = unix_times(values)
    if values.dtype.kind in "iu" and values.min() >= 0 and values.max() < INTEGER_LIMIT:
        marks[:] = values
    elif values.dtype.kind == "f":
        # Data frames write a gap as NaN. A weight or value that is NaN stays an error.
        optional = field_name in ("time", "title", "categories")
        marks[:] = np.where(np.isnan(values), EMPTY, FLOAT) if optional else FLOAT
        writer.cells.floats[:, field] = values
    else:
        cells = (values.astype(str) if values.dtype.kind in "iu" else values).tolist()
        if not _put_texts(writer, field, cells):
            for row, value in enumerate(cells):
                is_categories = field_name == "categories"
                writer.put(row, field, joined_categories(value) if is_categories else value)


def _put_texts(writer: CellWriter, field: int, texts: list[Any]) -> bool:
    """Put a whole column at once if it is all text without zero bytes, and say whether it was."""
    try:
        joined = ("\0".join(texts) + "\0").encode(errors="surrogatepass")
    except TypeError:
        return False
    ends = np.flatnonzero(np.frombuffer(joined, np.uint8) == 0)
    if len(ends) != len(texts):
        return False
    starts = np.concatenate(([0], ends[:-1] + 1))
    writer.cells.marks[:, field] = np.where(starts < ends, TEXT, EMPTY)
    writer.cells.spans[:, field, 0] = starts + len(writer.text)
    writer.cells.spans[:, field, 1] = ends + len(writer.text)
    writer.text += joined
    return True


def _array_pieces(kind: Kind, *arrays: np.ndarray) -> Iterator[Piece]:
    frame = _Frame(None, len(arrays[0]), len(arrays), lambda at, rows: arrays[at][rows])
    return _column_pieces(frame, kind, tuple(range(len(arrays))))


def _edge_kind(name: str, options: ReadOptions, allowed: Sequence[str]) -> Kind:
    if options.kind not in (None, *allowed) or options.columns is not None:
        raise UsageError(f"{name}: takes no columns, and one of the kinds {', '.join(allowed)}")
    return options.table_kind


def _matrix_pieces(matrix: Any, name: str, options: ReadOptions) -> Iterator[Piece]:
    """Row i is user i, and column j is user j or item j."""
    kind = _edge_kind(name, options, ("friend", "trust", "rate", "visit"))
    social = kind in (Kind.FRIEND, Kind.TRUST)
    if matrix.ndim != 2 or (social and matrix.shape[0] != matrix.shape[1]):
        raise InputError(
            f"{name}: has shape {matrix.shape}, but links between users need a square; "
            "for users by items, give the kind rate or visit"
        )
    entries = matrix.tocsr().tocoo()  # the first step adds up repeated entries
    kept = entries.data != 0
    values = entries.data[kept]
    values = (np.abs(values) if values.dtype.kind == "c" else values).astype(np.float64)
    weights = [] if kind == Kind.VISIT else [np.abs(values) if kind == Kind.FRIEND else values]
    yield from _array_pieces(Kind.USER, np.arange(matrix.shape[0]))
    yield from _array_pieces(kind, entries.row[kept], entries.col[kept], *weights)


def _graph_pieces(graph: Any, name: str, options: ReadOptions) -> Iterator[Piece]:
    kind = _edge_kind(name, options, ("friend", "trust"))
    edges = graph.edges(data="weight")
    if kind == Kind.TRUST and not graph.is_directed():
        edges = graph.to_directed(as_view=True).edges(data="weight")
    yield from record_pieces(((node,) for node in graph), name, ReadOptions("user"))
    yield from record_pieces(edges, name, ReadOptions(kind.word))
