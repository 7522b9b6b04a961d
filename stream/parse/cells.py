"""Putting Python values and arrays into cells, to be checked like the cells of a file."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time
from itertools import compress, repeat
from operator import is_
from typing import Any

import numpy as np

from coterie.stream.events.interner import SECRET
from coterie.stream.events.kinds import Kind
from coterie.stream.events.strings import StringArray
from coterie.stream.parse.numbers import seconds_of
from coterie.stream.parse.validate import (
    EMPTY,
    FLOAT,
    INTEGER_LIMIT,
    TEXT,
    Cells,
    ParsedRows,
    check_cells,
    empty_cells,
    empty_rows,
    finish_rows,
)

ROWS_AT_ONCE = 1 << 15
ALL = slice(None)

Chosen = slice | np.ndarray  # ALL, or the indices of some rows


class CellWriter:
    def __init__(self, count: int) -> None:
        self.cells: Cells = empty_cells(count)
        self.text = bytearray()

    def put(self, row: int, field: int, value: Any) -> None:
        value = _plain(value)
        if value is None or value == b"":
            self.cells.marks[row, field] = EMPTY
        elif isinstance(value, bytes):
            self.cells.marks[row, field] = TEXT
            self.cells.spans[row, field] = len(self.text), len(self.text) + len(value)
            self.text += value
        elif isinstance(value, int):
            self.cells.marks[row, field] = value
        else:
            self.cells.marks[row, field], self.cells.floats[row, field] = FLOAT, value

    def put_values(self, rows: Chosen, field: int, values: list[Any]) -> None:
        """Put a list, one type at a time. Text, numbers and None take no Python for each."""
        if self._put_strings(rows, field, values):
            return
        types = set(map(type, values))
        if types == {int}:
            with suppress(OverflowError):
                return self.put_integers(rows, field, np.fromiter(values, np.int64, len(values)))
        if types == {float}:
            return self.put_floats(rows, field, np.fromiter(values, np.float64, len(values)))
        rows = np.arange(len(self.cells.marks))[rows]
        if len(types) == 1:
            for row, value in zip(rows.tolist(), values, strict=True):
                self.put(row, field, value)
            return
        for one in types - {type(None)}:
            mask = bytes(map(is_, map(type, values), repeat(one)))
            self.put_values(rows[np.frombuffer(mask, np.bool_)], field, [*compress(values, mask)])

    def put_integers(self, rows: Chosen, field: int, values: np.ndarray) -> None:
        if values.min() >= 0 and values.max() < INTEGER_LIMIT:
            self.cells.marks[rows, field] = values
            return
        spelled = values.astype("S20")
        starts = np.arange(len(values)) * spelled.itemsize
        self.put_spans(rows, field, spelled.tobytes(), starts, starts + np.strings.str_len(spelled))

    def put_floats(self, rows: Chosen, field: int, values: np.ndarray) -> None:
        self.cells.marks[rows, field], self.cells.floats[rows, field] = FLOAT, values

    def put_names(self, field: int, names: StringArray) -> None:
        self.put_spans(ALL, field, names.text.tobytes(), names.offsets[:-1], names.offsets[1:])

    def put_picked(self, field: int, names: StringArray, indices: np.ndarray) -> None:
        offsets = np.append(0, np.cumsum(names.offsets[indices + 1] - names.offsets[indices]))
        self.put_names(field, StringArray(names.text[names.letters(indices)], offsets))

    def put_spans(
        self, rows: Chosen, field: int, text: bytes, starts: np.ndarray, ends: np.ndarray
    ) -> None:
        self.cells.marks[rows, field] = np.where(starts < ends, TEXT, EMPTY)
        self.cells.spans[rows, field, 0] = starts + len(self.text)
        self.cells.spans[rows, field, 1] = ends + len(self.text)
        self.text += text

    def rows(
        self,
        kinds: Kind | Sequence[int] | np.ndarray,
        problems: int | Sequence[int] | np.ndarray = 0,
    ) -> ParsedRows:
        count = len(self.cells.marks)
        text = np.frombuffer(self.text, np.uint8)
        rows = empty_rows(count, text, kinds if isinstance(kinds, Kind) else None)
        rows.kinds[:], rows.problems[:] = kinds, problems
        check_cells(self.cells, rows, 0, count, False, SECRET)
        return finish_rows(rows)

    def _put_strings(self, rows: Chosen, field: int, texts: list[Any]) -> bool:
        """Put a list if it is all text without zero bytes, and say whether it was."""
        try:
            joined = ("\0".join(texts) + "\0").encode(errors="surrogatepass")
        except TypeError:
            return False
        ends = np.flatnonzero(np.frombuffer(joined, np.uint8) == 0)
        if len(ends) != len(texts):
            return False
        self.put_spans(rows, field, joined, np.concatenate(([0], ends[:-1] + 1)), ends)
        return True


def _plain(value: Any) -> bytes | int | float | None:
    """A value as UTF-8, as an integer that is its own key, or as a float."""
    if isinstance(value, str):
        return value.encode(errors="surrogatepass")
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]")
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bytes | float):
        return value
    if type(value) is int and 0 <= value < INTEGER_LIMIT:
        return value
    if isinstance(value, date):
        return seconds_of(value if isinstance(value, datetime) else datetime.combine(value, time()))
    return _plain(str(value))


def joined_categories(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        value = sorted(map(str, value))
    return "|".join(map(str, value)) if isinstance(value, list | tuple | np.ndarray) else value
