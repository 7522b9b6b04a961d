"""Finding where one cell of a line ends, plain or quoted.

Nothing here checks a bound: the text must be padded with line feeds, as the scanner's is.
"""

import numpy as np

from coterie.stream.events.interner import INTEGER_DIGITS
from coterie.stream.parse.validate import EMPTY, ESCAPED, TEXT, trimmed
from coterie.stream.runtime.intrinsics import load_word, trailing_zeros
from coterie.stream.runtime.jit import hot, inline

TAB, SPACE, LINE_FEED, RETURN, QUOTE, _ZERO = b'\t \n\r"0'
UNCLOSED, UNFINISHED = -1, -2  # in place of the position that ends a quoted cell
MOST_LINES_IN_ROW = 256  # bounds what an unclosed quote can cost

_EACH_BYTE = 0x0101010101010101


@inline
def byte_at(text: np.ndarray, position: int) -> int:
    return text[np.uint64(position)]  # unsigned, which spares the test for a negative index


@inline
def ends_line(byte: int) -> bool:
    return (byte == LINE_FEED) | (byte == RETURN)


@inline
def _ends_cell(byte: int, separator: int) -> bool:
    return (byte == separator) | ends_line(byte) | ((byte == TAB) & (separator == SPACE))


@inline
def line_end(text: np.ndarray, position: int) -> int:
    while not ends_line(byte_at(text, position)):
        position += 1
    return position


@inline
def skip_blanks(text: np.ndarray, position: int, separator: int) -> int:
    while byte_at(text, position) == SPACE or (byte_at(text, position) == TAB and separator != TAB):
        position += 1
    return position


@inline
def leading_integer(text: np.ndarray, start: int) -> tuple[int, int]:
    """The end of a run of digits, and its value if it is a canonical integer, or else TEXT."""
    word = load_word(text, start) ^ (_ZERO * _EACH_BYTE)
    others = (word | (word + 6 * _EACH_BYTE)) & ~(15 * _EACH_BYTE)
    length = trailing_zeros(others) >> 3
    if length == 0:
        return start, TEXT
    # Add up neighbouring digits, then pairs, then fours, without a branch on the length.
    value = word << (64 - 8 * length)
    value = (value * 10 + (value >> 8)) & 0x00FF00FF00FF00FF
    value = (value * 100 + (value >> 16)) & 0x0000FFFF0000FFFF
    value = (value * 10000 + (value >> 32)) & 0xFFFFFFFF
    if length == 8:
        while length < INTEGER_DIGITS and 0 <= byte_at(text, start + length) - _ZERO <= 9:
            value = value * 10 + byte_at(text, start + length) - _ZERO
            length += 1
    return start + length, TEXT if word & 0xFF == 0 and length > 1 else value


@inline
def _next_stop(text: np.ndarray, position: int, separator: int) -> int:
    """The next separator or byte below a space, found eight bytes at a time."""
    while True:
        word = load_word(text, position)
        other = word ^ (separator * _EACH_BYTE)
        # Subtracting from every byte sets the top bit of the first one that was smaller.
        stops = (word - SPACE * _EACH_BYTE) & ~word | (other - _EACH_BYTE) & ~other
        if stops & _EACH_BYTE << 7:
            return position + (trailing_zeros(stops & _EACH_BYTE << 7) >> 3)
        position += 8


@inline
def plain_cell(text: np.ndarray, start: int, separator: int) -> tuple[int, int, int, int]:
    """An unquoted cell's mark, start and end, and the position of what ends it."""
    position, mark = leading_integer(text, start)
    if mark >= 0 and _ends_cell(byte_at(text, position), separator):
        return mark, start, position, position
    position = _next_stop(text, position, separator)
    while not _ends_cell(byte_at(text, position), separator):
        position = _next_stop(text, position + 1, separator)
    end = position
    if start < end and not (byte_at(text, start) < 128 and SPACE < byte_at(text, end - 1) < 128):
        start, end = trimmed(text, start, end)
    return TEXT if start < end else EMPTY, start, end, position


@inline
def quoted_cell(
    text: np.ndarray, opening: int, separator: int, limit: int, breaks: int
) -> tuple[int, int, int, int]:
    """A quoted cell's mark and end, the position of what ends it, and the row's line breaks.

    The position is UNFINISHED if the limit comes first, and UNCLOSED if the cell is malformed.
    """
    end, mark = leading_integer(text, opening + 1)
    if mark >= 0 and byte_at(text, end) == QUOTE and _ends_cell(byte_at(text, end + 1), separator):
        return mark, end, end + 1, breaks
    mark = TEXT
    while end < limit and breaks < MOST_LINES_IN_ROW:
        byte = byte_at(text, end)
        if byte == QUOTE and byte_at(text, end + 1) == QUOTE:
            mark = ESCAPED
            end += 1
        elif byte == QUOTE:
            after = end + 1 if separator == SPACE else skip_blanks(text, end + 1, separator)
            closed = _ends_cell(byte_at(text, after), separator)
            return (
                EMPTY if end == opening + 1 else mark,
                end,
                after if closed else UNCLOSED,
                breaks,
            )
        elif byte == RETURN or (byte == LINE_FEED and byte_at(text, end - 1) != RETURN):
            breaks += 1
        end += 1
    return mark, end, UNFINISHED if breaks < MOST_LINES_IN_ROW else UNCLOSED, breaks


@hot
def unescape(text: np.ndarray, start: int, end: int) -> int:
    """Halve the doubled quotes of a cell in place, and return its new end."""
    written = start
    while start < end:
        text[written] = text[start]
        written += 1
        start += 2 if text[start] == QUOTE else 1
    return written
