"""Splitting a block of text lines into checked rows.

Every block is scanned as if it began a row, so blocks can be scanned on several threads. A block
that ends inside a quoted cell says so through `consumed`, and its rest is scanned with the next.
"""

from typing import NamedTuple

import numpy as np

from coterie.stream.events.fields import FIELDS, MOST_FIELDS, SKIP
from coterie.stream.events.interner import SECRET
from coterie.stream.events.kinds import Kind
from coterie.stream.parse.reasons import (
    BAD_QUOTE,
    LONG_LINE,
    LONGEST_LINE,
    SURPLUS,
    UNKNOWN_WORD,
    WIDER_THAN_HEADER,
)
from coterie.stream.parse.tokenizer import (
    LINE_FEED,
    QUOTE,
    RETURN,
    SPACE,
    TAB,
    UNCLOSED,
    UNFINISHED,
    byte_at,
    ends_line,
    leading_integer,
    line_end,
    plain_cell,
    quoted_cell,
    skip_blanks,
    unescape,
)
from coterie.stream.parse.validate import (
    EMPTY,
    ESCAPED,
    TEXT,
    Cells,
    ParsedRows,
    check_cells,
    empty_cells,
    empty_rows,
    finish_rows,
    put_integer_pair,
)
from coterie.stream.runtime.intrinsics import load_word
from coterie.stream.runtime.jit import hot, inline

TABS_OR_SPACES = 0  # as a separator: tabs, or spaces in a line that has no tab
EVENTS = -1  # as a kind: each row starts with its own word

_HASH, _PERCENT = b"#%"
_BYTE_ORDER_MARK = 0xBFBBEF
_PADDING = 16  # line feeds that end the last line, and let eight bytes be loaded from any of it
_ROWS_AT_ONCE = 256  # their cells stay in the fastest cache
_WORDS = np.array([int.from_bytes(kind.word.encode(), "little") for kind in Kind])
_PAIR_KINDS = (Kind.FRIEND, Kind.TRUST, Kind.VISIT)
_FIELD_COUNTS = np.array([len(FIELDS[kind]) for kind in Kind])


class Dialect(NamedTuple):
    """All that the scanner needs to know about a text format."""

    separator: int  # a byte. SPACE means any run of spaces and tabs
    quoted: bool  # whether double quotes enclose cells, as in CSV
    comments: bool  # whether lines that start with # or % are skipped
    decimal_comma: bool  # whether 1,234 is known to be a fraction
    kind: int  # a Kind, or EVENTS
    columns: np.ndarray  # int64: the field that each column fills, or SKIP
    header: np.ndarray  # uint8: the header line, if any. Repeats are skipped, wider rows rejected


class Scan(NamedTuple):
    rows: ParsedRows
    places: np.ndarray  # int32 [row, offset in the block or lines before it]
    pairs: int  # the opening rows that are a line of two integers each, and have no place noted
    consumed: int  # bytes; the rest is a row that goes on in the next block
    lines: int  # lines consumed
    skipped: int  # lines that hold no row
    further_columns: bool  # whether a row had cells beyond the known columns
    comments: int  # lines skipped that could be rows whose first id starts with # or %


@inline
def _event_separator(text: np.ndarray, position: int) -> int:
    """TAB if the line has one before its last field, or else SPACE."""
    while byte_at(text, position) != TAB:
        if ends_line(byte_at(text, position)):
            return SPACE
        position += 1
    return SPACE if ends_line(byte_at(text, skip_blanks(text, position, SPACE))) else TAB


@inline
def _kind_of(text: np.ndarray, start: int, end: int) -> int:
    if start < end <= start + 8 and byte_at(text, end - 1) != 0:
        word = load_word(text, start) & ~(-256 << 8 * (end - start - 1))
        for kind in range(len(_WORDS)):
            if _WORDS[kind] == word:
                return kind
    return EVENTS


@inline
def _is_header(text: np.ndarray, position: int, header: np.ndarray) -> bool:
    for index in range(len(header)):
        if byte_at(text, position + index) != header[index]:
            return False
    return len(header) > 0 and ends_line(byte_at(text, position + len(header)))


@inline
def _split_row(
    text: np.ndarray, position: int, more: bool, dialect: Dialect, cells: Cells, row: int
) -> tuple[int, int, int, int]:
    """Put a row's cells in their fields. `more` says that a later block could close a quote.

    Returns where the row ends (negative for a bad quote), its kind, the number of columns up to
    the last that is not empty, and the line breaks inside it.
    """
    separator, kind = dialect.separator, dialect.kind
    limit = min(len(text) - _PADDING, position + LONGEST_LINE)
    if separator == TABS_OR_SPACES:
        position = skip_blanks(text, position, SPACE)
        separator = _event_separator(text, position)
    for field in range(MOST_FIELDS):
        cells.marks[row, field] = EMPTY
    column = width = breaks = 0
    while True:
        start = skip_blanks(text, position, separator)
        mark, end, position, inside = EMPTY, start, UNCLOSED, breaks
        if byte_at(text, start) == QUOTE and dialect.quoted:
            mark, end, position, inside = quoted_cell(text, start, separator, limit, breaks)
            if position == UNFINISHED and not more:
                position = UNCLOSED
            # Tools that write tabs seldom quote, so there a stray quote is part of the text.
            if position == UNFINISHED or (position == UNCLOSED and separator != TAB):
                return position, kind, 1, 0
        if position >= 0:
            start, breaks = start + 1, inside
        else:
            mark, start, end, position = plain_cell(text, start, separator)
        if mark != EMPTY:
            width = column + 1
            field = dialect.columns[column] if column < len(dialect.columns) else SKIP
            if field != SKIP:
                cells.marks[row, field] = mark
                cells.spans[row, field, 0], cells.spans[row, field, 1] = start, end
            elif column == 0 and kind == EVENTS:
                kind = _kind_of(text, start, end)
        if ends_line(byte_at(text, position)):
            return position, kind, width, breaks
        position += 1
        column += 1


