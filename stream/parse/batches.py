"""Interning checked rows and gathering them into batches."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from coterie.stream.errors import InputError
from coterie.stream.events.interner import Vocabulary
from coterie.stream.events.kinds import Batch, Directive, Events, Kind, Rejected
from coterie.stream.parse.schema import Schema
from coterie.stream.parse.times import in_seconds
from coterie.stream.parse.validate import NO_SPACE, WORDS, ParsedRows, empty_rows
from coterie.stream.runtime.jit import hot

_MOST_REJECTED = 1 << 14  # in one batch, since each is a Python object
_LONGEST_QUOTATION = 1000
_EVENT_TYPES = (np.uint8, np.int32, np.int32, np.float64, np.float64)
_RATE, _VISIT, _ITEM, _FORGET = map(int, (Kind.RATE, Kind.VISIT, Kind.ITEM, Kind.FORGET))


class Chunk(NamedTuple):
    """Rows from any source."""

    rows: ParsedRows
    locate: Callable[[int], tuple[int, str]]  # a row's line number and text
    notes: Sequence[str] = ()
    pause: bool = False  # hand over what there is, because the next chunk may take long
    source: str = ""  # its file, where the input is a folder
    stamps: float | np.ndarray | None = None  # when all of its rows, or each, arrived

    def take(self, chosen: np.ndarray) -> "Chunk":
        """The rows of a mask."""
        if chosen.all():
            return self
        rows = np.flatnonzero(chosen)
        stamps = self.stamps[rows] if isinstance(self.stamps, np.ndarray) else self.stamps
        return self._replace(
            rows=self.rows.take(rows), locate=lambda x: self.locate(int(rows[x])), stamps=stamps
        )


def stamped(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Each chunk with the time at which it was read."""
    return (chunk._replace(stamps=round(time.time(), 6)) for chunk in chunks)


def empty_chunk(notes: Sequence[str] = (), pause: bool = False) -> Chunk:
    rows = empty_rows(0, np.empty(0, np.uint8), None)
    return Chunk(rows, lambda _: (0, ""), notes, pause)


@hot
def _spaces_in(spaces: np.ndarray) -> int:
    """A bit for each namespace that occurs."""
    bits = 0
    for index in range(len(spaces)):
        bits |= 1 << (spaces[index] & 3)
    return bits


@hot
def _emit(
    rows: ParsedRows, numbers: np.ndarray, events: Events, count: int, stamps: np.ndarray
) -> int:
    """Append the good rows, less the removals of unknown ids. Returns the new count.

    The `stamps` of those rows, if there are any, move to the front.
    """
    spaces, first = rows.tokens.spaces, count
    for row in range(len(rows.kinds)):
        token, kind = row * rows.width, rows.kinds[row]
        paired = spaces[token + 1] != NO_SPACE
        if rows.problems[row] or numbers[token] < 0 or (paired and numbers[token + 1] < 0):
            continue
        events.kinds[count] = kind
        events.first[count] = numbers[token]
        events.second[count] = numbers[token + 1] if paired else -1
        events.values[count] = rows.numbers[row, 0]
        events.extras[count] = rows.numbers[row, 1]
        if kind in (_RATE, _VISIT):
            events.extras[count] = in_seconds(rows.numbers[row, 1])
        if kind == _ITEM and spaces[token + 2] == WORDS:
            events.values[count] = numbers[token + 2]
        if len(stamps):
            stamps[count - first] = stamps[row]
        count += 1
    return count


def _directives(rows: ParsedRows) -> Iterator[Directive]:
    chosen = np.flatnonzero(rows.kinds >= _FORGET)
    for row in chosen[rows.problems[chosen] == 0].tolist():
        yield Directive(Kind(rows.kinds[row]), rows.text(row, 0), rows.text(row, 1))


def _empty_events(size: int) -> Events:
    return Events(*(np.empty(size, dtype) for dtype in _EVENT_TYPES))


NO_EVENTS = _empty_events(0)


