"""The one check of events: cells from any source become rows that are ready to be interned."""

from typing import NamedTuple

import numpy as np

from coterie.stream.events.fields import FIELDS, MOST_FIELDS, REQUIRED
from coterie.stream.events.interner import ADD, FIND, INTEGER_DIGITS, RETIRE, Tokens, key_of
from coterie.stream.events.kinds import Kind
from coterie.stream.parse.numbers import (
    AMBIGUOUS,
    DATE,
    EXACT,
    LONG,
    numeral_texts,
    parse_numeral,
    parse_times,
)
from coterie.stream.parse.reasons import (
    CONTROL,
    GROUPED,
    LONG_LABEL,
    LONG_TEXT,
    LONGEST_ID,
    LONGEST_LABEL,
    MISSING,
    NOT_NUMBER,
    NOT_POSITIVE,
    NOT_TEXT,
    NOT_TIME,
    NOT_UTF8,
    OFF_THE_GLOBE,
    PADDED,
    SURPLUS,
    explain,
)
from coterie.stream.parse.schema import Schema
from coterie.stream.runtime.jit import hot, inline

INTEGER_LIMIT = 10**INTEGER_DIGITS

# A cell's mark is its value if it is a canonical integer, or else one of these.
TEXT, EMPTY, FLOAT, ESCAPED = -1, -2, -3, -4
USERS, ITEMS, WORDS, NO_SPACE = range(4)
_REJECTED = 4  # added to the namespace of a bad row's token, which is then in none

# The first three roles are ids, and equal to their namespaces.
_LABEL, _VALUE, _EXTRA, _TIME, _NO_FIELD = range(3, 8)
_ROLE_OF = {
    "user": USERS,
    "other": USERS,
    "item": ITEMS,
    "name": WORDS,
    "hash": WORDS,
    "text": _LABEL,
    "title": _LABEL,
    "categories": _LABEL,
    "weight": _VALUE,
    "value": _VALUE,
    "latitude": _VALUE,
    "longitude": _EXTRA,
    "time": _TIME,
}
_ROLES = np.array(
    [([_ROLE_OF[name] for name in FIELDS[kind]] + [_NO_FIELD] * 4)[:MOST_FIELDS] for kind in Kind]
)
_REQUIRED = np.array([REQUIRED[kind] for kind in Kind])
_DEFAULT_VALUES = np.array([1.0 if _VALUE in roles else np.nan for roles in _ROLES])
_ACTIONS = np.array([FIND if kind.word[:2] == "un" or kind > Kind.FORGET else ADD for kind in Kind])
_ACTIONS[Kind.FORGET] = RETIRE
_FRIEND, _PLACE = int(Kind.FRIEND), int(Kind.PLACE)


class Cells(NamedTuple):
    """The fields of some rows, in their events' order, before any check."""

    marks: np.ndarray  # int64 [row, field]
    spans: np.ndarray  # int64 [row, field, start or end], for TEXT
    floats: np.ndarray  # float64 [row, field], for FLOAT


class ParsedRows(NamedTuple):
    """Events and bad lines in order of arrival. Field f of row r is token `r * width + f`."""

    kinds: np.ndarray  # uint8
    problems: np.ndarray  # uint8
    numbers: np.ndarray  # float64 [row, value or extra]
    tokens: Tokens
    width: int
    postponed: np.ndarray  # int64 rows of row, field, form, start, end: numerals left to NumPy
    counts: np.ndarray  # int64: postponed numerals

    def between(self, start: int, end: int) -> "ParsedRows":
        text, *arrays = self.tokens
        tokens = Tokens(text, *(array[start * self.width : end * self.width] for array in arrays))
        own = (array[start:end] for array in (self.kinds, self.problems, self.numbers))
        kinds, problems, numbers = own
        return ParsedRows(kinds, problems, numbers, tokens, self.width, self.postponed, self.counts)

    def take(self, chosen: np.ndarray) -> "ParsedRows":
        """A copy of the finished rows at these indices."""
        text, *arrays = self.tokens
        picked = (chosen[:, None] * self.width + np.arange(self.width)).ravel()
        tokens = Tokens(text, *(array.take(picked, axis=0) for array in arrays))
        kinds, problems, numbers = self.kinds[chosen], self.problems[chosen], self.numbers[chosen]
        return ParsedRows(kinds, problems, numbers, tokens, self.width, self.postponed, self.counts)

    def recast(self, chosen: np.ndarray, kind: Kind) -> None:
        """Give the good rows of a mask another kind that has two ids. Their numbers stay."""
        chosen = chosen & (self.problems == 0)
        np.putmask(self.kinds, chosen, kind)
        for field in range(2):
            np.putmask(self.tokens.spaces[field :: self.width], chosen, _ROLES[kind, field])
            np.putmask(self.tokens.actions[field :: self.width], chosen, _ACTIONS[kind])

    def reject(self, chosen: np.ndarray, problem: int) -> None:
        """Turn down the good rows of a mask."""
        if chosen.any():
            self.problems[chosen & (self.problems == 0)] = problem
            _check_ranges(self)

    def reason(self, row: int, schema: Schema | None = None) -> str:
        """Why a row is no event."""
        return explain(int(self.problems[row]), Kind(self.kinds[row]), schema)

    def text(self, row: int, field: int) -> str:
        """An id or a label; empty if the row has none there."""
        tokens, token = self.tokens, row * self.width + field
        if tokens.spaces[token] % _REJECTED == NO_SPACE:
            return ""
        key, (start, end) = tokens.keys[token], tokens.spans[token]
        return str(key) if key >= 0 else tokens.text[start:end].tobytes().decode()

    def users(self, row: int) -> list[str] | None:
        """Whom a bad row names, or None if it went wrong before that was clear."""
        users = [self.text(row, at) for at in range(2) if _ROLES[self.kinds[row], at] == USERS]
        return users if all(users) else None


