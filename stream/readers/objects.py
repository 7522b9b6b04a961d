"""Arrays, data frames, sparse matrices and graphs as chunks, a column at a time."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from coterie.stream.errors import InputError, UsageError
from coterie.stream.events.fields import FIELDS, REQUIRED, SKIP, Columns
from coterie.stream.events.kinds import Kind
from coterie.stream.parse.batches import Chunk, empty_chunk
from coterie.stream.parse.cells import ALL, CellWriter, joined_categories
from coterie.stream.parse.numbers import unix_times
from coterie.stream.parse.options import ReadOptions
from coterie.stream.parse.read_stats import ReadStats
from coterie.stream.parse.schema import unused_note
from coterie.stream.parse.validate import EMPTY
from coterie.stream.plurals import counted
from coterie.stream.readers.frames import Frame, frame_of
from coterie.stream.readers.records import is_event_word, record_chunks


class _EdgeOptions(ReadOptions):
    """In a file, an unnamed third column could be anything. In Python it is an edge's weight."""

    def table_columns(self, header: Sequence[str] | None, source: str) -> tuple[Columns, list[str]]:
        return ((0, 1, 2), []) if header is None else super().table_columns(header, source)


def object_chunks(
    source: Any, name: str, options: ReadOptions, stats: ReadStats
) -> Iterable[Chunk]:
    edges = options.table_kind in (Kind.FRIEND, Kind.TRUST) and options.columns is None
    if edges:
        options = _EdgeOptions(**vars(options))
    if hasattr(source, "tocoo"):
        return _matrix_chunks(source, name, options)
    if hasattr(source, "is_multigraph"):
        return _graph_chunks(source, name, options)
    if (frame := frame_of(source, name)) is not None:
        return frame_chunks([frame], name, options, stats)
    if isinstance(source, Iterable) and not isinstance(source, dict):
        return record_chunks(map(_with_weight, source) if edges else source, name, options)
    raise UsageError(
        f"cannot read events from a {type(source).__name__}; give a path, a list of events, "
        "an array, a data frame, a sparse matrix or a NetworkX graph"
    )


def _with_weight(record: Any) -> Any:
    """NetworkX's `edges(data=True)` gives the weight among an edge's attributes."""
    if type(record) is tuple and len(record) == 3 and isinstance(record[2], dict):
        return record[0], record[1], record[2].get("weight", 1)
    return record


def frame_chunks(
    frames: Iterable[Frame], name: str, options: ReadOptions, stats: ReadStats
) -> Iterator[Chunk]:
    """The rows of frames that have the same columns, and follow one another."""
    frames = (frame for frame in frames if frame.height and frame.width)
    if (frame := next(frames, None)) is None:
        return
    frames = chain([frame], frames)
    if _holds_events(frame, options):
        records = chain.from_iterable(map(_event_records, frames))
        yield from record_chunks(records, name, ReadOptions("events"))
        return
    kind = options.table_kind
    columns, notes = options.table_columns(frame.names, name)
    if not set(range(REQUIRED[kind])) <= set(columns[: frame.width]):
        raise InputError(
            f"{name}: has {counted(frame.width, 'columns')}, too few for "
            f"{', '.join(FIELDS[kind])}; check its kind and columns"
        )
    if frame.width > len(columns):
        further = f"the columns after the first {len(columns)}"
        notes.append(unused_note(name, kind, options.schema, further))
    columns, before = columns[: frame.width], 0
    stats.name_columns(kind, columns)
    yield empty_chunk(notes)
    for frame in frames:
        yield from _column_chunks(frame, kind, columns, before)
        before += frame.height


def _holds_events(frame: Frame, options: ReadOptions) -> bool:
    typed = frame.names is not None and "type" in frame.names
    word_column = frame.names.index("type") if frame.names and typed else 0
    first = next(frame.records(slice(0, 1)))
    edge_list = frame.names is not None and "source" in frame.names
    worded = options.undecided and is_event_word(first[word_column]) and not edge_list
    return options.kind == "events" or (worded and (frame.names is None or typed))


