"""Working out from its first lines how a text input is laid out.

Lines are asked for one at a time and only as needed. So a slow pipe is held up as little as
possible, and the answer never depends on how much had arrived.
"""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from coterie.stream.events.fields import (
    FIELDS,
    KINDS,
    MOST_FIELDS,
    REQUIRED,
    SKIP,
    Columns,
    meaning,
)
from coterie.stream.events.kinds import Kind
from coterie.stream.parse.options import ReadOptions
from coterie.stream.parse.scanner import EVENTS, TABS_OR_SPACES, Dialect
from coterie.stream.parse.times import refuse_doubtful_times
from coterie.stream.parse.unsupported import refuse_by_line
from coterie.stream.plurals import counted

_MOST_TITLE_LINES = 12
_ROWS_OF_EVIDENCE = 8
_SAMPLED_CHARACTERS = 1 << 14
_NUMBER = re.compile(r"[-+]?(\d+[.]?\d*|\d*[.,]\d+)([eE][-+]?\d+)?")
_HOLDS_NOTHING = re.compile(r'[\s,;|"]*$|[ \t]*([#%]|"# )')
PSQL_RULE = re.compile(rb"-{2,}(\+-{2,})+")
_MEASURES = ("value", "latitude", "longitude")
_EVENT_COLUMNS = (SKIP, *range(MOST_FIELDS))


class Layout(NamedTuple):
    dialect: Dialect
    skipped: int  # lines above the data: comments, a title, the header
    notes: list[str]
    psql: bool = False  # so a footer such as `(2 rows)` ends the table
    kind: Kind | None = None  # what rows become, if they are scanned as another kind
    places: Dialect | None = None  # finds an item's coordinates in the same rows


class _Line(NamedTuple):
    number: int  # lines above it
    raw: bytes
    separator: str
    cells: list[str]


def _dialect(separator: str | None, kind: int, columns: Columns, header: bytes = b"") -> Dialect:
    """The dialect of a table, or of event lines for no separator."""
    return Dialect(
        separator=ord(separator) if separator else TABS_OR_SPACES,
        quoted=separator is not None,
        comments=True,
        decimal_comma=separator == ";",
        kind=int(kind),
        columns=np.array(columns, np.int64),
        header=np.frombuffer(bytearray(header), np.uint8),
    )


def fixed_layout(separator: str, kind: Kind, columns: Columns, skipped: int = 0) -> Layout:
    """A table that a program wrote, without quotes, in a shape that is known."""
    return Layout(_dialect(separator, kind, columns)._replace(quoted=False), skipped, [])


def _split(text: str, separator: str) -> list[str]:
    if separator == " ":
        text = text.replace("\t", " ").strip()
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _names_columns(cells: list[str]) -> bool:
    known = sum(meaning(cell) is not None for cell in cells[:64])
    return known >= min(2, len(cells)) > 0 and not any(map(_is_number, cells))


