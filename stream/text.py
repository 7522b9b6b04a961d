"""Text inputs as pieces: detect the layout, scan blocks on all threads, and number the lines."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from coterie.stream.batches import Piece
from coterie.stream.blocks import Block, Feed, read_blocks
from coterie.stream.errors import InputError
from coterie.stream.fields import MOST_FIELDS, ignored_note
from coterie.stream.layout import Layout, detect_layout
from coterie.stream.options import ReadOptions
from coterie.stream.rows import NOT_UTF8
from coterie.stream.scanner import EVENTS, Dialect, Scan, scan_block
from coterie.stream.threads import in_order

_LINE = re.compile(rb"(?=.)([^\r\n]*)(?:\r\n?|\n|\Z)", re.DOTALL)


def text_pieces(feed: Feed, options: ReadOptions) -> Iterator[Piece]:
    """The rows of a file object. A failure is raised after a pause that hands over the rest."""
    name, blocks = feed.name, read_blocks(feed, feed)
    layout, head = _read_head(blocks, name, options)
    joiner = _Joiner(layout, name, options)
    for block, scan in _scans(chain([head], blocks), layout.dialect):
        yield joiner.piece(block, scan)
        if block.error:
            raise block.error
    if joiner.misencoded and layout.dialect.kind != EVENTS:
        raise InputError(
            f"{name}: is not UTF-8 text, so {joiner.misencoded:,} line(s) were rejected; "
            "name its encoding with --encoding, such as cp1252 or latin-1"
        )


def _read_head(blocks: Iterator[Block], name: str, options: ReadOptions) -> tuple[Layout, Block]:
    """The layout, and as one block what was read to find it, from the first data line on."""
    seen = [next(blocks)]

    def lines() -> Iterator[bytes]:
        while True:
            yield from (line[1] for line in _LINE.finditer(seen[-1].data))
            if seen[-1].final:
                return
            seen.append(next(blocks))

    layout = detect_layout(lines(), options, name)
    data = b"".join(block.data for block in seen)
    start = max((line.end() for line in islice(_LINE.finditer(data), layout.skipped)), default=0)
    return layout, seen[-1]._replace(data=data[start:])


def _scans(blocks: Iterator[Block], dialect: Dialect) -> Iterator[tuple[Block, Scan]]:
    def scan(block: Block) -> tuple[Block, Scan]:
        return block, scan_block(block.data, dialect, block.final)

    def up_to_pause() -> Iterator[Block]:
        for block in blocks:
            yield block
            if block.pause:
                return

    # The threads read ahead, so they are given blocks only up to where the source would stall.
    for first in blocks:
        yield from [scan(first)] if first.pause else in_order(scan, chain([first], up_to_pause()))


class _Joiner:
    """What carries over from one block to the next: lines, an open quote, notes already given."""

    def __init__(self, layout: Layout, name: str, options: ReadOptions) -> None:
        self.misencoded = 0
        self._dialect, self._name, self._options = layout.dialect, name, options
        self._lines = layout.skipped
        self._unfinished = b""
        self._opening_notes = layout.notes
        self._noted: set[str] = set()

    def piece(self, block: Block, scan: Scan) -> Piece:
        data = self._unfinished + block.data
        if self._unfinished:
            scan = scan_block(data, self._dialect, block.final)
        self._unfinished = data[scan.consumed :]
        locate = partial(_locate, data, scan, self._lines)
        self._lines += scan.lines
        if scan.rows.problems.any():
            self.misencoded += int(
                (scan.rows.problems // MOST_FIELDS == NOT_UTF8 // MOST_FIELDS).sum()
            )
        notes = [note for note in self._notes(scan) if note not in self._noted]
        self._noted.update(notes)
        return Piece(scan.rows, locate, notes, block.position, block.pause)

    def _notes(self, scan: Scan) -> Iterator[str]:
        yield from self._opening_notes
        if self._dialect.kind == EVENTS:
            return
        if scan.further_columns and not len(self._dialect.header):
            further = f"the columns after the first {len(self._dialect.columns)}"
            yield ignored_note(self._name, self._options.table_kind, further)
        if scan.comments:
            yield f"{self._name}: skipped lines that start with # or %; quote an id that does"


def _locate(data: bytes, scan: Scan, lines_before: int, row: int) -> tuple[int, str]:
    start, line = scan.places[row].tolist()
    text = next(_LINE.finditer(data, start, start + 4096))[1]
    return lines_before + line + 1, text.decode(errors="replace")
