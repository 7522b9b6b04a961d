"""Columns of ids and numbers as tab-separated lines, with no Python per row."""

from typing import NamedTuple

import numpy as np

from coterie.stream.events.strings import StringArray
from coterie.stream.runtime.jit import hot

_ROWS_AT_ONCE = 1 << 14  # keeps the working arrays in the processor's cache
_NUMBER_WIDTH = 32
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])  # all exact in a float64
_UNSPELLED = -1
_TAB, _NEWLINE, _MINUS, _POINT, _ZERO = b"\t\n-.0"


class Picked(NamedTuple):
    """The column whose row r is `names.at(indices[r])`, or empty where the index is -1."""

    names: StringArray
    indices: np.ndarray


Column = str | Picked | np.ndarray


class _Cells(NamedTuple):
    text: np.ndarray
    starts: np.ndarray
    widths: np.ndarray


def format_rows(*columns: Column) -> bytes:
    r"""One line for each row, without the empty cells at its end.

    A `str` is the same on every row. A float64 reads back exactly, a float32 keeps about seven
    significant digits, and NaN is an empty cell.

    >>> format_rows("rate", np.array([7, 8, 9]), np.array([4.0, 0.25, np.nan]))
    b'rate\t7\t4\nrate\t8\t0.25\nrate\t9\n'
    """
    counts = {
        len(column.indices if isinstance(column, Picked) else column)
        for column in columns
        if not isinstance(column, str)
    }
    if len(counts) != 1:
        raise ValueError(f"the columns must have one length, but have {sorted(counts)}")
    count = counts.pop()
    blocks = []
    for start in range(0, count, _ROWS_AT_ONCE):
        stop = min(start + _ROWS_AT_ONCE, count)
        blocks.append(_join([_cells(column, start, stop) for column in columns]))
    return b"".join(blocks)


def _cells(column: Column, start: int, stop: int) -> _Cells:
    if isinstance(column, str):
        text = np.frombuffer(column.encode(), np.uint8)
        return _Cells(text, np.zeros(stop - start, np.int64), np.full(stop - start, len(text)))
    if isinstance(column, Picked):
        indices = column.indices[start:stop].astype(np.int64)
        starts = column.names.offsets[np.maximum(indices, 0)]
        return _Cells(column.names.text, starts, column.names.offsets[indices + 1] - starts)
    if column.dtype.kind == "f":
        return _float_cells(column[start:stop])
    return _decimal_cells(column[start:stop].astype(np.int64), np.zeros(stop - start, np.int8))


def _float_cells(values: np.ndarray) -> _Cells:
    digits, places = np.zeros(len(values), np.int64), np.empty(len(values), np.int8)
    _find_decimals(values.astype(np.float64), values.dtype == np.float64, digits, places)
    cells = _decimal_cells(digits, places)
    # NumPy spells what is left: infinities, extreme sizes, and 16 or 17 digits.
    rest = np.flatnonzero((places == _UNSPELLED) & ~np.isnan(values))
    if len(rest):
        spelled = values[rest].astype(f"S{_NUMBER_WIDTH}")
        cells.text.view(spelled.dtype)[rest] = spelled
        cells.starts[rest] = rest * _NUMBER_WIDTH
        cells.widths[rest] = np.strings.str_len(spelled)
    return cells


def _decimal_cells(digits: np.ndarray, places: np.ndarray) -> _Cells:
    text, widths = np.empty(len(digits) * _NUMBER_WIDTH, np.uint8), np.zeros_like(digits)
    _spell_decimals(digits, places, text, widths)
    return _Cells(text, np.arange(1, len(digits) + 1) * _NUMBER_WIDTH - widths, widths)


def _join(columns: list[_Cells]) -> bytes:
    tabs = np.zeros_like(columns[0].widths)
    for position, cells in enumerate(columns):
        np.putmask(tabs, cells.widths > 0, position)
    lengths = sum((cells.widths for cells in columns), tabs + 1)
    ends = np.cumsum(lengths)
    lines = np.full(ends[-1], _TAB, np.uint8)
    lines[ends - 1] = _NEWLINE
    cursors = ends - lengths
    for cells in columns:
        text = cells.text.view()
        text.flags.writeable = False  # so that mapped and heap texts share one compiled variant
        _copy_cells(text, cells.starts, cells.widths, lines, cursors)
    return lines.tobytes()


@hot
def _find_decimals(values: np.ndarray, exact: bool, digits: np.ndarray, places: np.ndarray) -> None:
    """Write each value as digits / 10**places, where that is short.

    At most one decimal of 15 digits reads back as a given float64, so that decimal without its
    trailing zeros is the shortest. Dividing two exact numbers rounds just as reading does.
    """
    limit, smallest = (1e15, 1e-4) if exact else (1e7, 1e-15)
    for row in range(len(values)):
        value = values[row]
        size = abs(value)
        places[row] = _UNSPELLED
        if size < 1e16 and value == np.floor(value):
            digits[row] = np.int64(value)
            places[row] = 0
        elif smallest <= size < limit:
            place = 0
            while place < 22 and size * _POWERS_OF_TEN[place + 1] < limit:
                place += 1
            scaled = np.int64(np.rint(value * _POWERS_OF_TEN[place]))
            if exact and scaled / _POWERS_OF_TEN[place] != value:
                continue
            while place > 0 and scaled % 10 == 0:
                scaled //= 10
                place -= 1
            digits[row] = scaled
            places[row] = place


@hot
def _spell_decimals(
    digits: np.ndarray, places: np.ndarray, text: np.ndarray, widths: np.ndarray
) -> None:
    """Spell each number backwards from the end of its slot in `text`."""
    ten = np.uint64(10)
    for row in range(len(digits)):
        place = np.int64(places[row])
        if place == _UNSPELLED:
            continue
        end = cursor = (row + 1) * _NUMBER_WIDTH
        rest = np.uint64(abs(digits[row]))
        while rest or place >= 0:
            cursor -= 1
            text[cursor] = _ZERO + np.int64(rest % ten)
            rest //= ten
            place -= 1
            if place == 0:
                cursor -= 1
                text[cursor] = _POINT
        if digits[row] < 0:
            cursor -= 1
            text[cursor] = _MINUS
        widths[row] = end - cursor


@hot
def _copy_cells(
    text: np.ndarray, starts: np.ndarray, widths: np.ndarray, lines: np.ndarray, cursors: np.ndarray
) -> None:
    """Copy one column into the lines, and move each cursor past the tab that follows."""
    for row in range(len(starts)):
        source, target = starts[row], cursors[row]
        for step in range(widths[row]):
            lines[target + step] = text[source + step]
        cursors[row] = target + widths[row] + 1