@inline
def _shape_problem(dialect: Dialect, kind: int, width: int) -> int:
    if kind == EVENTS:
        return UNKNOWN_WORD
    if dialect.kind == EVENTS:
        return SURPLUS if width > 1 + _FIELD_COUNTS[kind] else 0
    return WIDER_THAN_HEADER if len(dialect.header) and width > len(dialect.columns) else 0


@inline
def _unescape_row(text: np.ndarray, cells: Cells, row: int) -> None:
    for field in range(MOST_FIELDS):
        if cells.marks[row, field] == ESCAPED:
            span = cells.spans[row, field]
            cells.marks[row, field], span[1] = TEXT, unescape(text, span[0], span[1])


@hot
def _scan_integer_pairs(dialect: Dialect, rows: ParsedRows) -> tuple[int, int]:
    """Take the opening lines that are just two integers, as most edge lists are throughout.

    Returns their number and where they end.
    """
    text, count, position = rows.tokens.text, 0, 0
    while True:
        middle, first = leading_integer(text, position)
        if first < 0 or byte_at(text, middle) != dialect.separator:
            return count, position
        end, second = leading_integer(text, middle + 1)
        if second < 0 or not ends_line(byte_at(text, end)):
            return count, position
        put_integer_pair(rows, count, dialect.kind, first, second)
        count += 1
        position = end + 1
        if byte_at(text, end) == RETURN and byte_at(text, position) == LINE_FEED:
            position += 1


@hot
def _scan(
    dialect: Dialect,
    final: bool,
    cells: Cells,
    rows: ParsedRows,
    places: np.ndarray,
    begun: tuple[int, int],
    secret: int,
) -> tuple[int, int, int, int, int, int]:
    """Go on from so many rows and bytes. Returns rows, greatest width, and the counts of `Scan`."""
    text = rows.tokens.text
    size = len(text) - _PADDING
    count, position = begun
    lines = checked = count
    widest = comments = skipped = 0
    while position < size:
        start = position
        if load_word(text, position) & 0xFFFFFF == _BYTE_ORDER_MARK:  # where files were joined
            position += 3
        first = skip_blanks(text, position, dialect.separator)
        if (byte_at(text, first) == _HASH or byte_at(text, first) == _PERCENT) and dialect.comments:
            comments += byte_at(text, first + 1) > _PERCENT
            end, kind, width, breaks = line_end(text, first), 0, 0, 0
        elif _is_header(text, position, dialect.header):
            end, kind, width, breaks = line_end(text, first), 0, 0, 0
        else:
            more = not final and size - position < LONGEST_LINE
            row = count - checked
            end, kind, width, breaks = _split_row(text, position, more, dialect, cells, row)
        if end == UNFINISHED:
            position = start
            break
        problem = _shape_problem(dialect, kind, width)
        if end == UNCLOSED:
            problem, end = BAD_QUOTE, line_end(text, start)
        if width:
            if end - start > LONGEST_LINE:
                problem = LONG_LINE
            if problem == 0:
                _unescape_row(text, cells, count - checked)
            rows.kinds[count], rows.problems[count] = max(kind, 0), problem
            places[count, 0], places[count, 1] = start, lines
            widest = max(widest, width)
            count += 1
            if count - checked == len(cells.marks):
                check_cells(cells, rows, checked, count, dialect.decimal_comma, secret)
                checked = count
        lines += 1 + breaks
        skipped += width == 0
        position = end + 1 + (byte_at(text, end) == RETURN and byte_at(text, end + 1) == LINE_FEED)
    check_cells(cells, rows, checked, count, dialect.decimal_comma, secret)
    return count, widest, min(position, size), lines, skipped, comments


@hot
def _count_lines(text: np.ndarray) -> int:
    count = 0
    for index in range(len(text) - 1):
        byte = text[index]
        count += (byte == LINE_FEED) | ((byte == RETURN) & (text[index + 1] != LINE_FEED))
    return count


def scan_block(block: bytes, dialect: Dialect, final: bool) -> Scan:
    """Scan whole lines. `final` says that no text follows them."""
    text = np.empty(len(block) + _PADDING, np.uint8)
    text[: len(block)] = np.frombuffer(block, np.uint8)
    text[len(block) :] = LINE_FEED
    capacity = _count_lines(text)
    rows = empty_rows(capacity, text, None if dialect.kind == EVENTS else Kind(dialect.kind))
    places = np.empty((capacity, 2), np.int32)
    cells = empty_cells(_ROWS_AT_ONCE)
    pairs = dialect.kind in _PAIR_KINDS and dialect.columns.tolist() in ([0, 1], [0, 1, 2])
    begun = _scan_integer_pairs(dialect, rows) if pairs else (0, 0)
    found = _scan(dialect, final, cells, rows, places, begun, SECRET)
    count, widest, consumed, lines, skipped, comments = found
    rows = finish_rows(rows.between(0, count))
    further = widest > len(dialect.columns)
    return Scan(rows, places, begun[0], consumed, lines, skipped, further, comments)