class _OpenBatch:
    """A batch that is being filled."""

    def __init__(
        self, vocabulary: Vocabulary, source: str, capacity: int, schema: Schema | None
    ) -> None:
        self._interners = (vocabulary.users, vocabulary.items, vocabulary.words)
        self._known = [len(interner) for interner in self._interners]
        self._source, self._capacity, self._schema = source, capacity, schema
        self._events: Events | None = None
        self._count = self._accepted = 0
        self._rejected: list[Rejected] = []
        self._directives: list[Directive] = []
        self._stamps: list[tuple[int, np.ndarray]] = []  # each with its first event
        self.notes: list[str] = []

    @property
    def full(self) -> bool:
        return self._room == 0 or len(self._rejected) == _MOST_REJECTED

    @property
    def empty(self) -> bool:
        return not (self._accepted or self._rejected or self.notes)

    @property
    def _room(self) -> int:
        return self._capacity - self._accepted - len(self._rejected)

    def take(self, chunk: Chunk, start: int) -> int:
        """Add the rows from `start` that fit, and return where they end."""
        end = min(len(chunk.rows.kinds), start + self._room)
        bad = chunk.rows.problems[start:end]
        if bad.any():
            bad_rows = (start + np.flatnonzero(bad))[: _MOST_REJECTED - len(self._rejected)]
            self._reject(chunk, bad_rows.tolist())
            end = int(bad_rows[-1]) + 1 if len(self._rejected) == _MOST_REJECTED else end
            self._accepted -= len(bad_rows)
        self._accepted += end - start
        whole = end - start == len(chunk.rows.kinds)
        stamps = np.empty(0)
        if chunk.stamps is not None:
            stamps = np.full(len(chunk.rows.kinds), chunk.stamps, np.float64)[start:end]
        self._intern(chunk.rows if whole else chunk.rows.between(start, end), stamps)
        return end

    def close(self) -> Batch:
        events = self._events or NO_EVENTS
        if self._count < len(events.kinds):
            events = Events(*(array[: self._count].copy() for array in events))
        pairs = zip(self._interners, self._known, strict=True)
        users, items, words = (interner.names.since(known) for interner, known in pairs)
        stamps = np.full(self._count * bool(self._stamps), np.nan)
        for first, some in self._stamps:
            stamps[first : first + len(some)] = some
        outcome = self._accepted, self._rejected, self.notes, self._directives, stamps
        return Batch(events, users, items, words, *outcome)

    def _reject(self, chunk: Chunk, bad_rows: list[int]) -> None:
        for row in bad_rows:
            line, text = chunk.locate(row)
            source, reason = chunk.source or self._source, chunk.rows.reason(row, self._schema)
            quoted, users = text[:_LONGEST_QUOTATION], chunk.rows.users(row)
            self._rejected.append(Rejected(source, line, reason, quoted, users))

    def _intern(self, rows: ParsedRows, stamps: np.ndarray) -> None:
        self._directives += _directives(rows)
        numbers = np.empty(len(rows.tokens.keys), np.int32)
        present = _spaces_in(rows.tokens.spaces)
        for space, interner in enumerate(self._interners):
            if present >> space & 1:
                interner.resolve(rows.tokens, space, numbers)
        first, events = self._count, self._events_for(len(rows.kinds))
        self._count = _emit(rows, numbers, events, first, stamps)
        if len(stamps):
            self._stamps.append((first, stamps[: self._count - first]))

    def _events_for(self, coming: int) -> Events:
        """Arrays with room for more. A batch of one chunk never pays for full-size ones."""
        if self._events is None:
            self._events = _empty_events(coming)
        elif self._count + coming > len(self._events.kinds):
            size = min(self._capacity, max(1 << 20, 2 * (self._count + coming)))
            small, self._events = self._events, _empty_events(size)
            for old, new in zip(small, self._events, strict=True):
                new[: self._count] = old[: self._count]
        return self._events


def _pausing_at_fault(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """So that the rows before a fault are handed over before it is raised."""
    try:
        yield from chunks
    except InputError:
        yield empty_chunk(pause=True)
        raise


def gather_batches(
    chunks: Iterable[Chunk],
    vocabulary: Vocabulary,
    source: str,
    batch_events: int,
    schema: Schema | None = None,
) -> Iterator[Batch]:
    """Batches of `batch_events` rows, good or bad, and shorter ones where the chunks pause.

    Ids are interned only as their batch fills, so between batches the vocabulary holds exactly
    the ids handed over so far. A bad row is explained in the names of the `schema`.
    """
    batch = _OpenBatch(vocabulary, source, batch_events, schema)
    for chunk in _pausing_at_fault(chunks):
        batch.notes += chunk.notes
        start = 0
        while start < len(chunk.rows.kinds):
            start = batch.take(chunk, start)
            if batch.full:
                yield batch.close()
                batch = _OpenBatch(vocabulary, source, batch_events, schema)
        if chunk.pause and not batch.empty:
            yield batch.close()
            batch = _OpenBatch(vocabulary, source, batch_events, schema)
    if not batch.empty:
        yield batch.close()
