"""Python tuples and dicts as chunks, one event each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from numbers import Real
from typing import Any

from coterie.stream.events.fields import FIELDS, KINDS, MOST_FIELDS, SKIP, Columns
from coterie.stream.events.kinds import Kind
from coterie.stream.parse.batches import Chunk
from coterie.stream.parse.cells import ROWS_AT_ONCE, CellWriter, joined_categories
from coterie.stream.parse.options import ReadOptions
from coterie.stream.parse.reasons import SURPLUS, UNKNOWN_WORD
from coterie.stream.parse.schema import unused_note
from coterie.stream.parse.validate import ParsedRows

_MOST_NOTES = 8


def is_event_word(value: Any) -> bool:
    return isinstance(value, str) and value in KINDS


def _cells_of(record: Any) -> Sequence[Any]:
    if isinstance(record, tuple | list):
        return record
    many = isinstance(record, Iterable) and not isinstance(record, str | bytes)
    return list(record) if many else [record]


def _table_columns(first: Any, options: ReadOptions, name: str) -> Columns | None:
    """The field at each position of a tuple, or None when tuples start with their words."""
    if options.kind == "events":
        return None
    if options.undecided:
        cells = _cells_of(first)
        # Text in third place is no edge's weight, so a misspelt word makes no friendship.
        wordy = (
            len(cells) > 2 and isinstance(cells[0], str) and not isinstance(cells[2], Real | dict)
        )
        if isinstance(first, Mapping) or wordy or any(map(is_event_word, cells[:1])):
            return None
    elif options.columns is None:
        return tuple(range(len(FIELDS[options.table_kind])))
    return options.table_columns(None, name)[0]


def _event_of(
    record: Any, columns: Columns | None, options: ReadOptions
) -> tuple[Kind | None, Sequence[Any]]:
    """A record's kind, and its fields in order."""
    if isinstance(record, Mapping):
        word = options.kind if options.kind in KINDS else record.get("type")
        word = record.get("type") if is_event_word(record.get("type")) else word
        if not is_event_word(word):
            return None, ()
        kind = KINDS[str(word)]
        return kind, [record.get(field) for field in FIELDS[kind]]
    cells = _cells_of(record)
    if columns is None:
        return (KINDS[cells[0]], cells[1:]) if cells and is_event_word(cells[0]) else (None, ())
    fields = [None] * len(FIELDS[options.table_kind])
    for field, cell in zip(columns, cells, strict=False):
        if field != SKIP:
            fields[field] = cell
    return options.table_kind, fields


def _rows_of(records: list[Any], columns: Columns | None, options: ReadOptions) -> ParsedRows:
    writer = CellWriter(len(records))
    kinds, problems = [0] * len(records), [0] * len(records)
    for row, record in enumerate(records):
        kind, fields = _event_of(record, columns, options)
        if kind is None:
            problems[row] = UNKNOWN_WORD
            continue
        kinds[row] = int(kind)
        if any(value is not None for value in fields[len(FIELDS[kind]) :]):
            problems[row] = SURPLUS
        for field, value in enumerate(fields[:MOST_FIELDS]):
            is_categories = field == 2 and kind == Kind.ITEM
            writer.put(row, field, joined_categories(value) if is_categories else value)
    return writer.rows(kinds, problems)


def _locate(records: list[Any], before: int, row: int) -> tuple[int, str]:
    return before + row + 1, repr(records[row])


def record_chunks(source: Iterable[Any], name: str, options: ReadOptions) -> Iterator[Chunk]:
    records = iter(source)
    first = list(islice(records, 1))
    columns = _table_columns(first[0], options, name) if first else None
    records, before, noted = chain(first, records), 0, set[str]()
    while group := list(islice(records, ROWS_AT_ONCE)):
        notes = [f"{name}: ignored the key {key[:60]!r}" for key in _unused_keys(group, options)]
        if columns and any(_is_wider(record, columns) for record in group):
            further = f"the values after the first {len(columns)}"
            notes.append(unused_note(name, options.table_kind, options.schema, further))
        notes = [note for note in notes if note not in noted][: _MOST_NOTES - len(noted)]
        noted.update(notes)
        yield Chunk(_rows_of(group, columns, options), partial(_locate, group, before), notes)
        before += len(group)


def _unused_keys(records: list[Any], options: ReadOptions) -> list[str]:
    unused: set[str] = set()
    for record in records if {*map(type, records)} - {tuple, list} else ():
        kind = _event_of(record, None, options)[0] if isinstance(record, Mapping) else None
        if kind is not None:
            unused.update(map(str, record.keys() - {"type", *FIELDS[kind]}))
    return sorted(unused)


def _is_wider(record: Any, columns: Columns) -> bool:
    return isinstance(record, tuple | list) and len(record) > len(columns)