class _Head:
    """The first lines that hold anything, and what they suggest."""

    def __init__(self, lines: Iterator[bytes], options: ReadOptions, name: str) -> None:
        self._source = enumerate(lines)
        self._lines: list[_Line] = []
        self._options, self._name = options, name
        self._kind = kind = options.table_kind
        columns, _ = options.table_columns(None, name)
        required = [column for column, at in enumerate(columns) if 0 <= at < REQUIRED[kind]]
        self._measures = [at for at in required if FIELDS[kind][columns[at]] in _MEASURES]
        self._ids = [at for at in required if at not in self._measures]
        self._width = required[-1] + 1

    def line(self, index: int) -> _Line | None:
        while index >= len(self._lines):
            number, raw = next(self._source, (0, None))
            if raw is None:
                return None
            if not self._lines:
                refuse_by_line(raw, self._name)
            text = raw[:_SAMPLED_CHARACTERS].decode(errors="replace")
            if not _HOLDS_NOTHING.match(text):
                separator = self._separator(text)
                self._lines.append(_Line(number, raw, separator, _split(text, separator)))
        return self._lines[index]

    def layout(self) -> Layout:
        for index in range(_MOST_TITLE_LINES):
            line = self.line(index)
            if line is None:
                break
            if index and PSQL_RULE.fullmatch(line.raw.strip()):
                return self._table(index - 1, header=True)
            if self._options.undecided and (dialect := self._event_dialect(index)):
                return Layout(dialect, 0, [])
            if self._options.is_header(line.cells) or self._is_named_header(index):
                return self._table(index, header=True)
            if self._is_numeric(line):
                return self._numeric_table(index)
            if start := self._run_of_rows(index):
                return self._table(index + 1 - start, header=False)
        return self._short_table()

    def _separator(self, text: str) -> str:
        """The separator under which a line looks most like a header or a row."""

        def merit(separator: str) -> tuple[bool, ...]:
            cells = _split(text, separator)
            if len(cells) < 2 and separator != "\t":
                return (False,)
            fits = self._fits(cells)
            numeric = fits and all(_is_number(cells[at]) for at in self._ids)
            if separator == " ":
                # Text is split at spaces only when nothing else splits it.
                numeric = numeric and (len(self._ids) > 1 or all(map(_is_number, cells)))
                if not numeric and re.search("[\t,;|]", text.strip()):
                    return (True, all(map(meaning, cells)), False, False, False)
            measured = fits and all(_is_number(cells[at]) for at in self._measures)
            return (True, _names_columns(cells), measured, numeric, fits)

        present = [separator for separator in "\t;,| " if separator in text.strip(" ")]
        best = max(present, key=merit, default="\t")
        in_list = len(FIELDS[self._kind]) == 1 and self._width == 1
        if in_list and best == " " and not all(map(_is_number, text.split())):
            return "\t"
        return best

    def _fits(self, cells: list[str]) -> bool:
        return len(cells) >= self._width and all(cells[at] for at in self._ids)

    def _is_numeric(self, line: _Line) -> bool:
        """Whether a line is a row beyond doubt: it has numbers where no header would."""
        sentence = line.separator == " " and any(map(str.isalpha, line.cells[self._width :]))
        columns = self._ids if sentence else self._measures or self._ids
        return self._fits(line.cells) and all(_is_number(line.cells[at]) for at in columns)

    def _event_dialect(self, index: int) -> Dialect | None:
        """The dialect of events, if this line starts them and is no header or title."""
        line, dialect = self._lines[index], self._starts_with_word(index)
        if dialect is None:
            return None
        cells = self._event_cells(line)
        if cells[0] not in KINDS:
            # Split at its tab, `user 1<tab>user 2` is two ids, unless true events follow it.
            below = self.line(index + 1)
            worded = below and self._starts_with_word(index + 1)
            return dialect if below and worded and self._event_cells(below)[0] in KINDS else None
        kind = KINDS[cells[0]]
        complete = REQUIRED[kind] < len(cells) <= len(FIELDS[kind]) + 1
        if index > 0:
            # Lines above may be a title, to be rejected. Rows above make this a row too.
            if not complete or len(cells) < 3 or self._same_shape(self._lines[0], line):
                return None
        elif complete and not self._may_be_header(line, cells):
            return dialect
        if self.line(index + 1):
            return dialect if self._starts_with_word(index + 1) else None
        return dialect if index == 0 and (complete or not _names_columns(cells)) else None

    @staticmethod
    def _may_be_header(line: _Line, cells: list[str]) -> bool:
        """`friend first cat` has two names of columns, but reads as an event all the same."""
        sentence = line.separator == " " and len(cells) > 2 and not all(map(meaning, cells))
        return _names_columns(cells) and not sentence

    def _starts_with_word(self, index: int) -> Dialect | None:
        line = self._lines[index]
        words = line.raw.split(None, 1)
        if words and words[0].decode(errors="replace") in KINDS:
            return _dialect(None, EVENTS, _EVENT_COLUMNS)
        if line.cells and line.cells[0] in KINDS:
            return _dialect(line.separator, EVENTS, _EVENT_COLUMNS)
        return None

    @staticmethod
    def _event_cells(line: _Line) -> list[str]:
        text = line.raw.decode(errors="replace").strip()
        if text.split()[0] not in KINDS:
            return line.cells
        return [cell.strip() for cell in text.split("\t" if "\t" in text else None)]

    def _is_named_header(self, index: int) -> bool:
        line = self._lines[index]
        if not _names_columns(line.cells):
            return False
        numbered = [match[1] for cell in line.cells if (match := re.match(r"(\D+)\d$", cell))]
        if numbered and (below := self.line(index + 1)):
            # Above `user2,user3`, the line `user1,user2` is a row like any other.
            return not any(cell.rstrip("0123456789") in numbered for cell in below.cells)
        if line.separator == " " and not all(map(meaning, line.cells)):
            # A sentence may mention users and ratings, but the table has another shape.
            below = self.line(index + 1)
            return below is None or self._same_shape(line, below)
        return True

    @staticmethod
    def _same_shape(line: _Line, other: _Line) -> bool:
        return line.separator == other.separator and len(line.cells) == len(other.cells)

    def _run_of_rows(self, index: int) -> int:
        """The number of like lines that end here, if they are enough to be a table, or else 0."""
        line = self._lines[index]
        needed = 3 if line.separator == " " else 2  # two lines of a title may have as many words
        run = self._lines[max(0, index + 1 - needed) : index + 1]
        alike = all(self._fits(other.cells) and self._same_shape(other, line) for other in run)
        return needed if alike and len(run) == needed else 0

    def _numeric_table(self, index: int) -> Layout:
        """A table with a sure row here. Text above it is a header if only numbers follow."""
        row = self._lines[index]
        if index == 0 or not self._all_numeric(index):
            return self._table(index, header=False)
        above = self._lines[index - 1]
        columns = self._measures or self._ids
        if not self._fits(above.cells) or any(_is_number(above.cells[at]) for at in columns):
            return self._table(index, header=False)
        if self._measures and any(_is_number(above.cells[at]) for at in self._ids):
            return self._table(index, header=False)
        if self._same_shape(above, row):
            return self._table(index - 1, header=True)
        return self._table(index, header=False, titled=above.separator == " ")

    def _all_numeric(self, index: int) -> bool:
        lines = (self.line(later) for later in range(index, index + _ROWS_OF_EVIDENCE))
        return all(line is None or self._is_numeric(line) for line in lines)

    def _short_table(self) -> Layout:
        """A table too short or too ragged to show a run of like rows."""
        if not self._lines:
            return Layout(_dialect(None, EVENTS, _EVENT_COLUMNS), 0, [])

        def support(index: int) -> tuple[bool, int, bool]:
            line = self._lines[index]
            alike = sum(self._same_shape(line, other) for other in self._lines)
            return self._fits(line.cells), alike, line.separator != " "

        return self._table(max(range(len(self._lines)), key=support), header=False)

    def _table(self, index: int, header: bool, titled: bool = False) -> Layout:
        """The table whose header or first sure row is this line."""
        line, rule = self._lines[index], self.line(index + 1) if header else None
        ruled = rule is not None and re.fullmatch(rb"-{2,}(\+-{2,})*", rule.raw.strip())
        if psql := ruled and (b"|" in line.raw or len(line.cells) == 1):
            cells = line.raw[:_SAMPLED_CHARACTERS].decode(errors="replace").split("|")
            line = line._replace(separator="|", cells=[cell.strip() for cell in cells])
        columns, notes = self._options.table_columns(line.cells if header else None, self._name)
        if header:
            columns += (SKIP,) * (len(line.cells) - len(columns))
        titles = index if header or titled else self._title_lines(index)
        skipped = line.number + 1 if header else self._lines[titles].number
        if titles:
            title = self._lines[0].raw[:60].decode(errors="replace")
            lines = counted(titles, "lines")
            notes.append(f"{self._name}: took {lines} above the table as a title: {title!r}")
        elif header and not (_names_columns(line.cells) or self._options.is_header(line.cells)):
            notes.append(f"{self._name}: took line {skipped} as a header: {line.cells[:8]}")
        notes += self._fraction_notes(index + header, columns)
        if self._options.doubts_times(line.cells if header else ()):
            self._check_times(index + header + bool(psql), columns)
        dialect = _dialect(line.separator, self._kind, columns, line.raw if header else b"")
        if psql and rule:
            return Layout(dialect._replace(quoted=False), rule.number + 1, notes, psql=True)
        return Layout(dialect, skipped, notes)

    def _fraction_notes(self, index: int, columns: Columns) -> list[str]:
        """Warn of ids saved as floats, which would not match the same ids in another file."""
        row = self.line(index)
        for field, cell in zip(columns, row.cells if row else (), strict=False):
            is_id = field != SKIP and FIELDS[self._kind][field] in ("user", "other", "item")
            if is_id and re.fullmatch(r"\d+\.(0+|\d+e\+\d+)", cell):
                return [f"{self._name}: ids are text, so {cell} is not the id {float(cell):.0f}"]
        return []

    def _check_times(self, index: int, columns: Columns) -> None:
        names = ["-" if field == SKIP else FIELDS[self._kind][field] for field in columns]
        if "time" not in names:
            return
        at = names.index("time")
        rows = filter(None, map(self.line, range(index, index + _ROWS_OF_EVIDENCE)))
        cells = (row.cells[at] for row in rows if at < len(row.cells) and row.cells[at])
        times = (float(cell.replace(",", ".")) if _is_number(cell) else 0 for cell in cells)
        refuse_doubtful_times(times, self._name, ",".join(names).replace("time", "time:seconds"))

    def _title_lines(self, index: int) -> int:
        """How many opening lines are prose. Any others above a table are read, or rejected."""
        row = self._lines[index]
        for count, line in enumerate(self._lines[:index]):
            cells = _split(line.raw[:_SAMPLED_CHARACTERS].decode(errors="replace"), row.separator)
            if row.separator == " ":
                prose = len(cells) > len(row.cells) and not _is_number(cells[len(row.cells)])
            else:
                prose = len(cells) == 1 and " " in cells[0] and self._kind != Kind.ITEM
            if not prose or self._width == 1 or self._is_numeric(line):
                return count
        return index


def detect_layout(lines: Iterator[bytes], options: ReadOptions, name: str) -> Layout:
    """Decide how to read an input, given its lines without their ends."""
    if options.kind == "events":
        return Layout(_dialect(None, EVENTS, _EVENT_COLUMNS), 0, [])
    return _Head(lines, options, name).layout()