def _event_records(frame: Frame) -> Iterator[Any]:
    """The rows of a table of mixed events, which has gaps wherever a kind lacks a field."""
    for rows in frame.slices():
        for record in frame.records(rows):
            values = [None if value != value else value for value in record]
            by_name = frame.names is not None and "type" in frame.names
            yield dict(zip(frame.names or (), values, strict=True)) if by_name else values


def _column_chunks(frame: Frame, kind: Kind, columns: Columns, before: int = 0) -> Iterator[Chunk]:
    for rows in frame.slices():
        writer = CellWriter(rows.stop - rows.start)
        for at, field in enumerate(columns):
            if field == SKIP:
                continue
            if (texts := frame.texts(at, rows)) is not None:
                writer.put_names(field, texts)
            else:
                _put_column(writer, field, FIELDS[kind][field], frame.column(at, rows))
        yield Chunk(writer.rows(kind), partial(_locate, frame, before, rows.start))


def _locate(frame: Frame, before: int, start: int, row: int) -> tuple[int, str]:
    row += start
    return before + row + 1, repr(next(frame.records(slice(row, row + 1))))


def _put_column(writer: CellWriter, field: int, field_name: str, values: np.ndarray) -> None:
    if values.dtype.kind == "M":
        values = unix_times(values)
    if values.dtype.kind in "iu":
        writer.put_integers(ALL, field, values)
    elif values.dtype.kind == "f":
        writer.put_floats(ALL, field, values)
        # Data frames write a gap as NaN. A weight or value that is NaN stays an error.
        if field_name in ("time", "title", "categories"):
            writer.cells.marks[np.isnan(values), field] = EMPTY
    else:
        cells = values.tolist()
        if field_name == "categories" and set(map(type, cells)) - {str, type(None)}:
            cells = list(map(joined_categories, cells))
        writer.put_values(ALL, field, cells)


def array_chunks(kind: Kind, *arrays: np.ndarray) -> Iterator[Chunk]:
    frame = Frame(None, len(arrays[0]), len(arrays), lambda at, rows: arrays[at][rows])
    return _column_chunks(frame, kind, tuple(range(len(arrays))))


def numbered_chunks(kind: Kind, count: int, name: str, stats: ReadStats) -> Iterator[Chunk]:
    """The users or items 1 to `count`, which a file declares and need not mention again."""
    if count >= 2**31 - 1:
        raise InputError(f"{name}: declares {count:,} nodes, but the limit is {2**31 - 2:,}")
    frame = Frame(None, count, 1, lambda _, rows: np.arange(rows.start + 1, rows.stop + 1))
    stats.implied += count
    return _column_chunks(frame, kind, (0,))


def edge_kind(name: str, options: ReadOptions, allowed: Sequence[str]) -> Kind:
    if options.kind not in (None, *allowed) or options.columns is not None:
        raise UsageError(f"{name}: takes no columns, and one of the kinds {', '.join(allowed)}")
    return options.table_kind


def _matrix_chunks(matrix: Any, name: str, options: ReadOptions) -> Iterator[Chunk]:
    """Row i is user i, and column j is user j or item j."""
    kind = edge_kind(name, options, ("friend", "trust", "rate", "visit"))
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
    yield from array_chunks(Kind.USER, np.arange(matrix.shape[0]))
    yield from array_chunks(kind, entries.row[kept], entries.col[kept], *weights)


def _graph_chunks(graph: Any, name: str, options: ReadOptions) -> Iterator[Chunk]:
    kind = edge_kind(name, options, ("friend", "trust"))
    edges = graph.edges(data="weight")
    if kind == Kind.TRUST and not graph.is_directed():
        edges = graph.to_directed(as_view=True).edges(data="weight")
    yield from record_chunks(((node,) for node in graph), name, ReadOptions("user"))
    yield from record_chunks(edges, name, ReadOptions(kind.word))
