"""The rules that depend on the store, applied to checked rows before any of their ids is made.

Events that name a forgotten user are dropped, and values outside a declared scale are rejected.
The settings and marks that open an export are taken only by a store that has no data.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from coterie.stream.errors import UsageError
from coterie.stream.events.interner import ADD, Interner, Tokens, Vocabulary
from coterie.stream.events.kinds import Kind
from coterie.stream.parse.batches import Chunk
from coterie.stream.parse.reasons import NOT_A_MARK, NOT_A_SETTING, OFF_THE_SCALE
from coterie.stream.parse.validate import USERS, ParsedRows
from coterie.stream.plurals import counted
from coterie.stream.runtime.jit import hot
from coterie.stream.store.marks import mark_of, read_mark
from coterie.stream.store.settings import OFF_SCALE, Settings, read_setting

_MOST_LINES = 20  # that a note lists
_FORGET, _UNFORGET = int(Kind.FORGET), int(Kind.UNFORGET)


@dataclass
class Drops:
    """The events of one input that named forgotten users."""

    count: int = 0
    first_lines: list[int] = field(default_factory=list)

    def notes(self, source: str) -> list[str]:
        lines = ", ".join(map(str, self.first_lines)) + ", ..." * (self.count > _MOST_LINES)
        place = f" (line{'s' * (self.count > 1)} {lines})" * bool(self.first_lines)
        dropped = f"dropped {counted(self.count, 'events')}{place} about forgotten users"
        return [f"{source}: {dropped}; `unforget USER` takes one back"] * bool(self.count)


class Admission:
    """Like the vocabulary, it runs ahead of the writer, and knows all that it has let through."""

    def __init__(self, vocabulary: Vocabulary, settings: Settings, marks: Iterable[int]) -> None:
        self.settings, self.marks = settings, set(marks)
        self._vocabulary = vocabulary
        self._off_scale = 0  # values of an export, stored before its scale was declared, to come

    def admit(self, source: str, chunks: Iterable[Chunk], drops: Drops) -> Iterator[Chunk]:
        """Each chunk must be interned before the next is asked for."""
        noted: set[str] = set()
        for chunk in chunks:
            last_kind = chunk.rows.kinds.max(initial=0)
            if last_kind > Kind.UNFORGET:
                chunk, notes = self._restore(chunk)
                fresh = [f"{source}: {note}" for note in notes if note not in noted]
                chunk = chunk._replace(notes=[*chunk.notes, *fresh])
                noted.update(notes)
            if self.marks or last_kind >= Kind.FORGET:
                chunk = self._without_forgotten(chunk, drops)
            if self.settings.rating_scale and last_kind >= Kind.RATE:
                self._hold_to_scale(chunk.rows, *self.settings.rating_scale)
            yield chunk

    def _restore(self, chunk: Chunk) -> tuple[Chunk, list[str]]:
        rows = chunk.rows
        skipped = (rows.kinds > Kind.UNFORGET) & (rows.problems == 0)
        if len(self._vocabulary.users) or len(self._vocabulary.items):
            note = "skipped its settings and marks of forgetting, since the store has data"
            return chunk.take(~skipped), [note]
        notes, problems = [], np.zeros_like(rows.problems)
        for row in np.flatnonzero(skipped).tolist():
            name, skipped[row] = rows.text(row, 0), False
            try:
                if rows.kinds[row] == Kind.FORGOT:
                    self.marks.add(read_mark(name))
                elif not self._take_setting(name, rows.text(row, 1)):
                    skipped[row] = True
                    notes.append(f"skipped its {name}, since the store has been given another")
            except (ValueError, UsageError):
                problems[row] = NOT_A_MARK if rows.kinds[row] == Kind.FORGOT else NOT_A_SETTING
        for problem in (NOT_A_MARK, NOT_A_SETTING):
            rows.reject(problems == problem, problem)
        return chunk.take(~skipped), notes

    def _take_setting(self, name: str, text: str) -> bool:
        if name == OFF_SCALE:
            self._off_scale = max(int(text), 0)
            return True
        value = read_setting(name, text)
        if getattr(self.settings, name) not in (value, getattr(Settings(), name)):
            return False
        self.settings = replace(self.settings, **{name: value})
        return True

    def _hold_to_scale(self, rows: ParsedRows, low: float, high: float) -> None:
        values, rated = rows.numbers[:, 0], (rows.kinds == Kind.RATE) & (rows.problems == 0)
        outside = rated & ((values < low) | (values > high))
        let_in = np.flatnonzero(outside)[: self._off_scale]
        outside[let_in] = False
        self._off_scale -= len(let_in)
        rows.reject(outside, OFF_THE_SCALE + 2)

    def _without_forgotten(self, chunk: Chunk, drops: Drops) -> Chunk:
        """A stored user has no mark, so only new ids, and those that rows here mark, are hashed."""
        rows = chunk.rows
        named = np.flatnonzero(rows.tokens.spaces == USERS)
        numbers = self._vocabulary.users.find_tokens(rows.tokens, USERS)[named]
        marking = rows.kinds[named // rows.width] >= _FORGET
        doubtful = (numbers < 0) | np.isin(numbers, numbers[marking])
        if not doubtful.any():
            return chunk
        names, places = _distinct(rows.tokens, named[doubtful])
        marks = list(map(mark_of, names))
        marked = np.array([mark in self.marks for mark in marks])
        dropped = np.zeros(len(rows.kinds), np.bool_)
        _follow_marks(rows.kinds, named[doubtful] // rows.width, places, marked, dropped)
        for place in places[marking[doubtful]].tolist():
            (self.marks.add if marked[place] else self.marks.discard)(marks[place])
        listed = np.flatnonzero(dropped)[: _MOST_LINES - len(drops.first_lines)]
        drops.first_lines += [chunk.locate(row)[0] for row in listed.tolist()]
        drops.count += int(dropped.sum())
        return chunk.take(~dropped)


def _distinct(tokens: Tokens, chosen: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The distinct texts of some tokens of users, and each token's place among them."""
    interner, places = Interner(), np.empty(len(chosen), np.int32)
    keys, spans, spaces = (array[chosen] for array in (tokens.keys, tokens.spans, tokens.spaces))
    added = Tokens(tokens.text, keys, spans, spaces, np.full(len(chosen), ADD, np.uint8))
    interner.resolve(added, USERS, places)
    return interner.names.tolist(), places


@hot
def _follow_marks(
    kinds: np.ndarray, rows: np.ndarray, users: np.ndarray, marked: np.ndarray, dropped: np.ndarray
) -> None:
    for at, row in enumerate(rows):
        if kinds[row] == _FORGET or kinds[row] == _UNFORGET:
            marked[users[at]] = kinds[row] == _FORGET
        else:
            dropped[row] |= marked[users[at]]