def empty_cells(count: int) -> Cells:
    shape = (count, MOST_FIELDS)
    return Cells(np.full(shape, EMPTY), np.empty((*shape, 2), np.int64), np.empty(shape))


def empty_rows(count: int, text: np.ndarray, kind: Kind | None) -> ParsedRows:
    """Room for rows of one kind, or of any kind for None."""
    width = 3 if kind in (None, Kind.ITEM) else 2
    size = count * width
    tokens = Tokens(
        text,
        keys=np.empty(size, np.int64),
        spans=np.empty((size, 2), np.int64),
        spaces=np.empty(size, np.uint8),
        actions=np.empty(size, np.uint8),
    )
    return ParsedRows(
        kinds=np.empty(count, np.uint8),
        problems=np.zeros(count, np.uint8),
        numbers=np.empty((count, 2)),
        tokens=tokens,
        width=width,
        postponed=np.empty((2 * count, 5), np.int64),
        counts=np.zeros(1, np.int64),
    )


@hot
def trimmed(text: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """A span without the spaces, tabs and no-break spaces at its ends."""
    while start < end:
        if text[start] == 32 or text[start] == 9:
            start += 1
        elif text[end - 1] == 32 or text[end - 1] == 9:
            end -= 1
        elif end - start > 1 and text[start] == 0xC2 and text[start + 1] == 0xA0:
            start += 2
        elif end - start > 1 and text[end - 2] == 0xC2 and text[end - 1] == 0xA0:
            end -= 2
        else:
            break
    return start, end


@inline
def _sequence_length(text: np.ndarray, position: int, end: int) -> int:
    """The bytes in a multi-byte UTF-8 character, or 0 if it is not well formed."""
    lead = text[position]
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    if not 0xC2 <= lead <= 0xF4 or position + length > end:
        return 0
    code = lead & (0x7F >> length)
    for index in range(position + 1, position + length):
        if text[index] >> 6 != 2:
            return 0
        code = code << 6 | text[index] & 0x3F
    overlong = length > 2 and code < (0x800 if length == 3 else 0x10000)
    return 0 if overlong or 0xD800 <= code <= 0xDFFF or code > 0x10FFFF else length


@hot
def _check_characters(text: np.ndarray, start: int, end: int, repair: bool) -> int:
    """Find bad UTF-8 and control characters. With `repair`, the latter become spaces."""
    while start < end:
        byte = text[start]
        length = 1 if byte < 0x80 else _sequence_length(text, start, end)
        if length == 0:
            return NOT_UTF8
        if byte < 32 or byte == 127 or (byte == 0xC2 and text[start + 1] < 0xA0):
            if not repair:
                return CONTROL
            text[start] = text[start + length - 1] = 32
        start += length
    return 0


@inline
def _take_text(cells: Cells, row: int, field: int, tokens: Tokens, token: int, role: int) -> int:
    """Check an id or tidy a label, and set the token's span. Returns the problem."""
    text, start, end = tokens.text, cells.spans[row, field, 0], cells.spans[row, field, 1]
    if end - start > (LONGEST_LABEL if role == _LABEL else LONGEST_ID):
        return LONG_LABEL if role == _LABEL else LONG_TEXT
    problem, position = 0, start
    while position < end and 32 < text[np.uint64(position)] < 127:
        position += 1
    if position < end:
        problem = _check_characters(text, position, end, role == _LABEL)
        length = end - start
        start, end = trimmed(text, start, end)
        if problem == 0 and role != _LABEL and end - start < length:
            problem = PADDED
    tokens.spans[token, 0], tokens.spans[token, 1] = start, end
    return problem


@inline
def _take_token(
    cells: Cells, row: int, field: int, rows: ParsedRows, target: int, role: int, secret: int
) -> int:
    tokens, token = rows.tokens, target * rows.width + field
    key = cells.marks[row, field]
    if key == FLOAT:
        value = cells.floats[row, field]
        if not 0 <= value < 2.0**53 or value != int(value):
            return NOT_TEXT
        key = int(value)
    elif key == TEXT:
        problem = _take_text(cells, row, field, tokens, token, role)
        start, end = tokens.spans[token, 0], tokens.spans[token, 1]
        if problem or start == end:
            return problem
        key = key_of(tokens.text, start, end, secret)
    tokens.keys[token] = key
    tokens.spaces[token] = min(role, WORDS)
    tokens.actions[token] = _ACTIONS[rows.kinds[target]]
    return 0


@inline
def _take_number(
    cells: Cells,
    row: int,
    field: int,
    rows: ParsedRows,
    target: int,
    role: int,
    decimal_comma: bool,
) -> int:
    mark = cells.marks[row, field]
    value = cells.floats[row, field] if mark == FLOAT else float(mark)
    if mark == TEXT:
        start, end = cells.spans[row, field, 0], cells.spans[row, field, 1]
        form, value = parse_numeral(rows.tokens.text, start, end, decimal_comma)
        if form == LONG or (form == DATE and role == _TIME):
            entry = rows.postponed[rows.counts[0]]
            entry[0], entry[1], entry[2], entry[3], entry[4] = target, field, form, start, end
            rows.counts[0] += 1
        elif form != EXACT:
            return GROUPED if form == AMBIGUOUS else NOT_TIME if role == _TIME else NOT_NUMBER
    rows.numbers[target, int(role != _VALUE)] = value
    return 0 if np.isfinite(value) else NOT_NUMBER


@hot
def check_cells(
    cells: Cells, rows: ParsedRows, first: int, last: int, decimal_comma: bool, secret: int
) -> None:
    """Fill rows `first` to `last`, whose kinds are set, from the cells. Then call `finish_rows`."""
    for target in range(first, last):
        row, kind, problem = target - first, rows.kinds[target], rows.problems[target]
        rows.numbers[target, 0], rows.numbers[target, 1] = _DEFAULT_VALUES[kind], np.nan
        for field in range(rows.width):
            rows.tokens.spaces[target * rows.width + field] = NO_SPACE
        for field in range(MOST_FIELDS):
            role = _ROLES[kind, field]
            if problem == SURPLUS and role == USERS and cells.marks[row, field] >= TEXT:
                _take_token(cells, row, field, rows, target, role, secret)  # for the log
            if problem == SURPLUS:
                continue
            if problem or role == _NO_FIELD:
                break
            if cells.marks[row, field] == EMPTY:
                problem = MISSING if field < _REQUIRED[kind] else 0
            elif role <= _LABEL:
                problem = _take_token(cells, row, field, rows, target, role, secret)
            else:
                problem = _take_number(cells, row, field, rows, target, role, decimal_comma)
            if problem:
                rows.problems[target] = problem + field


@inline
def put_integer_pair(rows: ParsedRows, row: int, kind: int, first: int, second: int) -> None:
    """Fill a row of a table of two ids. Canonical integers are valid ids, and need no check."""
    tokens, token = rows.tokens, np.uint64(2 * row)
    following = token + np.uint64(1)
    rows.kinds[row] = kind
    rows.numbers[row, 0], rows.numbers[row, 1] = _DEFAULT_VALUES[kind], np.nan
    tokens.keys[token], tokens.keys[following] = first, second
    tokens.spaces[token], tokens.spaces[following] = _ROLES[kind, 0], _ROLES[kind, 1]
    tokens.actions[token] = tokens.actions[following] = _ACTIONS[kind]


@hot
def _check_ranges(rows: ParsedRows) -> None:
    """Apply the rules on numbers, and keep every bad row from creating ids."""
    for row in range(len(rows.kinds)):
        kind, value, extra = rows.kinds[row], rows.numbers[row, 0], rows.numbers[row, 1]
        if rows.problems[row] == 0:
            if kind == _FRIEND and value <= 0:
                rows.problems[row] = NOT_POSITIVE
            elif kind == _PLACE and (abs(value) > 90 or abs(extra) > 180):
                rows.problems[row] = OFF_THE_GLOBE
            else:
                continue
        for field in range(rows.width):
            rows.tokens.spaces[row * rows.width + field] |= _REJECTED


def finish_rows(rows: ParsedRows) -> ParsedRows:
    """Read the numerals that the kernel postponed, and complete the check."""
    if rows.counts[0]:
        row, field, form, starts, ends = rows.postponed[: rows.counts[0]].T
        texts = numeral_texts(rows.tokens.text, starts, ends)
        values, dates = np.empty(len(texts)), form == DATE
        with np.errstate(over="ignore"):
            values[~dates] = texts[~dates].astype(np.float64)
        values[dates] = parse_times(texts[dates])
        rows.numbers[row, (_ROLES[rows.kinds[row], field] != _VALUE).astype(int)] = values
        bad = np.isinf(values)
        rows.problems[row[bad]] = (np.where(dates, NOT_TIME, NOT_NUMBER) + field)[bad]
    _check_ranges(rows)
    return rows
