"""Text inputs as chunks: detect the layout, scan blocks on all threads, and number the lines."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice

from coterie.stream.errors import InputError
from coterie.stream.events.fields import MOST_FIELDS
from coterie.stream.events.kinds import Kind
from coterie.stream.parse.batches import Chunk, empty_chunk
from coterie.stream.parse.blocks import Block, ByteSource, read_blocks
from coterie.stream.parse.read_stats import ReadStats
from coterie.stream.parse.reasons import NOT_UTF8
from coterie.stream.parse.scanner import EVENTS, Dialect, Scan, scan_block
from coterie.stream.parse.schema import Schema, unused_note
from coterie.stream.parse.sniffer import PSQL_RULE, Layout
from coterie.stream.plurals import counted
from coterie.stream.runtime.threads import in_order

_LINE = re.compile(rb"(?=.)([^\r\n]*)(?:\r\n?|\n|\Z)", re.DOTALL)
_FOOTER = re.compile(rb"\((?<![^\r\n]\()(\d{1,18}) [^|\r\n]*\)[ \t]*(?![^\r\n])")


def text_chunks(
    source: ByteSource,
    stats: ReadStats,
    find_layout: Callable[[Iterator[bytes]], Layout],
    rewrite: Callable[[bytes], bytes] | None = None,
    schema: Schema | None = None,
) -> Iterator[Chunk]:
    """The rows of a source. `rewrite` is given whole lines, and must return as many."""
    name, blocks = source.name, read_blocks(source, source)
    if rewrite:
        blocks = (block._replace(data=rewrite(block.data)) for block in blocks)
    layout, head = _read_head(blocks, find_layout)
    _describe(layout, stats)
    joiner, footer = _Joiner(layout, name, stats, schema), _Footer(name)
    blocks = chain([head], blocks)
    for block, scan in _scans(map(footer.cut, blocks) if layout.psql else blocks, layout.dialect):
        if layout.places:
            yield _places(block, layout.places, stats)
        yield joiner.chunk(block, scan)
        if block.error:
            raise block.error
    if layout.psql:
        stats.comments += footer.lines
        yield empty_chunk(footer.notes(joiner.rows))
    if joiner.misencoded and layout.dialect.kind != EVENTS:
        raise InputError(
            f"{name}: is not UTF-8 text in {counted(joiner.misencoded, 'rejected lines')}; "
            "name its encoding with --encoding, such as cp1252 or latin-1"
        )


def _describe(layout: Layout, stats: ReadStats) -> None:
    stats.comments += layout.skipped
    if layout.dialect.kind == EVENTS:
        stats.format = "events"
        return
    kind = Kind(layout.dialect.kind) if layout.kind is None else layout.kind
    stats.name_columns(kind, layout.dialect.columns.tolist())
    if layout.psql:
        stats.format = "psql"


def _places(block: Block, dialect: Dialect, stats: ReadStats) -> Chunk:
    rows = scan_block(block.data, dialect, final=True).rows
    chunk = empty_chunk()._replace(rows=rows).take(rows.problems == 0)
    stats.implied += len(chunk.rows.kinds)
    return chunk


class _Footer:
    """The line that ends a table printed by psql, and whatever follows it."""

    def __init__(self, name: str) -> None:
        self.lines = 0
        self._name = name
        self._promised: int | None = None

    def cut(self, block: Block) -> Block:
        end = 0
        if self._promised is None:
            if not (found := b"(" in block.data and _FOOTER.search(block.data)):
                return block
            self._promised, end = int(found[1]), found.start()
        rest = block.data[end:].splitlines()
        self.lines += len(rest)
        if any(map(PSQL_RULE.fullmatch, rest)):
            fault = InputError(f"{self._name}: holds a second table; give each a file of its own")
            block = block._replace(error=fault, pause=True)
        return block._replace(data=block.data[:end])

    def notes(self, rows: int) -> list[str]:
        if self._promised == rows:
            return []
        footer = "no footer" if self._promised is None else f"a footer of {self._promised:,}"
        return [
            f"{self._name}: has {counted(rows, 'rows')} and {footer}; check that it is complete"
        ]


def _read_head(
    blocks: Iterator[Block], find_layout: Callable[[Iterator[bytes]], Layout]
) -> tuple[Layout, Block]:
    """The layout, and as one block what was read to find it, from the first data line on."""
    seen = [next(blocks)]

    def lines() -> Iterator[bytes]:
        while True:
            yield from (line[1] for line in _LINE.finditer(seen[-1].data))
            if seen[-1].final:
                return
            seen.append(next(blocks))

    try:
        layout = find_layout(lines())
    except InputError as fault:
        raise seen[-1].error or fault from None  # what cut the input short explains the rest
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

    def __init__(self, layout: Layout, name: str, stats: ReadStats, schema: Schema | None) -> None:
        self.misencoded = self.rows = 0
        self._stats, self._schema = stats, schema
        self._dialect, self._name = layout.dialect, name
        self._lines = layout.skipped
        self._unfinished = b""
        self._opening_notes = layout.notes
        self._noted: set[str] = set()

    def chunk(self, block: Block, scan: Scan) -> Chunk:
        data = self._unfinished + block.data
        if self._unfinished:
            scan = scan_block(data, self._dialect, block.final)
        self._unfinished = data[scan.consumed :]
        locate = partial(_locate, data, scan, self._lines)
        self._lines += scan.lines
        self.rows += len(scan.rows.kinds)
        self._stats.comments += scan.skipped
        if scan.rows.problems.any():
            causes = scan.rows.problems // MOST_FIELDS * MOST_FIELDS
            self.misencoded += int((causes == NOT_UTF8).sum())
        notes = [note for note in self._notes(scan) if note not in self._noted]
        self._noted.update(notes)
        return Chunk(scan.rows, locate, notes, block.pause)

    def _notes(self, scan: Scan) -> Iterator[str]:
        yield from self._opening_notes
        if self._dialect.kind == EVENTS:
            return
        if scan.further_columns and not len(self._dialect.header):
            further = f"the columns after the first {len(self._dialect.columns)}"
            yield unused_note(self._name, Kind(self._dialect.kind), self._schema, further)
        if scan.comments:
            yield f"{self._name}: skipped lines that start with # or %; quote an id that does"


def _locate(data: bytes, scan: Scan, lines_before: int, row: int) -> tuple[int, str]:
    if row < scan.pairs:
        return lines_before + row + 1, f"{scan.rows.text(row, 0)} {scan.rows.text(row, 1)}"
    start, line = scan.places[row].tolist()
    text = next(_LINE.finditer(data, start, start + 4096))[1]
    return lines_before + line + 1, text.decode(errors="replace")
